"""Run the workers of one bulk job, and follow their progress."""

import pickle
import subprocess
import sys
from collections.abc import Awaitable, Callable

import anyio
from anyio.abc import ByteSendStream
from anyio.streams.buffered import BufferedByteReceiveStream

from mmwd.daemon.ingest.job import Job, Report, Working
from mmwd.texts import tr


class Bulk:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.unread = {file.path: file for file in job.files}
        self.failures: dict[str, str] = {}
        self.indexed_bytes = 0
        self.error = ""
        self.is_index_broken = self.is_disk_full = self.is_over = False

    def standing(self) -> Working:
        """A copy, for another thread."""
        return Working(
            self.job,
            dict(self.unread),
            dict(self.failures),
            self.is_over,
            self.error,
            self.is_index_broken,
            self.is_disk_full,
        )

    async def run(self, on_report: Callable[[], Awaitable[None]]) -> None:
        captured = anyio.Event()
        async with anyio.create_task_group() as workers:
            workers.start_soon(self._run_worker, "index", self.job._replace(files=[]), captured, on_report)
            if self.job.files:
                await self._run_worker("capture", self.job, captured, on_report)
            captured.set()
        self.is_over = True
        await on_report()

    async def _run_worker(
        self, role: str, job: Job, captured: anyio.Event, on_report: Callable[[], Awaitable[None]]
    ) -> None:
        async def tell(stdin: ByteSendStream) -> None:
            await stdin.send(pickle.dumps(job))
            await captured.wait()
            await stdin.send(b".")

        command = [sys.executable, "-P", "-m", "mmwd.daemon.ingest.worker", role]
        try:
            async with await anyio.open_process(command, stderr=subprocess.DEVNULL) as process:
                assert process.stdin is not None
                assert process.stdout is not None
                reports = BufferedByteReceiveStream(process.stdout)
                try:
                    async with anyio.create_task_group() as telling:
                        telling.start_soon(tell, process.stdin)
                        while True:
                            size = int.from_bytes(await reports.receive_exactly(4))
                            self._take(pickle.loads(await reports.receive_exactly(size)))
                            await on_report()
                except* (anyio.IncompleteRead, anyio.BrokenResourceError):
                    if code := await process.wait():
                        self.error = tr(
                            "The {role} worker ended with status {code}. It is started again shortly.",
                            role=role,
                            code=code,
                        )
        except OSError as error:
            self.error = tr("Cannot start the {role} worker: {error}", role=role, error=error)

    def _take(self, report: Report) -> None:
        self.indexed_bytes = max(self.indexed_bytes, report.indexed_bytes)
        self.error = self.error or report.error
        self.is_index_broken |= report.is_index_broken
        self.is_disk_full |= report.is_disk_full
        for path, reason in report.finished:
            self.unread.pop(path, None)
            if reason:
                self.failures[path] = reason
