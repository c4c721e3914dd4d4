"""Background work on memories. What is due is always found in the database, so it survives a restart."""

import shutil
import threading
import time
from collections.abc import Callable, Iterable

from mmwd.hub.library import Library
from mmwd.hub.storage import Storage
from mmwd.logs import describe, log
from mmwd.memory.index import FORMAT
from mmwd.memory.notes import Notes
from mmwd.memory.upkeep import merge_quiet_frames

_PAUSE_S = 1  # Erasures that come within it share one rebuild.
_ROUND_S = 3600
_RETRY_S = 30


def keep_running(name: str, step: Callable[[], None]) -> threading.Thread:
    """The thread ends with the process: every step is safe to cut off."""

    def run() -> None:
        while True:
            try:
                step()
            except Exception as error:
                log("background_failed", "error", task=name, error=describe(error))
                time.sleep(_RETRY_S)

    thread = threading.Thread(target=run, name=name, daemon=True)
    thread.start()
    return thread


class Janitor:
    def __init__(self, storage: Storage, library: Library, announce: Callable[[str], None]) -> None:
        self._storage, self._library, self._announce = storage, library, announce
        self._changed: set[str] = set()
        self._failed: dict[str, float] = {}
        self._next_round = 0.0

    def visit_soon(self, memory: str) -> None:
        self._changed.add(memory)

    def step(self) -> None:
        now = time.monotonic()
        if now >= self._next_round:
            self._next_round = now + _ROUND_S
            self._round()
        due = {self._changed.pop() for _ in range(len(self._changed))}
        self._visit((each for each in due | set(self._failed) if self._failed.get(each, 0) <= now), self._erase)
        self._library.close_unneeded()
        time.sleep(_PAUSE_S)

    def _round(self) -> None:
        self._storage.db.drop_log()  # A deletion may have found it in use.
        folders = list(self._storage.indexes.glob("*"))
        memories = {row[0] for row in self._storage.db.rows("SELECT memory FROM memories")}
        for folder in folders:
            if folder.name not in memories:
                shutil.rmtree(folder, ignore_errors=True)
        self._visit(memories, self._keep_up)

    def _visit(self, memories: Iterable[str], work: Callable[[str], None]) -> None:
        for memory in memories:
            self._failed.pop(memory, None)
            try:
                if self._storage.db.row("SELECT 1 FROM memories WHERE memory = ?", memory):
                    work(memory)
            except Exception as error:  # One memory's fault stops no other's erasures.
                log("upkeep_failed", "error", memory=memory, error=describe(error))
                self._failed[memory] = time.monotonic() + _RETRY_S

    def _keep_up(self, memory: str) -> None:
        store = self._storage.store(memory)
        before = store.archive.counters().seq
        Notes(store).erase_long_hidden()
        if store.archive.counters().seq != before:
            self._announce(memory)
        self._erase(memory)
        merge_quiet_frames(store.archive)

    def _erase(self, memory: str) -> None:
        store = self._storage.store(memory)
        before = store.archive.counters()
        store.sweep()
        is_stale = any(
            each.name != f"v{FORMAT}-{before.erasures}" for each in (self._storage.indexes / memory).glob("*")
        )
        if is_stale or store.forgotten_origins():  # Only indexing finds a forgotten session's copies in its forks.
            self._library.finish_erasures(memory)
        store.archive.flush_erasures()
        after = store.archive.counters()
        if after.erasures != before.erasures:
            self._announce(memory)
        if after.erasures != before.erasures or after.flushed < after.erasures:
            self.visit_soon(memory)
