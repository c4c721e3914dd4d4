"""Read an endpoint from the variables."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from mmwd.endpoint import Endpoint
from mmwd.errors import MmwdError
from mmwd.launch.credentials import credentials_fault
from mmwd.settings import Config
from mmwd.texts import tr

__all__ = ["Endpoint", "given_endpoint", "proxy_for"]

_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+)\s*:\s*([ -~]*)", re.ASCII)


def proxy_for(url: str, environment: Mapping[str, str]) -> str:
    from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

    address = urlsplit(url)
    given = {name.lower(): value for name, value in sorted(environment.items()) if value}
    exceptions = ",".join(name.strip().removeprefix("*.") for name in given.get("no_proxy", "").split(","))
    proxy = given.get(f"{address.scheme}_proxy") or given.get("all_proxy", "")
    return "" if proxy_bypass_environment(address.netloc, {"no": exceptions}) else proxy


def given_endpoint(environment: Mapping[str, str], config: Config) -> Endpoint | None:
    """The endpoint that the variables name, if they name one."""
    if fault := credentials_fault(environment):
        raise MmwdError(fault)
    url = environment.get("MMW_ENDPOINT", "").strip().rstrip("/")
    if not url:
        return None
    url = url if "://" in url else f"https://{url}"
    try:
        address = urlsplit(url)
        is_valid = address.scheme in ("http", "https") and address.hostname and address.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or "@" in address.netloc or not url.isprintable() or " " in url:
        raise MmwdError(
            tr("MMW_ENDPOINT is not a web address. Write it like https://hub.example.com, with no user name.")
        )
    headers = []
    for number, line in enumerate(environment.get("MMW_HEADERS", "").splitlines(), 1):
        if found := _HEADER.fullmatch(line.strip()):
            if found[1].lower() in ("content-length", "transfer-encoding"):
                raise MmwdError(
                    tr(
                        "MMW_HEADERS cannot set {name}, which differs for each request. Remove that line.",
                        name=found[1],
                    )
                )
            headers.append((found[1], found[2]))
        elif line.strip():
            raise MmwdError(
                tr("Line {number} of MMW_HEADERS is not a header. Write it as `Name: value`, in ASCII.", number=number)
            )
    url = address._replace(netloc=address.netloc.lower()).geturl()
    has_proxy = any(name.lower().endswith("_proxy") for name in environment)
    endpoint = Endpoint(
        url,
        environment["MMW_API_KEY"].strip(),
        tuple(headers),
        proxy_for(url, environment) if has_proxy else "",
        environment.get("SSL_CERT_FILE", ""),
    )
    if address.scheme == "http" and not (endpoint.is_loopback or config.allow_http):
        raise MmwdError(
            tr(
                "{url} would send your key and sessions unencrypted. Use https, or, on a network that you "
                "trust, put `allow_http = true` in config.toml.",
                url=url,
            )
        )
    return endpoint
