"""What surrounds every request: its id, its line in the log, its metrics, and its errors in JSON."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache

import msgspec
from prometheus_client import Counter, Histogram
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mmwd.errors import DamagedError, DiskFullError, NotFoundError, UsageError
from mmwd.hub.refusals import RefusalError
from mmwd.logs import describe, log
from mmwd.sync.pieces import TooLargeError

_REQUEST_ID = re.compile(rb"[\x20-\x7e]{1,128}")
_UNLOGGED = ("/healthz", "/readyz")
_REQUESTS = Counter("mmw_hub_requests", "Requests answered.", ["route", "status"])
_SECONDS = Histogram(
    "mmw_hub_request_seconds", "Time to answer.", ["route"], buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)
)


def _refusal(error: Exception, request_id: str) -> RefusalError:
    match error:
        case RefusalError():
            return error
        case TooLargeError():
            return RefusalError(413, str(error))
        case NotFoundError():
            return RefusalError(404, str(error))
        case UsageError():
            return RefusalError(400, str(error))
        case DamagedError():
            return RefusalError(503, "The hub is setting damage aside. Try again shortly.", {"Retry-After": "5"})
        case DiskFullError():
            return RefusalError(507, "The hub's disk is full, and it took nothing. Its operator must free space.")
    log("request_failed", "error", request_id=request_id, error=describe(error))  # A traceback may quote content.
    return RefusalError(500, "The hub failed. Its log says where.")


@cache
def _meters(route: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(route, status), _SECONDS.labels(route)


def _log_request(**fields: object) -> None:
    """A line like `log`'s, at a fraction of its cost, since every request pays it."""
    line = {**fields, "event": "request", "level": "info", "timestamp": datetime.now(UTC)}
    with suppress(OSError):  # A full disk must not fail the request.
        os.write(2, msgspec.json.encode(line) + b"\n")


class RequestLog:
    def __init__(self, app: ASGIApp, on_failure: Callable[[], None]) -> None:
        self._app, self._on_failure = app, on_failure

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), 499
        given = next((value for name, value in scope["headers"] if name == b"x-request-id"), b"")
        request_id = given.decode() if _REQUEST_ID.fullmatch(given) else os.urandom(8).hex()

        async def labelled(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id.encode())]
            await send(message)

        try:
            await self._app(scope, receive, labelled)
        except ClientDisconnect:
            pass
        except Exception as error:
            refusal = _refusal(error, request_id)
            await JSONResponse({"detail": refusal.detail}, refusal.status, refusal.headers)(scope, receive, labelled)
        if status == 500:
            self._on_failure()
        # The route's pattern, since a path or query is the caller's text.
        route, seconds = getattr(scope.get("route"), "path", "other"), time.perf_counter() - started
        requests, durations = _meters(route, status)
        requests.inc()
        durations.observe(seconds)
        if route not in _UNLOGGED:
            known = {name: scope[name] for name in ("credential", "tool") if name in scope}
            _log_request(request_id=request_id, route=route, status=status, ms=round(seconds * 1000, 1), **known)
