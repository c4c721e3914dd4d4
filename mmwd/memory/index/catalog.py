"""The index's table of contents: where each message lies, and how far each branch has been read."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, get_args

import msgspec

from mmwd.clients.work.messages import Role
from mmwd.clients.work.records import Overview
from mmwd.clock import LATEST
from mmwd.memory.index.work import tables
from mmwd.memory.index.work.rows import Rows
from mmwd.memory.store.sql.sqlite import Sqlite

ORDINAL_BITS = 28  # A message's id is its branch's id, then its number in the branch.

_ROLES: tuple[Role, ...] = get_args(Role)  # Stored by number, since the name would be a fifth of a row.
_ROLE = f"CASE role_number {' '.join(f'WHEN {number} THEN {role!r}' for number, role in enumerate(_ROLES))} END"
_SCHEMA = f"""
CREATE TABLE progress (seq INTEGER, highest INTEGER, batch INTEGER, dropped INTEGER, purged INTEGER);
INSERT INTO progress VALUES (0, 0, 0, 0, 0);
CREATE TABLE branches (
    id INTEGER PRIMARY KEY, seen INTEGER, parsed INTEGER, count INTEGER, tags TEXT,
    is_retagged INTEGER, tainted INTEGER, born INTEGER,
    parent TEXT, is_agent INTEGER, cleared_at INTEGER, messages INTEGER, copies INTEGER, damaged INTEGER,
    unknown INTEGER, oversized INTEGER, copied_until INTEGER, copied_through INTEGER, overview BLOB
);
CREATE TABLE states (id INTEGER PRIMARY KEY, state BLOB);
CREATE INDEX branches_by_clear ON branches (cleared_at) WHERE cleared_at > 0;
CREATE INDEX branches_tainted ON branches (id) WHERE tainted;
CREATE INDEX branches_retagged ON branches (id) WHERE is_retagged;
CREATE INDEX branches_copied ON branches (id) WHERE copied_through;
CREATE INDEX branches_by_parent ON branches (parent) WHERE parent != '';
CREATE TABLE messages (
    id INTEGER PRIMARY KEY, start INTEGER, size INTEGER, part INTEGER, role_number INTEGER, time INTEGER,
    origin INTEGER, variant INTEGER, is_copy INTEGER, is_aside INTEGER, has_failed INTEGER, since_call INTEGER,
    role TEXT AS ({_ROLE})
);
CREATE INDEX passages_by_item ON messages (start) WHERE size = 0;
CREATE INDEX prompts_by_origin ON messages (origin) WHERE role IN ('user', 'agent', 'summary')
"""
_PROMPTS = "role IN ('user', 'agent', 'summary')"  # Sessions that share any message share one of these.
_OF_ITEM = "size = 0 AND start = ?"  # A passage has no line, and its `start` is its item's change number.
_COLUMNS = "id, start, size, part, role, time, origin, variant, is_copy, is_aside, has_failed, since_call"
_PLACES = f"SELECT {_COLUMNS}, EXISTS (SELECT 1 FROM replaced WHERE replaced.id = messages.id) FROM messages"
_ASKED_FOR = "parent is_agent cleared_at messages copies damaged unknown oversized copied_until copied_through".split()

_decode_overview = msgspec.msgpack.Decoder(Overview).decode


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
    count: int = 0  # Of a thread's passages.
    tags: str = ""
    is_retagged: bool = False  # Its earlier messages lack some of those tags.
    tainted: bool = False  # It may hold copies of a forgotten session.
    born: int = 0  # When its session's file was made, if that is known.
    overview: Overview = msgspec.field(default_factory=Overview)
    state: bytes = b""  # From which extraction goes on.


class Place(msgspec.Struct, array_like=True, frozen=True, order=True, gc=False):
    """Where a message lies, and what is known of it without reading it."""

    id: int
    start: int
    size: int
    part: int
    role: Role
    when: int
    origin: int = 0
    variant: int = 0
    is_copy: bool = False
    is_aside: bool = False
    has_failed: bool = False
    since_call: int = 0
    is_replaced: bool = False  # A later message is a better form of it.

    @property
    def key(self) -> int:
        """Equal in a message and its copies; 0 if nothing could tell them."""
        return self.origin and self.origin ^ self.variant

    @property
    def call(self) -> int:
        """For a result, the id of its call; 0 if that is not in the transcript."""
        return self.since_call and self.id - self.since_call

    @property
    def branch(self) -> int:
        return self.id >> ORDINAL_BITS


def id_range(branch: int) -> tuple[int, int]:
    return branch << ORDINAL_BITS, ((branch + 1) << ORDINAL_BITS) - 1


def _places(rows: list[Any]) -> list[Place]:
    return [Place(*row) for row in rows]


def _row(place: Place) -> list[object]:
    row = list(msgspec.structs.astuple(place)[:-1])
    row[4] = _ROLES.index(place.role)
    return row


class Catalog:
    def __init__(self, path: Path | None) -> None:
        self.db = Sqlite(path, {"catalog": [_SCHEMA, tables.SCHEMA]}, durable=False)
        self.work = tables.WorkTables(self.db)

    def progress(self) -> Progress:
        return Progress(*self.db.row("SELECT * FROM progress"))

    def seen(self, branch: int) -> tuple[int, str]:
        return self.db.row("SELECT seen, tags FROM branches WHERE id = ?", branch) or (-1, "")

    def reading(self, branch: int) -> Reading | None:
        columns = "seen, parsed, count, tags, is_retagged, tainted, born, overview, state"
        if not (row := self.db.row(f"SELECT {columns} FROM branches JOIN states USING (id) WHERE id = ?", branch)):
            return None
        seen, parsed, count, tags, is_retagged, tainted, born, overview, state = row
        return Reading(
            branch, seen, parsed, count, tags, bool(is_retagged), bool(tainted), born, _decode_overview(overview), state
        )

    def overviews(self, branches: Sequence[int]) -> dict[int, Overview]:
        return {id: _decode_overview(body) for id, body in self._among("SELECT id, overview FROM branches", branches)}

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

    def children_of(self, parents: Iterable[str]) -> list[int]:
        among = "parent IN (SELECT value FROM json_each(?)) AND parent != ''"
        return sorted(self._branch_ids(among, msgspec.json.encode(list(parents)).decode()))

    def copies(self) -> dict[int, Overview]:
        """The branches that hold lines which mmwd copied from another session."""
        return self.overviews(sorted(self._branch_ids("copied_through")))

    def prompts(self, origins: Iterable[int]) -> list[Place]:
        """Every holder's copy of the prompts and summaries among these."""
        sql = f"{_PLACES} WHERE {_PROMPTS} AND origin IN (SELECT value FROM json_each(?))"
        return _places(self.db.rows(sql, str(list(origins))))

    def prompts_in(self, branch: int) -> list[Place]:
        sql = f"{_PLACES} WHERE id BETWEEN ? AND ? AND +{_PROMPTS} AND origin != 0"
        return _places(self.db.rows(sql, *id_range(branch)))

    def latest_in(self, branch: int, end: int, role: Role, limit: int) -> list[Place]:
        sql = f"{_PLACES} WHERE id BETWEEN ? AND ? AND start + size <= ? AND +role = ? ORDER BY id DESC LIMIT ?"
        return _places(self.db.rows(sql, *id_range(branch), end, role, limit))

    def last_failed_call(self, low: int, high: int) -> int:
        """Among the results with such ids; 0 if there is none."""
        where = "id BETWEEN ? AND ? AND has_failed AND since_call AND NOT is_aside"
        sql = f"SELECT id - since_call FROM messages WHERE {where} ORDER BY id DESC LIMIT 1"
        return int(self.db.value(sql, low, high) or 0)

    def spoken(self) -> list[int]:
        """The ids of all prose and notes but forks' copies, the latest first."""
        where = "role IN ('user', 'agent', 'assistant', 'summary', 'note') AND NOT is_copy"
        return [row[0] for row in self.db.rows(f"SELECT id FROM messages WHERE {where} ORDER BY time DESC")]

    def begun_by_clear(self, since: int) -> set[int]:
        return self._branch_ids("cleared_at > 0 AND cleared_at >= ?", since)

    def first_own(self, low: int, high: int, end: int) -> int:
        """A title comes only where there is nothing else."""
        sql = "SELECT id FROM messages WHERE id BETWEEN ? AND ? AND start + size <= ? AND NOT is_copy"
        sql += " ORDER BY role = 'summary', id LIMIT 1"
        return int(self.db.value(sql, low, high, end) or 0)

    def has_said(self, branch: int, since: int, until: int) -> bool:
        """Whether a message of its own is from that time."""
        where = "id BETWEEN ? AND ? AND time BETWEEN ? AND ? AND NOT is_copy AND role NOT IN ('summary', 'event')"
        return bool(self.db.row(f"SELECT 1 FROM messages WHERE {where} LIMIT 1", *id_range(branch), since, until))

    def taint(self, branches: Iterable[int]) -> None:
        self.db.run_many("UPDATE branches SET tainted = 1 WHERE id = ?", [(each,) for each in branches])

    def tainted(self) -> list[int]:
        return sorted(self._branch_ids("tainted"))

    def clear_taint(self, branch: int) -> None:
        self.db.run("UPDATE branches SET tainted = 0 WHERE id = ?", branch)

    def places(self, ids: Sequence[int]) -> list[Place]:
        return _places(self._among(_PLACES, ids))

    def _among(self, select: str, ids: Sequence[int]) -> list[Any]:
        """One statement serves for any number of ids, and so is compiled once."""
        return self.db.rows(f"{select} WHERE id IN (SELECT value FROM json_each(?))", str(list(ids)))

    def span(self, low: int, high: int, end: int, limit: int = -1, *, backwards: bool = False) -> list[Place]:
        """Messages with ids from `low` to `high` that lie in the stream's first `end` bytes."""
        order = "DESC" if backwards else "ASC"
        sql = f"{_PLACES} WHERE id BETWEEN ? AND ? AND start + size <= ? ORDER BY id {order} LIMIT ?"
        return _places(self.db.rows(sql, low, high, end, limit))

    def results(self, low: int, high: int, end: int, first_call: int, last_call: int) -> list[Place]:
        """Among those same messages, the results of these calls."""
        where = "id BETWEEN ? AND ? AND start + size <= ? AND since_call AND id - since_call BETWEEN ? AND ?"
        return _places(self.db.rows(f"{_PLACES} WHERE {where}", low, high, end, first_call, last_call))

    def has_item(self, number: int) -> bool:
        return bool(self.db.row(f"SELECT 1 FROM messages WHERE {_OF_ITEM}", number))

    def messages_of(self, owners: Iterable[int]) -> list[int]:
        """Of branches, notes and items. A thread is numbered after its first item, and its others are not meant."""
        own = "SELECT id FROM messages WHERE id BETWEEN ? AND ? AND (size > 0 OR start = 0)"
        sql = f"{own} UNION ALL SELECT id FROM messages WHERE {_OF_ITEM}"
        return [row[0] for owner in owners for row in self.db.rows(sql, *id_range(owner), owner)]

    def drop(self, owners: Collection[int], messages: Iterable[int]) -> None:
        with self.db.transaction():
            self.db.run_many("DELETE FROM messages WHERE id = ?", [(each,) for each in messages])
            gone = self._among("SELECT id FROM (SELECT id FROM branches WHERE tags != '')", list(owners))
            self.db.run_many("DELETE FROM branches WHERE id = ?", gone)
            self.db.run_many("DELETE FROM states WHERE id = ?", gone)
            self.work.drop(owners)

    def save(
        self,
        progress: Progress,
        readings: Collection[Reading] = (),
        places: Iterable[Place] = (),
        work: Rows | None = None,
    ) -> None:
        rows = [
            (
                *(
                    each.id,
                    each.seen,
                    each.parsed,
                    each.count,
                    each.tags,
                    each.is_retagged,
                    each.tainted,
                    each.born or LATEST,
                ),
                *(getattr(each.overview, name) for name in _ASKED_FOR),
                msgspec.msgpack.encode(each.overview),
            )
            for each in readings
        ]
        # A fork marks only some of its copies, and so shows late that those before them are copies too.
        copied = [(*id_range(each.id), each.overview.copied_until) for each in readings if each.overview.copied_until]
        with self.db.transaction():
            self.db.run_many(f"INSERT OR REPLACE INTO branches VALUES (?{', ?' * (len(_ASKED_FOR) + 8)})", rows)
            self.db.run_many(
                "INSERT OR REPLACE INTO states VALUES (?, ?)", [(each.id, each.state) for each in readings]
            )
            self.db.run_many(f"INSERT INTO messages VALUES (?{', ?' * 11})", map(_row, places))
            sql = "UPDATE messages SET is_copy = 1 WHERE id BETWEEN ? AND ? AND start < ? AND NOT is_copy"
            self.db.run_many(sql, copied)
            self.work.save(work := work or Rows())
            self.db.run_many("UPDATE messages SET since_call = id - ?2 WHERE id = ?1", work.answered_early)
            self.db.run("UPDATE progress SET seq = ?, highest = ?, batch = ?, dropped = ?, purged = ?", *progress)
