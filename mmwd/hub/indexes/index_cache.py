"""The memories whose indexes are open. An index is built when it is first needed, and few stay open.

A small memory's index is in RAM: building it again is quicker than committing it to a disk.
"""

import math
import shutil
import sqlite3
import threading
import time
from collections import OrderedDict
from collections.abc import Container, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from mmwd.errors import DamagedError
from mmwd.hub.db.storage import Storage
from mmwd.hub.options import Options
from mmwd.logs import describe, log
from mmwd.memory.erasure import driver
from mmwd.memory.index.checking import check_index
from mmwd.memory.index.index import is_damage
from mmwd.memory.memory import Memory
from mmwd.memory.repair.scrub import SMALL_BYTES

_BULK_BYTES = 4 << 20  # A larger backlog is indexed in the background.
_PATIENCE_S = 0.25
_IDLE_S = 600
_BETWEEN_EXAMINATIONS_S = 60
_WRITERS = 4  # Each holds 12 MB and several threads, and takes a millisecond to make.


class Reading(NamedTuple):
    memory: Memory
    is_complete: bool


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)  # Guards all the rest, and is held while reading.
    memory: Memory | None = None
    work: Future[None] | None = None  # In the background. It has the index's writer.
    indexed_bytes: int = 0
    used: float = 0
    examined: float = -math.inf
    is_closed: bool = False
    away: int = 0  # Readers that have let go of the lock, and will be back.

    @property
    def is_working(self) -> bool:
        return self.work is not None and not self.work.done()


class IndexCache:
    def __init__(self, storage: Storage, options: Options) -> None:
        self._storage, self._limit, self._ram_bytes = storage, options.open_indexes, options.ram_index_bytes
        self._lock = threading.Lock()  # Of the two dictionaries. Nothing waits while it is held.
        self._slots: OrderedDict[str, _Slot] = OrderedDict()
        self._writers: dict[str, Memory] = {}  # The last to have indexed something comes last.
        self.kept_open: Container[str] = ()  # However long they are idle, while there is room.
        self._background = ThreadPoolExecutor(2, "index")
        self._resting = ThreadPoolExecutor(_WRITERS, "rest")  # A writer ends only when its merges have.

    def __len__(self) -> int:
        return len(self._slots)

    def open_ids(self) -> list[str]:
        with self._lock:
            return list(self._slots)

    @contextmanager
    def _locked(self, memory_id: str) -> Iterator[_Slot]:
        while True:
            with self._lock:
                slot = self._slots.get(memory_id) or self._slots.setdefault(memory_id, _Slot())
                self._slots.move_to_end(memory_id)
            with slot.lock:
                if not slot.is_closed:
                    slot.used = time.monotonic()
                    yield slot
                    break
        self._trim(self._limit)

    @contextmanager
    def _quiet(self, memory_id: str) -> Iterator[_Slot]:
        """Once no work is going on in the background."""
        while True:
            with self._locked(memory_id) as slot:
                if not (slot.work and slot.is_working):
                    yield slot
                    return
                work = slot.work
            wait([work])

    def _opened(self, slot: _Slot, memory_id: str) -> Memory:
        if slot.memory is None:
            folder = self._storage.indexes / memory_id
            slot.memory = Memory(self._storage.store(memory_id), folder if folder.exists() else None)
            if slot.memory.archive.counters().size < SMALL_BYTES:
                sum(slot.memory.check_index())
        return slot.memory

    def _trim(self, limit: int) -> None:
        for oldest in self.open_ids() if len(self._slots) > limit else ():
            if len(self._slots) > limit:
                self._close_if_free(oldest)

    def _close_if_free(self, memory_id: str) -> None:
        if (slot := self._slots.get(memory_id)) and slot.lock.acquire(blocking=False):
            try:
                if not (slot.is_working or slot.is_closed or slot.away):
                    self._close(slot, memory_id)
            finally:
                slot.lock.release()

    def _close(self, slot: _Slot, memory_id: str, *, is_discarded: bool = False) -> None:
        """The slot stays until its writer has ended, so that nobody opens the same folder meanwhile."""
        try:
            if slot.memory:
                slot.memory.rest()
                slot.memory.index.catalog.db.close()
        except Exception as error:  # It is another caller's cache, and no reason to fail this request.
            log("index_not_closed", "warning", memory=memory_id, error=describe(error))
        if is_discarded:
            shutil.rmtree(self._storage.indexes / memory_id, ignore_errors=True)
        with self._lock:
            slot.is_closed = True
            del self._slots[memory_id]
            self._writers.pop(memory_id, None)

    def close_unneeded(self) -> None:
        """Closing waits for the disk, so room is made here, and a request rarely has to."""
        self._trim(self._limit - self._limit // 4)
        ids = self.open_ids()
        existing = self._storage.work.erasures(ids)
        for memory_id in ids:
            if memory_id not in existing:  # A request may have been writing there while it was deleted.
                self.discard(memory_id)
            elif (
                memory_id not in self.kept_open
                and (slot := self._slots.get(memory_id))
                and time.monotonic() - slot.used > _IDLE_S
            ):
                self._close_if_free(memory_id)

    def discard(self, memory_id: str) -> None:
        with self._quiet(memory_id) as slot:
            self._close(slot, memory_id, is_discarded=True)

    def has_index(self, memory_id: str) -> bool:
        return memory_id in self._slots or (self._storage.indexes / memory_id).exists()

    @contextmanager
    def writing(self, memory_id: str) -> Iterator[Memory]:
        """For work that does not read the index."""
        with self._locked(memory_id) as slot:
            memory = self._opened(slot, memory_id)
        yield memory

    @contextmanager
    def reading(self, memory_id: str, patience_s: float = _PATIENCE_S) -> Iterator[Reading]:
        """The index holds all that was stored before, unless there is too much of it to wait for."""
        with self._locked(memory_id) as slot:
            if not slot.is_working:
                self._catch_up(slot, memory_id)
            memory = self._opened(slot, memory_id)
            if slot.work and not memory.is_indexed():
                wait([slot.work], min(patience_s, _PATIENCE_S))
            try:
                yield Reading(memory, not slot.work or memory.is_indexed())
            except BaseException as error:  # A panic in tantivy is no Exception.
                if is_damage(error) and not slot.is_working:
                    self._examine(slot, memory)
                raise

    @contextmanager
    def aside(self, memory_id: str) -> Iterator[None]:
        """Inside `reading`, lets go of that memory for as long as others are read. It stays open."""
        slot = self._slots[memory_id]
        slot.away += 1
        slot.lock.release()
        try:
            yield
        finally:
            slot.lock.acquire()
            slot.away -= 1

    def _examine(self, slot: _Slot, memory: Memory) -> None:
        """The failure may be a bug, so this is not done often. The next request builds a damaged index again."""
        if time.monotonic() > slot.examined + _BETWEEN_EXAMINATIONS_S:
            slot.examined = time.monotonic()
            sum(memory.check_index())

    def check(self, memory_id: str) -> Iterator[int]:
        if (slot := self._slots.get(memory_id)) and (memory := slot.memory):
            try:
                yield from check_index(memory.index)
            except (DamagedError, sqlite3.ProgrammingError):  # The last, if it was closed meanwhile.
                if slot.memory is memory and not slot.is_closed:
                    self.discard(memory_id)

    def _count_writer(self, memory_id: str, memory: Memory) -> None:
        with self._lock:
            self._writers.pop(memory_id, None)
            self._writers[memory_id] = memory
            for oldest in list(self._writers)[:-_WRITERS]:
                self._resting.submit(self._writers.pop(oldest).rest)

    def _catch_up(self, slot: _Slot, memory_id: str) -> None:
        """An index that has outgrown RAM moves to the disk."""
        memory, work, slot.work = self._opened(slot, memory_id), slot.work, None
        try:
            if work:
                work.result()
            if not memory.is_indexed():
                backlog = memory.backlog()
                slot.indexed_bytes += backlog.size
                if not memory.index_root and slot.indexed_bytes > self._ram_bytes:
                    memory = slot.memory = Memory(memory.store, self._storage.indexes / memory_id)
                    backlog = memory.backlog()
                self._count_writer(memory_id, memory)
                if backlog.size > _BULK_BYTES:
                    slot.work = self._background.submit(memory.catch_up, backlog)
                else:
                    memory.catch_up(backlog)
            if not slot.work and memory.index.catalog.tainted():
                self._begin_erasing(slot, memory)
        except BaseException as error:
            if is_damage(error):
                memory.start_over()
            raise

    def _begin_erasing(self, slot: _Slot, memory: Memory) -> None:
        self._count_writer(memory.archive.memory, memory)
        if memory.index_root:
            slot.work = self._background.submit(driver.finish, memory)
        else:
            driver.finish(memory)

    def finish_erasures(self, memory_id: str) -> None:
        """Reads go on meanwhile."""
        while True:
            with self._quiet(memory_id) as slot:
                self._catch_up(slot, memory_id)
                if not slot.work:
                    self._begin_erasing(slot, self._opened(slot, memory_id))
                    work = slot.work
                    break
        if work:
            work.result()
