"""The parts of a running hub, which its routes share."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

import anyio
from anyio import to_thread

from mmwd.backoff import backoff_s
from mmwd.hub.db.replicas import Replicas
from mmwd.hub.db.storage import Storage
from mmwd.hub.http.auth import Auth
from mmwd.hub.http.rate_limits import RateLimits
from mmwd.hub.indexes.index_cache import IndexCache
from mmwd.hub.indexes.janitor import Janitor
from mmwd.hub.indexes.outdated import find_outdated
from mmwd.hub.indexes.warmer import Warmer
from mmwd.hub.memory_api.facts.background import BackgroundReader
from mmwd.hub.options import Options
from mmwd.hub.refusals import DatabaseDownError
from mmwd.hub.sync.waiters import Change, Waiters
from mmwd.hub.team.showing import Showing
from mmwd.logs import describe, log

_LONGEST_RETRY_S = 30


class Hub:
    def __init__(self, storage: Storage, options: Options) -> None:
        self.storage, self.options = storage, options
        self.waiters = Waiters()
        self.limits = RateLimits(options)
        self.auth = Auth(storage, self.limits, options)
        self.indexes = IndexCache(storage, options)
        self.janitor = Janitor(storage, self.indexes, self.changed)
        self.warmer, self.showing = Warmer(storage, self.indexes), Showing()
        self.reader = BackgroundReader(storage, options.model, self.changed)
        self._replicas = storage.postgres and Replicas(storage.postgres)
        self._on_loop: Callable[..., object]
        self.failing: set[str] = set()  # Background tasks that wait to try again.

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._on_loop = asyncio.get_running_loop().call_soon_threadsafe
        try:
            await to_thread.run_sync(self._tidy_up)
        except Exception as error:
            log("start_failed", "error", error=describe(error))
            self.janitor.suspect()
        steps: dict[str, Callable[[], None]] = {
            "janitor": self.janitor.step,
            "reader": self.reader.step,
            "warmer": self.warmer.step,
        }
        if self._replicas:
            steps["sender"] = self._replicas.send
            steps["listener"] = partial(self._replicas.listen, self._rejoin, self._wake, self.janitor.check_index)
        async with anyio.create_task_group() as tasks:
            for name, step in steps.items():
                tasks.start_soon(self._repeat, name, step)
            yield
            tasks.cancel_scope.cancel()

    def _tidy_up(self) -> None:
        shutil.rmtree(self.storage.exports, ignore_errors=True)  # One that a crash cut off would outlast a forget.
        self._check_indexes()

    async def _repeat(self, name: str, step: Callable[[], None]) -> None:
        """Every step is safe to cut off, so none is waited for at the end."""
        failures, thread = 0, anyio.CapacityLimiter(1)
        while True:
            try:
                await to_thread.run_sync(step, abandon_on_cancel=True, limiter=thread)
                failures = 0
            except Exception as error:
                log("background_failed", "error", task=name, error=describe(error))
                if not isinstance(error, DatabaseDownError):  # That is reported by itself, and tried again soon.
                    failures += 1
                    self.janitor.suspect()
                    self.failing.add(name)
                await anyio.sleep(backoff_s(max(1, failures), _LONGEST_RETRY_S))
                self.failing.discard(name)

    def changed(self, memory: str, known_to: str = "") -> None:
        """Call it after any write, from any thread: it wakes the devices that wait, on every replica."""
        self._wake(Change(memory, known_to))
        if self._replicas:
            self._replicas.tell(Change(memory, known_to))

    def _wake(self, change: Change) -> None:
        self.warmer.notice_change(change.memory)
        self._on_loop(self.waiters.announce, change)

    def _check_indexes(self) -> None:
        for memory in find_outdated(self.storage, self.indexes):
            self.janitor.check_index(memory)

    def _rejoin(self) -> None:
        """Anything may have happened while this replica was not listening."""
        self._check_indexes()
        self._on_loop(self.waiters.announce_all)
