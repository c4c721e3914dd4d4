"""HTTP to an endpoint, for sync, the bridge and the hub's reader. This is the only module that imports httpx."""

import os
import ssl
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from functools import lru_cache

import anyio
import httpx

from mmwd.endpoint import BrokenOffError, Endpoint, HubError, UnreachableError
from mmwd.errors import MmwdError
from mmwd.settings import Config
from mmwd.texts import tr

Response = httpx.Response
_parsed = lru_cache(64)(httpx.URL)
_CONNECT_S = 5
_KEPT_WARM_S = 90
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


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


def _unreachable(endpoint: Endpoint, error: Exception) -> HubError:
    cause = str(error) or type(error).__name__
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
    async for chunk in response.aiter_raw():
        body += chunk
        if len(body) > limit:
            raise HubError(
                tr(
                    "{host} sent an answer of more than {limit} MiB, which is refused.",
                    host=response.url.host,
                    limit=limit >> 20,
                )
            )
    return bytes(body)


def post_json(url: str, key: str, body: object, timeout_s: float) -> Response:
    """One blocking call to a service that a hub's operator chose, so the environment's proxy and CAs apply."""
    try:
        return httpx.post(url, json=body, headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=timeout_s)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise UnreachableError(type(error).__name__) from error


class Http:
    """Requests whose failures are worded for people. They go straight to httpx's transport: its client adds cookies,
    redirects and a fifth of a millisecond, none of which is wanted."""

    def __init__(self, endpoint: Endpoint, config: Config, *, silence_s: float | None = None) -> None:
        # httpx's own reading of the proxy variables fails on common values, and would proxy loopback.
        proxy = "" if endpoint.is_loopback else config.proxy or endpoint.proxy
        try:
            self._transport = httpx.AsyncHTTPTransport(
                verify=_trust(endpoint, config),
                proxy=(proxy if "://" in proxy else f"http://{proxy}") if proxy else None,
                limits=httpx.Limits(max_connections=100, max_keepalive_connections=4, keepalive_expiry=_KEPT_WARM_S),
            )
        except (ImportError, ValueError, httpx.InvalidURL) as error:
            raise MmwdError(tr("The proxy setting is not an http:// or https:// address. Correct it.")) from error
        self._endpoint, self._timeout = endpoint, httpx.Timeout(silence_s, connect=_CONNECT_S).as_dict()
        self._headers = {"user-agent": "mmwd"} | ({"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {})
        self._headers |= _lowered(dict(endpoint.headers))

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            await self._transport.aclose()

    @asynccontextmanager
    async def request(
        self,
        method: str,
        url: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        **extensions: object,
    ) -> AsyncIterator[Response]:
        sent, extensions["timeout"] = self._headers | _lowered(headers or {}), self._timeout
        request = httpx.Request(method, _parsed(url), content=body, headers=sent, extensions=extensions)
        try:
            async with aclosing(await self._transport.handle_async_request(request)) as response:
                response.request = request
                yield response
        except httpx.TransportError as error:
            raise _unreachable(self._endpoint, error) from error


def _lowered(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items()}
