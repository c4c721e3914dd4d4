"""Keep the embedding worker running while semantic search is on, and ask it without ever depending on it."""

import contextlib
import json
import os
import subprocess
import sys
from itertools import count

import anyio
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream
from anyio.streams.memory import MemoryObjectSendStream

from mmwd.daemon.wakeups import Bell
from mmwd.errors import MmwdError
from mmwd.memory.memory import Memory
from mmwd.memory.search.query import MAX_QUERY_CHARACTERS
from mmwd.paths import StateFolder
from mmwd.texts import tr

_PATIENCE_S = 0.1
_PAUSE_S = 2  # Each catching up begins with a look at the whole catalog.


class Semantic:
    def __init__(self, state: StateFolder, memory: Memory) -> None:
        self._state, self._memory = state, memory
        self._switch, self._bell = Bell(), Bell()
        self._running = anyio.CancelScope()
        self._worker: Process | None = None
        self._sending = anyio.Lock()
        self._numbers = count()
        self._asked: dict[int, MemoryObjectSendStream[dict[int, float]]] = {}
        self._embedded: tuple[int, int] | None = None
        self._round_over = anyio.Event()
        self.left: int | None = None  # Messages yet to embed; None until the worker has looked.

    def is_on(self) -> bool:
        return self._state.semantic.exists()

    async def _position(self) -> tuple[int, int]:
        progress = await anyio.to_thread.run_sync(self._memory.index.catalog.progress)
        return progress.dropped, progress.batch

    async def is_current(self) -> bool:
        return not self.is_on() or self._embedded == await self._position()

    def reload(self) -> None:
        self._embedded = None
        self._running.cancel()
        self._switch.ring()

    def notice_change(self) -> None:
        self._bell.ring()

    def nearest(self, text: str) -> dict[int, float]:
        """For a search in a worker thread. Empty if the model is off, still loading, or slow."""
        return anyio.from_thread.run(self._nearest, text) if self.is_on() else {}

    async def _nearest(self, text: str) -> dict[int, float]:
        if self.left is None:
            return {}
        number = next(self._numbers)
        self._asked[number], answers = anyio.create_memory_object_stream[dict[int, float]](1)
        with self._asked[number], answers, anyio.move_on_after(_PATIENCE_S):
            try:
                await self._send("nearest", number, text[:MAX_QUERY_CHARACTERS])
                return await answers.receive()
            finally:
                del self._asked[number]
        return {}

    async def _send(self, *message: object) -> None:
        with (
            anyio.move_on_after(_PATIENCE_S),
            contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError),
        ):
            async with self._sending:
                if self._worker and self._worker.stdin:
                    await self._worker.stdin.send(json.dumps(message).encode() + b"\n")

    async def run(self) -> None:
        while True:
            with anyio.CancelScope() as self._running:
                await (self._serve() if self.is_on() else self._switch.sleep(float("inf")))

    async def _serve(self) -> None:
        command = [sys.executable, "-P", "-m", "mmwd.daemon.semantic.worker"]
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
        try:
            async with (
                await anyio.open_process(command, stderr=subprocess.DEVNULL, env=environment) as self._worker,
                anyio.create_task_group() as tasks,
            ):
                tasks.start_soon(self._feed)
                await self._listen(self._worker)
        finally:
            self._worker = self.left = self._embedded = None

    async def _feed(self) -> None:
        while True:
            if (position := await self._position()) != self._embedded:
                self._round_over = anyio.Event()
                await self._send("catch_up", self._memory.index.catalog.db.place)
                await self._round_over.wait()
                self._embedded = position
                await anyio.sleep(_PAUSE_S)
            else:
                await self._bell.sleep(float("inf"))

    async def _listen(self, worker: Process) -> None:
        assert worker.stdout is not None
        lines = BufferedByteReceiveStream(worker.stdout)
        with contextlib.suppress(anyio.IncompleteRead):
            while True:
                kind, number, *matches = json.loads(await lines.receive_until(b"\n", 1 << 20))
                if kind == "left":
                    self.left = number
                    if not number:
                        self._round_over.set()
                elif answer := self._asked.get(number):
                    answer.send_nowait(dict(matches[0]))
        raise MmwdError(tr("The embedding worker ended. If that goes on, run `mmwctl semantic on` again."))
