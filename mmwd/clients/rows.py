"""For a client that changes rows in place, in a database or in one document, where others append lines."""

import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, NamedTuple


class Listed(NamedTuple):
    session: str
    mark: int  # Changes whenever one of the session's rows does.
    written: int


class Row(NamedTuple):
    record: dict[str, Any]
    side_files: tuple[tuple[str, Path], ...] = ()  # Each with the name of its stream.


class Table(ABC):
    """One consistent view of the sessions in a file. A session's own row is named as the session is."""

    @abstractmethod
    def sessions(self) -> list[Listed]: ...

    @abstractmethod
    def versions(self, session: str) -> dict[str, int]:
        """The session's rows in order, each with a number that is cheap to get and changes when the row does."""

    def count(self, session: str) -> int:
        """About how many rows there are."""
        return len(self.versions(session))

    @abstractmethod
    def row(self, session: str, row: str, *, is_update: bool) -> Row | None:
        """None while the client is still writing it."""

    @abstractmethod
    def name_of(self, record: dict[str, Any]) -> str:
        """The row that a stored record was made from; empty for any other record."""

    @abstractmethod
    def removal(self, row: str) -> dict[str, Any]:
        """The record that says that the client has deleted a row; empty if there is nothing to say."""

    def is_remnant(self, session: str) -> bool:
        """Whether the client has deleted the session, and these rows are only an earlier copy that it left behind."""
        return False

    def stage(self, record: dict[str, Any]) -> object:
        """How far along a row is. Unlike its bytes, this is the same in a copy that was masked and imported."""
        return None

    def folders(self, session: str) -> list[str]:
        return []


def to_line(record: dict[str, Any]) -> bytes:
    """As JavaScript would write it. The standard library, unlike msgspec, lets lone surrogates through."""
    return json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace") + b"\n"


def to_record(data: bytes) -> dict[str, Any]:
    """Empty for anything but a JSON object."""
    try:
        record = json.loads(data.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}
