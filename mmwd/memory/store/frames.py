"""Blocks of a stream's bytes, and their compressed form."""

import threading
from bisect import bisect
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import zstandard

from mmwd.errors import MmwdError
from mmwd.texts import tr

BLOCK_BYTES = 256 << 10  # A hit costs one block's unpacking; larger blocks pack a little better.
SMALL_BLOCK_BYTES = BLOCK_BYTES // 4  # Worth merging with its neighbours.
MAX_BLOCK_BYTES = 4 << 20
_LEVEL = 7  # A frame is packed once and kept for good. Higher levels cost much more time for each byte saved.


class _Codecs(threading.local):
    def __init__(self) -> None:
        self.packer = zstandard.ZstdCompressor(level=_LEVEL, write_checksum=True)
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


def unpack(packed: bytes) -> bytes:
    try:
        if not 0 < zstandard.frame_content_size(packed) <= MAX_BLOCK_BYTES:
            raise BadFrameError(
                tr(
                    "A frame must state its size, and hold 1 to {max_block_bytes} bytes.",
                    max_block_bytes=MAX_BLOCK_BYTES,
                )
            )
        return _codecs.unpacker.decompress(packed, allow_extra_data=False)
    except (zstandard.ZstdError, TypeError) as error:
        raise BadFrameError(tr("A frame is damaged ({error}). Run `mmwctl verify`.", error=error)) from error


def filler(size: int, *, ends_line: bool) -> bytes:
    """Stands in for lost bytes. To a client it is a blank line, and no real text looks like it."""
    return (b"\r\t" * (size // 2 + 1))[: size - ends_line] + b"\n" * ends_line


def is_filler(data: bytes) -> bool:
    return data[:2] in (b"\r\t", b"\t\r") and not data.strip(b"\r\t\n")


class Span(NamedTuple):
    start: int
    size: int
    key: int = 0

    @property
    def end(self) -> int:
        return self.start + self.size


def well_placed(spans: Sequence[Span], low: int, high: int) -> list[Span]:
    """Frames that lie from `low` to `high` and do not overlap.

    One that meets its neighbours wins over one that does not.
    """
    inside = [each for each in spans if low <= each.start < each.end <= high]
    ends, starts = {low, *(each.end for each in inside)}, {high, *(each.start for each in inside)}
    chosen: list[Span] = []
    for span in sorted(inside, key=lambda each: (-(each.start in ends) - (each.end in starts), each.start)):
        at = bisect(chosen, span)
        if all(other.end <= span.start or span.end <= other.start for other in chosen[max(0, at - 1) : at + 1]):
            chosen.insert(at, span)
    return chosen
