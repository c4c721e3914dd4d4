"""Limits on a connection, which uvicorn leaves to a proxy: the size of headers, slow callers, and idle strangers."""

import asyncio
from typing import ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEADER_BYTES = 64 << 10
HEADER_S, BODY_PAUSE_S, REQUEST_S, ANSWER_PAUSE_S = 10, 15, 60, 60
MAX_UNINTRODUCED = 1000


class LimitedProtocol(HttpToolsProtocol):
    # Connections that have yet to send a request's headers, the oldest first.
    _unintroduced: ClassVar[dict["LimitedProtocol", None]] = {}

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._begun: float | None = self.loop.time()  # Of the request that is arriving.
        self._has_headers = False
        self._unexplained = 0  # Bytes since the last that were body.
        self._reading: asyncio.TimerHandle | None = None
        self._writing: asyncio.TimerHandle | None = None
        self._watch()
        self._unintroduced[self] = None
        if len(self._unintroduced) > MAX_UNINTRODUCED:
            next(iter(self._unintroduced))._refuse(b"503 Service Unavailable", "The hub has too many idle connections.")

    def connection_lost(self, exc: Exception | None) -> None:
        self._unintroduced.pop(self, None)
        for timer in filter(None, (self._reading, self._writing)):
            timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._begun = self._begun or self.loop.time()  # Blank lines begin no message, and must not last for ever.
        for start in range(0, len(data), MAX_HEADER_BYTES // 4):
            part = data[start : start + MAX_HEADER_BYTES // 4]
            self._unexplained += len(part)
            if self._unexplained > MAX_HEADER_BYTES and not self.transport.is_closing():
                self._refuse(b"431 Request Header Fields Too Large", f"Headers may have {MAX_HEADER_BYTES >> 10} KiB.")
            if not self.transport.is_closing():
                super().data_received(part)
        self._watch()

    def on_message_begin(self) -> None:
        self._begun = self._begun or self.loop.time()
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._has_headers, self._unexplained = True, 0
        self._unintroduced.pop(self, None)
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unexplained = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._begun, self._has_headers, self._unexplained = None, False, 0
        super().on_message_complete()

    def _watch(self) -> None:
        if self._reading:
            self._reading.cancel()
            self._reading = None
        if self._begun:
            in_body = min(self._begun + REQUEST_S, self.loop.time() + BODY_PAUSE_S)
            self._reading = self.loop.call_at(in_body if self._has_headers else self._begun + HEADER_S, self._time_out)

    def _time_out(self) -> None:
        self._refuse(b"408 Request Timeout", "The request came too slowly. Send less at a time.")

    def _refuse(self, status: bytes, detail: str) -> None:
        self._unintroduced.pop(self, None)
        is_answering = self.cycle is not None and self.cycle.response_started and not self.cycle.response_complete
        if not (is_answering or self.transport.is_closing()):
            body = b'{"detail": "%b"}' % detail.encode()
            head = b"HTTP/1.1 %b\r\ncontent-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n"
            self.transport.write(head % (status, len(body)) + body)
        self.transport.abort()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._writing = self.loop.call_later(ANSWER_PAUSE_S, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._writing:
            self._writing.cancel()
