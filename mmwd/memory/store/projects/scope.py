"""What a caller may read."""

from collections.abc import Callable
from typing import NamedTuple

from mmwd.memory.store.entries import Note
from mmwd.memory.store.model import Session


class Granted(NamedTuple):
    """All that a share or a limited key shows."""

    sessions: frozenset[tuple[str, str]]
    notes_of: frozenset[str]  # Checkouts. A note of no project is never granted.


class Within(NamedTuple):
    """The sessions that worked in some checkouts, and all notes but the private ones of other projects."""

    checkouts: frozenset[str] = frozenset()
    is_private: Callable[[Note], bool] = lambda note: False
    only: Granted | None = None


Scope = Within | None  # None is everything.


def shows_session(scope: Scope, session: Session) -> bool:
    if scope and scope.only:
        return session.key in scope.only.sessions
    return scope is None or not scope.checkouts.isdisjoint(session.checkouts)


def shows_note(scope: Scope, note: Note) -> bool:
    if scope and scope.only:
        return note.folder is not None and note.folder.checkout.id in scope.only.notes_of
    if scope is None or note.folder is None:
        return True
    return note.folder.checkout.id in scope.checkouts or not scope.is_private(note)
