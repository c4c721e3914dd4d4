"""Spread extraction over processes, since parsing holds the GIL.

Each process opens the archive for itself, takes tasks on stdin and gives extracts on stdout. It ends with its input, so
none outlives the indexer, however that ends.
"""

import gc
import subprocess
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from queue import LifoQueue
from typing import IO

import msgspec

from mmwd.errors import MmwdError
from mmwd.memory.index.extraction import EXTRACT_BYTES, Extract, Task, extract
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.sql.sqlite import Sqlite
from mmwd.texts import tr

_TASKS_AT_ONCE = 100
_PIPE_BYTES = 1 << 20


def _send(pipe: IO[bytes], body: bytes) -> None:
    pipe.writelines([len(body).to_bytes(8), body])
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    """Empty once the other side has ended."""
    size = int.from_bytes(pipe.read(8))
    body = pipe.read(size)
    return body if len(body) == size else b""


class _Process:
    """Started by its first tasks."""

    def __init__(self, archive: Archive) -> None:
        self._command = [sys.executable, "-P", "-m", __name__, archive.db.place, archive.memory]
        self._process: subprocess.Popen[bytes] | None = None

    def extract(self, tasks: list[Task]) -> list[Extract]:
        process = self._process = self._process or subprocess.Popen(
            self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, pipesize=_PIPE_BYTES
        )
        assert process.stdin is not None
        assert process.stdout is not None
        _send(process.stdin, msgspec.msgpack.encode(tasks))
        if not (answer := _receive(process.stdout)):
            raise MmwdError(
                tr(
                    "A process that reads transcripts ended with status {code}. It is started again shortly.",
                    code=process.wait(),
                )
            )
        return msgspec.msgpack.decode(answer, type=list[Extract])

    def close(self) -> None:
        if self._process:
            self._process.communicate()
            self._process = None


class Extractors:
    def __init__(self, archive: Archive, count: int) -> None:
        self._processes = [_Process(archive) for _ in range(count)]
        self._idle: LifoQueue[_Process] = LifoQueue()  # So that a little work starts only one.
        for process in self._processes:
            self._idle.put(process)

    def _extract(self, tasks: list[Task]) -> list[Extract]:
        process = self._idle.get()
        try:
            return process.extract(tasks)
        finally:
            self._idle.put(process)

    def extract_all(self, tasks: Iterable[Task]) -> Iterator[Extract]:
        """Roughly in the order of the tasks. One branch's extracts come in theirs."""
        waiting = deque(tasks)
        running: set[Future[list[Extract]]] = set()
        with ThreadPoolExecutor(len(self._processes)) as threads:
            while waiting or running:
                while waiting and len(running) <= len(self._processes):  # One more, so that none waits for the caller.
                    running.add(threads.submit(self._extract, _next_batch(waiting)))
                done, running = wait(running, return_when=FIRST_COMPLETED)
                for made in (each for future in done for each in future.result()):
                    yield made
                    if not made.is_last:
                        waiting.appendleft(made.task)

    def close(self) -> None:
        for process in self._processes:
            process.close()


def _next_batch(waiting: deque[Task]) -> list[Task]:
    batch: list[Task] = []
    size = 0
    while waiting and size < EXTRACT_BYTES // 2 and len(batch) < _TASKS_AT_ONCE:
        batch.append(task := waiting.popleft())
        size += task.branch.length - task.reading.parsed
    return batch


def _serve(database: str, memory: str) -> None:
    gc.set_threshold(100_000)
    archive = Archive(Sqlite(Path(database), {}), memory)
    while asked := _receive(sys.stdin.buffer):
        tasks = msgspec.msgpack.decode(asked, type=list[Task])
        _send(sys.stdout.buffer, msgspec.msgpack.encode([extract(archive, task) for task in tasks]))


if __name__ == "__main__":
    _serve(*sys.argv[1:])
