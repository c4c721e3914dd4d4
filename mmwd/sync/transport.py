"""HTTP to a hub. This is the only module that imports httpx."""

import os
import ssl
import sys
from typing import TypeVar

import httpx
import msgspec

from mmwd.errors import MmwdError
from mmwd.settings import Config
from mmwd.sync import failures, wire
from mmwd.sync.endpoint import Endpoint

T = TypeVar("T")
_CONNECT_S = 5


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
            raise MmwdError(f"Cannot use the CA file {path}: {error}. It must hold PEM certificates.") from error
    return context


def open_http(endpoint: Endpoint, config: Config) -> httpx.AsyncClient:
    """httpx's own reading of the proxy variables fails on common values, and would proxy loopback."""
    proxy = "" if endpoint.is_loopback else config.proxy or endpoint.proxy
    try:
        client = httpx.AsyncClient(
            verify=_trust(endpoint, config),
            proxy=(proxy if "://" in proxy else f"http://{proxy}") if proxy else None,
            trust_env=False,
            timeout=httpx.Timeout(wire.LONGEST_WAIT_S + 15, connect=_CONNECT_S),
        )
    except (ImportError, ValueError, httpx.InvalidURL) as error:
        raise MmwdError("The proxy setting is not an http:// or https:// address. Correct it.") from error
    client.headers = httpx.Headers(
        [("User-Agent", "mmwd"), ("Authorization", f"Bearer {endpoint.key}"), *endpoint.headers]
    )
    return client


def unreachable(endpoint: Endpoint, error: Exception) -> failures.HubError:
    cause = str(error) or type(error).__name__
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        return failures.HubError(
            f"The certificate of {endpoint.base} is not trusted ({cause}). For a private CA, add it to "
            "the system's trust store, or name its file as `ca_file` in config.toml."
        )
    return failures.UnreachableError(f"{cause} ({endpoint.base}). Check the address and the network.")


class HubClient:
    def __init__(self, endpoint: Endpoint, config: Config) -> None:
        self.endpoint = endpoint
        self._http = open_http(endpoint, config)

    async def close(self) -> None:
        await self._http.aclose()

    async def call(self, name: str, request: msgspec.Struct, answer: type[T]) -> T:
        url, body = f"{self.endpoint.base}{wire.PREFIX}{name}", bytearray()
        try:
            async with self._http.stream("POST", url, content=msgspec.msgpack.encode(request)) as response:
                async for chunk in response.aiter_raw():
                    body += chunk
                    if len(body) > 2 * wire.MAX_BODY_BYTES:
                        raise failures.HubError(f"{url} sent more than any hub would. Check the address.")
        except httpx.TransportError as error:
            raise unreachable(self.endpoint, error) from error
        if response.status_code != 200 or response.headers.get("content-type") != wire.MEDIA_TYPE:
            raise self._refusal(response, bytes(body))
        try:
            return msgspec.msgpack.decode(body, type=answer)
        except (ValueError, RecursionError) as error:
            raise failures.HubError("The hub's answer is not understood. Upgrade mmwd on both sides.") from error

    def _refusal(self, response: httpx.Response, body: bytes) -> failures.HubError:
        status, base = response.status_code, self.endpoint.base
        try:
            detail = str(msgspec.json.decode(body)["detail"])[:500]
        except (ValueError, KeyError, TypeError, RecursionError):
            detail = ""
        match status:
            case 401 | 403:
                return failures.RejectedError(status, detail or response.reason_phrase)
            case 402 if detail:
                return failures.NoticeError(detail)
            case 409:
                return failures.HistoryChangedError(detail)
            case 413:
                return failures.BodyTooLargeError(
                    f"{base}, or a proxy before it, refuses even a small upload (413). Raise its limit on body size."
                )
            case 507:
                return failures.BusyError(detail or "The hub is low on disk.")
            case 407 | 408 | 429 | 502 | 503 | 504:
                return failures.UnreachableError(f"{base} answered {status} {response.reason_phrase}.")
            case 301 | 302 | 307 | 308:
                return failures.HubError(f"{base} redirects to {response.headers.get('location')}. Use that address.")
        if status >= 500 or status == 422:
            return failures.HubError(f"ServerError: {status} from {base}. {detail or 'See the log of the hub.'}")
        return failures.UnsupportedError(f"{base} has no session sync. To sync, use the address of an mmwd hub.")
