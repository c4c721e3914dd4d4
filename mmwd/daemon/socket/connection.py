"""One caller on the socket: a shim, or mmwctl. shim.py describes the lines that pass."""

import contextlib
from collections.abc import Iterator
from typing import Any

import anyio
import msgspec

from mmwd.daemon.bridge.pool import BridgePool
from mmwd.daemon.commands import GROUPS
from mmwd.daemon.core import Daemon
from mmwd.daemon.socket.conversation import ShimConversation
from mmwd.daemon.socket.handover import Handover
from mmwd.daemon.socket.lines import GONE, CallerSocket
from mmwd.errors import MmwdError
from mmwd.logs import describe, log
from mmwd.mcp.protocol import INVALID_REQUEST, MAX_MESSAGE_BYTES, RpcError, decode, error_reply
from mmwd.texts import speak_to, tr

_CALLS_AT_ONCE = 32


class Connection:
    def __init__(self, daemon: Daemon, bridges: BridgePool, handover: Handover, lines: CallerSocket) -> None:
        self._daemon, self._bridges, self._handover, self._lines = daemon, bridges, handover, lines
        self._running: dict[object, anyio.CancelScope] = {}
        self.reading = anyio.CancelScope()
        self.answering = anyio.CancelScope()

    async def serve(self) -> None:
        role, version, facts = (await self._lines.receive() or b"").decode().split(" ")
        pairs = bytes.fromhex(facts).decode(errors="replace").split("\0")
        caller = {name: value for name, _, value in (pair.partition("=") for pair in pairs)}
        speak_to(caller)
        self._handover.meet(version, caller)
        if self._daemon.stopping.is_set():
            return
        await self._daemon.welcome(caller)
        await self._lines.send(b"ok")
        if role == "mcp":
            await self._relay(caller)
        else:
            with self.answering:
                await self._command(caller)

    async def _command(self, caller: dict[str, str]) -> None:
        async def send(message: dict[str, Any]) -> None:
            await self._lines.send(msgspec.json.encode(message))

        try:
            if (line := await self._lines.receive()) is None:
                raise MmwdError(
                    tr(
                        "A request may have {max_message_bytes} MiB. Give less text.",
                        max_message_bytes=MAX_MESSAGE_BYTES >> 20,
                    )
                )
            name, arguments = decode(line)
            if name not in GROUPS:
                raise MmwdError(tr("The running daemon is older than this command. Run `mmwctl stop`, and try again."))
            await send({"result": await getattr(GROUPS[name](self._daemon, caller, send), name)(**arguments)})
        except (*GONE, anyio.get_cancelled_exc_class()):
            raise
        except BaseException as error:  # A panic in tantivy is no Exception.
            if not isinstance(error, MmwdError):
                log("command_failed", "error", error=describe(error))
            is_mended = await self._daemon.mend_after(error)
            await send({"error": describe(error), "code": getattr(error, "exit_code", 1), "again": is_mended})

    async def _relay(self, caller: dict[str, str]) -> None:
        with contextlib.closing(ShimConversation(self._daemon, self._bridges, caller, self._tell)) as conversation:
            async with anyio.create_task_group() as aside:
                aside.start_soon(self._tell_changes, conversation)
                slots, begun = anyio.Semaphore(_CALLS_AT_ONCE, fast_acquire=True), 0
                with self.answering:
                    async with anyio.create_task_group() as calls:
                        with self.reading, contextlib.suppress(*GONE):
                            while True:
                                await slots.acquire()
                                line, begun = await self._lines.receive(), begun + 1
                                calls.start_soon(self._answer, conversation, begun, line, slots)
                aside.cancel_scope.cancel()
        await self._lines.send(b"bye %d %d" % (begun, self._handover.is_replaced))

    async def _tell(self, message: dict[str, Any]) -> None:
        await self._lines.send(b"0 %b" % msgspec.json.encode(message))

    async def _tell_changes(self, conversation: ShimConversation) -> None:
        with contextlib.suppress(*GONE):
            while True:
                for notification in await conversation.next_notifications():
                    await self._tell(notification)

    async def _answer(
        self, conversation: ShimConversation, number: int, line: bytes | None, slots: anyio.Semaphore
    ) -> None:
        reply: object = None
        label = b"%d" % number
        try:
            if line is None:
                raise RpcError(INVALID_REQUEST, f"A message may have {MAX_MESSAGE_BYTES >> 20} MiB.")
            message = decode(line)
            fields = message if isinstance(message, dict) else {}
            if conversation.outlasts_restart(fields):
                label += b"k"
            elif fields.get("method") == "notifications/cancelled" and isinstance(fields.get("params"), dict):
                self._running.get(repr(fields["params"].get("requestId")), anyio.CancelScope()).cancel()
            with self._cancellable(fields.get("id")):
                reply = await conversation.answer(message)
        except RpcError as error:
            reply = error_reply(None, error)
        with contextlib.suppress(*GONE):
            await self._lines.send(b"%b %b" % (label, msgspec.json.encode(reply) if reply else b""))
        slots.release()  # Only now, or replies would pile up for a shim that does not read them.

    @contextlib.contextmanager
    def _cancellable(self, request_id: object) -> Iterator[None]:
        with anyio.CancelScope() as self._running[repr(request_id)]:
            try:
                yield
            finally:
                self._running.pop(repr(request_id), None)
