"""The index's table of contents: where each message lies, and how far each branch has been read."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from mmwd.clients import Outline, Role
from mmwd.memory.store.sql.sqlite import Sqlite

ORDINAL_BITS = 28  # A message's id is its branch's id, then its number in the branch.

_SCHEMA = """
CREATE TABLE progress (seq INTEGER, highest INTEGER, batch INTEGER, dropped INTEGER, purged INTEGER);
INSERT INTO progress VALUES (0, 0, 0, 0, 0);
CREATE TABLE branches (
    id INTEGER PRIMARY KEY, seen INTEGER, parsed INTEGER, count INTEGER, tags TEXT,
    is_retagged INTEGER, tainted INTEGER,
    title TEXT, parent TEXT, is_agent INTEGER, is_headless INTEGER, opened INTEGER, latest INTEGER,
    messages INTEGER, copies INTEGER, damaged INTEGER, unknown INTEGER, oversized INTEGER, copied_until INTEGER,
    outline BLOB
);
CREATE INDEX branches_tainted ON branches (id) WHERE tainted;
CREATE INDEX branches_retagged ON branches (id) WHERE is_retagged;
CREATE INDEX branches_by_parent ON branches (parent) WHERE parent != '';
CREATE TABLE messages (
    id INTEGER PRIMARY KEY, start INTEGER, size INTEGER, part INTEGER, role TEXT, time INTEGER,
    key INTEGER, origin INTEGER, is_copy INTEGER
);
CREATE INDEX passages_by_item ON messages (start) WHERE size = 0;
CREATE INDEX prompts_by_origin ON messages (origin) WHERE role IN ('user', 'summary')
"""
_PROMPTS = "role IN ('user', 'summary')"  # Sessions that share any message share one of these.
_OF_ITEM = "size = 0 AND start = ?"  # A passage has no line, and its `start` is its item's change number.
_READING = "id, seen, parsed, count, tags, is_retagged, tainted"
_OWN_COLUMNS = _READING.count(",") + 1
_FACTS = Outline.__struct_fields__[: Outline.__struct_fields__.index("own_calls")]


class Progress(NamedTuple):
    seq: int  # Every change up to this one is indexed.
    highest: int  # No later change is.
    batch: int
    dropped: int  # What so many erasures took can no longer be found,
    purged: int  # and what so many took has left the files.


class Reading(msgspec.Struct):
    """How far a branch has been indexed."""

    id: int
    seen: int = 0  # Its length at the time.
    parsed: int = 0  # Less than `seen` while the last line is unfinished.
    count: int = 0
    tags: str = ""
    is_retagged: bool = False  # Its earlier messages lack some of those tags.
    tainted: bool = False  # It may hold copies of a forgotten session.
    outline: Outline = msgspec.field(default_factory=Outline)


class Place(NamedTuple):
    id: int
    start: int
    size: int
    part: int
    role: Role
    when: int
    key: int = 0
    origin: int = 0
    is_copy: bool = False

    @property
    def branch(self) -> int:
        return self.id >> ORDINAL_BITS


def id_range(branch: int) -> tuple[int, int]:
    return branch << ORDINAL_BITS, ((branch + 1) << ORDINAL_BITS) - 1


class Catalog:
    def __init__(self, path: Path | None) -> None:
        self.db = Sqlite(path, {"catalog": [_SCHEMA]}, durable=False)

    def progress(self) -> Progress:
        return Progress(*self.db.row("SELECT * FROM progress"))

    def seen(self, branch: int) -> tuple[int, str]:
        return self.db.row("SELECT seen, tags FROM branches WHERE id = ?", branch) or (-1, "")

    def reading(self, branch: int) -> Reading | None:
        row = self.db.row(f"SELECT {_READING}, outline FROM branches WHERE id = ?", branch)
        if not row:
            return None
        *numbers, is_retagged, tainted, outline = row
        return Reading(*numbers, bool(is_retagged), bool(tainted), msgspec.msgpack.decode(outline, type=Outline))  # type: ignore[call-arg]

    def outlines(self, branches: Sequence[int] | None = None) -> dict[int, Outline]:
        """The facts alone, without the parser's working state."""
        sql = f"SELECT id, {', '.join(_FACTS)} FROM branches"
        rows = self.db.rows(sql) if branches is None else self._among(sql, branches)
        return {row[0]: Outline(*row[1:]) for row in rows}

    def unread(self) -> tuple[int, int, int]:
        """Damaged, unknown and oversized records."""
        sums = self.db.row("SELECT total(damaged), total(unknown), total(oversized) FROM branches")
        return int(sums[0]), int(sums[1]), int(sums[2])

    def _branch_ids(self, where: str, *arguments: object) -> set[int]:
        return {row[0] for row in self.db.rows(f"SELECT id FROM branches WHERE {where}", *arguments)}

    def with_messages(self) -> set[int]:
        return self._branch_ids("messages + copies > 0")

    def silent(self) -> set[int]:
        return self._branch_ids("messages + copies = 0")

    def count_branches(self) -> int:
        return int(self.db.value("SELECT count(*) FROM branches"))

    def last_branch(self) -> int:
        return int(self.db.value("SELECT max(id) FROM branches") or 0)

    def retagged(self) -> list[str]:
        return [row[0] for row in self.db.rows("SELECT DISTINCT tags FROM branches WHERE is_retagged")]

    def children(self, parent: str) -> dict[int, bool]:
        """The branches of a session's forks and sub-agents, and whether each is a sub-agent's."""
        return dict(self.db.rows("SELECT id, is_agent FROM branches WHERE parent = ? AND parent != ''", parent))

    def prompts(self, origins: Iterable[int]) -> list[Place]:
        """Every holder's copy of the prompts and summaries among these."""
        sql = f"SELECT * FROM messages WHERE {_PROMPTS} AND origin IN (SELECT value FROM json_each(?))"
        return list(map(Place._make, self.db.rows(sql, str(list(origins)))))

    def prompts_in(self, branch: int) -> list[Place]:
        sql = f"SELECT * FROM messages WHERE id BETWEEN ? AND ? AND +{_PROMPTS} AND origin != 0"
        return list(map(Place._make, self.db.rows(sql, *id_range(branch))))

    def spoken(self) -> list[int]:
        """The ids of all prose and notes but forks' copies, the latest first."""
        where = "role IN ('user', 'assistant', 'summary', 'note') AND NOT is_copy"
        return [row[0] for row in self.db.rows(f"SELECT id FROM messages WHERE {where} ORDER BY time DESC")]

    def activity(self, slot_ms: int, until: int) -> list[tuple[int, int, int]]:
        """How much people and assistants said, by branch and slot of time. A fork's copies do not count."""
        return self.db.rows(
            f"SELECT id >> {ORDINAL_BITS}, time / ?, count(*) FROM messages "
            "WHERE role IN ('user', 'assistant') AND NOT is_copy AND time BETWEEN 1 AND ? GROUP BY 1, 2",
            *(slot_ms, until),
        )

    def taint(self, branches: Iterable[int]) -> None:
        self.db.run_many("UPDATE branches SET tainted = 1 WHERE id = ?", [(each,) for each in branches])

    def tainted(self) -> list[int]:
        return sorted(self._branch_ids("tainted"))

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

    def has_item(self, number: int) -> bool:
        return bool(self.db.row(f"SELECT 1 FROM messages WHERE {_OF_ITEM}", number))

    def messages_of(self, owners: Iterable[int]) -> list[int]:
        """Of branches, notes and items. A thread is numbered after its first item, and its others are not meant."""
        own = "SELECT id FROM messages WHERE id BETWEEN ? AND ? AND (size > 0 OR start = 0)"
        sql = f"{own} UNION ALL SELECT id FROM messages WHERE {_OF_ITEM}"
        return [row[0] for owner in owners for row in self.db.rows(sql, *id_range(owner), owner)]

    def drop(self, owners: Iterable[int], messages: Iterable[int]) -> None:
        with self.db.transaction():
            self.db.run_many("DELETE FROM messages WHERE id = ?", [(each,) for each in messages])
            self.db.run_many("DELETE FROM branches WHERE id = ? AND tags != ''", [(each,) for each in owners])

    def save(self, progress: Progress, readings: Collection[Reading] = (), places: Iterable[Place] = ()) -> None:
        rows = [
            (
                *msgspec.structs.astuple(reading)[:_OWN_COLUMNS],
                *msgspec.structs.astuple(reading.outline)[: len(_FACTS)],
                msgspec.msgpack.encode(reading.outline),
            )
            for reading in readings
        ]
        # A fork marks only some of its copies, and so shows late that those before them are copies too.
        copied = [(*id_range(each.id), each.outline.copied_until) for each in readings if each.outline.copied_until]
        with self.db.transaction():
            self.db.run_many(f"INSERT OR REPLACE INTO branches VALUES (?{', ?' * (len(_FACTS) + _OWN_COLUMNS)})", rows)
            self.db.run_many("INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", places)
            sql = "UPDATE messages SET is_copy = 1 WHERE id BETWEEN ? AND ? AND start < ? AND NOT is_copy"
            self.db.run_many(sql, copied)
            self.db.run("UPDATE progress SET seq = ?, highest = ?, batch = ?, dropped = ?, purged = ?", *progress)
