"""The parts of a running hub, which its routes share."""

import asyncio
import shutil
import threading
from collections.abc import Callable
from functools import partial

from mmwd.hub.db.replicas import Replicas
from mmwd.hub.db.storage import Storage
from mmwd.hub.http.auth import Auth
from mmwd.hub.http.rate_limits import RateLimits
from mmwd.hub.indexes.index_cache import IndexCache
from mmwd.hub.indexes.janitor import Janitor, keep_running
from mmwd.hub.indexes.outdated import find_outdated
from mmwd.hub.memory_api.facts.background import BackgroundReader
from mmwd.hub.options import Options
from mmwd.hub.sync.waiters import Change, Waiters


class Hub:
    def __init__(self, storage: Storage, options: Options) -> None:
        self.storage, self.options = storage, options
        self.waiters = Waiters()
        self.limits = RateLimits(options)
        self.auth = Auth(storage, self.limits, options)
        self.indexes = IndexCache(storage, options)
        self.janitor = Janitor(storage, self.indexes, self.changed)
        self.reader = BackgroundReader(storage, options.model, self.changed)
        self._replicas = storage.postgres and Replicas(storage.postgres)
        self._on_loop: Callable[..., object]
        self.workers: list[threading.Thread] = []

    def start(self) -> None:
        shutil.rmtree(self.storage.exports, ignore_errors=True)  # One that a crash cut off would outlast a forget.
        self._on_loop = asyncio.get_running_loop().call_soon_threadsafe
        self._check_indexes()
        steps: dict[str, Callable[[], None]] = {"janitor": self.janitor.step, "reader": self.reader.step}
        if self._replicas:
            steps["sender"] = self._replicas.send
            steps["listener"] = partial(self._replicas.listen, self._rejoin, self._wake, self.janitor.check_index)
        self.workers = [keep_running(name, step) for name, step in steps.items()]

    def changed(self, memory: str, known_to: str = "") -> None:
        """Call it after any write, from any thread: it wakes the devices that wait, on every replica."""
        self._wake(Change(memory, known_to))
        if self._replicas:
            self._replicas.tell(Change(memory, known_to))

    def _wake(self, change: Change) -> None:
        self._on_loop(self.waiters.announce, change)

    def _check_indexes(self) -> None:
        for memory in find_outdated(self.storage, self.indexes):
            self.janitor.check_index(memory)

    def _rejoin(self) -> None:
        """Anything may have happened while this replica was not listening."""
        self._check_indexes()
        self._on_loop(self.waiters.announce_all)
