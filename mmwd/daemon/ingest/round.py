"""One round of taking in what is new. It blocks, so it runs in a thread, and only one runs at a time."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from mmwd import clock
from mmwd.capture.batch import capture_all
from mmwd.capture.exclusion import Exclusions
from mmwd.capture.roots import SourceFile
from mmwd.capture.scanner import Scanner
from mmwd.capture.tail import Tailer
from mmwd.capture.watcher import EVERYTHING
from mmwd.daemon.ingest.bulk import Bulk
from mmwd.daemon.ingest.job import BULK_BYTES, BULK_FILES, Job
from mmwd.errors import MmwdError
from mmwd.heap import return_free_memory
from mmwd.logs import log
from mmwd.memory.index.index import is_damage
from mmwd.memory.memory import Memory
from mmwd.memory.store.device.cursors import Cursors
from mmwd.memory.store.notes import Notes
from mmwd.memory.store.upkeep import QUIET_MS, merge_quiet_frames
from mmwd.paths import StateFolder
from mmwd.texts import translatable

_COMPRESSION_RATIO = 8  # A guess, to judge how much work a .zst file is.


@dataclass
class Wishes:
    paths: set[str] = field(default_factory=set)
    index: bool = False
    thorough: bool = False  # Trust no shortcut and no back-off.
    upkeep: bool = False


class Round:
    def __init__(self, state: StateFolder, memory: Memory, scanner: Scanner, device: Callable[[], str]) -> None:
        self._state, self._memory, self._scanner, self._device = state, memory, scanner, device
        self._cursors = Cursors(memory.store.db)
        self.bulk: Bulk | None = None
        self.waiting: dict[str, SourceFile] = {}  # For the next worker.
        self._waiting_whole = False
        self._indexed_at = -math.inf

    def round(self, wishes: Wishes) -> Bulk | None:
        """Gives a job to start, if there is bulk work and no worker."""
        if self.bulk and self.bulk.is_over:
            self._end_bulk(self.bulk, wishes)
        if wishes.thorough:
            wishes.paths |= {EVERYTHING, *self._scanner.retries(now=True)}
        files = self._scanner.scan(wishes.paths | self._scanner.retries())
        if EVERYTHING in wishes.paths:
            files += self._scanner.readmitted(Exclusions(self._state.exclusions))
        self._capture(files, check_whole=False)
        if wishes.thorough or wishes.upkeep:
            quiet_since = clock.LATEST if wishes.thorough else clock.now() - QUIET_MS
            self._capture(self._scanner.unchecked(quiet_since), check_whole=True)
        backlog_bytes = self._index() if wishes.index or self.waiting else 0
        if self.bulk:
            return None
        if self._memory.has_pending_erasures():
            self._memory.erase_pending()
        if wishes.upkeep or wishes.thorough:
            self._upkeep()
        if self.waiting or backlog_bytes or self._memory.needs_rebuild():
            self.bulk = self._begin_bulk(backlog_bytes)
        return self.bulk

    def _work(self, file: SourceFile, check_whole: bool) -> int:
        if file.path.endswith(".zst"):
            return file.size * _COMPRESSION_RATIO
        cursor = self._cursors.get(file.path)
        return file.size - cursor.offset if cursor and not check_whole and cursor.size < file.size else file.size

    def _capture(self, files: list[SourceFile], *, check_whole: bool) -> None:
        if self.bulk:  # These are looked at again when the worker has ended.
            files = [file for file in files if file.path not in self.bulk.unread]
        if not files:
            return
        if len(files) > BULK_FILES or sum(self._work(file, check_whole) for file in files) > BULK_BYTES:
            self.waiting |= {file.path: file for file in files}
            self._waiting_whole |= check_whole
            return
        tailer = Tailer(self._memory.store, self._device(), Exclusions(self._state.exclusions))
        capture_all(tailer, files, self._note, check_whole=check_whole)

    def _note(self, file: SourceFile, reason: str) -> None:
        if not reason:
            self._scanner.succeeded(file.path)
            return
        if file.path not in self._scanner.unreadable:
            log("file_unreadable", "warning", path=file.path, error=reason)
        self._scanner.failed(file, reason)

    def _index(self) -> int:
        """Gives the size of a backlog that is too large to index here."""
        memory = self._memory
        if self.bulk and self.bulk.job.generation == memory.index.erasures:
            return 0
        try:
            memory.index.terms()  # It may have been damaged while it was closed.
            if memory.is_indexed():
                return 0
            backlog = memory.backlog()
            if backlog.size > BULK_BYTES:
                return backlog.size
            memory.catch_up(backlog)
        except Exception as error:
            if is_damage(error) and not self.bulk:
                memory.start_over()
            raise
        self._indexed_at = time.monotonic()
        return 0

    def _upkeep(self) -> None:
        if time.monotonic() - self._indexed_at > QUIET_MS / 1000:
            self._memory.rest()
            self._memory.index.close_until_needed()
        merge_quiet_frames(self._memory.archive)
        Notes(self._memory.store).erase_long_hidden()
        return_free_memory()

    def _begin_bulk(self, backlog_bytes: int) -> Bulk:
        self._memory.rest()
        files, whole, counters = (list(self.waiting.values()), self._waiting_whole, self._memory.archive.counters())
        is_rebuild = counters.erasures != self._memory.index.erasures
        total = sum(self._work(file, False) for file in files) + (counters.size if is_rebuild else backlog_bytes)
        task = translatable("rebuilding the index") if is_rebuild else translatable("indexing")
        task = translatable("importing") if files else task
        self.bulk = Bulk(Job(self._state.root, self._device(), files, whole, counters.erasures), total, task)
        self.waiting, self._waiting_whole = {}, False
        return self.bulk

    def _end_bulk(self, bulk: Bulk, wishes: Wishes) -> None:
        self.bulk = None
        for file in bulk.job.files:
            if file.path not in bulk.unread:
                self._note(file, bulk.failures.get(file.path, ""))
        wishes.index = True
        if bulk.job.files:
            wishes.paths.add(EVERYTHING)
        if bulk.is_index_broken:
            self._memory.start_over()
        if bulk.error:
            raise MmwdError(bulk.error)
        self._memory.adopt(bulk.job.generation)
        log("bulk_finished", task=bulk.task, files=len(bulk.job.files), indexed_bytes=bulk.indexed_bytes)
