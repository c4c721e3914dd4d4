"""Where a caller with no key comes from."""

import ipaddress

from starlette.requests import Request

_IPV6_PREFIX = 64  # One subscriber has all of it.


def address_of(request: Request) -> str:
    """Only a proxy on this machine is believed, and only in the address that it has added."""
    try:
        address = ipaddress.ip_address(request.client.host if request.client else "")
        if address.is_loopback and (forwarded := request.headers.getlist("x-forwarded-for")):
            address = ipaddress.ip_address(forwarded[-1].rpartition(",")[2].strip())
    except ValueError:
        return ""
    if isinstance(address, ipaddress.IPv6Address):
        return str(address.ipv4_mapped or ipaddress.ip_network((address, _IPV6_PREFIX), strict=False))
    return str(address)


def is_from_browser(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")
