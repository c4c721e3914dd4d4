"""Connect to the daemon, starting it if need be."""

import _socket
import os
import sys
import time

from mmwd import __version__
from mmwd.launch.errors import StartError, tr
from mmwd.launch.folders import default_state_folder, named_folder, socket_path, state_folder

_START_TIMEOUT_S = 20
# The ends of names, so that a new client needs no line here.
_FOLDER_VARIABLES = ("_HOME", "_DIR", "_DB", "VSCODE_PORTABLE", "VSCODE_APPDATA")
_CALLER_VARIABLES = ("_SESSION_ID", "SSL_CERT_FILE")
_DAEMON_VARIABLES = ("HOME", "PATH", "MMW_LANG", "LANG", "LC_", "TZ", "TMPDIR", "SSL_CERT_", "PYTHON", "HF_", "XDG_")


def _folders() -> dict[str, str]:
    """A database that is not given by its whole path is a file in its client's folder, or no file at all."""
    return {
        name: folder
        for name, value in os.environ.items()
        if name.endswith(_FOLDER_VARIABLES) and (value.strip().startswith("/") or not name.endswith("_DB"))
        if (folder := named_folder(name))
    }


def _greeting(role: str, version: str) -> bytes:
    facts = {
        name: value
        for name, value in os.environ.items()
        if name.startswith("MMW_") or name.endswith(_CALLER_VARIABLES) or name.lower().endswith("_proxy")
    }
    facts["PID"] = str(os.getpid())
    try:  # noqa: SIM105 (contextlib takes a millisecond to import)
        facts["PWD"] = os.getcwd()
    except OSError:
        pass
    pairs = "\0".join(f"{name}={value}" for name, value in (facts | _folders()).items())
    return f"{role} {version} {os.fsencode(pairs).hex()}\n".encode()


def _dial(role: str, version: str) -> _socket.socket | None:
    path = socket_path(state_folder())
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        if os.stat(path).st_uid != os.getuid():  # The greeting may hold a key.
            raise StartError(
                tr("{path} belongs to another user. Remove it, or choose another MMW_AGENT_HOME.", path=path)
            )
        connection.settimeout(_START_TIMEOUT_S)
        connection.connect(path)
        connection.sendall(_greeting(role, version))
        if connection.recv(3) == b"ok\n":
            connection.settimeout(None)
            return connection
    except TimeoutError as error:
        if os.path.exists(os.path.join(state_folder(), "archive.db-suspect")):
            raise StartError(tr("The daemon is rebuilding a damaged archive. Try again in a minute.")) from error
        raise StartError(tr("The daemon does not answer. See `mmwctl logs`, and end its process.")) from error
    except OSError:
        pass
    connection.close()
    return None


def _start_service() -> bool:
    import subprocess

    if state_folder() != default_state_folder():
        return False
    if os.path.exists(os.path.expanduser("~/.config/systemd/user/mmwd.service")):
        command = ["systemctl", "--user", "--no-block", "start", "mmwd.service"]
    elif sys.platform == "darwin" and os.path.exists(os.path.expanduser("~/Library/LaunchAgents/mmwd.plist")):
        command = ["launchctl", "kickstart", f"gui/{os.getuid()}/mmwd"]
    else:
        return False
    environment = {"XDG_RUNTIME_DIR": f"/run/user/{os.getuid()}", **os.environ}
    try:
        return not subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True).returncode
    except OSError:
        return False


def _start_and_dial(role: str, version: str) -> _socket.socket:
    import subprocess
    import tempfile

    by_service = _start_service()
    environment = {name: value for name, value in os.environ.items() if name.startswith(_DAEMON_VARIABLES)}
    deadline, daemon = time.monotonic() + _START_TIMEOUT_S, None
    with tempfile.TemporaryFile() as complaints:
        while time.monotonic() < deadline:
            if not by_service and (daemon is None or daemon.poll() == 0):  # 0: another one held the lock.
                try:
                    daemon = subprocess.Popen(
                        [sys.executable, "-P", "-m", "mmwd.daemon"],
                        env=environment | _folders(),
                        cwd="/",
                        stdin=subprocess.DEVNULL,
                        stdout=subprocess.DEVNULL,
                        stderr=complaints,
                        start_new_session=True,
                    )
                except OSError as error:  # An upgrade may have removed this shim's Python.
                    raise StartError(
                        tr("The daemon did not start: {error}. Run `mmwctl sync`, or restart this client.", error=error)
                    ) from error
            # Whichever version the service starts has to do.
            if connection := _dial(role, "0" if by_service else version):
                return connection
            if daemon and daemon.poll():
                complaints.seek(0)
                raise StartError(
                    tr(
                        "The daemon did not start: {complaints}",
                        complaints=complaints.read()[-1000:].decode(errors="replace").strip(),
                    )
                )
            time.sleep(0.01)
    raise StartError(
        tr(
            "The daemon did not start within {start_timeout_s} s. Run `mmwd` to see why.",
            start_timeout_s=_START_TIMEOUT_S,
        )
    )


def connect(role: str, *, start: bool, version: str = __version__) -> _socket.socket | None:
    """A daemon that is older than its caller leaves, unless no other could be started in its place."""
    return _dial(role, version if start else "0") or (_start_and_dial(role, version) if start else None)
