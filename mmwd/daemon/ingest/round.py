"""One round of taking in what is new. It blocks, so it runs in a thread, and only one runs at a time."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from mmwd import clock
from mmwd.capture.batch import capture_all
from mmwd.capture.exclusion import Exclusions
from mmwd.capture.projects import survey
from mmwd.capture.roots import SourceFile
from mmwd.capture.scanner import Scanner
from mmwd.capture.tail import Tailer
from mmwd.capture.watcher import EVERYTHING
from mmwd.daemon.ingest.bulk import Bulk
from mmwd.daemon.ingest.job import BULK_BYTES, BULK_DOCUMENTS, BULK_FILES, Job
from mmwd.errors import MmwdError
from mmwd.heap import return_free_memory
from mmwd.logs import log
from mmwd.memory.erasure import driver
from mmwd.memory.index.index import is_damage
from mmwd.memory.index.purging import dirty_segments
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
    survey: bool = False


class Round:
    def __init__(self, state: StateFolder, memory: Memory, scanner: Scanner, device: Callable[[], str]) -> None:
        self._state, self._memory, self._scanner, self._device = state, memory, scanner, device
        self._cursors = Cursors(memory.store.db)
        self.bulk: Bulk | None = None
        self.waiting: dict[str, SourceFile] = {}  # For the next worker.
        self._waiting_whole = False
        self._indexed_at = -math.inf
        self._left_bytes = 0  # Of indexing that is too much to do here.
        self._logged = memory.archive.counters().erasures, memory.store.ledger.erasure_reports()

    def round(self, wishes: Wishes) -> Bulk | None:
        """Gives a job to start, if there is bulk work and no worker."""
        if self.bulk and self.bulk.is_over:
            self._end_bulk(self.bulk, wishes)
        if wishes.thorough:
            wishes.paths |= {EVERYTHING, *self._scanner.retries(now=True)}
        files = self._scanner.scan(wishes.paths | self._scanner.retries())
        if wishes.thorough or wishes.survey:
            survey(self._memory.store, self._device())
        if EVERYTHING in wishes.paths:
            files += self._scanner.readmitted(Exclusions(self._state.exclusions, self._memory.store))
        self._capture(files, check_whole=False)
        if wishes.thorough or wishes.upkeep:
            quiet_since = clock.LATEST if wishes.thorough else clock.now() - QUIET_MS
            self._capture(self._scanner.unchecked(quiet_since), check_whole=True)
        if self.bulk:
            return None
        self._left_bytes = 0
        with self._mending_index():
            if driver.is_pending(self._memory):
                driver.finish(self._memory, self._index, self._purge)
            elif wishes.index or self.waiting:
                self._index(self._memory)
        self._log_erasures()
        if wishes.upkeep or wishes.thorough:
            self._upkeep()
        if self.waiting or self._left_bytes:
            self.bulk = self._begin_bulk()
        return self.bulk

    def _log_erasures(self) -> None:
        if (erasures := self._memory.archive.counters().erasures) != self._logged[0]:
            reports, names = self._memory.store.ledger.erasure_reports(), self._memory.archive.device_names()
            for each in (each for each in reports if each not in self._logged[1]):
                log("erased", by=names.get(each.device, each.device), sessions=each.sessions, notes=each.notes)
            self._logged = erasures, reports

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
        tailer = Tailer(self._memory.store, self._device(), Exclusions(self._state.exclusions, self._memory.store))
        capture_all(tailer, files, self._note, check_whole=check_whole)

    def _note(self, file: SourceFile, reason: str) -> None:
        if not reason:
            self._scanner.succeeded(file.path)
            return
        if file.path not in self._scanner.unreadable:
            log("file_unreadable", "warning", path=file.path, error=reason)
        self._scanner.failed(file, reason)

    @contextmanager
    def _mending_index(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if is_damage(error):
                self._memory.start_over()
            raise

    def _index(self, memory: Memory) -> bool:
        memory.index.terms()  # It may have been damaged while it was closed.
        if memory.is_indexed():
            return True
        if (backlog := memory.backlog()).size > BULK_BYTES:
            self._left_bytes = backlog.size
            return False
        memory.catch_up(backlog)
        self._indexed_at = time.monotonic()
        return True

    def _purge(self, memory: Memory) -> bool:
        if (documents := sum(each.documents for each in dirty_segments(memory.index))) > BULK_DOCUMENTS:
            self._left_bytes = (
                documents * memory.archive.counters().size // memory.index.searcher.num_docs
                if memory.index.searcher.num_docs
                else 1
            )
            return False
        memory.purge()
        return True

    def _upkeep(self) -> None:
        if time.monotonic() - self._indexed_at > QUIET_MS / 1000:
            self._memory.rest()
            self._memory.index.close_until_needed()
        merge_quiet_frames(self._memory.archive)
        Notes(self._memory.store).erase_long_hidden()
        return_free_memory()

    def _begin_bulk(self) -> Bulk:
        self._memory.rest()
        files, whole = list(self.waiting.values()), self._waiting_whole
        total = sum(self._work(file, False) for file in files) + self._left_bytes
        task = translatable("indexing") if self._memory.is_purged() else translatable("erasing")
        task = translatable("importing") if files else task
        self.bulk = Bulk(Job(self._state.root, self._device(), files, whole), total, task)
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
        self._memory.index.reload()
        log("bulk_finished", task=bulk.task, files=len(bulk.job.files), indexed_bytes=bulk.indexed_bytes)
