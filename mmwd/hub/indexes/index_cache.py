"""The memories whose indexes are open. An index is built when it is first needed, and few stay open.

A small memory's index is in RAM: building it again is quicker than committing it to a disk.
"""

import shutil
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from mmwd.hub.db.storage import Storage
from mmwd.hub.options import Options
from mmwd.logs import describe, log
from mmwd.memory.index.index import is_damage
from mmwd.memory.memory import Memory

_BULK_BYTES = 4 << 20  # A larger backlog is indexed in the background.
_PATIENCE_S = 0.25
_IDLE_S = 600
_WRITERS = 4  # Each holds 12 MB and several threads, and takes a millisecond to make.


class Reading(NamedTuple):
    memory: Memory
    is_complete: bool


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)  # Held to read, and to swap the index.
    memory: Memory | None = None
    bulk: Future[None] | None = None
    indexed_bytes: int = 0
    users: int = 0
    used: float = 0

    @property
    def is_indexing(self) -> bool:
        return self.bulk is not None and not self.bulk.done()

    @property
    def is_in_ram(self) -> bool:
        return self.memory is not None and self.memory.index_root is None

    def current(self) -> Reading | None:
        """If it is open, and its index lacks nothing. Call it with the lock."""
        return Reading(self.memory, True) if self.memory and not self.bulk and self.memory.is_indexed() else None

    def rest(self) -> None:
        if memory := self.memory:
            memory.rest()

    def close(self) -> None:
        memory, self.memory = self.memory, None
        if memory:
            memory.rest()
            memory.index.catalog.db.close()


class IndexCache:
    def __init__(self, storage: Storage, options: Options) -> None:
        self._storage, self._limit, self._ram_bytes = storage, options.open_indexes, options.ram_index_bytes
        self._lock = threading.Lock()
        self._slots: OrderedDict[str, _Slot] = OrderedDict()
        self._background = ThreadPoolExecutor(2, "index")
        self._writers: dict[str, _Slot] = {}  # The last to have indexed something comes last.
        self._resting = ThreadPoolExecutor(_WRITERS, "rest")  # A writer ends only when its merges have.

    def __len__(self) -> int:
        return len(self._slots)

    @contextmanager
    def _holding(self, memory_id: str, *, trims: bool = True) -> Iterator[_Slot]:
        with self._lock:
            slot = self._slots.get(memory_id) or self._slots.setdefault(memory_id, _Slot())
            self._slots.move_to_end(memory_id)
            slot.users += 1
            slot.used = time.monotonic()
        try:
            yield slot
        finally:
            with self._lock:
                slot.users -= 1
            if trims:
                self._trim(self._limit)

    def _trim(self, limit: int) -> None:
        for oldest in self.open_ids() if len(self._slots) > limit else ():
            if len(self._slots) > limit:
                self._close(oldest)

    def _opened(self, slot: _Slot, memory_id: str) -> Memory:
        """Call it with the slot's lock."""
        if slot.memory is None or (slot.is_in_ram and slot.memory.needs_rebuild()):
            folder, slot.indexed_bytes = self._storage.indexes / memory_id, 0
            slot.memory = Memory(self._storage.store(memory_id), folder if folder.exists() else None)
        return slot.memory

    @contextmanager
    def _pinned(self, memory_id: str) -> Iterator[tuple[_Slot, Memory]]:
        with self._holding(memory_id) as slot:
            with slot.lock:
                memory = self._opened(slot, memory_id)
            yield slot, memory

    def open_ids(self) -> list[str]:
        with self._lock:
            return list(self._slots)

    def _close(self, memory_id: str) -> None:
        """The slot stays until its writer has ended, so that nobody opens the same folder meanwhile."""
        with self._lock:
            slot = self._slots.get(memory_id)
            if slot is None or slot.users or slot.is_indexing:
                return
            slot.users += 1
            slot.lock.acquire()
        try:
            slot.close()
        except Exception as error:  # It is another caller's cache, and no reason to fail this request.
            log("index_not_closed", "warning", memory=memory_id, error=describe(error))
        finally:
            with self._lock:
                slot.users -= 1
                slot.lock.release()
                if not slot.users:
                    del self._slots[memory_id]

    def close_unneeded(self) -> None:
        """Closing waits for the disk, so room is made here, and a request rarely has to."""
        self._trim(self._limit - self._limit // 4)
        ids = self.open_ids()
        erasures = self._storage.erasures(ids)
        for memory_id in ids:
            if memory_id not in erasures:  # A request or a rebuild may have been writing there while it was deleted.
                self.discard(memory_id)
            elif (slot := self._slots.get(memory_id)) and (memory := slot.memory):
                holds_erased = slot.is_in_ram and memory.index.erasures != erasures[memory_id]
                if holds_erased or time.monotonic() - slot.used > _IDLE_S:
                    self._close(memory_id)
            else:
                self._close(memory_id)

    def discard(self, memory_id: str) -> None:
        with self._holding(memory_id) as slot:

            def remove() -> None:
                slot.close()
                slot.bulk = None
                shutil.rmtree(self._storage.indexes / memory_id, ignore_errors=True)

            self._when_quiet(slot, remove)
        self._close(memory_id)

    @contextmanager
    def at_hand(self, memory_id: str) -> Iterator[Reading | None]:
        """A small memory, if reading it waits for no lock, index or server. Nobody can close it meanwhile."""
        if self._storage.postgres or memory_id not in self._slots:
            yield None
            return
        with self._holding(memory_id, trims=False) as slot:
            if not slot.lock.acquire(blocking=False):
                yield None
                return
            try:
                yield slot.current() if slot.is_in_ram else None
            finally:
                slot.lock.release()

    @contextmanager
    def writing(self, memory_id: str) -> Iterator[Memory]:
        """For work that does not read the index."""
        with self._pinned(memory_id) as (_, memory):
            yield memory

    @contextmanager
    def reading(self, memory_id: str) -> Iterator[Reading]:
        """The index holds all that was stored before, unless there is too much of it to wait for."""
        with self._holding(memory_id) as slot, slot.lock:
            if current := slot.current():
                yield current
                return
            memory = self._opened(slot, memory_id)
            if not slot.is_indexing:
                memory = self._caught_up(slot, memory)
            if slot.bulk:
                wait([slot.bulk], _PATIENCE_S)
            yield Reading(memory, not slot.bulk or memory.is_indexed())

    def _count_writer(self, memory_id: str, slot: _Slot) -> None:
        with self._lock:
            self._writers.pop(memory_id, None)
            self._writers[memory_id] = slot
            for oldest in list(self._writers)[:-_WRITERS]:
                self._resting.submit(self._writers.pop(oldest).rest)

    def _caught_up(self, slot: _Slot, memory: Memory) -> Memory:
        """Gives the same memory, or one on disk if it has outgrown RAM."""
        bulk, slot.bulk = slot.bulk, None
        try:
            if bulk:
                bulk.result()
            if memory.is_indexed():
                return memory
            self._count_writer(memory.archive.memory, slot)
            backlog = memory.backlog()
            slot.indexed_bytes += backlog.size
            if slot.is_in_ram and slot.indexed_bytes > self._ram_bytes:
                memory = slot.memory = Memory(memory.store, self._storage.indexes / memory.archive.memory)
                backlog = memory.backlog()
            if backlog.size > _BULK_BYTES:
                slot.bulk = self._background.submit(memory.catch_up, backlog)
            else:
                memory.catch_up(backlog)
            return memory
        except Exception as error:
            if is_damage(error):
                memory.start_over()
            raise

    def finish_erasures(self, memory_id: str) -> None:
        """Blank the copies in forks, and replace an index that holds erased words. Reads go on meanwhile."""
        with self._pinned(memory_id) as (slot, memory):
            if memory.index_root:
                generation = memory.rebuild() if memory.needs_rebuild() else memory.index.erasures
                self._when_quiet(slot, lambda: memory.adopt(generation))
            if memory.store.forgotten_origins():
                with slot.lock:
                    if not slot.is_indexing:
                        self._caught_up(slot, self._opened(slot, memory_id))
            self._when_quiet(slot, lambda: self._opened(slot, memory_id).erase_pending())

    def _when_quiet(self, slot: _Slot, work: Callable[[], None]) -> None:
        while True:
            with slot.lock:
                if not (slot.bulk and slot.is_indexing):
                    return work()
                bulk = slot.bulk
            wait([bulk])
