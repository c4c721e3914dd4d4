"""Background work on memories. What is due is found in the database, so that any replica can do it at any time."""

import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from queue import SimpleQueue

from mmwd import clock
from mmwd.hub.db.checking import check_everything
from mmwd.hub.db.storage import Storage
from mmwd.hub.indexes.index_cache import IndexCache
from mmwd.hub.refusals import DatabaseDownError
from mmwd.logs import describe, log
from mmwd.memory.repair.scrub import Scrub, Steps
from mmwd.memory.store.notes import HIDDEN_DAYS, Notes
from mmwd.memory.store.upkeep import merge_quiet_frames

_PAUSE_S = 1
_ROUND_S = 3600
_RETRY_S = 30
_BETWEEN_SUSPICIONS_S = 600
_SCRUB_S, _SCRUB_BYTES = 60, 32 << 20


def _retry_s(error: Exception) -> float:
    return _PAUSE_S if isinstance(error, DatabaseDownError) else _RETRY_S


class Janitor:
    def __init__(self, storage: Storage, indexes: IndexCache, announce: Callable[[str], None]) -> None:
        self._storage, self._db, self._indexes, self._announce = storage, storage.db, indexes, announce
        self._work = storage.work
        self._told: SimpleQueue[str] = SimpleQueue()  # From other threads.
        self._unchecked: set[str] = set()
        self._failed: dict[str, float] = {}
        self._next_round = self._next_scrub = self._next_suspicion = 0.0
        self._has_failed = threading.Event()
        self._scrub = Scrub(self._check_everything)
        self._has_work = threading.Event()

    def check_index(self, memory: str) -> None:
        """Something was erased from a memory, perhaps through another replica."""
        self._told.put(memory)

    def suspect(self) -> None:
        """Something failed that should not have. From any thread."""
        self._has_failed.set()

    def _look_for_damage(self, now: float) -> None:
        if self._has_failed.is_set() and now >= self._next_suspicion:
            self._has_failed.clear()
            self._next_suspicion = now + _BETWEEN_SUSPICIONS_S  # It may be a bug, and recur.
            sum(self._db.check())
        if now >= self._next_scrub:
            self._next_scrub = now + _SCRUB_S
            self._scrub.advance(_SCRUB_BYTES)

    def step(self) -> None:
        self._look_for_damage(time.monotonic())
        self._unchecked.update(self._told.get() for _ in range(self._told.qsize()))
        now = time.monotonic()
        self._failed = {memory: retry for memory, retry in self._failed.items() if retry > now}
        self._visit(self._work.uncleared(), self._clear)
        self._visit(self._unchecked.copy(), self._check_index)
        self._visit(self._work.with_old_masks(), partial(self._remask, time.monotonic() + _PAUSE_S))
        self._indexes.close_unneeded()
        if now >= self._next_round:
            self._round()
            self._next_round = now + _ROUND_S
        self._has_work.wait(_PAUSE_S)
        self._has_work.clear()

    def _check_everything(self) -> Steps:
        yield from check_everything(self._storage)
        for memory in self._indexes.open_ids():
            yield from self._indexes.check(memory)

    def wake(self) -> None:
        self._has_work.set()

    def _round(self) -> None:
        self._db.drop_log()  # A deletion may have found it in use.
        with self._db.alone("round") as is_mine:
            if is_mine:
                self._storage.audit.drop_old()
                self._visit(self._work.unkempt(clock.now() - HIDDEN_DAYS * clock.DAY), self._keep_up)

    def _visit(self, memories: Iterable[str], work: Callable[[str], None]) -> None:
        for memory in (each for each in memories if each not in self._failed):
            try:
                work(memory)
            except Exception as error:  # One memory's fault stops no other's erasures.
                log("upkeep_failed", "error", memory=memory, error=describe(error))
                self.suspect()
                self._failed[memory] = time.monotonic() + _retry_s(error)

    def _remask(self, deadline: float, memory: str) -> None:
        """A little at a time, so that no erasure waits for it."""
        if time.monotonic() > deadline:
            return
        with self._db.alone(f"clearing {memory}") as is_mine:
            if is_mine:
                self.wake()
                if all(time.monotonic() < deadline for _ in self._storage.store(memory).remask()):
                    log("masked_again", memory=memory, left=self._work.count("memories_to_mask"))
                self._announce(memory)

    def _keep_up(self, memory: str) -> None:
        if self._work.erasures([memory]):
            store = self._storage.store(memory)
            Notes(store).erase_long_hidden()
            merge_quiet_frames(store.archive)

    def _check_index(self, memory: str) -> None:
        self._unchecked.discard(memory)
        try:
            if not self._work.erasures([memory]):
                self._indexes.discard(memory)
            elif self._indexes.has_index(memory):
                self._indexes.finish_erasures(memory)
        except Exception:
            self._unchecked.add(memory)
            raise

    def _clear(self, memory: str) -> None:
        with self._db.alone(f"clearing {memory}") as is_mine:
            if not (is_mine and self._work.is_uncleared(memory)):
                return
            store = self._storage.store(memory)
            before = store.archive.counters()
            store.publish_secrets()
            # Only an index finds a forgotten session's copies in its forks.
            if self._indexes.has_index(memory) or store.forgotten().origins:
                self._indexes.finish_erasures(memory)
            else:
                store.sweep()
                store.archive.flush_erasures()
            after = store.archive.counters()
            if after.seq != before.seq or store.archive.has_holes():
                self._announce(memory)
            if after.erasures != before.erasures:
                self.wake()
            elif after.flushed == after.erasures:
                self._work.mark_cleared(memory, after.erasures)
