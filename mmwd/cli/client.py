"""Ask the daemon."""

import contextlib
import fcntl
import json
import os
from collections.abc import Callable
from typing import Any

from mmwd.cli.output import Json
from mmwd.cli.progress import ProgressDisplay
from mmwd.errors import DaemonNotRunningError, MmwdError
from mmwd.launch.dial import connect
from mmwd.launch.folders import state_folder
from mmwd.texts import tr


def is_running(pid: int | None = None) -> bool:
    """Any daemon, or that one. Its process says nothing, as it stays until whoever started it collects it."""
    with contextlib.suppress(FileNotFoundError), open(os.path.join(state_folder(), "mmwd.lock"), "rb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return pid is None or lock.read() in (b"", b"%d" % pid)
    return False


class _MendedError(MmwdError):
    """The daemon met damage, and has set it aside."""


def ask(
    command: str, /, *, start: bool = True, on_part: Callable[[Any], object] | None = None, **arguments: object
) -> Json:
    with contextlib.suppress(_MendedError):
        return _ask(command, start, on_part, arguments)
    return _ask(command, True, on_part, arguments)


def _ask(command: str, start: bool, on_part: Callable[[Any], object] | None, arguments: Json) -> Json:
    # Under systemd, merely connecting would start it.
    connection = connect("ctl", start=start) if start or is_running() else None
    if connection is None:
        raise DaemonNotRunningError(tr("The daemon is not running. `mmwctl sync` starts it."))
    display, has_shown = ProgressDisplay(), False
    try:
        with contextlib.suppress(BrokenPipeError):  # It would pass for closed output, and end the command in silence.
            connection.sendall(json.dumps([command, arguments]).encode() + b"\n")
        with open(connection.fileno(), "rb", closefd=False) as replies:
            for line in replies:
                reply = json.loads(line) if line.endswith(b"\n") else {}
                if "progress" in reply:
                    display.update(reply["progress"])
                    continue
                display.close()
                if "part" in reply and on_part:
                    on_part(reply["part"])
                    has_shown = True
                elif "result" in reply:
                    return dict(reply["result"])
                elif "error" in reply:
                    error = (_MendedError if reply.get("again") and not has_shown else MmwdError)(reply["error"])
                    error.exit_code = reply["code"]
                    raise error
    except ConnectionResetError:
        pass
    finally:
        display.close()
        connection.close()
    raise MmwdError(
        tr("The daemon stopped before it answered. Nothing stored is lost; try again, or see `mmwctl logs`.")
    )


def reload_daemon() -> None:
    """Have a running daemon read its settings again."""
    try:
        ask("reload", start=False)
    except DaemonNotRunningError:
        return
