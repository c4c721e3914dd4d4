"""Lines to and from one caller. asyncio's streams are used, since anyio's add two system calls to every line."""

import asyncio
import os
import socket
import struct
import sys

from mmwd.mcp.protocol import MAX_MESSAGE_BYTES

GONE = (ConnectionError, asyncio.IncompleteReadError)


def is_own_user(peer: socket.socket) -> bool:
    if sys.platform == "darwin":
        return int(struct.unpack_from("II", peer.getsockopt(0, 1, 76))[1]) == os.getuid()  # LOCAL_PEERCRED's xucred.
    return int(struct.unpack("iII", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[1]) == os.getuid()


class CallerSocket:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        writer.transport.set_write_buffer_limits(0)  # A send is over only when the kernel has all of it.

    @classmethod
    async def open(cls, peer: socket.socket) -> "CallerSocket":
        return cls(*await asyncio.open_unix_connection(sock=peer, limit=MAX_MESSAGE_BYTES))

    def close(self) -> None:
        self._writer.transport.abort()

    async def receive(self) -> bytes | None:
        """None in place of a line that is too long."""
        is_long = False
        while True:
            try:
                line = await self._reader.readuntil()
            except asyncio.LimitOverrunError as error:
                is_long = bool(await self._reader.readexactly(error.consumed))
            else:
                return None if is_long else line[:-1]

    async def send(self, line: bytes) -> None:
        """A line is never cut or mixed with another, even if its send is cancelled."""
        if self._writer.is_closing():
            raise BrokenPipeError
        self._writer.write(line + b"\n")
        await self._writer.drain()
