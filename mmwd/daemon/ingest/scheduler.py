"""Decide when to take in what is new: on events, on timers, and before every answer."""

import time
from collections.abc import Awaitable, Callable, Iterable

import anyio
import msgspec
from anyio import to_thread
from anyio.abc import TaskGroup

from mmwd.capture.roots import Root
from mmwd.capture.scanner import Scanner
from mmwd.capture.watcher import EVERYTHING, Watcher
from mmwd.daemon.ingest.round import Round, Wishes
from mmwd.daemon.wakeups import Bell, Rounds
from mmwd.errors import MmwdError
from mmwd.logs import describe, log
from mmwd.memory.erasure import driver
from mmwd.memory.memory import Memory
from mmwd.memory.store.device.cursors import Cursors
from mmwd.paths import StateFolder

_PATIENCE_IN_PROCESS_S = 5
_PATIENCE_S = 0.24
_PATIENCE_IN_BULK_S = 0.005  # Waiting longer would not make the answer complete.
_LONG_BULK_BYTES = 32 << 20  # Even the last commit of such a job outlasts the patience.
_INDEX_DELAY_S = 5  # Commits are costly, and a question brings its own.
_UPKEEP_S = 60
_RESCAN_S = 600
_POLL_S, _POLLED_RESCAN_S = 1, 30  # With a watcher that may miss writes.
_LONGEST_RETRY_S = 60


class Progress(msgspec.Struct):
    task: str
    done: int
    total: int


class Scheduler:
    def __init__(
        self,
        state: StateFolder,
        memory: Memory,
        watcher: Watcher,
        device: Callable[[], str],
        on_change: Callable[[], None],
    ) -> None:
        self._memory, self.watcher, self._on_change = memory, watcher, on_change
        self.scanner = Scanner(Cursors(memory.store.db), watcher)
        self._round_runner = Round(state, memory, self.scanner, device)
        self._wishes = Wishes({EVERYTHING}, index=True, survey=True)
        self._bell, self._rounds = Bell(), Rounds()
        self._is_working = False
        self._scanned_at = self._kept_up_at = time.monotonic()
        self._index_due: float | None = None
        self._retry_at, self._retry_wait = 0.0, 0.5
        self.error = ""

    def add_roots(self, roots: Iterable[Root]) -> None:
        if self.scanner.add_roots(roots):
            self.rescan()

    def rescan(self) -> None:
        self._wishes.paths.add(EVERYTHING)
        self._bell.ring()

    def wake(self) -> None:
        """The archive was changed from elsewhere."""
        self._bell.ring()

    def hear_events(self) -> None:
        if paths := {path for path in self.watcher.drain() if path == EVERYTHING or self.scanner.concerns(path)}:
            self._wishes.paths |= paths
            self._bell.ring()

    def progress(self) -> Progress | None:
        bulk = self._round_runner.bulk
        return Progress(bulk.task, min(bulk.indexed_bytes, bulk.total_bytes), bulk.total_bytes) if bulk else None

    def unread(self) -> tuple[int, int]:
        """Files that wait to be read, and their size."""
        bulk = self._round_runner.bulk
        files = (bulk.unread if bulk else {}) | self._round_runner.waiting
        return len(files), sum(file.size for file in files.values())

    def _is_behind(self) -> bool:
        bulk = self._round_runner.bulk
        in_bulk = bulk is not None and (bool(bulk.job.files) or not self._memory.is_indexed())
        return in_bulk or bool(self._round_runner.waiting or self.error)

    async def freshen(self) -> bool:
        """Take in every complete line written so far. False if that takes too long to wait for."""
        self.hear_events()
        self._wishes.paths |= self.scanner.live_changes()
        if not self.watcher.is_exact and time.monotonic() - self._scanned_at > _POLL_S:
            self._wishes.paths.add(EVERYTHING)
        is_idle = not (self._wishes.paths or self._is_working or self._is_behind())
        if is_idle and self._memory.index.is_open and self._memory.is_indexed():
            return True
        asked = anyio.current_time()
        # What the daemon takes in by itself is small and is waited for. Only a worker's job is a backlog.
        with anyio.move_on_after(self._patience() if self._round_runner.bulk else _PATIENCE_IN_PROCESS_S) as waiting:
            await self._run_round()
            waiting.deadline = asked + self._patience()
            while self._is_behind() and not self.error:
                await self._rounds.next().wait()
            return not self.error
        return False

    def _patience(self) -> float:
        progress = self.progress()
        return _PATIENCE_IN_BULK_S if progress and progress.total > _LONG_BULK_BYTES else _PATIENCE_S

    async def _run_round(self) -> None:
        self._wishes.index = True
        self._bell.ring()
        await self._rounds.next().wait()

    async def settle(self, on_progress: Callable[[Progress], Awaitable[None]], *, thorough: bool = False) -> None:
        """Return when everything is read and searchable, and every erasure is finished."""
        self.hear_events()
        self._wishes.thorough |= thorough
        self._retry_at = 0
        await self._run_round()
        while not self.error and (self._round_runner.bulk or await to_thread.run_sync(driver.is_pending, self._memory)):
            if progress := self.progress():
                await on_progress(progress)
                with anyio.move_on_after(0.2):
                    await self._rounds.next().wait()
            else:
                await self._run_round()
        if self.error:
            raise MmwdError(self.error)

    async def capture_all(self) -> None:
        async def quietly(_: Progress) -> None:
            pass

        self.rescan()
        await self.settle(quietly)

    async def run(self) -> None:
        async with anyio.create_task_group() as workers:
            while True:
                done = self._rounds.begin()
                try:
                    if time.monotonic() >= self._retry_at:
                        await self._round(workers)
                finally:
                    done.set()
                await self._bell.sleep(self._rest())

    def _rest(self) -> float:
        now = time.monotonic()
        if self.error:
            return self._retry_at - now
        rest = _UPKEEP_S if self.watcher.is_exact else _POLL_S
        return rest if self._index_due is None else min(rest, self._index_due - now)

    def _due(self) -> Wishes:
        wishes, self._wishes, now = self._wishes, Wishes(), time.monotonic()
        if now - self._scanned_at > (_RESCAN_S if self.watcher.is_exact else _POLLED_RESCAN_S):
            wishes.paths.add(EVERYTHING)
            wishes.survey = True
        if EVERYTHING in wishes.paths:
            self._scanned_at = now
        if now - self._kept_up_at >= _UPKEEP_S:
            wishes.upkeep, self._kept_up_at = True, now
        if wishes.upkeep or not self.watcher.is_exact:
            wishes.paths |= self.scanner.live_changes()
        if wishes.index or (self._index_due is not None and now >= self._index_due):
            wishes.index, self._index_due = True, None
        return wishes

    async def _round(self, workers: TaskGroup) -> None:
        before = self._state_of_work()
        had_worker = self._round_runner.bulk is not None
        self._is_working = True
        try:
            bulk = await to_thread.run_sync(self._round_runner.round, self._due())
        except Exception as error:
            self._fail(error)
            return
        finally:
            self._is_working = False
        if bulk:
            workers.start_soon(bulk.run, self._hear_worker)
        elif not self._round_runner.bulk:
            self._retry_wait = 0.5
        self.error = ""
        if self._index_due is None and not self._memory.is_indexed():
            self._index_due = time.monotonic() + _INDEX_DELAY_S
        if had_worker or self._state_of_work() != before:
            self._on_change()

    def _state_of_work(self) -> tuple[object, ...]:
        return self._memory.archive.counters(), self._memory.index.catalog.progress()

    def _fail(self, error: Exception) -> None:
        if describe(error) != self.error:
            log("intake_failed", "error", error=describe(error))
        self.error = describe(error)
        self._retry_wait = min(2 * self._retry_wait, _LONGEST_RETRY_S)
        self._retry_at = time.monotonic() + self._retry_wait
        self._wishes.paths.add(EVERYTHING)
        self._wishes.index = True

    def _hear_worker(self) -> None:
        bulk = self._round_runner.bulk
        if bulk and bulk.is_over:
            self._bell.ring()
        elif bulk:
            self._memory.index.reload()
