"""The catalog's tables of work.

One turn may be held many times: by forks, by sub-agents that inherit it, and by each branch of its own transcript. It
counts only in the best holder, and the view `repeats` names the others. That is settled on asking, so it cannot go
stale when a holder comes or is forgotten.
"""

import posixpath
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import msgspec

from mmwd.clients.work.messages import Span
from mmwd.clients.work.records import Tokens
from mmwd.memory.index.work.rows import Change, Commit, Failure, GitRun, Rows, Turn
from mmwd.memory.store.sql.sqlite import Sqlite

SCHEMA = """
CREATE TABLE turns (
    branch INTEGER, number INTEGER, key INTEGER, start INTEGER, is_copy INTEGER, messages INTEGER, body BLOB,
    PRIMARY KEY (branch, number)
) WITHOUT ROWID;
CREATE INDEX turns_by_key ON turns (key);
CREATE TABLE file_changes (
    branch INTEGER, turn INTEGER, message INTEGER, time INTEGER, path TEXT, kind TEXT, spans BLOB, name INTEGER
);
CREATE INDEX file_changes_by_branch ON file_changes (branch);
CREATE INDEX file_changes_by_name ON file_changes (name);
CREATE TABLE commits (
    branch INTEGER, turn INTEGER, message INTEGER, time INTEGER, hash TEXT, subject TEXT, git_branch TEXT
);
CREATE INDEX commits_by_branch ON commits (branch);
CREATE INDEX commits_by_hash ON commits (hash);
CREATE TABLE failures (error INTEGER, time INTEGER, message INTEGER, branch INTEGER);
CREATE INDEX failures_by_error ON failures (error, time);
CREATE INDEX failures_by_branch ON failures (branch);
CREATE TABLE spent (
    branch INTEGER, turn INTEGER, slot INTEGER, model TEXT,
    messages INTEGER, input INTEGER, cache_read INTEGER, cache_write INTEGER, output INTEGER,
    PRIMARY KEY (branch, turn, slot, model)
) WITHOUT ROWID;
CREATE TABLE git_runs (first INTEGER PRIMARY KEY, last INTEGER, name TEXT, branch INTEGER);
CREATE INDEX git_runs_by_branch ON git_runs (branch);
CREATE TABLE replaced (id INTEGER, branch INTEGER, PRIMARY KEY (id, branch)) WITHOUT ROWID;
CREATE INDEX replaced_by_branch ON replaced (branch);
CREATE VIEW holdings AS
    SELECT key, branch, number, is_copy OR start < copied_until AS is_copy, is_agent, -turns.messages AS lack, born
    FROM turns JOIN branches ON id = branch;
CREATE VIEW repeats AS
    SELECT key, branch, number FROM holdings AS own WHERE EXISTS (
        SELECT 1 FROM holdings AS other WHERE other.key = own.key AND other.branch != own.branch
        AND (other.is_copy, other.is_agent, other.lack, other.born, other.branch)
            < (own.is_copy, own.is_agent, own.lack, own.born, own.branch)
    )
"""
_TABLES = ("turns", "file_changes", "commits", "failures", "spent", "git_runs", "replaced")
_AMONG = "branch IN (SELECT value FROM json_each(?))"
_COUNTS = "NOT EXISTS (SELECT 1 FROM repeats WHERE repeats.branch = own.branch AND number = own.turn)"
_SHARED_KEYS = "SELECT key FROM turns GROUP BY key HAVING count(*) > 1"
_CHANGE = "SELECT branch, turn, message, time, path, kind, spans FROM file_changes AS own"
_TOKENS = "sum(input), sum(cache_read), sum(cache_write), sum(output)"
_ADD_SPENT = ", ".join(f"{name} = {name} + excluded.{name}" for name in ("messages", *Tokens._fields))
_SHORTEST_HASH = 7

_decode_turn = msgspec.msgpack.Decoder(Turn).decode
_decode_spans = msgspec.msgpack.Decoder(list[Span]).decode


class Used(NamedTuple):
    """By a branch, of a model, in a slot of time."""

    branch: int
    slot: int
    model: str
    messages: int
    input: int
    cache_read: int
    cache_write: int
    output: int


def _name_of(path: str) -> int:
    return zlib.crc32(posixpath.basename(path).encode(errors="replace"))


def _change(row: Any) -> Change:
    return Change._make((*row[:-1], row[-1] and _decode_spans(row[-1])))


class WorkTables:
    def __init__(self, db: Sqlite) -> None:
        self._db = db

    def save(self, rows: Rows) -> None:
        db, encode = self._db, msgspec.msgpack.encode
        turns = [(t.branch, t.number, t.key, t.start, t.is_copy, t.messages, encode(t)) for t in rows.turns]
        changes = [(*each[:-1], each.spans and encode(each.spans), _name_of(each.path)) for each in rows.changes]
        db.run_many("INSERT OR REPLACE INTO turns VALUES (?, ?, ?, ?, ?, ?, ?)", turns)
        db.run_many("INSERT INTO file_changes VALUES (?, ?, ?, ?, ?, ?, ?, ?)", changes)
        db.run_many("INSERT INTO commits VALUES (?, ?, ?, ?, ?, ?, ?)", rows.commits)
        db.run_many("INSERT INTO failures VALUES (?, ?, ?, ?)", rows.failures)
        db.run_many(
            f"INSERT INTO spent VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET {_ADD_SPENT}",
            map(msgspec.structs.astuple, rows.spent),
        )
        db.run_many("INSERT OR REPLACE INTO git_runs VALUES (?, ?, ?, ?)", map(msgspec.structs.astuple, rows.git_runs))
        db.run_many("INSERT OR IGNORE INTO replaced VALUES (?, ?)", rows.replaced)

    def drop(self, branches: Collection[int]) -> None:
        for table in _TABLES:
            self._db.run(f"DELETE FROM {table} WHERE {_AMONG}", str(list(branches)))

    def _among(self, sql: str, branches: Iterable[int]) -> list[Any]:
        return self._db.rows(sql, str(list(branches)))

    def turns(self, branches: Iterable[int]) -> dict[int, list[Turn]]:
        """By branch, in order."""
        found: dict[int, list[Turn]] = defaultdict(list)
        for branch, body in self._among(
            f"SELECT branch, body FROM turns WHERE {_AMONG} ORDER BY branch, number", branches
        ):
            found[branch].append(_decode_turn(body))
        return found

    def turn(self, branch: int, number: int) -> Turn | None:
        body = self._db.value("SELECT body FROM turns WHERE branch = ? AND number = ?", branch, number)
        return _decode_turn(body) if body else None

    def turn_holding(self, branch: int, offset: int) -> Turn | None:
        """The last that began at or before that place in the stream."""
        sql = "SELECT body FROM turns WHERE branch = ? AND start <= ? ORDER BY number DESC LIMIT 1"
        return _decode_turn(body) if (body := self._db.value(sql, branch, offset)) else None

    def changes_in(self, branches: Iterable[int]) -> list[Change]:
        return list(map(_change, self._among(f"{_CHANGE} WHERE {_AMONG} ORDER BY time, message", branches)))

    def commits_in(self, branches: Iterable[int]) -> list[Commit]:
        return list(
            map(Commit._make, self._among(f"SELECT * FROM commits WHERE {_AMONG} ORDER BY time, message", branches))
        )

    def changes_to(self, ending: str) -> list[Change]:
        """Of the files whose paths are this, or end in it after a slash. The latest first, and each once."""
        where = f"name = ?1 AND (path = ?2 OR substr(path, -length(?2) - 1) = '/' || ?2) AND {_COUNTS}"
        rows = self._db.rows(f"{_CHANGE} WHERE {where} ORDER BY time DESC, message DESC", _name_of(ending), ending)
        return list(map(_change, rows))

    def commits_named(self, hash: str) -> list[Commit]:
        """Either may be the shorter."""
        sql = f"SELECT * FROM commits AS own WHERE hash >= ?1 AND hash < ?1 || 'g' AND {_COUNTS} ORDER BY time DESC"
        found = map(Commit._make, self._db.rows(sql, hash[:_SHORTEST_HASH]))
        return [each for each in found if each.hash.startswith(hash) or hash.startswith(each.hash)]

    def failures_with(self, errors: Iterable[int], before: int, limit: int) -> list[Failure]:
        """The latest first."""
        where = "error IN (SELECT value FROM json_each(?)) AND time < ?"
        sql = f"SELECT * FROM failures WHERE {where} ORDER BY time DESC, message DESC LIMIT ?"
        return list(map(Failure._make, self._db.rows(sql, str(list(errors)), before, limit)))

    def on_git_branch(self, name: str) -> list[int]:
        return [row[0] for row in self._db.rows("SELECT DISTINCT branch FROM git_runs WHERE name = ?", name)]

    def off_git_branch(self, name: str, branches: Iterable[int]) -> list[GitRun]:
        """Their runs on any other."""
        rows = self._db.rows(f"SELECT * FROM git_runs WHERE {_AMONG} AND name != ?", str(list(branches)), name)
        return [GitRun(*row) for row in rows]

    def used(self, first_slot: int, last_slot: int) -> list[Used]:
        """Each turn once."""
        repeated = f"SELECT branch, number FROM repeats WHERE key IN ({_SHARED_KEYS})"
        sql = (
            f"SELECT branch, slot, model, sum(messages), {_TOKENS} FROM spent "
            "WHERE slot BETWEEN ? AND ? AND (branch << 28 | turn) NOT IN (SELECT branch << 28 | number FROM "
            f"({repeated})) "
            "GROUP BY branch, slot, model"
        )
        return list(map(Used._make, self._db.rows(sql, first_slot, last_slot)))

    def tokens_in(self, branches: Iterable[int]) -> dict[int, Tokens]:
        """By branch, of the turns that count there."""
        sql = f"SELECT branch, {_TOKENS} FROM spent AS own WHERE {_AMONG} AND {_COUNTS} GROUP BY branch"
        return {row[0]: Tokens._make(row[1:]) for row in self._among(sql, branches)}
