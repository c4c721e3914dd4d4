"""Serve the pages on loopback, to whoever has this launch's link."""

import asyncio
import contextlib
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial
from typing import TypedDict

import anyio
import uvicorn
from anyio import to_thread
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Router
from starlette.types import Receive, Scope, Send

from mmwd.errors import MmwdError
from mmwd.texts import in_every_language, tr, translatable
from mmwd.web.pages.forgetting import Forget, forget_page
from mmwd.web.routes import common_routes, memory_routes
from mmwd.web.site import MISSING, PageError, Site, Visit, is_foreign, is_same_secret, secured, set_cookie
from mmwd.web.visitor import Guest, Visitor

_COOKIE = "mmw_page"
MakeVisitor = Callable[[str, str], Awaitable[Visitor]]  # From the prefix and the CSRF token.


class Links(TypedDict):
    lasting: str
    once: str


def _missing(_: Visit[Guest]) -> Response:
    raise PageError(404, MISSING)


class _Gate:
    """Browsers send a host's cookies to all its ports, so ours is tied to a path that no other server can guess."""

    def __init__(self, make_visitor: MakeVisitor, forget: Forget, port: int) -> None:
        self._hosts = [f"{host}:{port}".removesuffix(":80") for host in ("127.0.0.1", "localhost")]
        self._prefix = f"/{secrets.token_hex(8)}"
        self._lasting, self._once, self._cookie, csrf = (secrets.token_urlsafe(24) for _ in range(4))
        start = f"http://{self._hosts[0]}{self._prefix}/?token="
        self.links = Links(lasting=start + self._lasting, once=start + self._once)

        async def identify(_: Request) -> Visitor:
            return await make_visitor(self._prefix, csrf)

        site = Site()
        routes = [*memory_routes(site, identify), *common_routes(site, identify)]
        routes += [
            site.route("/forget", partial(forget_page, forget), identify, "POST"),
            site.route("/forget", lambda visit: visit.redirect("/sessions"), identify),  # After a change of language.
        ]
        self._pages = Router([Mount(self._prefix, routes=[*routes, site.route("/{rest:path}", _missing, identify)])])

    def _refusal(self, text: str) -> Response:
        return PlainTextResponse("\n\n".join(in_every_language(text)), 403)

    def _intercept(self, request: Request) -> Response | None:
        if request.headers.get("host") not in self._hosts or is_foreign(request):
            return self._refusal(translatable("This page answers only at its own address, and not to other sites."))
        token = request.query_params.get("token", "")
        if is_same_secret(token, self._once):
            self._once = ""
        elif not is_same_secret(token, self._lasting):
            is_known = is_same_secret(request.cookies.get(_COOKIE, ""), self._cookie)
            return (
                None
                if is_known
                else self._refusal(translatable("Open the link that `mmwctl ui` printed. Each launch has a new one."))
            )
        response = RedirectResponse(f"{self._prefix}/", 303)
        set_cookie(request, response, _COOKIE, self._cookie, self._prefix)
        return response

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = self._intercept(Request(scope))
        await (secured(response) if response else self._pages)(scope, receive, send)


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # They belong to the process that this server is a guest in.


@contextlib.asynccontextmanager
async def serve_locally(make_visitor: MakeVisitor, forget: Forget, port: int) -> AsyncIterator[Links]:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise MmwdError(
            tr(
                "Cannot listen on {host}:{port}: {reason}. Choose another {option}.",
                host="127.0.0.1",
                port=port,
                reason=error.strerror,
                option="--port",
            )
        ) from error
    with listener:
        # asyncio leaves it off on such a socket, and each body then waits 40 ms behind its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        gate = await to_thread.run_sync(_Gate, make_visitor, forget, listener.getsockname()[1])
        config = uvicorn.Config(
            gate,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="critical",  # Its lines would quote addresses, which hold tokens and queries.
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=1,
        )
        server = _Server(config)
        serving = asyncio.create_task(server.serve([listener]))  # A task group would wrap the caller's errors.
        try:
            yield gate.links
        finally:
            server.should_exit = True
            with anyio.CancelScope(shield=True):
                await serving
