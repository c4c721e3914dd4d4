"""Run one bulk worker, and follow its progress."""

import pickle
import subprocess
import sys
from collections.abc import Callable

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream

from mmwd.daemon.job import Job, Report


class Bulk:
    def __init__(self, job: Job, total_bytes: int, task: str) -> None:
        self.job, self.total_bytes, self.task = job, total_bytes, task
        self.unread = {file.path: file for file in job.files}
        self.failures: dict[str, str] = {}
        self.last = Report([], 0)
        self.is_over = False

    async def run(self, on_report: Callable[[], None]) -> None:
        command = [sys.executable, "-P", "-m", "mmwd.daemon.worker"]
        try:
            async with await anyio.open_process(command, stderr=subprocess.DEVNULL) as process:
                assert process.stdin is not None
                assert process.stdout is not None
                await process.stdin.send(pickle.dumps(self.job))
                reports = BufferedByteReceiveStream(process.stdout)
                try:
                    while True:
                        self._take(
                            pickle.loads(
                                await reports.receive_exactly(int.from_bytes(await reports.receive_exactly(4)))
                            )
                        )
                        on_report()
                except anyio.IncompleteRead:
                    if code := await process.wait():
                        raise OSError(f"it ended with status {code}") from None
        except (OSError, anyio.BrokenResourceError) as error:
            self.last = self.last._replace(error=f"The worker for bulk work failed: {error}")
        self.is_over = True
        on_report()

    def _take(self, report: Report) -> None:
        self.last = report
        for path, reason in report.finished:
            self.unread.pop(path, None)
            if reason:
                self.failures[path] = reason
