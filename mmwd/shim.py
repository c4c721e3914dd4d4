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
from mmwd.launch.credentials import credentials_fault
from mmwd.launch.dial import connect
from mmwd.launch.errors import StartError, tr

_SUCCESSOR_WAIT_S = 15
_REPLAYED_LINES = 32
_PARENT = os.getppid()
_PARENT_CHECK_S = 2
_LAST_REPLIES_S = 10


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
    if sys.argv[1:2] == ["--hook"]:
        from mmwd.hooks.relay import main as run_hook

        run_hook(sys.argv[2:])
    elif sys.argv[1:]:
        from mmwd.cli.ctl import main as run_command

        run_command()
    elif fault := credentials_fault(os.environ):
        sys.exit(fault)
    else:
        try:  # noqa: SIM105
            Relay().run()
        except (KeyboardInterrupt, BrokenPipeError):
            pass
