"""Wake the calls that wait for a memory to change."""

from collections.abc import Iterator
from contextlib import contextmanager

import anyio


class News:
    def __init__(self) -> None:
        self._listeners: dict[str, set[anyio.Event]] = {}

    @contextmanager
    def listening(self, memory: str) -> Iterator[anyio.Event]:
        """Begin to listen before looking, or a change in between is missed."""
        event = anyio.Event()
        self._listeners.setdefault(memory, set()).add(event)
        try:
            yield event
        finally:
            self._listeners[memory].discard(event)
            if not self._listeners[memory]:
                del self._listeners[memory]

    def announce(self, memory: str) -> None:
        for event in self._listeners.get(memory, ()):
            event.set()

    def announce_all(self) -> None:
        for memory in self._listeners:
            self.announce(memory)
