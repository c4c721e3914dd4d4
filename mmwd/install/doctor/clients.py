"""Checks of one client: its entry, the variables that it hands on, and the shim itself."""

import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

import anyio

from mmwd.errors import MmwdError
from mmwd.install.doctor.findings import Finding, edit
from mmwd.install.doctor.hooks import check_hooks
from mmwd.install.doctor.probe import count_tools
from mmwd.install.doctor.server import check_server
from mmwd.install.hosts import CREDENTIALS, Entry, Host, named_folder
from mmwd.paths import StateFolder
from mmwd.texts import tr

_URL_KEYS = ("url", "httpUrl")
UNSET_AND_LOGIN = "unset MMW_ENDPOINT MMW_API_KEY && mmwctl login"


def _folders(environment: Mapping[str, str]) -> tuple[str, str]:
    return (
        named_folder("MMW_AGENT_HOME", environment) or os.path.realpath(Path.home() / ".mmw"),
        named_folder("MMW_SESSIONS_HOME", environment) or os.path.realpath(Path.home()),
    )


def check_entry(host: Host, entry: Entry, install: str, reset: str, project: Path = Path()) -> Finding | None:
    """All that can be told without starting anything. `install` and `reset` are the fixes to name."""
    command = [host.expand(word) for word in host.command(entry)]
    if entry.get("type") == "sse" or (command and entry.get("type", "") not in ("", "stdio", host.kind)):
        cause = tr(
            "{config} gives mmwd the transport {type}, but the shim speaks stdio.",
            config=host.config,
            type=entry["type"],
        )
        return Finding("wrong_transport", cause, install)
    if entry.get("enabled") is False or entry.get("disabled") is True:
        return Finding("shim_disabled", tr("mmwd is switched off in {config}.", config=host.config), reset)
    if not command and any(key in entry for key in _URL_KEYS):
        cause = tr(
            "{config} connects to a server directly, so this computer's own memory is not used.", config=host.config
        )
        return Finding("shim_missing", cause, install, "warning")
    if not command:
        return Finding("shim_missing", tr("{config} has no entry for mmwd.", config=host.config), install)
    environment = host.environment(entry)
    program = command[0].replace("${workspaceFolder}", str(project))
    if not shutil.which(os.path.join(project, program) if "/" in program else program, path=environment.get("PATH")):
        cause = tr(
            "{config} starts {command}, which is gone or not on that client's PATH.",
            config=host.config,
            command=command[0],
        )
        return Finding("shim_path_gone", cause, install)
    (state, sessions), (own_state, own_sessions) = _folders(environment), _folders(os.environ)
    if state != own_state:
        cause = tr(
            "This client uses the state folder {state}, but this terminal uses {own_state}.",
            state=state,
            own_state=own_state,
        )
        return Finding("state_folder_differs", cause, install)
    if sessions != own_sessions:
        cause = tr(
            "This client looks for sessions under {sessions}, but this terminal looks under {own_sessions}.",
            sessions=sessions,
            own_sessions=own_sessions,
        )
        return Finding("sessions_folder_differs", cause, install)
    return None


def check_client(host: Host, passed: list[str], *, is_terminal_faulty: bool) -> Iterator[Finding]:
    install = f"mmwctl install --client {host.name}"
    try:
        entry = host.entry_in(host.read()) or {}
    except MmwdError as error:
        yield Finding("config_unreadable", str(error), edit(host.config))
        return
    yield from check_hooks(host, install)
    if finding := check_entry(host, entry, install, f"{install} --reset"):
        yield finding  # Starting it with the wrong folders would build a second archive.
        return
    environment = host.environment(entry)
    credentials = [environment.get(name) for name in CREDENTIALS]
    if host.asks_for_key(entry):
        passed.append(tr("{title} has an entry. It was not started, since it asks you for its key.", title=host.title))
        return
    is_as_terminal = credentials == [os.environ.get(name) for name in CREDENTIALS]
    if any(credentials) and is_as_terminal and is_terminal_faulty:
        return  # That fault is reported once.
    if any(credentials) and not is_as_terminal:
        is_in_entry = any(name in (entry.get(host.variables_key) or {}) for name in CREDENTIALS)
        relogin = f"{install} --reset && mmwctl login" if is_in_entry else UNSET_AND_LOGIN
        if finding := check_server(StateFolder(), environment, relogin):
            yield finding
            return
    try:
        command = [host.expand(word) for word in host.command(entry)]
        count = anyio.run(count_tools, command, environment, host.discovers)
    except MmwdError as error:
        yield Finding(
            "shim_fails",
            tr("The shim fails when started as this client does: {error}", error=error),
            f"{install} --reset",
        )
    else:
        passed.append(tr("{title} starts the shim, and gets {count} tools.", title=host.title, count=count))
