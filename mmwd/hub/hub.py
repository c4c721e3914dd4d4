"""The parts of a running hub, which its routes share."""

import asyncio
import shutil
import threading
from collections.abc import Callable

from mmwd.hub.chores import Janitor, keep_running
from mmwd.hub.fairness import Fairness
from mmwd.hub.gate import Gate
from mmwd.hub.library import Library
from mmwd.hub.news import News
from mmwd.hub.options import Options
from mmwd.hub.service.background import BackgroundReader
from mmwd.hub.storage import Storage


class Hub:
    def __init__(self, storage: Storage, options: Options) -> None:
        self.storage, self.options = storage, options
        self.news = News()
        self.fairness = Fairness(options)
        self.gate = Gate(storage, self.fairness, options)
        self.library = Library(storage, options.open_indexes)
        self._janitor = Janitor(storage, self.library, self.changed)
        self.reader = BackgroundReader(storage, options.model, self.changed)
        self._on_loop: Callable[..., object]
        self.workers: list[threading.Thread] = []

    def start(self) -> None:
        shutil.rmtree(self.storage.exports, ignore_errors=True)  # One that a crash cut off would outlast a forget.
        self._on_loop = asyncio.get_running_loop().call_soon_threadsafe
        self.workers = [keep_running("janitor", self._janitor.step), keep_running("reader", self.reader.step)]

    def changed(self, memory: str) -> None:
        """Call it after any write, from any thread: it wakes waiting devices, and has erasures finished."""
        self._janitor.visit_soon(memory)
        self._on_loop(self.news.announce, memory)
