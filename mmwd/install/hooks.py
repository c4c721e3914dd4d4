"""Add or remove the session-start hook in each client's settings, and touch nothing else there."""

import shlex
from pathlib import Path
from typing import Any

from mmwd.errors import MmwdError
from mmwd.install.document import Document
from mmwd.install.hosts import Host, all_hosts, named_folder
from mmwd.install.programs import is_in_uv_cache, programs_folder
from mmwd.texts import tr

_ARGUMENTS = "brief --hook"
_KEYS = ("hooks", "SessionStart")


def hook_command(programs: Path) -> str:
    state = named_folder("MMW_AGENT_HOME")
    setting = f"MMW_AGENT_HOME={shlex.quote(state)} " if state else ""
    return f"{setting}{shlex.quote(str(programs / 'mmwctl'))} {_ARGUMENTS}"


def hook_document(host: Host) -> Document:
    return Document(host.folder / host.hook_file)


def _is_ours(hook: Any) -> bool:
    command = str(hook.get("command", ""))
    return "mmwctl" in command and _ARGUMENTS in command


def _groups(document: Document) -> list[dict[str, Any]]:
    groups = document.get(*_KEYS) or []
    try:
        for group in groups:
            list(map(_is_ours, group.get("hooks", [])))
    except (AttributeError, TypeError) as error:
        raise MmwdError(
            tr("In {path}, `hooks.SessionStart` is not a list of hooks. Correct it.", path=document.path)
        ) from error
    return groups


def installed_hooks(document: Document) -> list[str]:
    return [hook["command"] for group in _groups(document) for hook in group.get("hooks", []) if _is_ours(hook)]


def has_hook(host: Host) -> bool:
    try:
        return bool(host.hook_file and installed_hooks(hook_document(host)))
    except MmwdError:
        return False


def set_hook(document: Document, command: str | None) -> None:
    if installed_hooks(document) == ([command] if command else []):
        return
    groups = []
    for group in _groups(document):
        others = [hook for hook in group.get("hooks", []) if not _is_ours(hook)]
        if others == group.get("hooks", []):
            groups.append(group)
        elif others:
            groups.append({**group, "hooks": others})
    if command:
        groups.append({"hooks": [{"type": "command", "command": command}]})
    if groups:
        document.put(_KEYS, groups)
        return
    document.remove(*_KEYS)
    if not document.get("hooks"):
        document.remove("hooks")


def set_hooks(*, is_on: bool) -> list[str]:
    """Gives a line for each client that is on this machine."""
    if is_on and is_in_uv_cache():
        raise MmwdError(tr("This copy of mmwd is in uv's cache, which does not last. Run `mmwctl install --hook`."))
    remarks = []
    for host in all_hosts():
        if not (host.hook_file and host.folder.is_dir()):
            continue
        document = hook_document(host)
        set_hook(document, hook_command(programs_folder()) if is_on else None)
        if document.is_changed:
            document.save()
        remarks.append(
            tr("{title}: the hook is on in {path}.", title=host.title, path=document.path)
            if is_on
            else tr("{title}: the hook is off in {path}.", title=host.title, path=document.path)
        )
        if is_on and host.name == "codex":
            remarks.append(tr("Codex runs the hook only once you have trusted it there."))
    return remarks or [tr("No client that has hooks has been used on this computer, so nothing was changed.")]
