"""What a caller may read."""

from collections.abc import Callable
from typing import NamedTuple

from mmwd.memory.store.entries import Note
from mmwd.memory.store.model import Session


class Within(NamedTuple):
    """The sessions that worked in some checkouts, and all notes but the private ones of other projects."""

    checkouts: frozenset[str] = frozenset()
    is_private: Callable[[Note], bool] = lambda note: False


Scope = Within | None  # None is everything.


def shows_session(scope: Scope, session: Session) -> bool:
    return scope is None or not scope.checkouts.isdisjoint(session.checkouts)


def shows_note(scope: Scope, note: Note) -> bool:
    if scope is None or note.folder is None:
        return True
    return note.folder.checkout.id in scope.checkouts or not scope.is_private(note)
