"""A limit on how often strangers may try something."""

import threading
import time
from collections import OrderedDict


class Attempts:
    """Each name has `limit` tries in the window that its first one opens."""

    def __init__(self, limit: int, window_s: int) -> None:
        self._limit, self._window_s = limit, window_s
        self._lock = threading.Lock()
        self._windows: OrderedDict[str, tuple[float, int]] = OrderedDict()

    def take(self, name: str = "") -> bool:
        with self._lock:
            now = time.monotonic()
            while self._windows and next(iter(self._windows.values()))[0] < now:
                self._windows.popitem(last=False)
            ends, used = self._windows.get(name, (now + self._window_s, 0))
            self._windows[name] = ends, used + 1
            return used < self._limit

    def forgive(self, name: str) -> None:
        with self._lock:
            self._windows.pop(name, None)
