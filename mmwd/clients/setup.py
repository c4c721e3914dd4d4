"""What `install` and `doctor` need to know of a program that starts the shim."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec

APP_DATA = "Library/Application Support" if sys.platform == "darwin" else ".config"  # Below the home.
EDITOR_REFERENCE = r"\$\{env:(?P<name>\w+)\}"
SHELL_REFERENCE = r"\$(\{)?(?P<name>\w+)(?(1)\})"


class Setup(msgspec.Struct, frozen=True):
    """Where it keeps its MCP servers, and how it starts one."""

    name: str
    title: str
    folder: Path
    config: Path
    program: str = ""
    traces: tuple[Path, ...] = ()  # Further folders that show that it is on this machine.
    table: str = "mcpServers"
    kind: str = ""  # The entry's `type`.
    is_command_list: bool = False  # Whether `command` holds the arguments too.
    options: Mapping[str, Any] = {}  # Further keys of a new entry.
    variables_key: str = "env"
    variables: Mapping[str, str] = {}  # For the shim, in the entry. They may use the client's own placeholders.
    has_project: bool = True  # Whether it works in a folder at all.
    hook_file: str = ""
    is_strict_json: bool = False
    takes_lock: bool = False  # Whether it holds the folder <config>.lock while it writes.
    inherits: Literal["all", "no_secrets", "basic", "desktop"] = "all"
    reference: str = ""  # How its config names a variable.
    keeps_unset: bool = False  # Whether a reference to a variable that is not set stays as it is written.
    discovers: bool = False  # Whether it opens with `server/discover`.
    project_files: tuple[str, ...] = ()
    projects_key: str = ""  # Under which its user-wide config has a section for each project's folder.
    merges: bool = False  # Whether a project's entry adds to the user-wide one, rather than replacing it.


def moved(variable: str, default: Path) -> Path:
    given = os.environ.get(variable, "").strip()
    return Path(os.path.realpath(os.path.expanduser(given))) if given else default


def xdg_config() -> Path:
    return moved("XDG_CONFIG_HOME", Path.home() / ".config")


def app_data() -> Path:
    """Where desktop programs keep their settings."""
    return Path.home() / APP_DATA if sys.platform == "darwin" else xdg_config()


def on_each_platform(below: str) -> tuple[str, ...]:
    """A desktop program's folder. All are looked in everywhere, since a home may be a copy from another machine."""
    return f".config/{below}", f"Library/Application Support/{below}"
