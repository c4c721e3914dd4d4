"""The sync part of status. It can be made with no daemon, from one call to the endpoint."""

from typing import Literal

import msgspec

from mmwd import clock
from mmwd.sync import wire
from mmwd.sync.failures import HubError, RejectedError
from mmwd.sync.remote import Remote, ask_account
from mmwd.sync.state import Phase, SyncState, step


class CycleReport(msgspec.Struct):
    state: Phase | Literal["syncing"] = "idle"
    error: str | None = None
    at: str | None = None
    last_success: str | None = None
    next_try: str | None = None
    uploaded_bytes: int = 0
    downloaded_bytes: int = 0
    skipped_by_plan_history: int = 0
    conflicts: int = 0
    truncated: int = 0
    used_bytes: int | None = None
    max_bytes: int | None = None
    folders: list[str] = []  # Those that consent is required for.


class Check(msgspec.Struct):
    """What the endpoint said to the key just now."""

    endpoint: str
    state: Phase = "ok"
    account: str | None = None
    error: str | None = None
    is_rejected: bool = False
    notice: str | None = None
    may_write: bool = True


async def check(hub: Remote, endpoint: str) -> tuple[Check, wire.Account | None]:
    try:
        account = await ask_account(hub, wire.AccountCall())
    except HubError as error:
        phase = step(SyncState(), error.outcome).phase
        return Check(endpoint, phase, error=str(error), is_rejected=isinstance(error, RejectedError)), None
    return Check(
        endpoint, account=account.name, notice=account.standing.notice or None, may_write=account.standing.writes
    ), account


def unlinked_cycle(checked: Check, folders: list[str]) -> CycleReport:
    """Where sync stands with an endpoint that no person has linked."""
    state: Phase = "error" if checked.notice else "consent_required" if checked.state == "ok" else checked.state
    named = folders if state == "consent_required" else []
    return CycleReport(state, checked.error or checked.notice, clock.to_iso(clock.now()), folders=named)
