"""All checks, in an order in which none mends what a later one should find."""

import contextlib
import os
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from mmwd.errors import MmwdError
from mmwd.install.doctor import local
from mmwd.install.doctor.clients import UNSET_AND_LOGIN, check_client
from mmwd.install.doctor.findings import Finding, Report, edit
from mmwd.install.doctor.projects import check_projects
from mmwd.install.doctor.server import check_server
from mmwd.install.hosts import CREDENTIALS, all_hosts
from mmwd.launch.errors import StartError
from mmwd.paths import StateFolder
from mmwd.settings import load_config
from mmwd.sync.link import load_link, load_receipt
from mmwd.texts import tr

Ask = Callable[..., dict[str, Any]]
_SETTLE_S = 10


def _check_settings(state: StateFolder) -> Finding | None:
    readers: dict[Path, Callable[[], object]] = {
        state.config: lambda: load_config(state.config),
        state.link: lambda: load_link(state),
        state.receipt: lambda: load_receipt(state, None),
    }
    for path, read in readers.items():
        try:
            read()
        except MmwdError as error:
            return Finding("settings_unusable", str(error), edit(path))
    return None


def _settled_status(ask: Ask) -> dict[str, Any]:
    """A daemon that has just started has not yet met the files that it would complain of."""
    deadline = time.monotonic() + _SETTLE_S
    while (status := ask("status"))["health"] == "catching_up" and time.monotonic() < deadline:
        time.sleep(0.1)
    return status


@contextlib.contextmanager
def _without(names: Iterable[str]) -> Iterator[None]:
    hidden = {name: os.environ.pop(name) for name in names if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _check_daemon(report: Report, ask: Ask) -> None:
    with contextlib.suppress(MmwdError, StartError):
        report.findings += local.check_version(ask("status", start=False)["version"])
    try:
        status = _settled_status(ask)
    except (MmwdError, StartError) as error:
        report.findings.append(Finding("daemon_failing", str(error), "mmwctl logs"))
        return
    report.passed.append(tr("The daemon answers. Sessions kept: {sessions}.", sessions=status["sessions"]))
    if status["health"] == "catching_up":
        report.passed.append(tr("It is still reading sessions, so a later run may find more."))
    report.findings += local.check_status(status)
    if (hub := status["hub"]) and not (hub["error"] or hub["notice"]):
        report.passed.append(tr("{endpoint} accepts the key.", endpoint=hub["endpoint"]))
        report.findings += local.check_sync(status)


def examine(ask: Ask) -> Report:
    report, state = Report(), StateFolder()
    if finding := _check_settings(state):
        return Report([finding])  # Every other check would fail for this one reason.
    report.findings += [*local.check_service(), *local.check_disk(state)]
    has_variables = any(name in os.environ for name in ("MMW_ENDPOINT", "MMW_API_KEY"))
    if finding := check_server(state, os.environ, UNSET_AND_LOGIN if has_variables else "mmwctl login"):
        report.findings.append(finding)
    with _without(CREDENTIALS if finding else ()):
        _check_daemon(report, ask)
    for host in all_hosts():
        if host.is_present():
            checks = check_client(host, report.passed, is_terminal_faulty=finding is not None)
            found = [*checks, *check_projects(host, report.passed)]
            report.findings += [replace(each, client=host.name) for each in found]
    return report
