"""Announcements between the replicas of one PostgreSQL database.

It only hastens things: the database alone is the truth.
"""

import os
import time
from collections.abc import Callable
from itertools import islice
from queue import SimpleQueue
from typing import TYPE_CHECKING

from mmwd.hub.sync.waiters import Change

if TYPE_CHECKING:
    from mmwd.hub.db.postgres import Postgres

_GATHER_S = 0.05
_CHANGES_AT_ONCE = 100  # An announcement may have 8,000 bytes.


class Replicas:
    """An erasure is announced by its own transaction, as the memory's id. Other changes go in batches afterwards,
    since PostgreSQL commits the transactions that announce something one at a time."""

    def __init__(self, db: "Postgres") -> None:
        self._db, self._id = db, os.urandom(4).hex()
        self._untold: SimpleQueue[Change] = SimpleQueue()

    def tell(self, change: Change) -> None:
        self._untold.put(change)

    def send(self) -> None:
        untold = iter({self._untold.get(), *(self._untold.get() for _ in range(self._untold.qsize()))})
        while batch := list(islice(untold, _CHANGES_AT_ONCE)):
            self._db.announce(" ".join([self._id, *map("/".join, batch)]))
        time.sleep(_GATHER_S)

    def listen(
        self, on_connected: Callable[[], None], on_change: Callable[[Change], None], on_erasure: Callable[[str], None]
    ) -> None:
        """Until the connection is lost."""
        with self._db.listening() as announcements:
            on_connected()
            for announcement in announcements:
                first, *changes = announcement.split()
                if not changes:
                    on_erasure(first)
                    on_change(Change(first))
                elif first != self._id:
                    for change in changes:
                        on_change(Change(*change.split("/")))
