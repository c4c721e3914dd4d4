"""The hub's apps and grants, as the MCP SDK's OAuth handlers want them."""

import base64
import hmac
import re
from contextlib import suppress
from urllib.parse import unquote

from anyio import to_thread
from mcp.server.auth import provider as sdk
from mcp.server.auth.middleware.client_auth import AuthenticationError, ClientAuthenticator
from mcp.shared.auth import InvalidRedirectUriError, OAuthClientInformationFull, OAuthToken
from pydantic import AnyUrl
from starlette.datastructures import FormData
from starlette.requests import Request

from mmwd.hub.accounts.accounts import hashed
from mmwd.hub.hub import Hub
from mmwd.hub.signin.oauth.apps import App, Apps, is_usable_redirect, with_query
from mmwd.hub.signin.oauth.grants import READ_SCOPE, WRITE_SCOPE, Grants, Kind, Token, audience_of
from mmwd.hub.signin.people import PREFIX

_MAX_REDIRECTS, _MAX_NAME = 10, 80


def _only_reads(scopes: list[str]) -> bool:
    return READ_SCOPE in scopes and WRITE_SCOPE not in scopes


class _Client(OAuthClientInformationFull):
    """Its `client_secret` is the hash."""

    def validate_scope(self, requested_scope: str | None) -> list[str] | None:
        return (requested_scope or "").split()  # Clients ask for scopes that mean nothing here, like offline_access.

    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        if redirect_uri is None:
            return super().validate_redirect_uri(None)
        if not App("", "", [str(each) for each in self.redirect_uris or ()], "").may_send_to(str(redirect_uri)):
            raise InvalidRedirectUriError("The client did not register this redirect_uri.")
        return redirect_uri


class HashedSecrets(ClientAuthenticator):
    """The SDK's own needs client secrets stored in clear."""

    async def authenticate_request(self, request: Request) -> OAuthClientInformationFull:
        form = await request.form()
        name, secret = str(form.get("client_id", "")), str(form.get("client_secret", ""))
        scheme, _, pair = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "basic":
            with suppress(ValueError):
                name, secret = map(unquote, base64.b64decode(pair).decode().split(":", 1))
        client = await self.provider.get_client(name)
        if client is None or (client.client_secret and not hmac.compare_digest(client.client_secret, hashed(secret))):
            raise AuthenticationError("The client is unknown, or its secret is wrong. Register again.")
        return client


class Provider(sdk.OAuthAuthorizationServerProvider[sdk.AuthorizationCode, sdk.RefreshToken, sdk.AccessToken]):
    """For one request, since the SDK does not pass on all of a token request's form."""

    def __init__(self, hub: Hub, form: FormData | None = None) -> None:
        self._options, self._apps, self._grants = hub.options, Apps(hub.storage.db), Grants(hub.storage)
        self._form = form or FormData()

    async def _find(self, secret: str, kind: Kind) -> Token | None:
        return await to_thread.run_sync(self._grants.find, secret, kind)

    async def get_client(self, client_id: str) -> OAuthClientInformationFull | None:
        if (app := await to_thread.run_sync(self._apps.get, client_id)) is None:
            return None
        redirects = [AnyUrl(each) for each in app.redirects]
        return _Client(client_id=app.id, client_secret=app.secret_hash, redirect_uris=redirects)

    async def add_app(self, app_id: str, name: str, given: list[str], secret: str) -> list[str]:
        """Gives the redirects that it took. An app names several, and needs only one of them."""
        redirects: list[str] = []
        for each in given:
            with suppress(ValueError):
                redirects += filter(is_usable_redirect, [str(AnyUrl(each))])
        if not redirects or len(given) > _MAX_REDIRECTS:
            raise sdk.RegistrationError(
                "invalid_redirect_uri",
                f"Give up to {_MAX_REDIRECTS} redirect URIs with no fragment: https, http on loopback, or an editor's.",
            )
        shown = "".join(filter(str.isprintable, name)).strip()[:_MAX_NAME]
        await to_thread.run_sync(self._apps.add, App(app_id, shown, redirects, secret and hashed(secret)))
        return redirects

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        name, redirects = client_info.client_name or "", [str(each) for each in client_info.redirect_uris or ()]
        taken = await self.add_app(client_info.client_id, name, redirects, client_info.client_secret or "")
        client_info.redirect_uris = list(map(AnyUrl, taken))  # The answer tells what was registered.

    async def authorize(self, client: OAuthClientInformationFull, params: sdk.AuthorizationParams) -> str:
        """Nothing is stored for a stranger: the consent page gets the request, and checks it again."""
        if audience_of(params.resource or "", self._options.url) is None:
            raise sdk.AuthorizeError("invalid_target", f"Connect to {self._options.url}/mcp, written just so.")
        if not re.fullmatch(r"[A-Za-z0-9_-]{43}", params.code_challenge):
            raise sdk.AuthorizeError("invalid_request", "code_challenge is not an S256 challenge.")
        return with_query(
            f"{self._options.url}{PREFIX}/consent",
            app=client.client_id,
            redirect=str(params.redirect_uri),
            challenge=params.code_challenge,
            resource=params.resource or "",
            state=params.state or "",
            only="read" if _only_reads(params.scopes or []) else "",
        )

    async def load_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: str
    ) -> sdk.AuthorizationCode | None:
        if (token := await self._find(authorization_code, "code")) is None:
            return None
        return sdk.AuthorizationCode(
            code=authorization_code,
            scopes=[],
            expires_at=token.expires / 1000,
            client_id=token.grant.app,
            code_challenge=token.challenge,
            redirect_uri=AnyUrl(token.grant.redirect),
            redirect_uri_provided_explicitly="redirect_uri" in self._form,  # OAuth 2.1 lets it go: PKCE binds the code.
        )

    async def load_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: str
    ) -> sdk.RefreshToken | None:
        """Clients repeat the scopes that they first asked for. They get no more than was granted."""
        token, scopes = await self._find(refresh_token, "refresh"), str(self._form.get("scope", "")).split(" ")
        return sdk.RefreshToken(token=refresh_token, client_id=token.grant.app, scopes=scopes) if token else None

    async def load_access_token(self, token: str) -> sdk.AccessToken | None:
        found = await self._find(token, "access")
        return sdk.AccessToken(token=token, client_id=found.grant.app, scopes=[]) if found else None

    def _exchange(self, secret: str, kind: Kind, writes: bool) -> OAuthToken:
        token = self._grants.find(secret, kind)
        audience = audience_of(str(self._form.get("resource", "")), self._options.url)
        if token and (audience is None or len({audience, token.grant.audience} - {""}) > 1):
            raise sdk.TokenError("invalid_target", "The grant is for another resource.")
        if not (token and (pair := self._grants.exchange(secret, kind, writes, self._options))):
            raise sdk.TokenError("invalid_grant", "It is used up or revoked. Sign in again.")
        return OAuthToken(
            access_token=pair[0],
            refresh_token=pair[1],
            expires_in=self._options.access_token_seconds,
            scope=f"{READ_SCOPE} {WRITE_SCOPE}" if writes and token.writes else READ_SCOPE,
        )

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: sdk.AuthorizationCode
    ) -> OAuthToken:
        return await to_thread.run_sync(self._exchange, authorization_code.code, "code", True)

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: sdk.RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        return await to_thread.run_sync(self._exchange, refresh_token.token, "refresh", not _only_reads(scopes))

    async def revoke_token(self, token: sdk.AccessToken | sdk.RefreshToken) -> None:
        if found := await self._find(token.token, "access" if isinstance(token, sdk.AccessToken) else "refresh"):
            await to_thread.run_sync(self._grants.revoke, found.grant, "app")
