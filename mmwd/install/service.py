"""The user service: its files, and what to tell the service manager."""

import contextlib
import os
import plistlib
import pwd
import sys
import time
from abc import ABC, abstractmethod
from importlib.resources import files
from pathlib import Path

from mmwd.errors import MmwdError
from mmwd.files import write_atomically
from mmwd.install.hosts import folder_variables, has_default_state
from mmwd.install.programs import run
from mmwd.paths import StateFolder

_UNLOAD_WAIT_S = 25


def _template(name: str) -> str:
    return (files("mmwd.install") / "units" / name).read_text()


def _answer(*command: str) -> str | None:
    with contextlib.suppress(MmwdError):
        return run(*command)
    return None


class Service(ABC):
    name: str
    paths: list[Path]

    @abstractmethod
    def texts(self, programs: Path) -> list[str]:
        """One for each of `paths`."""

    @abstractmethod
    def is_usable(self) -> bool:
        """Whether this manager runs, and looks after this home folder."""

    @abstractmethod
    def is_running(self) -> bool: ...

    @abstractmethod
    def _start(self) -> None: ...

    @abstractmethod
    def _stop(self) -> None: ...

    def is_installed(self) -> bool:
        return any(path.exists() for path in self.paths)

    def is_current(self, programs: Path) -> bool:
        return [path.exists() and path.read_text() for path in self.paths] == self.texts(programs)

    def install(self, programs: Path) -> None:
        if self.is_installed():
            self._stop()
        for path, text in zip(self.paths, self.texts(programs), strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, [text.encode()])
            path.chmod(0o644)
        self._start()

    def uninstall(self) -> None:
        if self.is_usable():
            self._stop()
        for path in self.paths:
            for each in (path, *path.parent.glob(f"*.wants/{path.name}")):
                each.unlink(missing_ok=True)


def _quoted(word: object) -> str:
    escapes = {"\\": "\\\\", '"': '\\"', "%": "%%", "\n": "\\n"}
    return f'"{str(word).translate(str.maketrans(escapes))}"'


class Systemd(Service):
    name = "systemd"
    _CONTROL = ("systemctl", "--user")

    def __init__(self) -> None:
        self.paths = [Path.home() / ".config/systemd/user" / name for name in ("mmwd.service", "mmwd.socket")]

    def texts(self, programs: Path) -> list[str]:
        variables = "".join(f"Environment={_quoted(f'{name}={value}')}\n" for name, value in folder_variables().items())
        service = _template("mmwd.service").replace("[Service]\n", f"[Service]\n{variables}")
        socket = _template("mmwd.socket").replace("%h/.mmw/mmwd.sock", str(StateFolder().socket).replace("%", "%%"))
        return [
            service.replace("%h/.local/bin/mmwd", _quoted(programs / "mmwd")),
            socket.replace("%h/.local/bin/mmwctl", _quoted(programs / "mmwctl")),
        ]

    def is_usable(self) -> bool:
        searched = _answer(*self._CONTROL, "show", "--value", "--property=UnitPath")
        return str(self.paths[0].parent) in (searched or "")

    def is_running(self) -> bool:
        return all(_answer(*self._CONTROL, question, "mmwd.service") for question in ("is-active", "is-enabled"))

    def _start(self) -> None:
        run(*self._CONTROL, "daemon-reload")
        run(*self._CONTROL, "enable", "--now", "mmwd.service")

    def _stop(self) -> None:
        _answer(*self._CONTROL, "stop", "mmwd.socket", "mmwd.service")  # It fails for a unit that is not loaded.

    def uninstall(self) -> None:
        super().uninstall()
        if self.is_usable():
            run(*self._CONTROL, "daemon-reload")


class Launchd(Service):
    name = "launchd"

    def __init__(self) -> None:
        self.paths = [Path.home() / "Library/LaunchAgents/mmwd.plist"]
        self._errors = Path.home() / "Library/Logs/mmwd.log"  # For a failure before the daemon's own log is open.
        self._domain = f"gui/{os.getuid()}"

    def texts(self, programs: Path) -> list[str]:
        own = {
            "ProgramArguments": [str(programs / "mmwd"), "--unless-running"],  # launchd would else try for ever.
            "EnvironmentVariables": folder_variables(),
            "StandardErrorPath": str(self._errors),
        }
        return [plistlib.dumps(plistlib.loads(_template("mmwd.plist").encode()) | own).decode()]

    def is_usable(self) -> bool:
        is_own_home = Path.home() == Path(pwd.getpwuid(os.getuid()).pw_dir)
        return is_own_home and _answer("launchctl", "print", self._domain) is not None  # Over SSH there is none.

    def _state(self) -> str | None:
        return _answer("launchctl", "print", f"{self._domain}/mmwd")

    def is_running(self) -> bool:
        return "state = running" in (self._state() or "")

    def _start(self) -> None:
        self._errors.parent.mkdir(parents=True, exist_ok=True)
        run("launchctl", "enable", f"{self._domain}/mmwd")  # A label that was once disabled cannot be loaded.
        run("launchctl", "bootstrap", self._domain, str(self.paths[0]))

    def _stop(self) -> None:
        _answer("launchctl", "bootout", f"{self._domain}/mmwd")
        deadline = time.monotonic() + _UNLOAD_WAIT_S  # `bootstrap` fails until the label is gone.
        while self._state() is not None and time.monotonic() < deadline:
            time.sleep(0.1)


def user_service() -> Service | None:
    """There is one service, and it is the default state folder's."""
    if not has_default_state():
        return None
    return Launchd() if sys.platform == "darwin" else Systemd()
