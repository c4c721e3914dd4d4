"""How far each source file has been read. Cursors hash unmasked bytes, so they stay on this device."""

import os
from collections.abc import Iterable
from typing import Literal, NamedTuple

import msgspec

from mmwd.clients import Stream
from mmwd.masking import Secret
from mmwd.memory.store.model import Position
from mmwd.memory.store.sql.database import Database, placeholders

SCHEMA = [
    """
    CREATE TABLE cursors (
        path BLOB PRIMARY KEY, session TEXT NOT NULL, stamp BIGINT NOT NULL, state TEXT NOT NULL,
        is_unusual INTEGER NOT NULL, body BLOB NOT NULL
    );
    CREATE INDEX cursors_by_session ON cursors (session);
    CREATE INDEX cursors_by_state ON cursors (state);
    CREATE INDEX cursors_unusual ON cursors (is_unusual) WHERE is_unusual;
    CREATE TABLE cursor_rows (
        path BLOB NOT NULL, name TEXT NOT NULL, version BIGINT NOT NULL, crc BIGINT NOT NULL, PRIMARY KEY (path, name)
    ) WITHOUT ROWID;
    """,
    # Format 1 did not keep where a secret stood, so the files that had any are read again.
    """
    CREATE TABLE salt (salt BLOB NOT NULL);
    INSERT INTO salt VALUES (randomblob(16));
    DELETE FROM cursors WHERE state != 'excluded' AND session IN (SELECT session FROM branches WHERE masked != '{}')
    AND path NOT IN (SELECT path FROM cursor_rows)
    """,
]

# "appended": since the file was last checked whole, only its head and seam were.
State = Literal["read", "appended", "excluded", "forgotten"]


class Cursor(msgspec.Struct):
    stream: Stream
    stamp: int = 0
    state: State = "read"
    size: int = 0  # On disk.
    branch: int = 0
    offset: int = 0
    crc: int = 0  # Of all the source bytes before the offset.
    edges: int = 0  # Of the first and the last of them.
    is_torn: bool = False  # An unfinished line follows.
    has_shrunk: bool = False
    masked: dict[str, int] = {}
    recent_secrets: tuple[Secret, ...] = ()
    rows: int = 0  # Where the source keeps rows, how many it had.

    @property
    def position(self) -> Position:
        return Position(self.branch, self.offset)


class Seen(NamedTuple):
    """A row as it was when it was last read."""

    version: int
    crc: int  # Of its line.


_decode = msgspec.msgpack.Decoder(Cursor).decode


def _bounds(folder: str) -> tuple[bytes, bytes]:
    return os.fsencode(f"{folder}/"), os.fsencode(f"{folder}0")


class RollCall:
    """Looks files up a few at a time, and then tells which cursors were not asked for."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._present = ["0"]  # Row numbers, as one text for each batch, which takes little memory.

    def stamps_of(self, paths: Iterable[str]) -> dict[str, int]:
        keys = list(map(os.fsencode, paths))
        rows = self._db.rows(f"SELECT rowid, path, stamp FROM cursors WHERE path IN ({placeholders(keys)})", *keys)
        self._present.append(",".join([str(row[0]) for row in rows] or "0"))
        return {os.fsdecode(path): stamp for _, path, stamp in rows}

    def absent(self) -> list[str]:
        """A cursor that was written meanwhile may be among them."""
        sql = "SELECT path FROM cursors WHERE rowid NOT IN (SELECT value FROM json_each(?))"
        return [os.fsdecode(path) for (path,) in self._db.rows(sql, f"[{','.join(self._present)}]")]


class Cursors:
    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, path: str) -> Cursor | None:
        body = self._db.value("SELECT body FROM cursors WHERE path = ?", os.fsencode(path))
        return _decode(body) if body else None

    def salt(self) -> bytes:
        """For the tags of secrets."""
        return bytes(self._db.value("SELECT salt FROM salt ORDER BY rowid DESC"))

    def roll_call(self) -> RollCall:
        return RollCall(self._db)

    def stamps(self, under: str) -> dict[str, int]:
        rows = self._db.rows("SELECT path, stamp FROM cursors WHERE path > ? AND path < ?", *_bounds(under))
        return {os.fsdecode(path): stamp for path, stamp in rows}

    def rows(self, path: str) -> dict[str, Seen]:
        rows = self._db.rows("SELECT name, version, crc FROM cursor_rows WHERE path = ?", os.fsencode(path))
        return {name: Seen(version, crc) for name, version, crc in rows}

    def put_rows(self, path: str, rows: dict[str, Seen | None]) -> None:
        """None stands for a row that is gone."""
        key = os.fsencode(path)
        present = [(key, name, *seen) for name, seen in rows.items() if seen]
        self._db.run_many("INSERT OR REPLACE INTO cursor_rows VALUES (?, ?, ?, ?)", present)
        gone = [(key, name) for name, seen in rows.items() if not seen]
        self._db.run_many("DELETE FROM cursor_rows WHERE path = ? AND name = ?", gone)

    def _select(self, where: str, *arguments: object) -> dict[str, Cursor]:
        rows = self._db.rows(f"SELECT path, body FROM cursors WHERE {where}", *arguments)
        return {os.fsdecode(path): _decode(body) for path, body in rows}

    def in_state(self, state: State) -> dict[str, Cursor]:
        return self._select("state = ?", state)

    def of_session(self, session: str) -> dict[str, Cursor]:
        return self._select("session = ?", session)

    def sessions_under(self, folder: str, limit: int = -1) -> set[str]:
        sql = "SELECT session FROM cursors WHERE path > ? AND path < ? LIMIT ?"
        return {row[0] for row in self._db.rows(sql, *_bounds(folder), limit)}

    def unusual(self) -> dict[str, Cursor]:
        """Of files that end in an unfinished line, or have shrunk."""
        return self._select("is_unusual")

    def put(self, path: str, cursor: Cursor) -> None:
        self._db.run(
            "INSERT OR REPLACE INTO cursors VALUES (?, ?, ?, ?, ?, ?)",
            os.fsencode(path),
            cursor.stream.session,
            cursor.stamp,
            cursor.state,
            cursor.is_torn or cursor.has_shrunk,
            msgspec.msgpack.encode(cursor),
        )

    def drop(self, paths: list[str]) -> None:
        with self._db.transaction():
            for table in ("cursors", "cursor_rows"):
                self._db.run_many(f"DELETE FROM {table} WHERE path = ?", [(os.fsencode(path),) for path in paths])
