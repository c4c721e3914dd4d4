"""Client-id metadata documents: an app whose id is the HTTPS address at which it is described."""

import ipaddress
import re
import socket
from contextlib import aclosing
from urllib.parse import urlsplit

import anyio
import msgspec
from anyio import to_thread

from mmwd.endpoint import Endpoint
from mmwd.errors import MmwdError
from mmwd.http_client import Http
from mmwd.hub.signin.oauth.apps import document_hosts
from mmwd.settings import Config

_ADDRESS = re.compile(r"https://(?P<host>[a-z0-9.:-]+)/[!$-~]{1,500}")
_MAX_BYTES, _WAIT_S = 32 << 10, 5


class Document(msgspec.Struct):
    client_id: str
    redirect_uris: list[str]
    client_name: str = ""
    token_endpoint_auth_method: str = "none"
    token_endpoint_auth_methods_supported: list[str] = []


async def _public_address(host: str) -> str:
    """An operator who lists an IP address means it. A name must not lead into the hub's own network."""
    addresses = [found[4][0] for found in await anyio.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    if addresses != [host] and not all(ipaddress.ip_address(each).is_global for each in addresses):
        raise MmwdError("Its host has an address that is not public.")
    return f"[{addresses[0]}]" if ":" in addresses[0] else addresses[0]


async def _download(url: str) -> bytes:
    """From the address that was checked, since a second look-up could give another. No redirect is followed."""
    parts, body = urlsplit(url), b""
    pinned = parts._replace(netloc=f"{await _public_address(parts.hostname or '')}:{parts.port or 443}").geturl()
    async with aclosing(await to_thread.run_sync(Http, Endpoint(url, ""), Config())) as http:
        headers = {"Host": parts.netloc, "Accept": "application/json"}
        async with http.request("GET", pinned, None, headers, server_name=parts.hostname) as response:
            if response.status_code != 200:
                raise MmwdError(f"Its host answered {response.status_code}.")
            async for chunk in response.aiter_raw():
                if len(body := body + chunk) > _MAX_BYTES:
                    raise MmwdError(f"It is over {_MAX_BYTES >> 10} KiB.")
    return body


async def fetch_document(url: str) -> Document:
    if not (address := _ADDRESS.fullmatch(url)) or address["host"] not in document_hosts():
        raise MmwdError("Its host is not in this hub's MMW_HUB_CLIENT_HOSTS. Add it, or register dynamically.")
    try:
        with anyio.fail_after(_WAIT_S):
            document = msgspec.json.decode(await _download(url), type=Document)
    except Exception as error:  # Whatever another server does wrong is the client's error, not the hub's.
        if type(error) is MmwdError:
            raise
        raise MmwdError(f"It could not be fetched and read ({type(error).__name__}).") from error
    if document.client_id != url:
        raise MmwdError("Its client_id is not its own address.")
    if "none" not in (document.token_endpoint_auth_method, *document.token_endpoint_auth_methods_supported):
        raise MmwdError("It must allow the token endpoint auth method `none`.")
    return document
