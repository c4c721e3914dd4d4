"""Small pieces for tasks that work in rounds."""

import anyio


class Bell:
    """Wakes one sleeping task. A ring while it works is kept for its next sleep."""

    def __init__(self) -> None:
        self._event = anyio.Event()

    def ring(self) -> None:
        self._event.set()

    async def sleep(self, seconds: float) -> None:
        with anyio.move_on_after(seconds):
            await self._event.wait()
        self._event = anyio.Event()


class Rounds:
    """Lets callers wait for a round that begins after they ask."""

    def __init__(self) -> None:
        self._next = anyio.Event()

    def next(self) -> anyio.Event:
        return self._next

    def begin(self) -> anyio.Event:
        """Gives the event to set when the round is over."""
        begun, self._next = self._next, anyio.Event()
        return begun
