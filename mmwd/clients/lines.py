"""Get every readable record out of a line, however it was damaged."""

import re

import msgspec

from mmwd.clients.base import Client
from mmwd.clients.work.records import Record

_ESCAPE = re.compile(r"\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|.)", re.IGNORECASE)
_RECORD_START = re.compile(r'\{"(?:parentUuid|timestamp|type|id|\$set)":')
_NULS = re.compile("\0+")
_MAX_RESTARTS = 16


def well_formed(line: bytes) -> str:
    """JSON text with U+FFFD for bad bytes and lone surrogates, which msgspec and SQLite refuse."""
    return _ESCAPE.sub(lambda found: "\ufffd" if found[1] else found[0], line.decode("utf-8-sig", "replace"))


def read_line(client: Client, line: bytes) -> tuple[list[Record], bool]:
    """The line's records, and whether some of it could not be read."""
    try:
        return [client.decode(line)], False
    except (ValueError, RecursionError):
        pass
    pieces = _NULS.split(well_formed(line))
    records: list[Record] = []
    damaged = len(pieces) > 1
    for piece in filter(None, map(str.strip, pieces)):
        if record := _attempt(client, piece):
            records.append(record)
        else:
            damaged = True
            records += _after_cut(client, piece)
    return records, damaged


def _attempt(client: Client, text: str) -> Record | None:
    try:
        return client.decode(text.encode())
    except msgspec.ValidationError:
        is_whole = text.startswith("{") and text.endswith("}")
        return Record("", is_known=False) if is_whole else None
    except (ValueError, RecursionError):
        return None


def _after_cut(client: Client, text: str) -> list[Record]:
    """A writer that died in mid-record leaves the next record on the same line."""
    for _, start in zip(range(_MAX_RESTARTS), _RECORD_START.finditer(text, 1), strict=False):
        if (record := _attempt(client, text[start.start() :])) and record.is_known:
            before = _attempt(client, text[: start.start()])
            return [before, record] if before else [record]
    return []
