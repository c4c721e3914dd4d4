"""Blocks of a stream's bytes, and their compressed form."""

import threading
from collections.abc import Iterator

import zstandard

from mmwd.errors import MmwdError
from mmwd.texts import tr

BLOCK_BYTES = 256 << 10  # A hit costs one block's unpacking; larger blocks pack a little better.
SMALL_BLOCK_BYTES = BLOCK_BYTES // 4  # Worth merging with its neighbours.
MAX_BLOCK_BYTES = 4 << 20


class _Codecs(threading.local):
    def __init__(self) -> None:
        self.packer = zstandard.ZstdCompressor(level=3, write_checksum=True)
        self.unpacker = zstandard.ZstdDecompressor()


_codecs = _Codecs()


class BadFrameError(MmwdError):
    pass


class Block:
    """Bytes that are compressed once at most, and not at all if they arrived compressed."""

    def __init__(self, data: bytes, packed: bytes | None = None) -> None:
        self.data = data
        self._packed = packed

    def pack(self) -> bytes:
        if self._packed is None:
            self._packed = _codecs.packer.compress(self.data)
        return self._packed


def cut(data: bytes, size: int = BLOCK_BYTES) -> Iterator[Block]:
    """Cut at line ends where there are any, so that most lines lie in one block."""
    start = 0
    while start < len(data):
        end = start + size
        if end < len(data):
            end = data.rfind(b"\n", start, end) + 1 or end
        yield Block(data[start:end])
        start = end


def unpack(packed: bytes, first: int | None = None) -> bytes:
    """All of a frame, checked; or, faster, only its `first` bytes."""
    try:
        if first is not None:
            return _codecs.unpacker.stream_reader(packed).read(first)
        if not 0 < zstandard.frame_content_size(packed) <= MAX_BLOCK_BYTES:
            raise BadFrameError(
                tr(
                    "A frame must state its size, and hold 1 to {max_block_bytes} bytes.",
                    max_block_bytes=MAX_BLOCK_BYTES,
                )
            )
        return _codecs.unpacker.decompress(packed, allow_extra_data=False)
    except zstandard.ZstdError as error:
        raise BadFrameError(tr("A frame is damaged ({error}). Run `mmwctl verify`.", error=error)) from error
