"""The one place where a request's bearer becomes an access."""

from asyncio import get_running_loop
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from starlette.requests import Request

from mmwd.hub.accounts.accounts import Access, KeyKind
from mmwd.hub.db.storage import Storage
from mmwd.hub.http.rate_limits import RateLimits
from mmwd.hub.options import Options
from mmwd.hub.refusals import RefusalError
from mmwd.hub.signin.oauth.grants import ACCESS_PREFIX, MCP_PATHS, READ_SCOPE, WRITE_SCOPE, Grants

_THREADS = 2


class Auth:
    def __init__(self, storage: Storage, limits: RateLimits, options: Options) -> None:
        self._accounts, self._limits, self._url = storage.accounts, limits, options.url
        self._grants = Grants(storage)
        self._threads = ThreadPoolExecutor(_THREADS, "auth")
        local = (f"http://{host}:{options.port}" for host in ("localhost", "127.0.0.1", "[::1]"))
        self._origins = {options.url, *local}

    def check_origin(self, request: Request) -> None:
        origin = request.headers.get("origin")
        if origin is not None and origin.lower() not in self._origins:
            raise RefusalError(403, "a request from another origin")

    async def admit(self, request: Request, kind: KeyKind | None) -> Access:
        """`kind` is the kind of key that the route takes, or None for both."""
        self.check_origin(request)
        scheme, _, secret = request.headers.get("authorization", "").strip().partition(" ")
        secret = secret.strip() if scheme.lower() == "bearer" else ""
        if secret.startswith(ACCESS_PREFIX):
            look_up = partial(self._grants.admit, secret, request.scope["path"])
        else:
            look_up = partial(self._accounts.admit, secret, kind)
        access = await get_running_loop().run_in_executor(self._threads, look_up)
        if access is None:
            raise RefusalError(401, "a bearer this service issued is required", self._challenge(request, ""))
        request.scope["credential"] = access.credential
        self._limits.accounts.spend(access.account.id)
        return access

    def require_writing(self, request: Request, access: Access) -> None:
        if not access.may_write:
            challenge = self._challenge(request, ', error="insufficient_scope"')
            raise RefusalError(403, 'error="insufficient_scope": this key or connection is read-only', challenge)

    def _challenge(self, request: Request, error: str) -> dict[str, str]:
        path = request.scope["path"]
        metadata = f"{self._url}/.well-known/oauth-protected-resource{path if path in MCP_PATHS else ''}"
        return {"WWW-Authenticate": f'Bearer resource_metadata="{metadata}"{error}, scope="{READ_SCOPE} {WRITE_SCOPE}"'}
