"""Add or remove the session-start hook in each client's settings, and touch nothing else there."""

import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any

from mmwd.clients import CLIENTS
from mmwd.errors import MmwdError
from mmwd.files import write_atomically

_FILES = {"claude": "settings.json", "codex": "hooks.json"}
_ARGUMENTS = "brief --hook"


def _command() -> str:
    state = os.environ.get("MMW_AGENT_HOME", "").strip()
    setting = f"MMW_AGENT_HOME={shlex.quote(str(Path(state).expanduser().absolute()))} " if state else ""
    return f"{setting}{shlex.quote(str(Path(sys.argv[0]).absolute().with_name('mmwctl')))} {_ARGUMENTS}"


def _is_ours(hook: Any) -> bool:
    command = str(hook.get("command", ""))
    return "mmwctl" in command and _ARGUMENTS in command


def _edited(settings: dict[str, Any], is_on: bool) -> dict[str, Any]:
    hooks = dict(settings.get("hooks", {}))
    groups = []
    for group in hooks.get("SessionStart", []):
        others = [hook for hook in group.get("hooks", []) if not _is_ours(hook)]
        if others == group.get("hooks", []):
            groups.append(group)
        elif others:
            groups.append({**group, "hooks": others})
    if is_on:
        groups.append({"hooks": [{"type": "command", "command": _command()}]})
    if groups == hooks.get("SessionStart", []):
        return settings
    hooks = {
        event: each for event, each in (hooks | {"SessionStart": groups}).items() if each or event != "SessionStart"
    }
    return {name: value for name, value in (settings | {"hooks": hooks}).items() if value or name != "hooks"}


def set_hooks(*, is_on: bool) -> list[str]:
    """Gives a line for each client that is on this machine."""
    remarks = []
    for name, file in _FILES.items():
        client = CLIENTS[name]
        folder = Path(os.environ.get(client.variable) or Path.home() / client.default_folder)
        if not folder.is_dir():
            continue
        path = (folder / file).resolve()  # Dotfile managers make it a link.
        try:
            settings = json.loads(path.read_text("utf-8-sig").strip() or "{}") if path.exists() else {}
            edited = _edited(settings, is_on)
        except (ValueError, AttributeError, TypeError) as error:
            raise MmwdError(
                f"{path} is not the JSON that {client.title} expects ({error}). Correct it first."
            ) from error
        if edited != settings:
            write_atomically(path, [json.dumps(edited, indent=2, ensure_ascii=False).encode(), b"\n"])
        trust = " Codex runs it only once you have trusted it there." if is_on and name == "codex" else ""
        remarks.append(f"{client.title}: the hook is {'on' if is_on else 'off'} in {path}.{trust}")
    return remarks or ["Neither Claude Code nor Codex has been used on this computer, so nothing was changed."]
