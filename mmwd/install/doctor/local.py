"""Checks of this computer: the service, the disk, and what the daemon says of itself."""

import shlex
import shutil
from collections.abc import Iterator
from typing import Any

from mmwd import __version__
from mmwd.install.doctor.findings import Finding
from mmwd.install.programs import programs_folder
from mmwd.install.service import user_service
from mmwd.paths import StateFolder
from mmwd.texts import tr

_LOW_DISK_BYTES = 200_000_000
_WATCH_LIMITS = {"fs.inotify.max_user_watches": 524_288, "fs.inotify.max_user_instances": 1024}
_INSTALL, _REPAIR = "mmwctl install", "mmwctl verify --repair"


def check_service() -> Iterator[Finding]:
    service = user_service()
    if service is None or not service.is_usable():
        return
    if not service.is_installed():
        cause = tr("There is no service, so nothing is captured or synced until a client starts the daemon.")
        yield Finding("service_missing", cause, _INSTALL, "warning")
    elif not service.is_current(programs_folder()):
        cause = tr(
            "{paths} is for another copy or version of mmwd, or for other session folders.", paths=service.paths[0]
        )
        yield Finding("service_outdated", cause, _INSTALL)
    elif not service.is_running():
        yield Finding("service_stopped", tr("The {name} service is stopped or disabled.", name=service.name), _INSTALL)


def check_version(running: str) -> Iterator[Finding]:
    if running != __version__:
        cause = tr(
            "The running daemon is version {running}, but this command is version {version}.",
            running=running,
            version=__version__,
        )
        yield Finding("daemon_outdated", cause, "mmwctl stop", "warning")


def check_disk(state: StateFolder) -> Iterator[Finding]:
    folder = next(each for each in (state.root, *state.root.parents) if each.exists())
    if (free := shutil.disk_usage(folder).free) < _LOW_DISK_BYTES:
        cause = tr(
            "The disk of {root} has {free} MB free, and capture pauses when it is full. Free some.",
            root=state.root,
            free=free // 10**6,
        )
        yield Finding("low_disk", cause, f"df -h {shlex.quote(str(folder))}")


def check_status(status: dict[str, Any]) -> Iterator[Finding]:
    for problem in status["problems"]:
        if limit := next((name for name in _WATCH_LIMITS if name in problem), None):
            fix = f"sudo sysctl {limit}={_WATCH_LIMITS[limit]} && mmwctl stop"
            yield Finding("watch_limit", problem, fix, "warning")
        elif _REPAIR in problem:
            yield Finding("archive_damaged", problem, _REPAIR)
        else:
            yield Finding("daemon_failing", problem, "mmwctl logs")
    unread = status["unread"]
    if count := unread["unknown_records"] + unread["damaged_records"]:
        cause = tr(
            "Records in a form that this mmwd does not understand: {count}. They are archived, or stay in "
            "an editor's own store, until a newer version reads them.",
            count=count,
        )
        yield Finding("format_unknown", cause, "uv tool upgrade mmwd", "warning")
    for path, reason in unread["files"].items():
        yield Finding(
            "files_unreadable",
            tr("Cannot read {path}: {reason}", path=path, reason=reason),
            f"ls -ld {shlex.quote(path)}",
        )


def local_network_fix(error: str) -> str:
    """A terminal needs no such permission, so the daemon's error may be the only sign."""
    pane = "x-apple.systempreferences:com.apple.preference.security?Privacy_LocalNetwork"
    return f"open '{pane}'" if "Local Network" in error else ""


def check_sync(status: dict[str, Any]) -> Iterator[Finding]:
    """For a hub that has accepted the key."""
    for source in status["not_covered_by_consent"]:
        cause = tr("The sessions in {folder} are not uploaded, since no consent covers them.", folder=source["folder"])
        yield Finding("consent_missing", cause, "mmwctl consent", "warning", source["client"])
    cycle = status["last_cycle"]
    if cycle["state"] == "quota_exceeded":
        cause = tr("The plan's volume is used up, so no sessions are uploaded. Forget some, or ask for more room.")
        yield Finding("sync_failing", cause, "mmwctl forget --before 90d")
    elif cycle["state"] in ("server_busy", "error", "offline"):
        error = cycle["error"] or cycle["state"]
        fix = local_network_fix(error) or "mmwctl sync"
        yield Finding("sync_failing", tr("The last sync failed: {error}", error=error), fix)
