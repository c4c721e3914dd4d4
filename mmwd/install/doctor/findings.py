"""What the doctor reports."""

import shlex
from typing import Literal

import msgspec

# Scripts match on these, and docs/troubleshooting.md has a row for each.
Kind = Literal[
    "settings_unusable",
    "service_missing",
    "service_stopped",
    "service_outdated",
    "daemon_outdated",
    "daemon_failing",
    "archive_damaged",
    "watch_limit",
    "low_disk",
    "format_unknown",
    "files_unreadable",
    "config_unreadable",
    "shim_missing",
    "shim_disabled",
    "shim_path_gone",
    "shim_fails",
    "hook_path_gone",
    "hook_outdated",
    "hook_untrusted",
    "state_folder_differs",
    "sessions_folder_differs",
    "key_missing",
    "key_unexpanded",
    "key_cut_short",
    "key_rejected",
    "wrong_url",
    "wrong_transport",
    "unreachable",
    "proxy",
    "certificate",
    "subscription",
    "consent_missing",
    "sync_failing",
]


class Finding(msgspec.Struct, frozen=True):
    id: Kind
    cause: str
    fix: str  # A command line.
    level: Literal["problem", "warning"] = "problem"
    client: str | None = None


class Report(msgspec.Struct):
    findings: list[Finding] = []
    passed: list[str] = []

    @property
    def is_healthy(self) -> bool:
        return all(finding.level == "warning" for finding in self.findings)


def edit(path: object) -> str:
    return f"${{EDITOR:-vi}} {shlex.quote(str(path))}"
