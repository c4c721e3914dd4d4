"""Background work on memories. What is due is found in the database, so that any replica can do it at any time."""

import threading
import time
from collections.abc import Callable, Iterable

from mmwd import clock
from mmwd.hub.db.storage import Storage
from mmwd.hub.indexes.index_cache import IndexCache
from mmwd.hub.indexes.outdated import renew_if_outdated
from mmwd.hub.refusals import DatabaseDownError
from mmwd.logs import describe, log
from mmwd.memory.store.entries import NoteMark, kind_of
from mmwd.memory.store.notes import HIDDEN_DAYS, Notes
from mmwd.memory.store.upkeep import merge_quiet_frames

_PAUSE_S = 1  # Erasures that come within it share one rebuild.
_ROUND_S = 3600
_RETRY_S = 30
# Once something was erased, whatever arrives may hold a copy of it.
_UNCLEARED = "SELECT memory FROM memories WHERE erasures > 0 AND cleared < seq"
_UNKEMPT = "SELECT memory FROM branches WHERE loose > 1 UNION SELECT memory FROM entries WHERE kind = ? AND arrived < ?"


def keep_running(name: str, step: Callable[[], None]) -> threading.Thread:
    """The thread ends with the process: every step is safe to cut off."""

    def run() -> None:
        while True:
            try:
                step()
            except Exception as error:
                log("background_failed", "error", task=name, error=describe(error))
                time.sleep(_retry_s(error))

    thread = threading.Thread(target=run, name=name, daemon=True)
    thread.start()
    return thread


def _retry_s(error: Exception) -> float:
    return _PAUSE_S if isinstance(error, DatabaseDownError) else _RETRY_S


class Janitor:
    def __init__(self, storage: Storage, indexes: IndexCache, announce: Callable[[str], None]) -> None:
        self._storage, self._db, self._indexes, self._announce = storage, storage.db, indexes, announce
        self._unchecked: set[str] = set()
        self._failed: dict[str, float] = {}
        self._next_round = 0.0

    def check_index(self, memory: str) -> None:
        """Something was erased from a memory, perhaps through another replica."""
        self._unchecked.add(memory)

    def step(self) -> None:
        now = time.monotonic()
        self._failed = {memory: retry for memory, retry in self._failed.items() if retry > now}
        self._visit([row[0] for row in self._db.rows(_UNCLEARED)], self._clear)
        self._visit(self._unchecked.copy(), self._check_index)
        self._indexes.close_unneeded()
        if now >= self._next_round:
            self._round()
            self._next_round = now + _ROUND_S
        time.sleep(_PAUSE_S)

    def _round(self) -> None:
        self._db.drop_log()  # A deletion may have found it in use.
        with self._db.alone("round") as is_mine:
            if is_mine:
                due = self._db.rows(_UNKEMPT, kind_of(NoteMark), clock.now() - HIDDEN_DAYS * clock.DAY)
                self._visit([row[0] for row in due], self._keep_up)

    def _visit(self, memories: Iterable[str], work: Callable[[str], None]) -> None:
        for memory in (each for each in memories if each not in self._failed):
            try:
                work(memory)
            except Exception as error:  # One memory's fault stops no other's erasures.
                log("upkeep_failed", "error", memory=memory, error=describe(error))
                self._failed[memory] = time.monotonic() + _retry_s(error)

    def _keep_up(self, memory: str) -> None:
        if self._db.row("SELECT 1 FROM memories WHERE memory = ?", memory):
            store = self._storage.store(memory)
            Notes(store).erase_long_hidden()
            merge_quiet_frames(store.archive)

    def _check_index(self, memory: str) -> None:
        self._unchecked.discard(memory)
        try:
            renew_if_outdated(self._storage, self._indexes, memory)
        except Exception:
            self._unchecked.add(memory)
            raise

    def _clear(self, memory: str) -> None:
        with self._db.alone(f"clearing {memory}") as is_mine:
            if not (is_mine and self._db.row(f"{_UNCLEARED} AND memory = ?", memory)):
                return
            store = self._storage.store(memory)
            before = store.archive.counters()
            store.sweep()
            if store.forgotten_origins():  # Only indexing finds a forgotten session's copies in its forks.
                self._indexes.finish_erasures(memory)
            else:
                renew_if_outdated(self._storage, self._indexes, memory)
            store.archive.flush_erasures()
            after = store.archive.counters()
            if after.erasures != before.erasures:
                self._announce(memory)
            elif after.flushed == after.erasures:
                self._db.run("UPDATE memories SET cleared = ? WHERE memory = ?", before.seq, memory)
