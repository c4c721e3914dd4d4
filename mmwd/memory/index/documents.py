"""What tantivy is given for a message, a note or a passage of an item."""

from typing import NamedTuple

import msgspec
import tantivy

from mmwd.memory.index.analysis import searchable
from mmwd.memory.index.catalog import Place
from mmwd.memory.index.index import PROSE, TOOL, TOOL_ROLES, tag
from mmwd.memory.index.traits import MINOR, TRAIT_BITS, traits_of
from mmwd.memory.store.entries import Item, Note
from mmwd.memory.store.model import Branch, Session
from mmwd.memory.store.passages import Passage, directories, records_path


class Indexed(NamedTuple):
    text: str
    tags: str


class Searched(msgspec.Struct, array_like=True, gc=False):
    """A text as it is given to the analyzer."""

    text: str
    traits: int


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


def searched(role: str, text: str, *, is_minor: bool = False) -> Searched:
    return Searched(searchable(text, is_tool=role in TOOL_ROLES), traits_of(role, text, is_minor=is_minor))


def document(place: Place, content: Searched, tags: str, batch: int) -> tantivy.Document:
    made, role = tantivy.Document(), place.role
    made.add_text(TOOL if role in TOOL_ROLES else PROSE, content.text)
    made.add_text("tags", f"{role} {tags} minor" if content.traits & MINOR else f"{role} {tags}")
    made.add_integer("id", place.id << TRAIT_BITS | content.traits)
    made.add_integer("minute", place.when // 60_000)
    made.add_integer("batch", batch)
    return made
