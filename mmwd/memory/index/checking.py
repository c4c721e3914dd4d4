"""Check an index's files. tantivy ends each with a checksum, and never looks at it."""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from mmwd.errors import DamagedError
from mmwd.memory.index.catalog import Catalog
from mmwd.memory.index.index import Index

_STEP_BYTES = 4 << 20
_STEP_BRANCHES, _ROW_COST = 100, 1000
_TRAILER_BYTES = 8  # The footer's length, and a magic number.
_PARTS = ("term", "idx", "pos", "fast", "fieldnorm", "store")


class _Footer(msgspec.Struct):
    crc: int


def _segments(terms: Path) -> set[str]:
    return {
        each["segment_id"].replace("-", "")
        for each in msgspec.json.decode((terms / "meta.json").read_bytes())["segments"]
    }


def _check_file(path: Path) -> Iterator[int]:
    """The file is not held open between steps, since it may have been erased by the next."""
    with path.open("rb") as file:
        size = file.seek(-_TRAILER_BYTES, 2)
        end = size - int.from_bytes(file.read(4), "little")
        file.seek(end)
        expected = msgspec.json.decode(file.read(size - end), type=_Footer).crc
    crc = 0
    for start in range(0, end, _STEP_BYTES):
        with path.open("rb") as file:
            file.seek(start)
            crc = zlib.crc32(file.read(min(_STEP_BYTES, end - start)), crc)
        yield min(_STEP_BYTES, end - start) // 2
    if crc != expected:
        raise ValueError


def _check_rows(catalog: Catalog) -> Iterator[int]:
    """SQLite does not look inside a row."""
    branches = list(catalog.with_messages())
    for at in range(0, len(branches), _STEP_BRANCHES):
        some = branches[at : at + _STEP_BRANCHES]
        yield _ROW_COST * (len(catalog.overviews(some)) + sum(map(len, catalog.work.turns(some).values())))


def check_index(index: Index) -> Iterator[int]:
    """Gives the cost of each step, and raises DamagedError."""
    if not index.folder:
        return
    yield from index.catalog.db.check()
    terms = index.folder / "terms"
    with suppress(OSError, ValueError, LookupError, TypeError):
        yield from _check_rows(index.catalog)
        for segment in _segments(terms):
            try:
                for part in _PARTS:
                    yield from _check_file(terms / f"{segment}.{part}")
            except FileNotFoundError:
                if segment in _segments(terms):  # Otherwise it has been merged away.
                    raise
        return
    raise DamagedError(str(terms))
