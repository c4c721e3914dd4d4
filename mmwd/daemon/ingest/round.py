"""One round of taking in what is new. It blocks, so it runs in a thread, and only one runs at a time."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from mmwd import clock
from mmwd.capture.exclusion import Exclusions
from mmwd.capture.listings import Listings
from mmwd.capture.projects import survey
from mmwd.capture.read.batch import capture_all
from mmwd.capture.read.tail import Tailer
from mmwd.capture.roots import SourceFile, SourceTree
from mmwd.capture.watch.scanner import Scanner
from mmwd.capture.watch.watcher import EVERYTHING, Targets
from mmwd.daemon.ingest.care import Care, make_room_for
from mmwd.daemon.ingest.job import BULK_BYTES, BULK_DOCUMENTS, Job, Working
from mmwd.daemon.ingest.plan import Due, Wishes, share_out
from mmwd.daemon.storage import keep_reserve
from mmwd.errors import DiskFullError, MmwdError
from mmwd.heap import return_free_memory
from mmwd.logs import describe, log
from mmwd.memory.erasure import driver
from mmwd.memory.index.index import is_damage
from mmwd.memory.index.purging import dirty_segments
from mmwd.memory.memory import Memory
from mmwd.memory.store.device.cursors import Cursors
from mmwd.memory.store.ledger import Erased
from mmwd.memory.store.notes import Notes
from mmwd.memory.store.upkeep import QUIET_MS, merge_quiet_frames
from mmwd.paths import StateFolder
from mmwd.texts import translatable

_SWEPT_HERE_BYTES = 64 << 20
_COMPRESSION_RATIO = 8  # A guess, to judge how much work a .zst file is.


class Findings(NamedTuple):
    """What a round leaves for the scheduler, which shares nothing else with it."""

    targets: Targets = Targets()
    unreadable: Mapping[str, str] = {}
    waiting: Mapping[str, SourceFile] = {}  # For the next worker.
    is_indexed: bool = False
    progress: tuple[object, ...] = ()  # Differs whenever the archive or the index has changed.
    job: Job | None = None  # To be started.
    error: str = ""
    only_capture_failed: bool = False
    is_suspect: bool = False  # The archive has to be opened anew.


class Round:
    def __init__(self, state: StateFolder, memory: Memory) -> None:
        self._state, self._memory, self._device = state, memory, ""
        self._cursors = Cursors(memory.store.db)
        self._scanner = Scanner(self._cursors)
        self._care = Care(memory)
        self._listings = Listings(memory.store, state.exclusions)
        self._waiting: dict[str, SourceFile] = {}
        self._waiting_whole = False
        self._indexed_at = -math.inf
        self._left_bytes = 0  # Of work on the index that is too much to do here.
        self._logged: tuple[int, list[Erased]] | None = None

    def run(self, wishes: Wishes, device: str, trees: tuple[SourceTree, ...], worker: Working | None) -> Findings:
        self._device, self._scanner.trees, memory = device, trees, self._memory
        try:
            found = self._work_through(wishes, worker)
            progress = memory.archive.counters(), memory.index.catalog.progress()
            found = found._replace(is_indexed=progress[0].seq == progress[1].seq, progress=progress)
        except BaseException as error:  # A panic in tantivy is no Exception.
            found = Findings(error=describe(error))
            if not isinstance(error, MmwdError | OSError):
                with suppress(Exception):
                    self._care.suspect()
        return found._replace(
            targets=self._scanner.targets(),
            unreadable=dict(self._scanner.unreadable),
            waiting=dict(self._waiting),
            is_suspect=memory.store.db.is_suspect(),
        )

    def _work_through(self, wishes: Wishes, worker: Working | None) -> Findings:
        memory = self._memory
        if worker and worker.is_over:
            self._end_job(worker)
            paths = wishes.paths | ({EVERYTHING} if worker.job.files else set())
            wishes, worker = replace(wishes, paths=paths, index=True), None
        if wishes.suspect and not worker:
            self._care.suspect()
        if wishes.check and not worker:
            self._care.check_if_small()
        self._logged = self._logged or (memory.archive.counters().erasures, self._reports())
        found = Findings()
        try:
            if not (wishes.only_capture or self._is_erasing()):
                keep_reserve(self._state)
            self._capture_due(wishes, worker and worker.unread)
            if not worker:
                self._listings.capture(self._scanner.trees, self._device)
        except DiskFullError as error:  # An erasure goes on, since it makes room.
            found = Findings(error=describe(error), only_capture_failed=True)
        if worker or wishes.only_capture:
            return found
        self._left_bytes = 0
        with self._mending_index():
            if driver.is_pending(memory):
                make_room_for(
                    partial(driver.finish, memory, self._index, self._purge, self._sweep), self._state, memory
                )
            elif (wishes.index or self._waiting) and not found.error:
                self._index(memory)
        self._log_erasures(*self._logged)
        if (wishes.upkeep or wishes.thorough) and not found.error:
            self._upkeep()
        return found._replace(job=self._new_job() if (self._waiting and not found.error) or self._left_bytes else None)

    def _is_erasing(self) -> bool:
        counters = self._memory.archive.counters()
        return counters.flushed < counters.erasures

    def _capture_due(self, wishes: Wishes, busy: Mapping[str, SourceFile] | None) -> None:
        scanner, store = self._scanner, self._memory.store
        paths = {*wishes.paths, *scanner.retries(now=wishes.thorough), *([EVERYTHING] if wishes.thorough else [])}
        files = scanner.scan(paths)
        if wishes.thorough or wishes.survey:
            survey(store, self._device)
        if EVERYTHING in paths:
            files += scanner.readmitted(Exclusions(self._state.exclusions, store))
        self._capture(files, busy, check_whole=False)
        if wishes.thorough or wishes.upkeep:
            quiet_since = clock.LATEST if wishes.thorough else clock.now() - QUIET_MS
            self._capture(scanner.unchecked(quiet_since), busy, check_whole=True)

    def _reports(self) -> list[Erased]:
        return self._memory.store.ledger.erasure_reports()

    def _log_erasures(self, logged: int, known: list[Erased]) -> None:
        if (erasures := self._memory.archive.counters().erasures) != logged:
            reports, names = self._reports(), self._memory.archive.device_names()
            for each in (each for each in reports if each not in known):
                log("erased", by=names.get(each.device, each.device), sessions=each.sessions, notes=each.notes)
            self._logged = erasures, reports

    def _work(self, file: SourceFile, check_whole: bool) -> int:
        if file.path.endswith(".zst"):
            return file.size * _COMPRESSION_RATIO
        cursor = self._cursors.get(file.path)
        return file.size - cursor.offset if cursor and not check_whole and cursor.size < file.size else file.size

    def _capture(self, files: list[SourceFile], busy: Mapping[str, SourceFile] | None, *, check_whole: bool) -> None:
        shares = share_out([Due(file, self._work(file, check_whole)) for file in files], busy, clock.now())
        self._waiting |= {file.path: file for file in shares.for_worker}
        self._waiting_whole |= check_whole and bool(shares.for_worker)
        if shares.here:
            store = self._memory.store
            tailer = Tailer(store, self._device, Exclusions(self._state.exclusions, store))
            capture_all(tailer, shares.here, self._note, check_whole=check_whole)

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
        except BaseException as error:
            if is_damage(error):
                self._memory.start_over()
            raise

    def _sweep(self, memory: Memory) -> bool:
        size = memory.archive.counters().size
        if size > _SWEPT_HERE_BYTES and (memory.store.has_old_masks() or memory.store.unswept()):
            self._left_bytes = size + memory.backlog().size
            return False
        return driver.sweep_here(memory)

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
                documents * memory.archive.counters().size // max(documents, memory.index.searcher.num_docs)
            )
            return False
        memory.purge()
        return True

    def _upkeep(self) -> None:
        if time.monotonic() - self._indexed_at > QUIET_MS / 1000:
            self._memory.rest()
            if self._memory.index.close_until_needed():
                self._memory.store.db.drop_cache()
        merge_quiet_frames(self._memory.archive)
        Notes(self._memory.store).erase_long_hidden()
        self._care.scrub()
        return_free_memory()

    def _new_job(self) -> Job:
        self._memory.rest()
        files, whole = list(self._waiting.values()), self._waiting_whole
        total = sum(self._work(file, False) for file in files) + self._left_bytes
        task = translatable("erasing") if driver.is_pending(self._memory) else translatable("indexing")
        task = translatable("masking") if self._memory.store.has_old_masks() else task
        self._waiting, self._waiting_whole = {}, False
        return Job(self._state.root, self._device, files, whole, translatable("importing") if files else task, total)

    def _end_job(self, ended: Working) -> None:
        for file in ended.job.files:
            if file.path not in ended.unread:
                self._note(file, ended.failures.get(file.path, ""))
        if ended.is_index_broken or (ended.is_disk_full and not self._memory.is_purged()):
            self._memory.start_over()
        if ended.error:
            raise MmwdError(ended.error)
        self._memory.index.reload()
        log("bulk_finished", task=ended.job.task, files=len(ended.job.files), bytes=ended.job.total_bytes)
