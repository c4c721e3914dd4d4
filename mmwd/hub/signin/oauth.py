"""The OAuth endpoints: the MCP SDK's handlers, with the checks that they lack."""

from anyio import to_thread
from mcp.server.auth.handlers.authorize import AuthorizationHandler
from mcp.server.auth.handlers.register import RegistrationHandler
from mcp.server.auth.handlers.revoke import RevocationHandler
from mcp.server.auth.handlers.token import TokenHandler
from mcp.server.auth.settings import ClientRegistrationOptions
from mcp.server.transport_security import RequestBodyLimitMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp

from mmwd.hub.hub import Hub
from mmwd.hub.signin.apps import with_query
from mmwd.hub.signin.attempts import Attempts
from mmwd.hub.signin.people import PREFIX
from mmwd.hub.signin.provider import HashedSecrets, Provider

_MAX_BODY_BYTES = 32 << 10
_REGISTRATIONS_A_MINUTE = 60


def oauth_app(hub: Hub) -> ASGIApp:
    provider, url = Provider(hub), hub.options.url
    clients, registrations = HashedSecrets(provider), Attempts(hub.storage.db, "register", _REGISTRATIONS_A_MINUTE, 60)

    async def register(request: Request) -> Response:
        if not await to_thread.run_sync(registrations.take):
            refusal = {"error": "temporarily_unavailable", "error_description": "Too many registrations just now."}
            return JSONResponse(refusal, 429, {"Retry-After": "60"})
        return await RegistrationHandler(provider, ClientRegistrationOptions(enabled=True)).handle(request)

    async def authorize(request: Request) -> Response:
        response = await AuthorizationHandler(provider).handle(request)
        target = response.headers.get("location")
        if target and not target.startswith(f"{url}{PREFIX}/consent?"):  # An error, on its way to the client.
            response.headers["location"] = with_query(target, iss=url)
        return response

    async def token(request: Request) -> Response:
        form = await request.form()
        asked = Provider(hub, str(form.get("resource", "")), "redirect_uri" in form)
        response: Response = await TokenHandler(asked, clients).handle(request)
        return response

    routes = [
        Route("/register", register, methods=["POST"]),
        Route("/authorize", authorize),
        Route("/token", token, methods=["POST"]),
        Route("/revoke", RevocationHandler(provider, clients).handle, methods=["POST"]),
    ]
    return RequestBodyLimitMiddleware(Router(routes), _MAX_BODY_BYTES)
