"""Check a key at an endpoint that may be a hub or any other MCP server. It needs no running daemon."""

from collections.abc import Mapping
from pathlib import Path

import anyio
import msgspec

from mmwd import clock
from mmwd.endpoint import Endpoint, HubError, RejectedError, UnreachableError
from mmwd.paths import StateFolder
from mmwd.settings import load_config
from mmwd.sync import wire
from mmwd.sync.link import load_link, load_receipt
from mmwd.sync.linking import check_endpoint, current_endpoint
from mmwd.sync.report import Check, CycleReport, unlinked_cycle
from mmwd.texts import tr

_CHECK_S = 5
_SAFE_PAUSE_MS = 7 * clock.DAY


async def _mcp_fault(state: StateFolder, endpoint: Endpoint) -> HubError | None:
    from mmwd.mcp.bridge.session import Session
    from mmwd.mcp.bridge.upstream import list_tools

    session = Session(endpoint, load_config(state.config))
    try:
        with anyio.move_on_after(_CHECK_S):
            await list_tools(session)  # Some servers let anyone shake hands.
            return None
        return UnreachableError(
            tr("no answer within {check_s} s. Check the address and the network.", check_s=_CHECK_S)
        )
    except HubError as error:
        return error
    finally:
        await session.close()


async def check_server(state: StateFolder, endpoint: Endpoint) -> tuple[Check, wire.Account | None]:
    checked, account = await check_endpoint(state, endpoint)
    if checked.state not in ("unsupported", "error"):
        return checked, account
    # Someone else's server may say anything on a hub's routes. What it says to MCP counts.
    fault = await _mcp_fault(state, endpoint)
    if fault is None:
        remark = tr("{base} has no session sync. It accepts the key, and its tools are proxied.", base=endpoint.base)
        return Check(endpoint.base, "unsupported", error=remark), None
    if isinstance(fault, RejectedError) and not checked.is_rejected:
        return Check(endpoint.base, "error", error=str(fault), is_rejected=True), None
    if checked.state == "unsupported":
        checked.error = f"{checked.error} {fault}"
    return checked, None


def _history_at_risk(state: StateFolder, environment: Mapping[str, str]) -> list[str]:
    """What was written since the last capture is no older than that, so after a recent one no folder is listed."""
    files = [path for path in (state.archive, Path(f"{state.archive}-wal")) if path.exists()]
    captured = max((path.stat().st_mtime_ns // 10**6 for path in files), default=0)
    if clock.now() - captured < _SAFE_PAUSE_MS:
        return []
    from mmwd.capture.retention import retention_warnings

    advice = tr("Some are not captured yet: run `mmwctl sync`, and `mmwctl install` to keep capturing.")
    return [f"{warning} {advice}" for warning in retention_warnings(environment, load_config(state.config), captured)]


def status_without_daemon(state: StateFolder, environment: Mapping[str, str]) -> dict[str, object]:
    endpoint = current_endpoint(state, environment)
    checked = anyio.run(check_server, state, endpoint)[0] if endpoint else None
    has_consent = load_receipt(state, load_link(state)) is not None
    is_fine = checked is None or (checked.state == "ok" and not checked.notice and has_consent)
    cycle = CycleReport() if checked is None or is_fine else unlinked_cycle(checked, [])
    return {
        "running": False,
        "problems": _history_at_risk(state, environment),
        "hub": msgspec.to_builtins(checked),
        "last_cycle": msgspec.to_builtins(cycle),
    }
