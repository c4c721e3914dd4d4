"""HTTP to an endpoint, for sync, the bridge and the hub. This is the only module that imports aiohttp."""

import asyncio
import os
import socket
import ssl
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from functools import lru_cache, partial
from typing import Any

import aiohttp
import anyio
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError
from yarl import URL

from mmwd.endpoint import BrokenOffError, Endpoint, HubError, UnreachableError
from mmwd.errors import MmwdError
from mmwd.settings import Config
from mmwd.texts import tr

Response = aiohttp.ClientResponse
_parsed = lru_cache(64)(URL)
_CONNECT_S = 5
_KEPT_WARM_S = 70  # A hub and nginx hang up after 75 s. A write sent just then would have an unknown fate.
_MAX_HEADER_BYTES = 64 << 10
_MAX_POSTED_ANSWER_BYTES = 4 << 20
_SHORTEST_KEY = 8  # A shorter one may be part of any word.
_COMPRESSED = ("gzip", "x-gzip", "deflate", "br", "zstd")
_FAILURES = (aiohttp.ClientError, HttpProcessingError, TimeoutError)


class _NeverSentError(aiohttp.ClientError):
    """Its cause says why."""


def _drop_unsent(transport: asyncio.Transport | None) -> None:
    """A plain close waits until a stalled server has taken the rest of an upload, which may be never."""
    if transport and not transport.is_closing() and transport.get_write_buffer_size():
        transport.abort()


class _Connector(aiohttp.TCPConnector):
    async def connect(self, *arguments: Any, **options: Any) -> Connection:
        try:
            connection = await super().connect(*arguments, **options)
        except (*_FAILURES, OSError, ValueError) as error:
            raise _NeverSentError from error
        connection.add_callback(partial(_drop_unsent, connection.transport))
        return connection


def _end_with_connection(response: Response) -> None:
    """At a malformed chunk, aiohttp hangs up and stops its clock, but leaves the body's reader waiting."""
    if response.connection is None or (protocol := response.connection.protocol) is None:
        return  # The whole body is here.
    body, closed = response.content, protocol.closed

    def end(_: object = None) -> None:
        if not (body.is_eof() or body.exception()):
            body.set_exception(aiohttp.ClientPayloadError())

    if closed is None:
        end()
        return
    closed.remove_done_callback(asyncio.Future.exception)
    closed.add_done_callback(asyncio.Future.exception)  # Or asyncio logs a later reset as overlooked.
    closed.add_done_callback(end)
    body.on_eof(partial(closed.remove_done_callback, end))  # type: ignore[arg-type]


def _trust(endpoint: Endpoint, config: Config, proxy: URL | None) -> ssl.SSLContext:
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


def _proxy(setting: str) -> URL:
    with suppress(ValueError):
        proxy = URL(setting if "://" in setting else f"http://{setting}")
        if proxy.scheme in ("http", "https") and proxy.host and ":" not in (proxy.user or ""):
            # aiohttp sends them as Latin-1, whereas proxies expect UTF-8.
            user, password = (part and part.encode().decode("latin-1") for part in (proxy.user, proxy.password))
            return proxy.with_user(user).with_password(password)
    raise MmwdError(tr("The proxy setting is not an http:// or https:// address. Correct it."))


def _cause(error: BaseException | None) -> str:
    """aiohttp's own wording names Python objects, and quotes addresses and bytes that may hold a secret."""
    match error:
        case _NeverSentError(__cause__=cause) | aiohttp.ClientConnectorError(__cause__=cause):
            return _cause(cause)
        case aiohttp.ClientHttpProxyError():
            return f"{error.status} {error.message}"
        case TimeoutError():
            return tr("no answer in time")
        case ssl.SSLError() | socket.gaierror():
            return str(error)
        case aiohttp.ClientOSError(__cause__=OSError() as cause):
            return _cause(cause)
        case OSError(errno=int(number)):
            return os.strerror(number)
        case aiohttp.ClientResponseError() | HttpProcessingError():
            return tr("the answer is not valid HTTP")
        case aiohttp.ClientPayloadError():
            return tr("the answer is cut short or malformed")
        case ValueError():
            return tr("the address or a header cannot be used")
    return tr("the connection was closed with no answer")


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


def post_json(endpoint: Endpoint, body: bytes, timeout_s: float) -> tuple[int, bytes]:
    """One blocking call to a service that a hub's operator chose."""

    async def post() -> tuple[int, bytes]:
        async with (
            aclosing(Http(endpoint, Config())) as http,
            http.request("POST", endpoint.url, body, {"content-type": "application/json"}) as response,
        ):
            return response.status, await read_body(response, _MAX_POSTED_ANSWER_BYTES)

    try:
        return asyncio.run(asyncio.wait_for(post(), timeout_s))
    except TimeoutError as error:
        raise BrokenOffError(_cause(error)) from error


class Http:
    """Requests with no cookies and no redirects, whose failures are worded for people."""

    def __init__(self, endpoint: Endpoint, config: Config, *, silence_s: float | None = None) -> None:
        proxy = "" if endpoint.is_loopback else config.proxy or endpoint.proxy
        self._proxy = _proxy(proxy) if proxy else None
        self._trust = _trust(endpoint, config, self._proxy)
        self._endpoint, self._silence_s = endpoint, silence_s
        self._headers = {"user-agent": "mmwd", "accept-encoding": "identity"}
        self._headers |= {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        self._headers |= {name.lower(): value for name, value in endpoint.headers}
        self._session: aiohttp.ClientSession | None = None

    def _open_session(self) -> aiohttp.ClientSession:
        """It needs the event loop, whereas the slow part of setting up is done in a thread."""
        self._session = self._session or aiohttp.ClientSession(
            connector=_Connector(ssl=self._trust, keepalive_timeout=_KEPT_WARM_S, limit=0),
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_S, sock_read=self._silence_s),
            proxy=self._proxy,
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            max_field_size=_MAX_HEADER_BYTES,
        )
        return self._session

    async def aclose(self) -> None:
        if self._session:
            with anyio.CancelScope(shield=True):
                await self._session.close()

    def quoted(self, words: str) -> str:
        """A server's own words, fit to be shown: they may hold any byte, and may repeat the key."""
        if len(key := self._endpoint.key) >= _SHORTEST_KEY:
            words = words.replace(key, "…")
        return "".join(filter(str.isprintable, words[:500]))

    def _failure(self, error: Exception) -> HubError:
        cause, base = self.quoted(_cause(error)), self._endpoint.base
        is_unsent = isinstance(error, _NeverSentError | aiohttp.InvalidURL)
        if is_unsent and self._proxy:
            cause = tr("{cause}, through the proxy {proxy}", cause=cause, proxy=self._proxy.origin())
        if is_unsent and "CERTIFICATE_VERIFY_FAILED" in cause:
            return HubError(
                tr(
                    "The certificate of {base} is not trusted ({cause}). For a private CA, add it to the system's "
                    "trust store, or name its file as `ca_file` in config.toml.",
                    base=base,
                    cause=cause,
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
        # Not the session's own headers, which aiohttp also sends to a proxy.
        sent = self._headers | {name.lower(): value for name, value in (headers or {}).items()}
        try:
            async with asyncio.timeout(self._silence_s and 2 * self._silence_s):  # `sock_read` spares an upload.
                response = await self._open_session().request(
                    method, _parsed(url), data=body, headers=sent, allow_redirects=False, server_hostname=server_name
                )
        except (*_FAILURES, ValueError) as error:
            raise self._failure(error) from error
        try:
            async with response:
                if response.status == 200 and response.headers.get("content-encoding", "").lower() in _COMPRESSED:
                    raise BrokenOffError(
                        tr(
                            "{base} compressed its answer unasked. Turn that off in the server or its proxy.",
                            base=self._endpoint.base,
                        )
                    )
                _end_with_connection(response)
                yield response
        except _FAILURES as error:
            raise self._failure(error) from error
