"""Where a server is, how to get in, and the failures that any server can have."""

import ipaddress
from typing import Literal
from urllib.parse import urlsplit

import msgspec

from mmwd.errors import MmwdError
from mmwd.texts import tr


class Endpoint(msgspec.Struct, frozen=True):
    url: str
    key: str
    headers: tuple[tuple[str, str], ...] = ()
    # A service gets none of the login shell's variables, so these are kept from where it was set up.
    proxy: str = ""
    ca_file: str = ""

    @property
    def base(self) -> str:
        """The hub's own address, also when its MCP address was given."""
        return self.url.removesuffix("/mcp")

    @property
    def is_loopback(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"


class HubError(MmwdError):
    outcome: Literal["failed", "unreachable", "busy", "no_sync"] = "failed"


class UnreachableError(HubError):
    outcome = "unreachable"

    def __init__(self, cause: str) -> None:
        super().__init__(tr("MMW server unreachable: {cause}", cause=cause))


class BrokenOffError(UnreachableError):
    """The request may have arrived, but no answer came back."""


class PlainHttpError(UnreachableError):
    """The address has https, and the server has no TLS."""


class RejectedError(HubError):
    def __init__(self, status: int, detail: str) -> None:
        super().__init__(
            tr(
                "ServerError: {status}. MMW rejected the API key ({detail}). Get a new key from the hub's "
                "operator, and run `mmwctl login`.",
                status=status,
                detail=detail,
            )
        )
