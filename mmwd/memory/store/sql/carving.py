"""Read the rows of a SQLite file page by page, whatever has become of its header and its trees.

The layout is in https://sqlite.org/fileformat2.html. A row comes with no table's name and may be garbled, so it is of
use only if it can prove itself. Closing the file drops this process's locks on it, so it must not be open in SQLite.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from mmwd.memory.store.sql.sqlite import PAGE_BYTES

_TABLE_LEAF = 13
_LOG_HEADER, _FRAME_HEADER = 32, 24
_INTEGER_BYTES = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0)
_MOST_LOCAL, _LEAST_LOCAL = PAGE_BYTES - 35, (PAGE_BYTES - 12) * 32 // 255 - 23
_LONGEST_ROW = 64 << 20


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for end in range(at, at + 8):
        value = value << 7 | data[end] & 127
        if data[end] < 128:
            return value, end + 1
    return value << 8 | data[at + 8], at + 9


def _values(payload: bytes) -> list[object]:
    values: list[object] = []
    start, at = _varint(payload, 0)
    header_end = start
    while at < header_end:
        kind, at = _varint(payload, at)
        size = (kind - 12) // 2 if kind >= 12 else _INTEGER_BYTES[kind]
        raw, start = payload[start : start + size], start + size
        if kind >= 12:
            values.append(raw.decode() if kind % 2 else raw)
        else:
            values.append(int.from_bytes(raw, signed=True) + (kind == 9) if kind else None)
    return values


class Pages:
    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._file = stack.enter_context(path.open("rb")).fileno() if path.exists() else None
        self._logged: dict[int, tuple[int, int]] = {}  # The file and the offset of each page's latest form.
        self.count = -(-path.stat().st_size // PAGE_BYTES) if path.exists() else 0
        if (log := Path(f"{path}-wal")).exists():
            self._read_log(stack.enter_context(log.open("rb")).fileno())

    def _read_log(self, log: int) -> None:
        salt, uncommitted = os.pread(log, 8, 16), {}
        for at in range(
            _LOG_HEADER, os.fstat(log).st_size - PAGE_BYTES - _FRAME_HEADER + 1, PAGE_BYTES + _FRAME_HEADER
        ):
            number, pages, own_salt = struct.unpack(">II8s", os.pread(log, 16, at))
            if own_salt == salt:
                uncommitted[number] = log, at + _FRAME_HEADER
                if pages:
                    self._logged, self.count, uncommitted = self._logged | uncommitted, pages, {}

    def page(self, number: int) -> bytes:
        file, at = self._logged.get(number, (self._file, (number - 1) * PAGE_BYTES))
        with suppress(OSError):  # A bad sector.
            return os.pread(file, PAGE_BYTES, at) if file is not None and number else b""
        return b""

    def _payload(self, page: bytes, at: int) -> bytes:
        size, at = _varint(page, at)
        _, at = _varint(page, at)
        if size <= _MOST_LOCAL:
            return page[at : at + size]
        local = _LEAST_LOCAL + (size - _LEAST_LOCAL) % (PAGE_BYTES - 4)
        local = local if local <= _MOST_LOCAL else _LEAST_LOCAL
        parts, following = [page[at : at + local]], page[at + local : at + local + 4]
        for _ in range((min(size, _LONGEST_ROW) - local + PAGE_BYTES - 5) // (PAGE_BYTES - 4)):
            overflow = self.page(int.from_bytes(following))
            parts.append(overflow[4:])
            following = overflow[:4]
        return b"".join(parts)[:size]

    def rows(self, number: int) -> Iterator[list[object]]:
        page = self.page(number)
        for cell in range(min(int.from_bytes(page[3:5]), PAGE_BYTES // 4) if page[:1] == bytes([_TABLE_LEAF]) else 0):
            with suppress(IndexError, ValueError):
                yield _values(self._payload(page, int.from_bytes(page[8 + 2 * cell : 10 + 2 * cell])))


def carve(path: Path) -> Iterator[list[object]]:
    with ExitStack() as stack:
        pages = Pages(path, stack)
        for number in range(2, min(pages.count, _largest(path)) + 1):
            yield from pages.rows(number)


def _largest(path: Path) -> int:
    """A damaged log may claim any number of pages."""
    return sum(each.stat().st_size for each in (path, Path(f"{path}-wal")) if each.exists()) // PAGE_BYTES + 1
