"""What a memory shows under some shares. It is kept until that memory or those shares change."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

from mmwd.memory.memory import Memory
from mmwd.memory.store.entries import ERASURE_KINDS, Note, NoteMark, Regrouping, Sighting, kind_of
from mmwd.memory.store.projects.scope import Granted, Within
from mmwd.memory.store.store import Store
from mmwd.memory.team.granting import Stated, granted, stated
from mmwd.sync.wire import Share

T = TypeVar("T")
_KEPT = 2048
_OF_NOTES = (kind_of(Note), kind_of(NoteMark), kind_of(Sighting), kind_of(Regrouping), *ERASURE_KINDS)


class Shown(NamedTuple):
    scope: Within
    only: Granted
    names: dict[str, str]  # Each share's name, by the labels of its checkouts' projects.
    latest: int  # When one of its sessions last moved.


def _shown(memory: Memory, shares: tuple[Share, ...], held: frozenset[str]) -> Shown:
    projects = memory.store.projects()
    covered = {share: share.extent.covered(projects) for share in shares}
    with_sessions = frozenset().union(*(ids for share, ids in covered.items() if share.sessions))
    scope = granted(memory, frozenset().union(*covered.values()), with_sessions, held)
    assert scope.only
    names = {
        projects.of(projects.checkouts[id]).label: share.extent.name for share, ids in covered.items() for id in ids
    }
    branches = memory.archive.branches_named(id for _, id in scope.only.sessions)
    return Shown(scope, scope.only, names, max((each.updated for each in branches), default=0))


class Showing:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: OrderedDict[Hashable, tuple[Hashable, Any]] = OrderedDict()

    def _cached(self, key: Hashable, version: Hashable, make: Callable[[], T]) -> T:
        known = self._kept.get(key)
        value: T = known[1] if known and known[0] == version else make()
        with self._lock:
            self._kept[key] = version, value
            self._kept.move_to_end(key)
            if len(self._kept) > _KEPT:
                self._kept.popitem(last=False)
        return value

    def shown(self, memory: Memory, shares: tuple[Share, ...], held: frozenset[str] = frozenset()) -> Shown:
        """Only a complete index knows which session is whose fork."""
        version = memory.archive.counters().seq, memory.index.catalog.progress(), held
        return self._cached((memory.archive.memory, shares), version, lambda: _shown(memory, shares, held))

    def facts(self, store: Store, shares: tuple[Share, ...] | None) -> list[Stated]:
        """Under these shares, or all of them."""

        def make() -> list[Stated]:
            if shares is None:
                return stated(store, None)
            found = []
            for extent in (each.extent for each in shares):
                scope = Within(only=Granted(frozenset(), extent.covered(store.projects())))
                found += [each._replace(names=frozenset(extent.names)) for each in stated(store, scope)]
            return found

        key = "facts", store.archive.memory, shares
        return self._cached(key, store.archive.counters().seq, lambda: self._by_notes(key, store, make))

    def _by_notes(self, key: Hashable, store: Store, make: Callable[[], T]) -> T:
        """Most changes are lines of a transcript."""
        return self._cached(("notes", key), store.ledger.latest(*_OF_NOTES), make)
