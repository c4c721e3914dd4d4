"""Checks of an endpoint and its key, as one set of variables gives them."""

import re
from collections.abc import Mapping
from contextlib import aclosing
from urllib.parse import urlsplit

import anyio
import msgspec

from mmwd.endpoint import PlainHttpError
from mmwd.errors import MmwdError
from mmwd.install.doctor.findings import Finding, Kind, edit
from mmwd.install.doctor.local import local_network_fix
from mmwd.launch.credentials import credentials_fault
from mmwd.paths import StateFolder
from mmwd.settings import Config, load_config
from mmwd.sync import failures
from mmwd.sync.endpoint import Endpoint
from mmwd.sync.linking import check_key, current_endpoint
from mmwd.texts import tr

_HUB_KEY_LENGTH = 47
_WAIT_S = 10
_INITIALIZE = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "mmwctl", "version": "1"}}


def check_variables(environment: Mapping[str, str], relogin: str) -> Finding | None:
    """What makes the shim exit at once."""
    if not (fault := credentials_fault(environment)):
        return None
    url, key = (environment.get(name, "").strip() for name in ("MMW_ENDPOINT", "MMW_API_KEY"))
    kind: Kind = "key_cut_short" if key else "key_missing"
    if not url or url.startswith("$"):
        kind = "wrong_url"
    elif key.startswith(("$", "{env:")):
        kind = "key_unexpanded"
    return Finding(kind, fault, relogin)


def _rejected(endpoint: Endpoint, relogin: str) -> Finding:
    key = endpoint.key
    if (key.startswith("mmw_") and len(key) < _HUB_KEY_LENGTH) or key.endswith(("...", "…")):
        cause = tr(
            "MMW rejected the API key, which looks cut short: it has {count} characters, and a hub's keys "
            "have {hub_key_length}. Copy the whole key.",
            count=len(key),
            hub_key_length=_HUB_KEY_LENGTH,
        )
        return Finding("key_cut_short", cause, relogin)
    cause = tr(
        "MMW rejected the API key: {base} does not know it, or it is revoked or expired. Get a new one.",
        base=endpoint.base,
    )
    return Finding("key_rejected", cause, relogin)


async def _ask_mcp(endpoint: Endpoint, config: Config) -> tuple[int, str]:
    from mmwd.http_client import Http

    url = endpoint.url if urlsplit(endpoint.url).path else f"{endpoint.url}/mcp"
    body = msgspec.json.encode({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": _INITIALIZE})
    headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    with anyio.fail_after(_WAIT_S):
        async with aclosing(Http(endpoint, config)) as http, http.request("POST", url, body, headers) as got:
            return got.status_code, got.headers.get("content-type", "")


def _check_other_server(endpoint: Endpoint, config: Config, relogin: str) -> Finding | None:
    """A server with no session sync is still right if it speaks MCP, since its tools are proxied."""
    try:
        status, kind = anyio.run(_ask_mcp, endpoint, config)
    except Exception as error:  # Whatever an unknown server does wrong is a finding, not a crash.
        return Finding(
            "wrong_url", tr("{url} gives no MCP answer ({name}).", url=endpoint.url, name=type(error).__name__), relogin
        )
    if status == 200 and kind.startswith(("application/json", "text/event-stream")):
        return None
    if status in (401, 403):
        return _rejected(endpoint, relogin)
    if endpoint.url.endswith("/sse"):
        cause = tr(
            "{url} is an address for the old SSE transport. Use the Streamable HTTP one, usually /mcp.",
            url=endpoint.url,
        )
        return Finding("wrong_transport", cause, relogin)
    return Finding(
        "wrong_url",
        tr("{url} is neither a hub nor an MCP server: it answered {status}.", url=endpoint.url, status=status),
        relogin,
    )


def _explain(error: MmwdError, endpoint: Endpoint, state: StateFolder, relogin: str) -> Finding | None:
    config, underlying = load_config(state.config), str(error)
    has_proxy = not endpoint.is_loopback and (config.proxy or endpoint.proxy)
    if isinstance(error, failures.RejectedError):
        return _rejected(endpoint, relogin)
    if isinstance(error, failures.UnsupportedError):
        return _check_other_server(endpoint, config, relogin)
    if isinstance(error, failures.NoticeError):
        return Finding("subscription", str(error), "mmwctl status")
    if fix := local_network_fix(underlying):
        return Finding("unreachable", underlying, fix)
    is_bad_ca_file = isinstance(error.__cause__, OSError) and not isinstance(error, failures.HubError)
    if "CERTIFICATE_VERIFY_FAILED" in underlying or is_bad_ca_file:
        return Finding("certificate", str(error), edit(state.config))
    if isinstance(error, PlainHttpError):
        return Finding("wrong_transport", str(error), relogin)
    if has_proxy and (isinstance(error, failures.UnreachableError) or not isinstance(error, failures.HubError)):
        cause = tr(
            "The way through the proxy fails. Correct `proxy` in config.toml, or HTTPS_PROXY. {error}", error=error
        )
        return Finding("proxy", cause, edit(state.config))
    return Finding("unreachable" if isinstance(error, failures.UnreachableError) else "wrong_url", str(error), relogin)


def check_server(state: StateFolder, environment: Mapping[str, str], relogin: str) -> Finding | None:
    if finding := check_variables(environment, relogin):
        return finding
    try:
        endpoint = current_endpoint(state, environment)
    except MmwdError as error:
        is_other_scheme = re.match(r"\s*(http|wss?)://\w", environment.get("MMW_ENDPOINT", ""))
        return Finding("wrong_transport" if is_other_scheme else "wrong_url", str(error), relogin)
    if endpoint is None:
        return None
    try:
        notice = check_key(state, endpoint).standing.notice
    except MmwdError as error:
        return _explain(error, endpoint, state, relogin)
    return Finding("subscription", tr(notice), "mmwctl status") if notice else None
