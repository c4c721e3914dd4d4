"""HTTP to an endpoint, for sync, the bridge and the hub. This is the only module that imports aiohttp."""

import asyncio
import os
import ssl
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import lru_cache

import aiohttp
import anyio
from yarl import URL

from mmwd.endpoint import BrokenOffError, Endpoint, HubError, UnreachableError
from mmwd.errors import MmwdError
from mmwd.settings import Config
from mmwd.texts import tr

Response = aiohttp.ClientResponse
_parsed = lru_cache(64)(URL)
_CONNECT_S = 5
_KEPT_WARM_S = 90
_MAX_HEADER_BYTES = 64 << 10
_FAILURES = (aiohttp.ClientError, TimeoutError)
_NEVER_SENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
    aiohttp.InvalidURL,
)


def _trust(endpoint: Endpoint, config: Config) -> ssl.SSLContext:
    if sys.platform == "darwin":
        import truststore

        context: ssl.SSLContext = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    elif endpoint.url.startswith("http:"):  # Loading the system's certificates takes 20 ms.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:
        context = ssl.create_default_context()
    for path in (config.ca_file, endpoint.ca_file if os.path.exists(endpoint.ca_file) else ""):
        try:
            if path:
                context.load_verify_locations(os.path.expanduser(path))
        except OSError as error:
            raise MmwdError(
                tr("Cannot use the CA file {path}: {error}. It must hold PEM certificates.", path=path, error=error)
            ) from error
    return context


def _proxy(setting: str) -> URL:
    with suppress(ValueError):
        proxy = URL(setting if "://" in setting else f"http://{setting}")
        if proxy.scheme in ("http", "https") and proxy.host:
            return proxy
    raise MmwdError(tr("The proxy setting is not an http:// or https:// address. Correct it."))


def _cause(error: Exception) -> str:
    """aiohttp's own wording names Python objects, and the address of a proxy, which may hold a password."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            cause = str(error.certificate_error)
        case aiohttp.ClientConnectorError():
            cause = str(error.os_error)
        case aiohttp.ClientHttpProxyError():
            cause = f"{error.status} {error.message}"
        case _:
            cause = ""
    return cause or type(error).__name__


def _unreachable(endpoint: Endpoint, error: Exception) -> HubError:
    cause = _cause(error)
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        return HubError(
            tr(
                "The certificate of {base} is not trusted ({cause}). For a private CA, add it to the system's "
                "trust store, or name its file as `ca_file` in config.toml.",
                base=endpoint.base,
                cause=cause,
            )
        )
    kind = UnreachableError if isinstance(error, _NEVER_SENT) else BrokenOffError
    return kind(tr("{cause} ({base}). Check the address and the network.", cause=cause, base=endpoint.base))


async def read_body(response: Response, limit: int) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > limit:
            raise HubError(
                tr(
                    "{host} sent an answer of more than {limit} MiB, which is refused.",
                    host=response.host,
                    limit=limit >> 20,
                )
            )
    return bytes(body)


def post_json(url: str, key: str, body: object, timeout_s: float) -> tuple[int, bytes]:
    """One blocking call to a service that a hub's operator chose, so the environment's proxy and CAs apply."""

    async def post() -> tuple[int, bytes]:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        async with (
            aiohttp.ClientSession(trust_env=True, timeout=aiohttp.ClientTimeout(timeout_s)) as session,
            session.post(url, json=body, headers=headers, allow_redirects=False) as response,
        ):
            return response.status, await response.read()

    try:
        return asyncio.run(post())
    except (*_FAILURES, ValueError) as error:
        raise UnreachableError(type(error).__name__) from error


class Http:
    """Requests with no cookies and no redirects, whose failures are worded for people."""

    def __init__(self, endpoint: Endpoint, config: Config, *, silence_s: float | None = None) -> None:
        proxy = "" if endpoint.is_loopback else config.proxy or endpoint.proxy
        self._proxy, self._trust = _proxy(proxy) if proxy else None, _trust(endpoint, config)
        self._endpoint, self._silence_s = endpoint, silence_s
        self._headers = {"user-agent": "mmwd"} | ({"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {})
        self._headers |= {name.lower(): value for name, value in endpoint.headers}
        self._session: aiohttp.ClientSession | None = None

    def _open_session(self) -> aiohttp.ClientSession:
        """It needs the event loop, whereas the slow part of setting up is done in a thread."""
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._trust, keepalive_timeout=_KEPT_WARM_S, limit=0),
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_S, sock_read=self._silence_s),
            proxy=self._proxy,
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=["Accept-Encoding"],
            max_field_size=_MAX_HEADER_BYTES,
        )
        return self._session

    async def aclose(self) -> None:
        if self._session:
            with anyio.CancelScope(shield=True):
                await self._session.close()

    @asynccontextmanager
    async def request(
        self,
        method: str,
        url: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        server_name: str | None = None,
    ) -> AsyncIterator[Response]:
        # Not the session's own headers, which aiohttp also sends to a proxy.
        sent = self._headers | {name.lower(): value for name, value in (headers or {}).items()}
        try:
            async with asyncio.timeout(self._silence_s and 2 * self._silence_s):  # `sock_read` spares an upload.
                response = await self._open_session().request(
                    method, _parsed(url), data=body, headers=sent, allow_redirects=False, server_hostname=server_name
                )
            async with response:
                yield response
        except _FAILURES as error:
            raise _unreachable(self._endpoint, error) from error
