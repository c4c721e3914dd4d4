"""The sync state machine: a pure function of the last state and how the last cycle ended.

Waits are not jittered here and no clock is read, so that tests drive it with plain values.
"""

from typing import Literal, assert_never

import msgspec

from mmwd.backoff import backoff_s

Phase = Literal["idle", "ok", "offline", "server_busy", "quota_exceeded", "consent_required", "unsupported", "error"]
Outcome = Literal["unlinked", "completed", "unreachable", "busy", "over_quota", "no_consent", "no_sync", "failed"]

CYCLE_S = 60
MAX_WAIT_S = 300


class SyncState(msgspec.Struct, frozen=True):
    phase: Phase = "idle"
    failures: int = 0
    wait_s: float = CYCLE_S

    @property
    def follows_changes(self) -> bool:
        """Whether a change on either side starts a cycle early. Otherwise only the wait or a person does."""
        return self.phase in ("ok", "quota_exceeded", "consent_required")


def step(state: SyncState, outcome: Outcome) -> SyncState:
    failures = state.failures + 1
    match outcome:
        case "unlinked":
            return SyncState("idle", wait_s=MAX_WAIT_S)
        case "completed":
            return SyncState("ok")
        case "over_quota":  # Pulls and notes go on.
            return SyncState("quota_exceeded")
        case "no_consent":
            return SyncState("consent_required")
        case "unreachable":
            return SyncState("offline", failures, backoff_s(failures, MAX_WAIT_S))
        case "failed":
            return SyncState("error", failures, backoff_s(failures, MAX_WAIT_S))
        case "busy":  # Only a person can free space, so quick retries gain nothing.
            return SyncState("server_busy", failures, MAX_WAIT_S)
        case "no_sync":
            return SyncState("unsupported", failures, MAX_WAIT_S)
    assert_never(outcome)
