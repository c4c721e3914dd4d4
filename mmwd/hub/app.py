"""The hub's HTTP application."""

from contextlib import suppress

from anyio import to_thread
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from mmwd.hub.http.request_log import RequestLog
from mmwd.hub.hub import Hub
from mmwd.hub.mcp.research import ResearchTools
from mmwd.hub.mcp.tools import PersonTools
from mmwd.hub.mcp.transport import mcp_route
from mmwd.hub.memory_api.routes import ServiceTools, service_routes
from mmwd.hub.refusals import DatabaseDownError
from mmwd.hub.signin.people import PREFIX
from mmwd.hub.signin.routes import sign_in_routes
from mmwd.hub.sync.routes import sync_routes
from mmwd.hub.team.routes import team_routes


async def _in_json(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return JSONResponse({"detail": error.detail}, error.status_code, error.headers)


def _with_any_slash(app: ASGIApp) -> ASGIApp:
    """Clients do not follow Starlette's redirect from /mcp/, and behind a TLS proxy it would lead to http."""

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not scope["path"].startswith(f"{PREFIX}/"):
            scope["path"] = scope["path"].rstrip("/") or "/"
        await app(scope, receive, send)

    return answer


def _probes(hub: Hub) -> list[Route]:
    async def health(_: Request) -> Response:
        return JSONResponse({"status": "ok"})

    def look() -> dict[str, bool]:
        has_database, is_intact = False, True
        with suppress(DatabaseDownError):
            has_database, is_intact = bool(hub.storage.work.count("formats")), not hub.storage.is_damaged()
        return {"database": has_database, "disk": not hub.storage.is_low_on_disk(), "intact": is_intact}

    async def readiness(_: Request) -> Response:
        checks = await to_thread.run_sync(look) | {"background": not hub.failing}
        # Replicas share any damage, and a balancer that dropped them all would keep devices from mending it.
        is_ready = all(passed or (name == "intact" and hub.storage.postgres) for name, passed in checks.items())
        status = "ok" if all(checks.values()) else "damaged" if is_ready else "unready"
        fix = {} if checks["intact"] else {"fix": "Damage was set aside. Run `mmw-hub verify --repair`."}
        return JSONResponse({"status": status, **checks, **fix}, 200 if is_ready else 503)

    return [Route("/healthz", health), Route("/readyz", readiness)]


def make_app(hub: Hub) -> Starlette:
    routes = [
        mcp_route(hub, "/mcp", "person", PersonTools),
        mcp_route(hub, "/research/mcp", "person", ResearchTools),
        mcp_route(hub, "/v1/mcp", "service", ServiceTools),
        *sync_routes(hub),
        *team_routes(hub),
        *service_routes(hub),
        *_probes(hub),
        *sign_in_routes(hub),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(RequestLog, hub.janitor.suspect), Middleware(_with_any_slash)],
        exception_handlers={HTTPException: _in_json},
        lifespan=lambda _: hub.running(),
    )
