"""Claim the state folder and the socket, then run the daemon."""

import contextlib
import gc
import os
import socket
import sys
import time
from typing import IO

from mmwd.errors import MmwdError
from mmwd.files import allow_open_files, private_folder, try_lock
from mmwd.paths import StateFolder
from mmwd.texts import tr

_ACTIVATED_SOCKET = 3
_DESCRIPTORS = 4096  # Each shim takes one, and macOS begins with 256.
_LOCK_WAIT_S = 3  # A daemon that is leaving, or was just killed, holds the lock a moment longer.


class AlreadyRunningError(MmwdError):
    pass


def _is_activated() -> bool:
    return os.environ.get("LISTEN_PID") == str(os.getpid())


def _is_served(state: StateFolder) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(state.socket)) == 0


def _lock(state: StateFolder) -> IO[bytes]:
    deadline = time.monotonic() + _LOCK_WAIT_S
    while not (lock := try_lock(state.lock)):
        if time.monotonic() > deadline or (not _is_activated() and _is_served(state)):
            raise AlreadyRunningError(
                tr("A daemon is running on {root} already. `mmwctl stop` ends it.", root=state.root)
            )
        time.sleep(0.02)
    with contextlib.suppress(OSError):  # On a full disk the daemon still answers.
        lock.truncate(0)
        os.write(lock.fileno(), b"%d" % os.getpid())  # So that `stop` can tell this daemon from the next.
    return lock


def _listen(state: StateFolder) -> socket.socket:
    if _is_activated():
        os.set_inheritable(_ACTIVATED_SOCKET, False)
        return socket.socket(fileno=_ACTIVATED_SOCKET)
    if private_folder(state.socket.parent).lstat().st_uid != os.getuid():
        raise MmwdError(
            tr(
                "{parent} belongs to another user. Remove it, or choose another MMW_AGENT_HOME.",
                parent=state.socket.parent,
            )
        )
    if _is_served(state):  # With the lock ours, only systemd's socket unit can be listening.
        raise AlreadyRunningError(
            tr("The service owns {socket}. Run `systemctl --user start mmwd` instead.", socket=state.socket)
        )
    state.socket.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(state.socket))
    listener.listen(256)
    return listener


def notify_ready() -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(b"READY=1", f"\0{address[1:]}" if address.startswith("@") else address)


def run() -> None:
    os.umask(0o077)
    allow_open_files(_DESCRIPTORS)
    state = StateFolder()
    private_folder(state.root)
    with _lock(state), _listen(state) as listener:
        # Imported once the socket is bound, so that callers queue up instead of starting more daemons.
        gc.disable()  # Imports make no garbage.
        from mmwd.daemon.socket.server import serve

        gc.freeze()
        gc.enable()
        is_damaged = serve(state, listener, notify_ready)
    if is_damaged and _is_activated():
        sys.exit(1)  # systemd starts it again, with the socket.
    if is_damaged:  # Only a new process is rid of every thread and connection that held the old file.
        os.execv(sys.executable, sys.orig_argv)
