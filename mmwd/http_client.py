"""HTTP to an endpoint, for sync, the bridge and the hub. This is the only module that imports httpx."""

import errno
import os
import socket
import ssl
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from functools import lru_cache
from typing import Any

import anyio

from mmwd.endpoint import BrokenOffError, Endpoint, HubError, PlainHttpError, UnreachableError
from mmwd.errors import MmwdError
from mmwd.settings import Config
from mmwd.texts import tr

# httpx does without its own command line, for which it would load rich and pygments: 35 ms.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
import httpx  # noqa: E402

Response = httpx.Response
_parsed = lru_cache(64)(httpx.URL)
_CONNECT_S = 5
_KEPT_WARM_S = 70  # A hub and nginx hang up after 75 s. A write sent just then would have an unknown fate.
_MAX_POSTED_ANSWER_BYTES = 4 << 20
_SHORTEST_KEY = 8  # A shorter one may be part of any word.
_COMPRESSED = ("gzip", "x-gzip", "deflate", "br", "zstd")


def _trust(endpoint: Endpoint, config: Config, proxy: httpx.URL | None) -> ssl.SSLContext:
    if sys.platform == "darwin":
        import truststore

        context: ssl.SSLContext = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    elif endpoint.url.startswith("http:") and not proxy:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Loading the system's certificates takes 20 ms.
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


def _proxy(setting: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        proxy = httpx.URL(setting if "://" in setting else f"http://{setting}")
        if proxy.scheme in ("http", "https") and proxy.host:
            return proxy
    raise MmwdError(tr("The proxy setting is not an http:// or https:// address. Correct it."))


def _cause(error: BaseException) -> str:
    """httpx's own wording is often empty, or quotes addresses and bytes that may hold a secret."""
    match error:
        case httpx.TimeoutException() | TimeoutError():
            return tr("no answer in time")
        case httpx.ProxyError() | ssl.SSLError() | socket.gaierror():
            return str(error)
        case httpx.RemoteProtocolError() if "disconnected" not in str(error):
            return tr("the answer is cut short or malformed")
        case httpx.LocalProtocolError() | httpx.InvalidURL() | ValueError():
            return tr("the address or a header cannot be used")
        case OSError(errno=int(number)):
            return os.strerror(number)
        case BaseExceptionGroup():
            return _cause(error.exceptions[0])
    earlier = error.__cause__ or error.__context__
    return _cause(earlier) if earlier else tr("the connection was closed with no answer")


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


def post_json(endpoint: Endpoint, body: bytes, timeout_s: float) -> tuple[int, bytes]:
    """One blocking call to a service that a hub's operator chose."""

    async def post() -> tuple[int, bytes]:
        with anyio.move_on_after(timeout_s):
            async with (
                aclosing(Http(endpoint, Config())) as http,
                http.request("POST", endpoint.url, body, {"content-type": "application/json"}) as response,
            ):
                return response.status_code, await read_body(response, _MAX_POSTED_ANSWER_BYTES)
        raise BrokenOffError(tr("no answer in time"))

    return anyio.run(post)


class Http:
    """Requests whose failures are worded for people.

    They go straight to httpx's transport. Its client adds cookies, and a reading of the proxy variables that fails on
    common values and would proxy loopback.
    """

    def __init__(self, endpoint: Endpoint, config: Config, *, silence_s: float | None = None) -> None:
        proxy = "" if endpoint.is_loopback else config.proxy or endpoint.proxy
        self._endpoint, self._proxy = endpoint, _proxy(proxy) if proxy else None
        trust = _trust(endpoint, config, self._proxy)
        self._transport = httpx.AsyncHTTPTransport(
            verify=trust,
            proxy=self._proxy
            and httpx.Proxy(self._proxy, ssl_context=trust if self._proxy.scheme == "https" else None),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=4, keepalive_expiry=_KEPT_WARM_S),
        )
        self._timeout = httpx.Timeout(silence_s, connect=_CONNECT_S).as_dict()
        self._headers = {"user-agent": "mmwd", "accept-encoding": "identity"}
        self._headers |= {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        self._headers |= {name.lower(): value for name, value in endpoint.headers}

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            await self._transport.aclose()

    def quoted(self, words: str) -> str:
        """A server's own words, fit to be shown: they may hold any byte, and may repeat the key."""
        if len(key := self._endpoint.key) >= _SHORTEST_KEY:
            words = words.replace(key, "…")
        return "".join(filter(str.isprintable, words[:500]))

    def _failure(self, error: Exception, is_unsent: bool) -> HubError:
        cause, base = self.quoted(_cause(error)), self._endpoint.base
        if is_unsent and self._proxy:
            cause = tr(
                "{cause}, through the proxy {proxy}",
                cause=cause,
                proxy=f"{self._proxy.scheme}://{self._proxy.netloc.decode()}",
            )
        if is_unsent and "CERTIFICATE_VERIFY_FAILED" in cause:
            return HubError(
                tr(
                    "The certificate of {base} is not trusted ({cause}). For a private CA, add it to the system's "
                    "trust store, or name its file as `ca_file` in config.toml.",
                    base=base,
                    cause=cause,
                )
            )
        if is_unsent and ("WRONG_VERSION_NUMBER" in cause or "record layer failure" in cause):
            return PlainHttpError(
                tr("{base} answers in plain http. Use http:// on loopback, and a TLS proxy elsewhere.", base=base)
            )
        if is_unsent and sys.platform == "darwin" and os.strerror(errno.EHOSTUNREACH) in cause:
            return UnreachableError(
                tr(
                    "{cause} ({base}). If the server is on your local network, macOS may be refusing access to it: "
                    "allow Python in System Settings > Privacy & Security > Local Network.",
                    cause=cause,
                    base=base,
                )
            )
        kind = UnreachableError if is_unsent else BrokenOffError
        return kind(tr("{cause} ({base}). Check the address and the network.", cause=cause, base=base))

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
        is_unsent = True

        async def trace(event: str, about: Mapping[str, Any]) -> None:
            nonlocal is_unsent
            if event == "http11.send_request_headers.started" and about["request"].method != b"CONNECT":
                is_unsent = False

        sent = self._headers | {name.lower(): value for name, value in (headers or {}).items()}
        extensions = {"timeout": self._timeout, "trace": trace, "sni_hostname": server_name}
        try:
            request = httpx.Request(method, _parsed(url), content=body, headers=sent, extensions=extensions)
            response = await self._transport.handle_async_request(request)
        except (httpx.TransportError, httpx.InvalidURL, OSError, ValueError) as error:
            raise self._failure(error, is_unsent) from error
        try:
            async with aclosing(response):
                response.request = request
                if response.status_code == 200 and response.headers.get("content-encoding", "").lower() in _COMPRESSED:
                    raise BrokenOffError(
                        tr(
                            "{base} compressed its answer unasked. Turn that off in the server or its proxy.",
                            base=self._endpoint.base,
                        )
                    )
                yield response
        except (httpx.TransportError, ssl.SSLError) as error:
            raise self._failure(error, is_unsent=False) from error
