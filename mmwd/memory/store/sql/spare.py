"""A second copy of a database's small rows, in a file of its own.

Each row is sealed with a checksum. So where the two copies differ, it is known which is right, and when the database is
lost, the notes, the erasures and the names of what it held are not.
"""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from mmwd.errors import DamagedError
from mmwd.memory.store.sql.sqlite import Sqlite

SEALED_TABLE = "CREATE TABLE {} (name TEXT, id INTEGER, body BLOB, seal INTEGER, PRIMARY KEY (name, id))"
_SCHEMA = {"spare": [SEALED_TABLE.format("copies")]}
_STAMP = ""  # In place of a table's name.


class Sealed(NamedTuple):
    table: str
    id: int
    values: Sequence[Any]


class Stamp(NamedTuple):
    """Which database it is a copy of, and as of when."""

    lineage: int
    schema: int
    through: int  # The last change that is in it.


def seal(table: str, row_id: int, values: Sequence[object]) -> tuple[str, int, bytes, int]:
    body = msgspec.msgpack.encode(values)
    return table, row_id, body, zlib.crc32(body, zlib.crc32(f"{table} {row_id}".encode()))


def unseal(record: Sequence[object]) -> Sealed | None:
    match record:
        case [str(table), int(row_id), bytes(body), int(mark)]:
            if mark == zlib.crc32(body, zlib.crc32(f"{table} {row_id}".encode())):
                return Sealed(table, row_id, msgspec.msgpack.decode(body))
    return None


def spare_path(database: Path) -> Path:
    return database.with_name(f"{database.stem}-spare.db")


def remove_database(path: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


class Spare(Sqlite):
    def __init__(self, database: Path) -> None:
        self.path = spare_path(database)
        super().__init__(self.path, _SCHEMA, durable=False)
        self._file = self.path.stat().st_ino

    def is_in_place(self) -> bool:
        with suppress(FileNotFoundError):
            return self.path.stat().st_ino == self._file
        return False

    def between(self, table: str, low: int, high: int) -> list[Sealed]:
        rows = self.rows("SELECT * FROM copies WHERE name = ? AND id BETWEEN ? AND ? ORDER BY id", table, low, high)
        return list(self._unsealed(rows))

    def _unsealed(self, rows: Iterable[Sequence[object]]) -> Iterator[Sealed]:
        for row in rows:
            if not (sealed := unseal(row)):
                raise DamagedError(self.place)
            yield sealed

    def everything(self) -> Iterator[Sealed]:
        for _, pages in self.dump(["copies"]):
            yield from (each for page in pages for each in self._unsealed(page) if each.table != _STAMP)

    def stamp(self) -> Stamp | None:
        return next((Stamp(*each.values) for each in self.between(_STAMP, 0, 0)), None)

    def put(self, stamp: Stamp, rows: Iterable[Sealed], *, replaces_all: bool = False) -> None:
        """A row with no values is one that was deleted."""
        with self.transaction():
            if replaces_all:
                self.run("DELETE FROM copies")
            for row in rows:
                if row.values:
                    self.run("INSERT OR REPLACE INTO copies VALUES (?, ?, ?, ?)", *seal(*row))
                else:
                    self.run("DELETE FROM copies WHERE name = ? AND id = ?", row.table, row.id)
            self.run("INSERT OR REPLACE INTO copies VALUES (?, ?, ?, ?)", *seal(_STAMP, 0, stamp))
