"""The index's table of contents: where each message lies, and how far each branch has been read."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from mmwd.clients import Outline, Role
from mmwd.memory.store.sql.sqlite import Sqlite

ORDINAL_BITS = 28  # A message's id is its branch's id, then its number in the branch.

_SCHEMA = """
CREATE TABLE progress (seq INTEGER NOT NULL, highest INTEGER NOT NULL, batch INTEGER NOT NULL);
INSERT INTO progress VALUES (0, 0, 0);
CREATE TABLE branches (
    id INTEGER PRIMARY KEY, seen INTEGER, parsed INTEGER, count INTEGER, tags TEXT, tainted INTEGER,
    title TEXT, parent TEXT, is_agent INTEGER, is_headless INTEGER, opened INTEGER, latest INTEGER,
    messages INTEGER, copies INTEGER, damaged INTEGER, unknown INTEGER, oversized INTEGER, outline BLOB
);
CREATE INDEX branches_tainted ON branches (id) WHERE tainted;
CREATE TABLE messages (
    id INTEGER PRIMARY KEY, start INTEGER, size INTEGER, part INTEGER, role TEXT, time INTEGER,
    key INTEGER, origin INTEGER, is_copy INTEGER
)
"""
_FACTS = Outline.__struct_fields__[: Outline.__struct_fields__.index("own_calls")]


class Progress(NamedTuple):
    seq: int  # Every change up to this one is indexed.
    highest: int  # No later change is.
    batch: int


class Reading(msgspec.Struct):
    """How far a branch has been indexed."""

    id: int
    seen: int = 0  # Its length at the time.
    parsed: int = 0  # Less than `seen` while the last line is unfinished.
    count: int = 0
    tags: str = ""
    tainted: bool = False  # It holds copies of a forgotten session.
    outline: Outline = msgspec.field(default_factory=Outline)


class Place(NamedTuple):
    id: int
    start: int
    size: int
    part: int
    role: Role
    when: int
    key: int
    origin: int
    is_copy: bool

    @property
    def branch(self) -> int:
        return self.id >> ORDINAL_BITS


def id_range(branch: int) -> tuple[int, int]:
    return branch << ORDINAL_BITS, ((branch + 1) << ORDINAL_BITS) - 1


class Catalog:
    def __init__(self, path: Path | None) -> None:
        self.db = Sqlite(path, {"catalog": [_SCHEMA]}, durable=False)

    def progress(self) -> Progress:
        return Progress(*self.db.row("SELECT seq, highest, batch FROM progress"))

    def seen(self, branch: int) -> tuple[int, str]:
        return self.db.row("SELECT seen, tags FROM branches WHERE id = ?", branch) or (-1, "")

    def reading(self, branch: int) -> Reading | None:
        row = self.db.row("SELECT id, seen, parsed, count, tags, tainted, outline FROM branches WHERE id = ?", branch)
        return Reading(*row[:6], msgspec.msgpack.decode(row[6], type=Outline)) if row else None  # type: ignore[call-arg]

    def outlines(self, branches: Sequence[int] | None = None) -> dict[int, Outline]:
        """The facts alone, without the parser's working state."""
        sql = f"SELECT id, {', '.join(_FACTS)} FROM branches"
        rows = self.db.rows(sql) if branches is None else self._among(sql, branches)
        return {row[0]: Outline(*row[1:]) for row in rows}

    def unread(self) -> tuple[int, int, int]:
        """Damaged, unknown and oversized records."""
        sums = self.db.row("SELECT total(damaged), total(unknown), total(oversized) FROM branches")
        return int(sums[0]), int(sums[1]), int(sums[2])

    def branch_ids(self, where: str, *arguments: object) -> set[int]:
        return {row[0] for row in self.db.rows(f"SELECT id FROM branches WHERE {where}", *arguments)}

    def with_messages(self) -> set[int]:
        return self.branch_ids("messages + copies > 0")

    def tainted(self) -> list[int]:
        return sorted(self.branch_ids("tainted"))

    def clear_taint(self, branch: int) -> None:
        self.db.run("UPDATE branches SET tainted = 0 WHERE id = ?", branch)

    def places(self, ids: Sequence[int]) -> list[Place]:
        return list(map(Place._make, self._among("SELECT * FROM messages", ids)))

    def _among(self, select: str, ids: Sequence[int]) -> list[Any]:
        """One statement serves for any number of ids, and so is compiled once."""
        return self.db.rows(f"{select} WHERE id IN (SELECT value FROM json_each(?))", str(list(ids)))

    def span(self, low: int, high: int, end: int, limit: int = -1, *, backwards: bool = False) -> list[Place]:
        """Messages with ids from `low` to `high` that lie in the stream's first `end` bytes."""
        order = "DESC" if backwards else "ASC"
        sql = f"SELECT * FROM messages WHERE id BETWEEN ? AND ? AND start + size <= ? ORDER BY id {order} LIMIT ?"
        return [Place(*row) for row in self.db.rows(sql, low, high, end, limit)]

    def save(
        self,
        progress: Progress,
        dropped: Iterable[int],
        readings: Iterable[Reading],
        places: Iterable[Sequence[object]],
    ) -> None:
        rows = [
            (
                *msgspec.structs.astuple(reading)[:6],
                *msgspec.structs.astuple(reading.outline)[: len(_FACTS)],
                msgspec.msgpack.encode(reading.outline),
            )
            for reading in readings
        ]
        with self.db.transaction():
            self.db.run_many("DELETE FROM messages WHERE id BETWEEN ? AND ?", map(id_range, dropped))
            self.db.run_many(f"INSERT OR REPLACE INTO branches VALUES (?{', ?' * (len(_FACTS) + 6)})", rows)
            self.db.run_many("INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", places)
            self.db.run("UPDATE progress SET seq = ?, highest = ?, batch = ?", *progress)
