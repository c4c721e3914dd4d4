"""`mmw-agent --hook CLIENT [start]`: passes a client's event to the daemon, and prints the answer.

The client waits for it after commands and before prompts, so it imports as little as the shim does. Whatever goes
wrong, it ends soon, in silence and with success.
"""

import _signal  # type: ignore[import-not-found]  # `signal` imports `enum`, which takes 3 ms.
import os
import sys

from mmwd.launch.dial import connect

_PATIENCE_S, _START_PATIENCE_S = 1, 5
_MAX_EVENT_BYTES = 4 << 20
_RESULT = b'{"result":'


def _answer(client: str, *, may_start: bool) -> bytes:
    event = sys.stdin.buffer.read(_MAX_EVENT_BYTES + 1)
    if len(event) > _MAX_EVENT_BYTES or not (daemon := connect("ctl", start=may_start)):
        return b""
    daemon.sendall(b'["hook",{"client":"%b","event":"%b"}]\n' % (client.encode(), event.hex().encode()))
    with open(daemon.fileno(), "rb", closefd=False) as replies:
        reply = replies.readline()
    return reply[len(_RESULT) : -2] if reply.startswith(_RESULT) and reply.endswith(b"}\n") else b""


def main(arguments: list[str]) -> None:
    """Only the hook at a session's start waits for a daemon to be started."""
    may_start = arguments[1:] == ["start"]
    _signal.signal(_signal.SIGALRM, lambda *_: os._exit(0))
    _signal.alarm(_START_PATIENCE_S if may_start else _PATIENCE_S)
    try:
        if (answer := _answer(arguments[0], may_start=may_start)) not in (b"", b"{}"):
            sys.stdout.buffer.write(answer + b"\n")
            sys.stdout.buffer.flush()
    finally:
        os._exit(0)
