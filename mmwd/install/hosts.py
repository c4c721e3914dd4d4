"""The programs that start the shim: where each keeps its MCP servers, and how it starts one."""

import os
import re
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from mmwd.clients import CLIENTS
from mmwd.errors import MmwdError
from mmwd.install.document import Document
from mmwd.launch.folders import state_folder
from mmwd.texts import tr

SERVER = "mmwd"
CREDENTIALS = ("MMW_ENDPOINT", "MMW_API_KEY", "MMW_HEADERS")
Entry = dict[str, Any]
_BASIC_VARIABLES = ("HOME", "PATH", "LANG", "SHELL", "USER", "TMPDIR")
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSW|AUTH|CREDENTIAL", re.IGNORECASE)
_DESKTOP_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
_EDITOR_REFERENCE = r"\$\{env:(?P<name>\w+)\}"


@dataclass(frozen=True)
class Host:
    name: str
    title: str
    folder: Path
    config: Path
    program: str = ""
    table: str = "mcpServers"
    kind: str = ""  # The entry's `type`.
    variables_key: str = "env"
    hook_file: str = ""
    is_strict_json: bool = False
    inherits: Literal["all", "no_secrets", "basic", "desktop"] = "all"
    reference: str = ""  # How its config names a variable.
    discovers: bool = False  # Whether it opens with `server/discover`.
    project_files: tuple[str, ...] = ()
    merges: bool = False  # Whether a project's entry adds to the user-wide one, rather than replacing it.
    section: tuple[str, ...] = ()  # The keys above `table`.

    @property
    def keys(self) -> tuple[str, ...]:
        return *self.section, self.table, SERVER

    def is_present(self) -> bool:
        return self.folder.is_dir() or self.config.exists() or bool(self.program and shutil.which(self.program))

    def read(self) -> Document:
        return Document(self.config, is_strict_json=self.is_strict_json)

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
        entry = {"type": self.kind} if self.kind else {}
        command = {"command": [str(agent)] if self.kind == "local" else str(agent)}
        kept = {key: value for key, value in old.items() if key not in ("type", "args", self.variables_key)}
        given = old.get(self.variables_key) or {}
        variables = {name: given[name] for name in given if name not in _folder_names()} | folder_variables()
        return entry | kept | command | ({self.variables_key: variables} if variables else {})

    def expand(self, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            default = found.groupdict().get("default")
            unset = found[0] if self.name in ("claude", "gemini") else ""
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
    return ["MMW_AGENT_HOME", "MMW_SESSIONS_HOME", "OPENCODE_DB", *(client.variable for client in CLIENTS.values())]


def named_folder(name: str, environment: Mapping[str, str] = os.environ) -> str:
    given = environment.get(name, "").strip()
    return given and os.path.realpath(os.path.expanduser(given))


def folder_variables() -> dict[str, str]:
    """Services, Codex and desktop programs get none of the terminal's variables, so these are written down."""
    variables = {name: folder for name in _folder_names() if (folder := named_folder(name))}
    if not os.path.isabs(os.environ.get("OPENCODE_DB", "").strip()):  # A bare name is a file in the usual folder.
        variables.pop("OPENCODE_DB", None)
    return variables


def has_default_state() -> bool:
    return state_folder() == os.path.realpath(Path.home() / ".mmw")


def all_hosts() -> list[Host]:
    home = Path.home()

    def moved(variable: str, default: Path) -> Path:
        return Path(named_folder(variable) or default)

    xdg = moved("XDG_CONFIG_HOME", home / ".config")
    apps = home / "Library/Application Support" if sys.platform == "darwin" else xdg
    codex, gemini = moved("CODEX_HOME", home / ".codex"), moved("GEMINI_CLI_HOME", home) / ".gemini"
    opencode = xdg / "opencode/opencode.jsonc"
    return [
        Host(
            "claude",
            "Claude Code",
            moved("CLAUDE_CONFIG_DIR", home / ".claude"),
            moved("CLAUDE_CONFIG_DIR", home) / ".claude.json",
            "claude",
            kind="stdio",
            hook_file="settings.json",
            is_strict_json=True,
            reference=r"\$\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}",
            discovers=True,
            project_files=(".mcp.json",),
        ),
        Host(
            "codex",
            "Codex",
            codex,
            codex / "config.toml",
            "codex",
            table="mcp_servers",
            hook_file="hooks.json",
            inherits="basic",
            discovers=True,
            project_files=(".codex/config.toml",),
            merges=True,
        ),
        Host(
            "gemini",
            "Gemini CLI",
            gemini,
            gemini / "settings.json",
            "gemini",
            hook_file="settings.json",
            inherits="no_secrets",
            reference=r"\$(\{)?(?P<name>\w+)(?(1)\})",
            project_files=(".gemini/settings.json",),
        ),
        Host(
            "opencode",
            "OpenCode",
            opencode.parent,
            opencode if opencode.exists() else opencode.with_suffix(".json"),
            "opencode",
            table="mcp",
            kind="local",
            variables_key="environment",
            reference=r"\{env:(?P<name>\w+)\}",
            project_files=("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"),
            merges=True,
        ),
        Host(
            "claude-desktop",
            "Claude Desktop",
            apps / "Claude",
            apps / "Claude/claude_desktop_config.json",
            is_strict_json=True,
            inherits="desktop",
        ),
        Host(
            "cursor",
            "Cursor",
            home / ".cursor",
            home / ".cursor/mcp.json",
            "cursor",
            reference=_EDITOR_REFERENCE,
            project_files=(".cursor/mcp.json",),
        ),
        Host(
            "vscode",
            "VS Code",
            apps / "Code/User",
            apps / "Code/User/mcp.json",
            "code",
            table="servers",
            kind="stdio",
            reference=_EDITOR_REFERENCE,
            project_files=(".vscode/mcp.json",),
        ),
    ]
