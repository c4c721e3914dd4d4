"""A form is acted on once, however often a double click or a reload sends it."""

import hashlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import anyio
from starlette.responses import RedirectResponse, Response

FIELD = "sent"  # A form asks for this with a random value, which `parts.once` gives. Equal bodies are then one action.
_REMEMBERED = 1000


@dataclass
class _Sent:
    lock: anyio.Lock = field(default_factory=anyio.Lock)
    location: str = ""  # Where the answer led, once it has been acted on.


class Forms:
    """It lives on the event loop."""

    def __init__(self) -> None:
        self._sent: dict[bytes, _Sent] = {}

    async def once(self, body: bytes, act: Callable[[], Awaitable[Response]]) -> Response:
        sent = self._sent.setdefault(hashlib.sha256(body).digest(), _Sent())
        if len(self._sent) > _REMEMBERED:
            del self._sent[next(iter(self._sent))]
        async with sent.lock:
            if sent.location:
                return RedirectResponse(sent.location, 303)
            response = await act()
            sent.location = response.headers.get("location", "")
            return response
