"""What tantivy is given for a message, a note or a passage of an item."""

from typing import NamedTuple

import tantivy

from mmwd.memory.index.analysis import searchable
from mmwd.memory.index.index import PROSE, TOOL, TOOL_ROLES, tag
from mmwd.memory.index.traits import TRAIT_BITS, traits_of
from mmwd.memory.store.entries import Item, Note
from mmwd.memory.store.model import Branch, Session
from mmwd.memory.store.passages import Passage, directories, records_path


class Indexed(NamedTuple):
    text: str
    tags: str


def branch_tags(session: Session, branch: Branch) -> str:
    """The session's own tag comes first."""
    names = [("s", branch.session), ("c", branch.client), ("d", branch.device), *(("p", c) for c in session.checkouts)]
    return " ".join(tag(kind, value) for kind, value in names)


def _item_tags(key: str, path: str) -> str:
    """Each folder above it counts as its project, which lets a search keep to one."""
    return " ".join([tag("i", key), *(tag("p", folder) for folder in directories(path))])


def indexed_note(note: Note) -> Indexed:
    text = f"{note.text}\n{note.fact_key}"
    if note.fact:
        return Indexed(text, _item_tags(note.fact.key, records_path(note.fact.thread)))
    checkout = note.folder.checkout.id if note.folder else ""
    names = {"p": checkout, "c": note.client, "d": note.device, "w": note.workspace.casefold()}
    return Indexed(text, " ".join(tag(kind, value) for kind, value in names.items()))


def indexed_passage(item: Item, passage: Passage) -> Indexed:
    text = f"{item.author} {item.title} {' '.join(item.about)}\n{passage.text}"
    return Indexed(text, _item_tags(item.key, passage.path))


def document(
    message_id: int, role: str, text: str, tags: str, when: int, batch: int, is_minor: bool = False
) -> tantivy.Document:
    made = tantivy.Document()
    made.add_text(TOOL if role in TOOL_ROLES else PROSE, searchable(text))
    made.add_text("tags", f"{role} {tags} minor" if is_minor else f"{role} {tags}")
    made.add_integer("id", message_id << TRAIT_BITS | traits_of(role, text, is_minor=is_minor))
    made.add_integer("minute", when // 60_000)
    made.add_integer("batch", batch)
    return made
