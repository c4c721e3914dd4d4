"""The hub's HTTP application, and the server that runs it."""

import socket
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from mmwd.errors import DiskFullError, MmwdError
from mmwd.hub.news import News
from mmwd.hub.refusals import RefusalError
from mmwd.hub.storage import Storage
from mmwd.hub.sync_routes import sync_routes
from mmwd.logs import describe, log
from mmwd.sync.pieces import TooLargeError


class _Errors:
    """Every failure is answered in JSON. Tracebacks stay out of the log, as they may quote content."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._app(scope, receive, send)
            return
        except ClientDisconnect:
            return
        except RefusalError as error:
            refusal = error
        except TooLargeError as error:
            refusal = RefusalError(413, str(error))
        except DiskFullError:
            refusal = RefusalError(507, "The hub's disk is full, and it took nothing. Its operator must free space.")
        except Exception as error:
            log("request_failed", "error", path=scope.get("path"), error=describe(error))
            refusal = RefusalError(500, "The hub failed. Its log says where.")
        await JSONResponse({"detail": str(refusal)}, refusal.status, refusal.headers)(scope, receive, send)


def make_app(storage: Storage, news: News) -> Starlette:
    async def health(_: Request) -> Response:
        return JSONResponse({"status": "ok"})

    return Starlette(routes=[Route("/healthz", health), *sync_routes(storage, news)], middleware=[Middleware(_Errors)])


def serve(storage: Storage, host: str, port: int, on_listening: Callable[[int], None]) -> None:
    news = News()

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            news.announce_all()  # Or each waiting device would hold the shutdown up.
            await super().shutdown(sockets)

    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise MmwdError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port.") from error
    for account in storage.accounts.all():  # A crash may have cut an erasure short.
        storage.store(account.id).sweep()
        storage.store(account.id).archive.flush_erasures()
    config = uvicorn.Config(
        make_app(storage, news),
        log_level="warning",
        access_log=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=5,
    )
    on_listening(listener.getsockname()[1])
    Server(config).run([listener])
