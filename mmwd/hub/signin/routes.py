"""Sign-in's addresses. Discovery is always there; the SDK and the pages are loaded when first asked for."""

import os
from collections.abc import Callable

import anyio
from anyio import to_thread
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from mmwd.hub.http.addresses import is_from_browser
from mmwd.hub.hub import Hub
from mmwd.hub.refusals import RefusalError
from mmwd.hub.signin.oauth.apps import document_hosts, is_safe_address
from mmwd.hub.signin.oauth.grants import MCP_PATHS, READ_SCOPE, WRITE_SCOPE
from mmwd.hub.signin.people import PREFIX
from mmwd.texts import default_language

_OPERATORS_LANGUAGE = os.environ.get("MMW_LANG", "")  # Read now: a serving hub sets it to English, for its API.
_NEEDS_HTTPS = "Sign-in needs HTTPS. Start the hub with --public-url https://..."
_SCOPES = [READ_SCOPE, WRITE_SCOPE]
_CLIENT_METHODS = ["none", "client_secret_post", "client_secret_basic"]


def _oauth(hub: Hub) -> ASGIApp:
    from mmwd.hub.signin.oauth.endpoints import oauth_app

    return oauth_app(hub)


def _pages(hub: Hub) -> ASGIApp:
    from mmwd.hub.signin.pages import pages_app

    return pages_app(hub, default_language(_OPERATORS_LANGUAGE, hub.options.url))


class _OnDemand:
    def __init__(self, hub: Hub, make: Callable[[Hub], ASGIApp]) -> None:
        self._hub, self._make, self._lock = hub, make, anyio.Lock()
        self._app: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not is_safe_address(f"{self._hub.options.url}/"):
            if not is_from_browser(Request(scope)):
                raise RefusalError(403, _NEEDS_HTTPS)
            await PlainTextResponse(_NEEDS_HTTPS, 403)(scope, receive, send)
            return
        async with self._lock:
            self._app = self._app or await to_thread.run_sync(self._make, self._hub)
        await self._app(scope, receive, send)


def _document(path: str, content: dict[str, object]) -> Route:
    async def answer(_: Request) -> Response:
        return JSONResponse(content)

    return Route(path, answer)


def _discovery(url: str) -> list[Route]:
    server: dict[str, object] = {
        "issuer": url,
        "authorization_endpoint": f"{url}/authorize",
        "token_endpoint": f"{url}/token",
        "registration_endpoint": f"{url}/register",
        "revocation_endpoint": f"{url}/revoke",
        "scopes_supported": _SCOPES,
        "response_types_supported": ["code"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": _CLIENT_METHODS,
        "revocation_endpoint_auth_methods_supported": _CLIENT_METHODS,
        "authorization_response_iss_parameter_supported": True,
        "client_id_metadata_document_supported": bool(document_hosts()),
    }
    common = {"authorization_servers": [url], "scopes_supported": _SCOPES, "bearer_methods_supported": ["header"]}
    return [
        _document("/.well-known/oauth-authorization-server", server),
        *(
            _document(f"/.well-known/oauth-protected-resource{path}", {"resource": url + path, **common})
            for path in ("", *MCP_PATHS)
        ),
    ]


def sign_in_routes(hub: Hub) -> list[BaseRoute]:
    async def home(_: Request) -> Response:
        return RedirectResponse(f"{hub.options.url}{PREFIX}/")

    oauth = _OnDemand(hub, _oauth)
    return [
        *_discovery(hub.options.url),
        *(Route(path, oauth) for path in ("/register", "/authorize", "/token", "/revoke")),
        *(Route(path, home) for path in ("/", PREFIX)),
        Mount(PREFIX, _OnDemand(hub, _pages)),
    ]
