"""Checks of one client's hooks: that they are today's, can be started, and have the client's trust."""

import hashlib
import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from mmwd.capture.projects import locate
from mmwd.errors import MmwdError
from mmwd.install.doctor.findings import Finding, edit
from mmwd.install.document import Document
from mmwd.install.hooks import Installed, hook_document, hooks_for, installed_hooks
from mmwd.install.hosts import Host
from mmwd.texts import tr

_CODEX_TIMEOUT_S = 600  # For a hook that names none.


def _has_codex_trust(host: Host, each: Installed) -> bool:
    """Its config has a hash of each hook that the person has reviewed, under the hook's place in the file."""
    event = re.sub(r"(?<=.)(?=[A-Z])", "_", each.event).lower()
    hook = {"async": False, "timeout": _CODEX_TIMEOUT_S} | each.hook
    identity = {"event_name": event, "hooks": [hook]} | {
        key: each.group[key] for key in each.group.keys() & {"matcher"}
    }
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    key = ":".join(map(str, [host.folder / host.hook_file, event, *each.numbers]))
    state = host.read().get("hooks", "state", key, "trusted_hash")
    return bool(state == f"sha256:{hashlib.sha256(text.encode()).hexdigest()}")


def _trusts_folder(host: Host, folder: Path) -> bool:
    around = [folder, *folder.parents]
    if host.name == "claude":
        config = host.read()
        return any(config.get("projects", str(each), "hasTrustDialogAccepted") for each in around)
    if host.name != "gemini" or os.environ.get("GEMINI_CLI_TRUST_WORKSPACE") == "true":
        return True
    rules = Document(host.folder / "trustedFolders.json").get()
    covering = [
        (len(path), level)
        for path, level in (rules.items() if isinstance(rules, dict) else ())
        if Path(os.path.dirname(path) if level == "TRUST_PARENT" else path).resolve() in around
    ]
    is_trusted = bool(covering) and max(covering, key=lambda each: each[0])[1] != "DO_NOT_TRUST"
    return is_trusted or host.read().get("security", "folderTrust", "enabled") is False


def _check_trust(host: Host, hooks: list[Installed]) -> Iterator[Finding]:
    if host.name == "codex" and not all(_has_codex_trust(host, each) for each in hooks):
        cause = tr("Codex skips mmwd's hooks until you trust them. Start it, and accept them when it asks.")
        yield Finding("hook_untrusted", cause, host.program, "warning")
    folder = Path(os.path.realpath(os.curdir))
    if locate(str(folder), "").checkout.is_repository and not _trusts_folder(host, folder):
        cause = tr(
            "{title} runs no hooks in {folder} until you trust that folder. Start it there, and accept when it asks.",
            title=host.title,
            folder=folder,
        )
        yield Finding("hook_untrusted", cause, host.program, "warning")


def _check(host: Host, install: str) -> Iterator[Finding]:
    if not (hooks := installed_hooks(hook_document(host))):
        return
    words = dict.fromkeys(word for each in hooks for word in shlex.split(each.command))
    for program in (word for word in words if word.endswith(("mmwctl", "mmw-agent"))):
        if not shutil.which(os.path.expanduser(os.path.expandvars(program))):
            yield Finding("hook_path_gone", tr("The hooks run {program}, which is gone.", program=program), install)
            return
    if {each.event for each in hooks} != {each.event for each in hooks_for(host)}:
        yield Finding(
            "hook_outdated", tr("Some of mmwd's hooks are missing, or are an older version's."), install, "warning"
        )
    else:
        yield from _check_trust(host, hooks)


def check_hooks(host: Host, install: str) -> Iterator[Finding]:
    try:
        yield from _check(host, install) if host.hook_file else ()
    except (MmwdError, ValueError) as error:
        yield Finding("config_unreadable", str(error), edit(host.folder / host.hook_file))
