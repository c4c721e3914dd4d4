"""Accept callers until told to stop; then let the calls under way finish."""

import asyncio
import contextlib
import gc
import os
import signal
import socket
from collections.abc import Callable

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup

from mmwd import __version__
from mmwd.daemon.bridge.pool import BridgePool
from mmwd.daemon.core import Daemon, Settings, read_settings
from mmwd.daemon.socket.connection import Connection
from mmwd.daemon.socket.handover import Handover
from mmwd.daemon.socket.lines import GONE, CallerSocket, is_own_user
from mmwd.daemon.storage import open_store
from mmwd.errors import DamagedError
from mmwd.heap import use_one_heap
from mmwd.logs import describe, log, start_log
from mmwd.memory.memory import Memory
from mmwd.memory.repair.rebuilding import rescued_file
from mmwd.memory.store.sql.guarded import GuardedSqlite
from mmwd.paths import StateFolder

_FAREWELL_S = 1
_FIRST_ANSWERS_S = 0.5


class _Callers:
    def __init__(self, daemon: Daemon, bridges: BridgePool, handover: Handover) -> None:
        self._daemon, self._bridges, self._handover = daemon, bridges, handover
        self._connections: set[Connection] = set()

    async def accept(self, listener: socket.socket, tasks: TaskGroup) -> None:
        listener.setblocking(False)
        while True:
            peer, _ = await asyncio.get_running_loop().sock_accept(listener)
            tasks.start_soon(self._serve, peer)

    async def _serve(self, peer: socket.socket) -> None:
        try:
            if is_own_user(peer):
                with contextlib.closing(await CallerSocket.open(peer)) as lines, contextlib.suppress(*GONE):
                    await self._converse(Connection(self._daemon, self._bridges, self._handover, lines))
            else:
                peer.close()
        except Exception as error:
            log("connection_failed", "warning", error=describe(error))

    async def _converse(self, connection: Connection) -> None:
        self._connections.add(connection)
        try:
            await connection.serve()
        finally:
            self._connections.discard(connection)

    async def dismiss(self) -> None:
        for connection in self._connections:
            connection.reading.cancel()
        await self._wait_until_gone(self._handover.grace_s)
        for connection in self._connections:
            connection.answering.cancel()
        await self._wait_until_gone(_FAREWELL_S)

    async def _wait_until_gone(self, seconds: float) -> None:
        with anyio.move_on_after(seconds):
            while self._connections:
                await anyio.sleep(0.01)


async def _stop_on_signal(daemon: Daemon) -> None:
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
        async for _ in signals:
            daemon.stopping.set()


async def _log_start() -> None:
    await anyio.sleep(_FIRST_ANSWERS_S)  # The first event loads the logger, which a waiting client would feel.
    await to_thread.run_sync(lambda: log("started", version=__version__, pid=os.getpid()))


async def _stop_on_damage(daemon: Daemon, handover: Handover) -> None:
    await daemon.ingest.has_met_damage.wait()
    handover.give_way()


def serve(state: StateFolder, bound: socket.socket, on_ready: Callable[[], None]) -> bool:
    """True if it has met damage, and a new daemon should rebuild the archive."""
    use_one_heap()
    start_log(state.log)
    store = open_store(state)
    could_not_rebuild = store.db.is_suspect()
    try:
        memory, settings = Memory(store, state.index), read_settings(state, store)
    except Exception:
        with contextlib.suppress(DamagedError):
            sum(store.db.check())
        if could_not_rebuild or not store.db.is_suspect():
            raise
        return True
    arguments = state, memory, settings, bound, on_ready, not could_not_rebuild
    anyio.run(_serve, *arguments, backend_options={"use_uvloop": True})
    is_damaged = store.db.is_suspect() and not could_not_rebuild
    if is_damaged and isinstance(store.db, GuardedSqlite):
        store.db.rescue(rescued_file(state.archive))
    with contextlib.suppress(Exception):  # The index is only a cache.
        memory.rest()
    store.db.close()
    log("stopped")
    return is_damaged


async def _serve(
    state: StateFolder,
    memory: Memory,
    settings: Settings,
    bound: socket.socket,
    on_ready: Callable[[], None],
    may_rebuild: bool,
) -> None:
    daemon = Daemon(state, memory, settings)
    gc.freeze()
    async with anyio.create_task_group() as tasks:
        handover = Handover(daemon.stopping)
        callers = _Callers(daemon, BridgePool(state, tasks), handover)
        if may_rebuild:
            tasks.start_soon(_stop_on_damage, daemon, handover)
        tasks.start_soon(_stop_on_signal, daemon)
        tasks.start_soon(daemon.run_tasks)
        tasks.start_soon(_log_start)
        async with anyio.create_task_group() as accepting:
            accepting.start_soon(daemon.supervisor.keep, "socket", lambda: callers.accept(bound, tasks))
            on_ready()
            await daemon.stopping.wait()
            accepting.cancel_scope.cancel()
        bound.close()
        await callers.dismiss()
        tasks.cancel_scope.cancel()
