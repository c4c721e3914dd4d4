"""Work out exactly which sessions and notes some projects show to someone who is not their owner."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from mmwd.memory.erasure.forks import holders
from mmwd.memory.memory import Memory
from mmwd.memory.store.ledger import topic_of
from mmwd.memory.store.model import Session
from mmwd.memory.store.notes import Notes
from mmwd.memory.store.projects.extent import common_names
from mmwd.memory.store.projects.scope import Granted, Scope, Within
from mmwd.memory.store.store import Store


class Stated(NamedTuple):
    """A note that stands for a fact."""

    id: str
    topic: str
    text: str
    names: frozenset[str]  # The common names of its project.


def granted(
    memory: Memory, notes_of: frozenset[str], sessions_of: frozenset[str], held: Collection[str] = ()
) -> Within:
    """Both are checkouts. A session is shown only if it worked nowhere else, and took nothing from one that is not."""
    sessions = memory.archive.sessions() if sessions_of else []
    inside = {
        each.key
        for each in sessions
        if each.folders and sessions_of.issuperset(each.checkouts) and each.session not in held
    }
    outside = [each for each in sessions if each.key not in inside]
    shown = inside - _heirs(memory, outside, sessions_of) if inside else inside
    return Within(sessions_of, only=Granted(frozenset(shown), notes_of))


def _heirs(memory: Memory, sessions: list[Session], checkouts: frozenset[str]) -> set[tuple[str, str]]:
    """Their forks and sub-agents, and theirs. A fork that its client did not mark has its source's folders."""
    archive, catalog = memory.archive, memory.index.catalog
    found = {each.key for each in sessions}
    for session in (each for each in sessions if not checkouts.isdisjoint(each.checkouts)):
        found |= {other.key for others in holders(archive, catalog, session) for other in others}
    parents = found
    while parents:
        children = archive.branches_numbered(catalog.children_of(id for _, id in parents))
        parents = {(each.client, each.session) for each in children} - found
        found = found | parents
    return found


def stated(store: Store, scope: Scope) -> list[Stated]:
    notes, projects = Notes(store, scope), store.projects()
    return [
        Stated(note.id, topic_of(note), note.text, common_names(projects, projects.of(note.folder.checkout)))
        for note in notes.all()
        if note.fact_key and note.folder and note in notes.standing(note)
    ]


def rivals(note: Stated, others: Iterable[Stated]) -> list[str]:
    return [each.id for each in others if each.text != note.text and not each.names.isdisjoint(note.names)]
