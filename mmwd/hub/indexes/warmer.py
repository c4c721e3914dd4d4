"""Keep the memories that colleagues read open and indexed, since one question needs those of the whole team."""

import threading
import time

from mmwd.hub.db.storage import Storage
from mmwd.hub.indexes.index_cache import IndexCache

_WARM_S = 3 * 86_400  # After the last time that a colleague asked, so that it outlasts a weekend.
_GATHER_S = 0.5


class Warmer:
    def __init__(self, storage: Storage, indexes: IndexCache) -> None:
        self._work, self._indexes = storage.work, indexes
        self._asked: dict[str, float] = {}
        indexes.kept_open = self._asked
        self._due: set[str] = set()
        self._has_work = threading.Event()

    def keep_warm(self, memory: str) -> None:
        self._asked[memory] = time.monotonic()

    def notice_change(self, memory: str) -> None:
        """From any thread."""
        if memory in self._asked:
            self._due.add(memory)
            self._has_work.set()

    def step(self) -> None:
        self._has_work.wait(_WARM_S)
        time.sleep(_GATHER_S)
        self._has_work.clear()
        for memory, asked in list(self._asked.items()):
            if time.monotonic() > asked + _WARM_S:
                del self._asked[memory]
        while self._due:
            if self._work.erasures([memory := self._due.pop()]):  # Unless it was deleted.
                with self._indexes.reading(memory, 0):
                    pass
