"""Add or remove mmwd's hooks in each client's settings, and touch nothing else there."""

import shlex
from pathlib import Path
from typing import Any, NamedTuple

from mmwd.errors import MmwdError
from mmwd.install.document import Document
from mmwd.install.hosts import Host, all_hosts, folder_variables
from mmwd.install.programs import is_in_uv_cache, programs_folder
from mmwd.texts import tr

Json = dict[str, Any]


class Hook(NamedTuple):
    event: str
    matcher: str = ""  # The tool after which it runs.


class Installed(NamedTuple):
    event: str
    group: Json
    hook: Json
    numbers: tuple[int, int]  # Of its group, and in that group.

    @property
    def command(self) -> str:
        return str(self.hook["command"])


_START = Hook("SessionStart")  # It runs after a compaction too.
_HOOKS = {
    "claude": (_START, Hook("PostToolUseFailure", "Bash")),
    "codex": (_START, Hook("PostToolUse", "Bash")),
    # Text from its start hook would cost a headless prompt its place in the history.
    "gemini": (Hook("BeforeAgent"), Hook("AfterTool", "run_shell_command")),
}
_EVENTS = dict.fromkeys(hook.event for hooks in _HOOKS.values() for hook in hooks)
_TIMEOUT_S = 10  # The hook gives up sooner by itself.


def hooks_for(host: Host) -> tuple[Hook, ...]:
    """Qwen Code, for one, runs a hook after a failure but drops its text."""
    return _HOOKS.get(host.name, (_START,))


def hook_document(host: Host) -> Document:
    return Document(host.folder / host.hook_file)


def _group(host: Host, hook: Hook, programs: Path) -> Json:
    """A failure counts for nothing, since some exit codes make a client block the prompt."""
    settings = [f"{name}={shlex.quote(folder)}" for name, folder in folder_variables().items()]
    words = [str(programs / "mmw-agent"), "--hook", host.name, *["start"] * (not hook.matcher)]
    timeout = _TIMEOUT_S * (1000 if host.name in ("gemini", "qwen") else 1)
    entry = {"type": "command", "command": " ".join([*settings, shlex.join(words), "|| true"]), "timeout": timeout}
    return ({"matcher": hook.matcher} if hook.matcher else {}) | {"hooks": [entry]}


def _is_ours(hook: Any) -> bool:
    """Release 0.1.0 ran `mmwctl brief --hook`."""
    command = str(hook.get("command", ""))
    return ("mmw-agent" in command or "mmwctl" in command) and " --hook" in command


def _groups(document: Document, event: str) -> list[Json]:
    groups = document.get("hooks", event) or []
    try:
        for group in groups:
            list(map(_is_ours, group.get("hooks", [])))
    except (AttributeError, TypeError) as error:
        raise MmwdError(
            tr("In {path}, `hooks.{event}` is not a list of hooks. Correct it.", path=document.path, event=event)
        ) from error
    return groups


def installed_hooks(document: Document) -> list[Installed]:
    return [
        Installed(event, group, hook, (at, number))
        for event in _EVENTS
        for at, group in enumerate(_groups(document, event))
        for number, hook in enumerate(group.get("hooks", []))
        if _is_ours(hook)
    ]


def wants_hooks(host: Host) -> bool:
    """Unless a person says: yes where mmwd is new, and otherwise as it is."""
    try:
        return bool(host.hook_file and (installed_hooks(hook_document(host)) or not host.entry_in(host.read())))
    except MmwdError:
        return False


def set_hooks_in(document: Document, host: Host, programs: Path | None) -> None:
    """With no folder of programs, they are removed."""
    wanted = {hook.event: _group(host, hook, programs) for hook in hooks_for(host)} if programs else {}
    present = installed_hooks(document)
    for event in _EVENTS:
        commands = [each.command for each in present if each.event == event]
        if commands != [hook["command"] for hook in wanted.get(event, {}).get("hooks", [])]:
            _replace(document, event, wanted.get(event))


def _replace(document: Document, event: str, own: Json | None) -> None:
    """It keeps its place in the list, since Codex trusts the person's other hooks by theirs."""
    groups, waiting = [], [own] if own else []
    for group in _groups(document, event):
        others = [hook for hook in group.get("hooks", []) if not _is_ours(hook)]
        if others == group.get("hooks", []):
            groups.append(group)
        elif others:
            groups.append({**group, "hooks": others})
        elif waiting:
            groups.append(waiting.pop())
    if groups or waiting:
        document.put(("hooks", event), [*groups, *waiting])
        return
    document.remove("hooks", event)
    if not document.get("hooks"):
        document.remove("hooks")


def trust_remarks(host: Host) -> list[str]:
    return [tr("Codex runs the hooks only once you have trusted them there.")] * (host.name == "codex")


def set_hooks(*, is_on: bool) -> list[str]:
    """Gives a line for each client that is on this machine."""
    if is_on and is_in_uv_cache():
        raise MmwdError(tr("This copy of mmwd is in uv's cache, which does not last. Run `mmwctl install --hook`."))
    remarks = []
    for host in all_hosts():
        if not (host.hook_file and host.folder.is_dir()):
            continue
        document = hook_document(host)
        set_hooks_in(document, host, programs_folder() if is_on else None)
        if document.is_changed:
            document.save()
        remarks += (
            [tr("{title}: the hooks are on in {path}.", title=host.title, path=document.path), *trust_remarks(host)]
            if is_on
            else [tr("{title}: the hooks are off in {path}.", title=host.title, path=document.path)]
        )
    return remarks or [tr("No client that has hooks has been used on this computer, so nothing was changed.")]
