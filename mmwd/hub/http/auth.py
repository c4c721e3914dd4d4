"""The one place where a request's bearer becomes an access."""

from asyncio import get_running_loop
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from starlette.requests import Request

from mmwd.hub.accounts.accounts import Access, KeyKind
from mmwd.hub.db.storage import Storage
from mmwd.hub.http.addresses import address_of
from mmwd.hub.http.rate_limits import RateLimits
from mmwd.hub.options import Options
from mmwd.hub.refusals import RefusalError
from mmwd.hub.signin.oauth.grants import ACCESS_PREFIX, MCP_PATHS, PERSON_PATHS, READ_SCOPE, WRITE_SCOPE, Grants

_THREADS = 2
_REMEMBERED = 100_000


class Auth:
    def __init__(self, storage: Storage, limits: RateLimits, options: Options) -> None:
        self._accounts, self._limits, self._url = storage.accounts, limits, options.url
        self._grants = Grants(storage)
        self._threads = ThreadPoolExecutor(_THREADS, "auth")
        # A flood of wrong keys queues by itself, away from bearers that have been let in before.
        self._thread_for_strangers = ThreadPoolExecutor(1, "strangers")
        self._admitted: OrderedDict[int, None] = OrderedDict()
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
        mark = hash(secret)
        threads = self._threads if mark in self._admitted else self._thread_for_strangers
        access = await get_running_loop().run_in_executor(threads, look_up) if secret else None
        self._admitted.pop(mark, None)
        if access is None:
            self._limits.strangers.spend(address_of(request))
            raise RefusalError(401, "a bearer this service issued is required", self._challenge(request, ""))
        self._admitted[mark] = None
        if len(self._admitted) > _REMEMBERED:
            self._admitted.popitem(last=False)
        request.scope["credential"] = access.credential
        self._limits.accounts.spend(access.account.id)
        if access.projects and request.scope["path"] not in PERSON_PATHS:
            raise RefusalError(403, "this key or connection is limited to projects, so it works only at /mcp")
        return access

    def require_writing(self, request: Request, access: Access) -> None:
        if not access.may_write:
            challenge = self._challenge(request, ', error="insufficient_scope"')
            raise RefusalError(403, 'error="insufficient_scope": this key or connection is read-only', challenge)

    def _challenge(self, request: Request, error: str) -> dict[str, str]:
        path = request.scope["path"]
        metadata = f"{self._url}/.well-known/oauth-protected-resource{path if path in MCP_PATHS else ''}"
        return {"WWW-Authenticate": f'Bearer resource_metadata="{metadata}"{error}, scope="{READ_SCOPE} {WRITE_SCOPE}"'}
