"""mmw-agent: relays MCP between a client's stdio and the daemon's socket.

One of these lives beside every open client, so it uses the standard library alone and imports little of
that. It never parses a message on the usual path: the daemon prefixes each reply with the number of the
line that it answers.

    shim -> daemon   a greeting, then the client's lines
    daemon -> shim   `ok`, then `N reply` (the reply may be empty); `Nk reply` if line N is to be sent again
                     after a restart; `0 message` unasked; `bye N R` when it leaves with no line after N begun
                     (R is 1 if a newer version is about to take its place)

An open shim outlives upgrades, so later daemons must go on speaking these lines.
"""

import _socket
import os
import select
import sys
import time

from mmwd import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

_START_TIMEOUT_S = 20
_SUCCESSOR_WAIT_S = 15
_REPLAYED_LINES = 32
_PARENT = os.getppid()
_PARENT_CHECK_S = 2
_LAST_REPLIES_S = 10
_LONGEST_SOCKET_PATH = 103
_FOLDER_VARIABLES = (
    "MMW_AGENT_HOME",
    "MMW_SESSIONS_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "XDG_DATA_HOME",
    "OPENCODE_DB",
)
_CALLER_VARIABLES = ("CLAUDE_CODE_SESSION_ID", "SSL_CERT_FILE")
_DAEMON_VARIABLES = ("HOME", "PATH", "MMW_LANG", "LANG", "LC_", "TZ", "TMPDIR", "SSL_CERT_", "PYTHON", "HF_", "XDG_")


class StartError(Exception):
    pass


def tr(template: str, /, **values: object) -> str:
    try:
        from mmwd import texts

        return texts.tr(template, **values)
    except (ImportError, OSError):  # An upgrade may have removed this shim's files.
        return template.format(**values) if values else template


def _folder(name: str) -> str:
    given = os.environ.get(name, "").strip()
    return given and os.path.realpath(os.path.expanduser(given))


def _default_state_folder() -> str:
    return os.path.realpath(os.path.expanduser("~/.mmw"))


def state_folder() -> str:
    return _folder("MMW_AGENT_HOME") or _default_state_folder()


def socket_path(state: str) -> str:
    path = os.path.join(state, "mmwd.sock")
    if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH:
        return path
    import hashlib

    return f"/tmp/mmwd-{os.getuid()}/{hashlib.sha256(os.fsencode(state)).hexdigest()[:24]}.sock"


def credentials_fault(environment: "Mapping[str, str]") -> str:
    endpoint, key = environment.get("MMW_ENDPOINT", "").strip(), environment.get("MMW_API_KEY")
    if endpoint.startswith("$"):
        return tr("MMW_ENDPOINT is an unexpanded variable. Set that variable where the client starts.")
    if not endpoint:
        return (
            tr("MMW_API_KEY is set, but MMW_ENDPOINT is not. Set it to the server's address.")
            if key and key.strip()
            else ""
        )
    if key is None:
        return tr("MMW_API_KEY is not set. Set it to the key for MMW_ENDPOINT, or unset both to work locally.")
    if not key.strip():
        return tr("MMW_API_KEY is not set to a key: it is empty. Give it the key for MMW_ENDPOINT.")
    if key.strip().startswith(("$", "{env:")):
        return tr(
            "MMW_API_KEY is not set to a key: it is an unexpanded ${VAR}. Set that variable where the client starts."
        )
    if not (key.isascii() and key.strip().isprintable()):
        return tr("MMW_API_KEY holds a line break or a character that no key has. Copy the key again.")
    return ""


def _folders() -> dict[str, str]:
    return {name: folder for name in _FOLDER_VARIABLES if (folder := _folder(name))}


def _greeting(role: str, version: str) -> bytes:
    facts = {
        name: value
        for name, value in os.environ.items()
        if name.startswith("MMW_") or name in _CALLER_VARIABLES or name.lower().endswith("_proxy")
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
        raise StartError(tr("The daemon does not answer. See `mmwctl logs`, and end its process.")) from error
    except OSError:
        pass
    connection.close()
    return None


def _start_service() -> bool:
    import subprocess

    if state_folder() != _default_state_folder():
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


def _write(data: bytes) -> None:
    """A pipe that has room takes PIPE_BUF bytes without blocking, so a client that stops reading holds no shim."""
    view = memoryview(data)
    while view:
        if select.select([], [1], [], _PARENT_CHECK_S)[1]:
            try:
                view = view[os.write(1, view[: select.PIPE_BUF]) :]
            except BlockingIOError:  # A client may have made the pipe non-blocking.
                continue
        elif os.getppid() != _PARENT:
            raise BrokenPipeError


def _refuse(line: bytes, reason: str) -> None:
    import json

    try:
        given = json.loads(line)
    except (ValueError, RecursionError):
        return
    requests = [each for each in (given if isinstance(given, list) else [given]) if isinstance(each, dict)]
    error = {"code": -32603, "message": reason}
    replies = [
        {"jsonrpc": "2.0", "id": each["id"], "error": error} for each in requests if "id" in each and "method" in each
    ]
    if replies:
        _write(json.dumps(replies if isinstance(given, list) else replies[0]).encode() + b"\n")


def _take_lines(buffer: bytearray, data: bytes) -> list[bytes]:
    buffer += data
    if b"\n" not in data:
        return []
    *lines, rest = bytes(buffer).split(b"\n")
    buffer[:] = rest
    return lines


class Relay:
    def __init__(self) -> None:
        self._daemon: _socket.socket | None = None
        self._sent = 0
        self._in_flight: dict[int, bytes] = {}
        self._handshake: list[bytes] = []
        self._from_daemon, self._to_daemon = bytearray(), bytearray()
        self._version = __version__
        self._successor_due = 0.0

    def _attach(self, daemon: _socket.socket | None) -> None:
        if daemon:
            daemon.setblocking(False)
            # A version is claimed once. After a downgrade, open shims would else replace each other's daemons forever.
            self._daemon, self._sent, self._version, self._successor_due = daemon, 0, "0", 0.0
            for earlier in self._handshake:
                self._send(earlier, is_replay=True)

    def _awaits_successor(self) -> bool:
        """Starting a daemon now could bring the old version back."""
        if self._successor_due and time.monotonic() < self._successor_due:
            try:
                self._attach(connect("mcp", start=False))
            except StartError:
                return False
            return self._daemon is None
        self._successor_due = 0.0
        return False

    def _send(self, line: bytes, *, is_replay: bool = False) -> None:
        while self._awaits_successor():
            time.sleep(0.01)
        if self._daemon is None:
            try:
                self._attach(connect("mcp", start=True, version=self._version))
            except StartError as error:
                _refuse(line, str(error))
                return
        assert self._daemon is not None
        self._sent += 1
        if not is_replay:
            self._in_flight[self._sent] = line
        self._to_daemon += line + b"\n"
        self._flush(self._daemon)

    def _flush(self, daemon: _socket.socket) -> None:
        """It never waits: the daemon takes no more lines while its replies go unread."""
        try:
            del self._to_daemon[: daemon.send(self._to_daemon)]
        except BlockingIOError:
            pass
        except OSError:
            self._to_daemon.clear()  # The next read finds the connection closed.

    def _hang_up(self, daemon: _socket.socket, begun: int) -> None:
        """What the daemon has begun is never sent twice."""
        daemon.close()
        unanswered = self._in_flight
        self._daemon, self._in_flight, self._from_daemon, self._to_daemon = None, {}, bytearray(), bytearray()
        for number, line in unanswered.items():
            if number > begun:
                self._send(line)
            else:
                _refuse(line, tr("The mmwd daemon stopped during this call. It may or may not have been done."))

    def _hear(self, daemon: _socket.socket) -> None:
        try:
            data = daemon.recv(1 << 16)
        except OSError:
            data = b""
        if not data:
            self._hang_up(daemon, self._sent)
        for reply in _take_lines(self._from_daemon, data):
            label, _, message = reply.partition(b" ")
            if label == b"bye":
                begun, is_replaced = map(int, message.split()[:2])
                self._successor_due = time.monotonic() + _SUCCESSOR_WAIT_S if is_replaced else 0.0
                self._hang_up(daemon, begun)
                return
            asked = self._in_flight.pop(int(label.rstrip(b"k")), None)
            if asked and label.endswith(b"k"):
                self._handshake = [*self._handshake[1 - _REPLAYED_LINES :], asked]
            if message and (asked or label == b"0"):
                _write(message + b"\n")

    def run(self) -> None:
        from_client, deadline = bytearray(), 0.0
        while os.getppid() == _PARENT and (not deadline or (self._in_flight and time.monotonic() < deadline)):
            pause = 0.2 if self._awaits_successor() else _PARENT_CHECK_S
            daemon = self._daemon
            link = [daemon.fileno()] if daemon else []
            sources = link if deadline or self._to_daemon else [*link, 0]
            ready, has_room, _ = select.select(sources, link if self._to_daemon else [], [], pause)
            if daemon and daemon.fileno() in ready:
                self._hear(daemon)
            elif daemon and has_room:
                self._flush(daemon)
            elif ready:
                data = os.read(0, 1 << 16)
                for line in _take_lines(from_client, data or b"\n"):
                    if line.strip():
                        self._send(line)
                if not data:
                    deadline = time.monotonic() + _LAST_REPLIES_S


def main() -> None:
    if sys.argv[1:]:
        from mmwd.cli.ctl import main as run_command

        run_command()
    elif fault := credentials_fault(os.environ):
        sys.exit(fault)
    else:
        try:  # noqa: SIM105
            Relay().run()
        except (KeyboardInterrupt, BrokenPipeError):
            pass
