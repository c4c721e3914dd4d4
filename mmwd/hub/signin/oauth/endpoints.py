"""The OAuth endpoints: the MCP SDK's handlers, with the checks that they lack."""

from anyio import to_thread
from mcp.server.auth.handlers.authorize import AuthorizationHandler
from mcp.server.auth.handlers.register import RegistrationHandler
from mcp.server.auth.handlers.revoke import RevocationHandler
from mcp.server.auth.handlers.token import TokenHandler
from mcp.server.auth.provider import RegistrationError
from mcp.server.auth.settings import ClientRegistrationOptions
from mcp.server.transport_security import RequestBodyLimitMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp

from mmwd.errors import MmwdError
from mmwd.hub.http.addresses import address_of, is_from_browser
from mmwd.hub.hub import Hub
from mmwd.hub.signin.attempts import Attempts
from mmwd.hub.signin.oauth.apps import with_query
from mmwd.hub.signin.oauth.documents import fetch_document
from mmwd.hub.signin.oauth.provider import HashedSecrets, Provider
from mmwd.hub.signin.people import PREFIX

_MAX_BODY_BYTES = 32 << 10
_REGISTRATIONS_A_MINUTE = 60


def _too_many() -> Response:
    refusal = {"error": "temporarily_unavailable", "error_description": "Too many registrations just now."}
    return JSONResponse(refusal, 429, {"Retry-After": "60"})


async def _register_document(provider: Provider, url: str) -> Response | None:
    try:
        document = await fetch_document(url)
        await provider.add_app(url, document.client_name, document.redirect_uris, "")
    except (MmwdError, RegistrationError) as error:
        cause = error.error_description if isinstance(error, RegistrationError) else error
        refusal = {"error": "invalid_client", "error_description": f"The client's document is refused. {cause}"}
        return JSONResponse(refusal, 400)
    return None


def oauth_app(hub: Hub) -> ASGIApp:
    provider, url = Provider(hub), hub.options.url
    clients, registrations = HashedSecrets(provider), Attempts(hub.storage.db, "register", _REGISTRATIONS_A_MINUTE, 60)

    async def register(request: Request) -> Response:
        if not await to_thread.run_sync(registrations.take, address_of(request)):
            return _too_many()
        return await RegistrationHandler(provider, ClientRegistrationOptions(enabled=True)).handle(request)

    async def authorize(request: Request) -> Response:
        response = await answer_authorize(request)
        if response.status_code >= 400 and is_from_browser(request):  # The app cannot be told, so the person is.
            return RedirectResponse(f"{url}{PREFIX}/unknown-app{'?busy=1' * (response.status_code == 429)}", 303)
        return response

    async def answer_authorize(request: Request) -> Response:
        if (client := request.query_params.get("client_id", "")).startswith("https://"):
            if not await to_thread.run_sync(registrations.take, address_of(request)):
                return _too_many()
            if refusal := await _register_document(provider, client):
                return refusal
        response = await AuthorizationHandler(provider).handle(request)
        target = response.headers.get("location")
        if target and not target.startswith(f"{url}{PREFIX}/consent?"):  # An error, on its way to the client.
            response.headers["location"] = with_query(target, iss=url)
        return response

    async def token(request: Request) -> Response:
        response: Response = await TokenHandler(Provider(hub, await request.form()), clients).handle(request)
        return response

    routes = [
        Route("/register", register, methods=["POST"]),
        Route("/authorize", authorize),
        Route("/token", token, methods=["POST"]),
        Route("/revoke", RevocationHandler(provider, clients).handle, methods=["POST"]),
    ]
    return RequestBodyLimitMiddleware(Router(routes), _MAX_BODY_BYTES)
