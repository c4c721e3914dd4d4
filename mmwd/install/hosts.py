"""The programs that start the shim: where each keeps its MCP servers, and how it starts one."""

import os
import re
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from mmwd.clients import CLIENTS
from mmwd.clients.setup import Setup
from mmwd.errors import MmwdError, UsageError
from mmwd.install.document import Document
from mmwd.launch.folders import state_folder
from mmwd.texts import tr

SERVER = "mmwd"
SCOPE = "MMW_SCOPE"
CREDENTIALS = ("MMW_ENDPOINT", "MMW_API_KEY", "MMW_HEADERS")
Entry = dict[str, Any]
_BASIC_VARIABLES = ("HOME", "PATH", "LANG", "SHELL", "USER", "TMPDIR")
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSW|AUTH|CREDENTIAL", re.IGNORECASE)
_STALE_LOCK_S = 10
_DESKTOP_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"


class Host(Setup, frozen=True):
    section: tuple[str, ...] = ()  # The keys above `table`.

    @property
    def keys(self) -> tuple[str, ...]:
        return *self.section, self.table, SERVER

    def is_present(self) -> bool:
        has_files = any(path.exists() for path in (self.folder, self.config, *self.traces))
        return has_files or bool(self.program and shutil.which(self.program))

    def read(self) -> Document:
        return Document(self.config, is_strict_json=self.is_strict_json)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """As the client locks it: by making a folder, which counts for nothing once it is stale."""
        if not (self.takes_lock and self.config.parent.is_dir()):
            yield
            return
        lock, deadline = Path(f"{self.config}.lock"), time.monotonic() + _STALE_LOCK_S + 2
        while True:
            with suppress(FileNotFoundError):
                if time.time() - lock.stat().st_mtime > _STALE_LOCK_S:
                    lock.rmdir()
            with suppress(FileExistsError):
                lock.mkdir()
                break
            if time.monotonic() > deadline:
                raise MmwdError(
                    tr("{title} keeps {lock} held. Close it, and run this again.", title=self.title, lock=lock)
                )
            time.sleep(0.05)
        try:
            yield
        finally:
            lock.rmdir()

    def reads_all(self) -> bool:
        """Whether its own entry lets it read every project."""
        with suppress(MmwdError):
            return ((self.entry_in(self.read()) or {}).get(self.variables_key) or {}).get(SCOPE) == "all"
        return False

    def entry_in(self, document: Document) -> Entry | None:
        document.get(*self.keys, self.variables_key, "")  # Refuses anything on the way that is not a table.
        entry: Entry | None = document.get(*self.keys)
        if entry and not all(isinstance(entry.get(key, []), list) for key in ("args", "env_vars")):
            raise MmwdError(
                tr("In {path}, `args` and `env_vars` of mmwd must be lists. Correct them.", path=document.path)
            )
        return entry

    def command(self, entry: Entry) -> list[str]:
        given = entry.get("command") or []
        return [str(word) for word in (given if isinstance(given, list) else [given, *entry.get("args", [])])]

    def runs_shim(self, entry: Entry) -> bool:
        return any(Path(word).name == "mmw-agent" for word in self.command(entry))

    def asks_for_key(self, entry: Entry) -> bool:
        return any("${input:" in self.environment(entry).get(name, "") for name in CREDENTIALS)

    def new_entry(self, agent: Path, old: Entry) -> Entry:
        """What a person has added to the old entry stays."""
        entry = ({"type": self.kind} if self.kind else {}) | dict(self.options)
        command = {"command": [str(agent)] if self.is_command_list else str(agent)}
        kept = {key: value for key, value in old.items() if key not in ("type", "args", self.variables_key)}
        given = old.get(self.variables_key) or {}
        variables = {name: given[name] for name in given if name not in _folder_names()} | folder_variables()
        variables = {**self.variables, **variables}
        return entry | kept | command | ({self.variables_key: variables} if variables else {})

    def expand(self, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            default = found.groupdict().get("default")
            unset = found[0] if self.keeps_unset else ""
            return os.environ.get(found["name"], unset if default is None else default)

        return re.sub(self.reference, value, text) if self.reference else text

    def environment(self, entry: Entry) -> dict[str, str]:
        """What the shim gets when this client is started from this terminal, or from the desktop."""
        match self.inherits:
            case "all":
                passed: Mapping[str, str] = os.environ
            case "no_secrets":
                passed = {name: value for name, value in os.environ.items() if not _SECRET_NAME.search(name)}
            case _:
                names = [*_BASIC_VARIABLES, *entry.get("env_vars", [])]
                passed = {name: value for name, value in os.environ.items() if name in names}
        own = {name: self.expand(str(value)) for name, value in (entry.get(self.variables_key) or {}).items()}
        return {**passed, **({"PATH": _DESKTOP_PATH} if self.inherits == "desktop" else {}), **own}


def _folder_names() -> list[str]:
    own = (name for client in CLIENTS.values() for name in (client.variable, *client.other_variables) if name)
    return ["MMW_AGENT_HOME", "MMW_SESSIONS_HOME", *own]


def named_folder(name: str, environment: Mapping[str, str] = os.environ) -> str:
    given = environment.get(name, "").strip()
    return given and os.path.realpath(os.path.expanduser(given))


def folder_variables() -> dict[str, str]:
    """Services, Codex and desktop programs get none of the terminal's variables, so these are written down."""
    # A database's bare name is a file in the usual folder.
    names = (name for name in _folder_names() if not name.endswith("_DB") or os.path.isabs(os.environ.get(name, "")))
    return {name: folder for name in names if (folder := named_folder(name))}


def has_default_state() -> bool:
    return state_folder() == os.path.realpath(Path.home() / ".mmw")


def all_hosts() -> list[Host]:
    return [Host(**msgspec.structs.asdict(setup)) for client in CLIENTS.values() for setup in client.setups()]


def host_named(wanted: str) -> Host:
    hosts = all_hosts()
    for host in hosts:
        if wanted.strip().lower() in (host.name, host.title.lower()):
            return host
    names = ", ".join(host.name for host in hosts)
    raise UsageError(tr("There is no client {wanted!r}. Use one of: {clients}.", wanted=wanted[:40], clients=names))
