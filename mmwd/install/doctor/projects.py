"""The entries by which the project in the current folder overrides a client's user-wide one."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from mmwd.errors import MmwdError
from mmwd.install.doctor.clients import check_entry
from mmwd.install.doctor.findings import Finding, edit
from mmwd.install.doctor.server import check_variables
from mmwd.install.hosts import SERVER, Entry, Host
from mmwd.texts import tr


def _folders() -> list[Path]:
    """The current folder and, in a repository, those above it up to the root."""
    try:
        here = Path.cwd()
    except OSError:
        return []
    chain = [here, *here.parents]
    return chain[: 1 + next((depth for depth, each in enumerate(chain) if os.path.exists(each / ".git")), 0)]


def _entry(host: Host, wide: Entry) -> Entry | None:
    document = host.read()
    disabled = host.section and document.get(*host.section, "disabledMcpServers")
    if isinstance(disabled, list) and SERVER in disabled:
        return {"disabled": True}
    entry = host.entry_in(document)
    if entry and host.merges:
        variables = (wide.get(host.variables_key) or {}) | (entry.get(host.variables_key) or {})
        return wide | entry | {host.variables_key: variables}
    return entry


def _check(host: Host, folder: Path, wide: Entry, passed: list[str]) -> Finding | None:
    fix = edit(host.config)
    try:
        entry = _entry(host, wide)
    except MmwdError as error:
        return Finding("config_unreadable", str(error), fix)
    if not entry:
        return None
    if finding := check_entry(host, entry, fix, fix, folder):
        return finding
    if not host.asks_for_key(entry) and (finding := check_variables(host.environment(entry), fix)):
        return finding
    passed.append(
        tr(
            "{config} has its own entry for this project. It was not started, since it may come from anyone.",
            config=host.config,
        )
    )
    return None


def check_projects(host: Host, passed: list[str]) -> Iterator[Finding]:
    try:
        wide = host.entry_in(host.read()) or {}
    except MmwdError:
        return  # The check of the user-wide config names it.
    for folder in _folders():
        places = [replace(host, config=folder / name) for name in host.project_files if folder / name != host.config]
        if host.projects_key:
            places.append(replace(host, section=(host.projects_key, str(folder))))
        yield from filter(None, (_check(place, folder, wide, passed) for place in places))
