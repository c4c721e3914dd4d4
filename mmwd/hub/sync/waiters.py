"""Wake the calls that wait for a memory to change."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import anyio


class Change(NamedTuple):
    memory: str
    known_to: str = ""  # A device that made it and need not be woken.


class Waiters:
    def __init__(self) -> None:
        self._listeners: dict[str, dict[anyio.Event, str]] = {}

    @contextmanager
    def listening(self, memory: str, device: str) -> Iterator[anyio.Event]:
        """Begin to listen before looking, or a change in between is missed."""
        event = anyio.Event()
        self._listeners.setdefault(memory, {})[event] = device
        try:
            yield event
        finally:
            del self._listeners[memory][event]
            if not self._listeners[memory]:
                del self._listeners[memory]

    def announce(self, change: Change) -> None:
        for event, device in self._listeners.get(change.memory, {}).items():
            if device != change.known_to:
                event.set()

    def announce_all(self) -> None:
        for memory in self._listeners:
            self.announce(Change(memory))
