"""Run capture's rounds as the plan says: on events, on timers, and before every answer."""

import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import NamedTuple

import anyio
import msgspec
from anyio import to_thread
from anyio.abc import TaskGroup

from mmwd.capture.roots import Root, SourceTree
from mmwd.capture.watch.live import Live
from mmwd.capture.watch.watcher import EVERYTHING, Heard, Watcher
from mmwd.daemon.ingest import plan
from mmwd.daemon.ingest.bulk import Bulk
from mmwd.daemon.ingest.round import Findings, Round
from mmwd.daemon.wakeups import Bell, Rounds
from mmwd.errors import MmwdError
from mmwd.logs import log
from mmwd.memory.erasure import driver
from mmwd.memory.memory import Memory
from mmwd.paths import StateFolder

_PATIENCE_IN_PROCESS_S = 5
_PATIENCE_S = 0.24
_PATIENCE_IN_BULK_S = 0.005  # Waiting longer would not make the answer complete.
_LONG_BULK_BYTES = 32 << 20  # Even the last commit of such a job outlasts the patience.


class Progress(msgspec.Struct):
    task: str
    done: int
    total: int


class CaptureReport(NamedTuple):
    progress: Progress | None
    unread_files: int
    unread_bytes: int
    unreadable: Mapping[str, str]
    error: str
    watcher_trouble: str


class Scheduler:
    """It lives on the event loop. A round runs in a thread, and is given copies."""

    def __init__(
        self, state: StateFolder, memory: Memory, device: Callable[[], str], on_change: Callable[[], None], polls: bool
    ) -> None:
        self._memory, self._device, self._on_change, self._always_polls = memory, device, on_change, polls
        self._round, self._watcher = Round(state, memory), Watcher(polls=polls)
        self._plan, self._found = plan.Plan(time.monotonic(), time.monotonic()), Findings()
        self._bell, self._rounds = Bell(), Rounds()
        self._bulk: Bulk | None = None
        self._is_working = False
        self._watcher_trouble = ""
        self.has_met_damage = anyio.Event()
        self.trees: tuple[SourceTree, ...] = ()

    @property
    def error(self) -> str:
        return self._plan.error

    @property
    def polls(self) -> bool:
        return self._always_polls or bool(self._watcher_trouble)

    def add_roots(self, roots: Iterable[Root]) -> None:
        if new := dict.fromkeys(tree for root in roots for tree in root.trees() if tree not in self.trees):
            self.trees = (*self.trees, *new)
            self.rescan()

    def rescan(self) -> None:
        self._wish([EVERYTHING])

    def wake(self) -> None:
        """The archive was changed from elsewhere."""
        self._bell.ring()

    def _wish(self, paths: Iterable[str] = (), *, index: bool = False) -> None:
        self._plan = plan.wish(self._plan, paths, index=index)
        self._bell.ring()

    def _hear(self, heard: Heard) -> None:
        self._watcher_trouble = heard.trouble
        self._wish(heard.paths)

    async def watch(self) -> None:
        self._watcher.aim(self._found.targets)
        await self._watcher.run(self._hear)

    def progress(self) -> Progress | None:
        job, done = (self._bulk.job, self._bulk.indexed_bytes) if self._bulk else (None, 0)
        return job and Progress(job.task, min(done, job.total_bytes), job.total_bytes)

    def report(self) -> CaptureReport:
        files = {**(self._bulk.unread if self._bulk else {}), **self._found.waiting}
        size = sum(file.size for file in files.values())
        return CaptureReport(
            self.progress(), len(files), size, self._found.unreadable, self.error, self._watcher_trouble
        )

    def _is_behind(self) -> bool:
        in_bulk = self._bulk is not None and (bool(self._bulk.job.files) or not self._found.is_indexed)
        return in_bulk or bool(self._found.waiting or self.error)

    def _look(self, live: Live) -> tuple[set[str], bool]:
        return live.changes(), self._memory.is_ready()

    async def freshen(self) -> bool:
        """Take in every complete line of the live files. False if that takes too long to wait for."""
        paths, is_ready = await to_thread.run_sync(self._look, self._found.targets.live)
        if is_ready and not (paths or self._plan.wishes.paths or self._is_working or self._is_behind()):
            return True
        asked = anyio.current_time()
        # What the daemon takes in by itself is small and is waited for. Only a worker's job is a backlog.
        with anyio.move_on_after(self._patience() if self._bulk else _PATIENCE_IN_PROCESS_S) as waiting:
            await self._run_round(paths)
            waiting.deadline = asked + self._patience()
            while self._is_behind() and not self.error:
                await self._rounds.next().wait()
            return not self.error
        return False

    def _patience(self) -> float:
        return _PATIENCE_IN_BULK_S if self._bulk and self._bulk.job.total_bytes > _LONG_BULK_BYTES else _PATIENCE_S

    async def _run_round(self, paths: Iterable[str] = ()) -> None:
        self._wish(paths, index=True)
        await self._rounds.next().wait()

    async def examine(self) -> None:
        """Look for the damage behind a failure. A damaged index is built again."""
        self._plan = plan.insist(self._plan, suspect=True)
        await self._run_round()

    async def settle(
        self,
        on_progress: Callable[[Progress], Awaitable[None]],
        *,
        thorough: bool = False,
        is_for_erasure: bool = False,
    ) -> None:
        """Return when everything is read and searchable, and every erasure is finished."""
        paths = await to_thread.run_sync(self._found.targets.live.changes)
        self._plan = plan.insist(self._plan, thorough=thorough)
        await self._run_round(paths)

        def has_failed() -> bool:
            return bool(self.error) and not (is_for_erasure and self._found.only_capture_failed)

        while not has_failed() and (self._bulk or await to_thread.run_sync(driver.is_pending, self._memory)):
            if progress := self.progress():
                await on_progress(progress)
                with anyio.move_on_after(0.2):
                    await self._rounds.next().wait()
            else:
                self._plan = plan.insist(self._plan)
                await self._run_round()
        if has_failed():
            raise MmwdError(self.error)

    async def capture_all(self) -> None:
        async def quietly(_: Progress) -> None:
            pass

        self.rescan()
        await self.settle(quietly)

    async def run(self) -> None:
        async with anyio.create_task_group() as workers:
            while True:
                done, self._is_working = self._rounds.begin(), True
                try:
                    await self._step(workers)
                finally:
                    self._is_working = False
                    done.set()
                await self._bell.sleep(plan.rest_s(self._plan, time.monotonic(), polls=self.polls))

    async def _step(self, workers: TaskGroup) -> None:
        self._plan, due = plan.begin(self._plan, time.monotonic(), polls=self.polls)
        before, worker = self._found, self._bulk.standing() if self._bulk else None
        found = self._found = await to_thread.run_sync(self._round.run, due, self._device(), self.trees, worker)
        self._watcher.aim(found.targets)
        if found.is_suspect:
            self.has_met_damage.set()
        if worker and worker.is_over:
            self._bulk = None
        if found.job:
            self._bulk = Bulk(found.job)
            workers.start_soon(self._bulk.run, self._hear_worker)
        if found.error:
            if found.error != self.error:
                log("capture_failed", "error", error=found.error)
            self._plan = plan.fail(self._plan, due, time.monotonic(), found.error)
            return
        now, has_worker = time.monotonic(), self._bulk is not None
        self._plan = plan.succeed(self._plan, due, now, is_indexed=found.is_indexed, has_worker=has_worker)
        if worker or found.progress != before.progress:
            self._on_change()

    async def _hear_worker(self) -> None:
        if self._bulk and self._bulk.is_over:
            self._bell.ring()
        else:
            await to_thread.run_sync(self._memory.show_new)
