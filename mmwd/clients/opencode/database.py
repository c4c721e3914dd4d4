"""Make lines of the rows of sessions, in the tables of either version."""

import os
import re
import sqlite3
import zlib
from collections.abc import Iterable
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import Any

from mmwd import clock
from mmwd.clients.base import is_folder
from mmwd.clients.rows import Listed, Row, Table, to_line, to_record
from mmwd.clients.work.records import fields, objects, string
from mmwd.errors import MmwdError
from mmwd.texts import tr

_LIST = """
SELECT s.id, s.time_updated, p.time_updated, p.rowid, {changes},
       (SELECT time_updated FROM message WHERE session_id = s.id ORDER BY time_created DESC, id DESC LIMIT 1)
FROM session s LEFT JOIN part p ON p.rowid = (SELECT max(rowid) FROM part WHERE session_id = s.id)
"""
_CHANGES = "(SELECT seq FROM event_sequence WHERE aggregate_id = s.id)"
_TEXT_COLUMNS = {"project_id": "projectID", "parent_id": "parentID", "fork_session_id": "forkedFromID"} | {
    name: name for name in ("slug", "directory", "title", "version", "agent")
}
_JSON_COLUMNS = ("model", "permission", "revert")
_LIST_2 = """
SELECT s.id, s.time_updated, m.time_updated, m.rowid, {changes}
FROM session_v2 s LEFT JOIN session_message m
ON m.rowid = (SELECT rowid FROM session_message WHERE session_id = s.id ORDER BY seq DESC LIMIT 1)
"""
_LATER_TABLE = re.compile(r"session_v(?!2\Z)\d+")
_OUTPUT_FILE = re.compile(r"/(tool-output/tool_\w{1,64}|shell/\w{1,64}/sh_\w{1,64}\.out)(?:\]\s*)?\Z")
_REVERTED = "reverted/"  # Starts the name of the row which says that version 2 has deleted a message of version 1.
_BUSY_S = 0.1


def is_output_file(name: str) -> bool:
    return bool(_OUTPUT_FILE.fullmatch(f"/{name}")) and "]" not in name


def _inner(record: dict[str, Any], key: str) -> dict[str, Any]:
    return fields(record.get(key))


def _time(value: object) -> int:
    return value if isinstance(value, int) and 0 < value < clock.LATEST else 0


def _settled(content: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Of an answer that is still being written: all up to its last call that has begun, without output so far."""
    begun = [at for at, part in enumerate(content) if _inner(part, "state").get("status") not in (None, "streaming")]
    for part in content:
        if (state := _inner(part, "state")).get("status") == "running":
            part["state"] = {"status": "running", "input": state.get("input")}
    return content[: begun[-1] + 1] if begun else []


def _outputs(state: dict[str, Any]) -> list[str]:
    """Where a result that was cut short may name the file that has all of it."""
    texts = (string(each.get("text")) for each in objects(state.get("content")))
    return [string(_inner(state, "metadata").get("outputPath")), *texts]


class Database(Table):
    """Reads `session`, `message` and `part`; `session_v2`, `session_message` and `session_part`; `event_sequence`."""

    def __init__(self, path: str, name: str, title: str) -> None:
        self._name, self._title = name, title
        self._stamp = {} if name == "opencode" else {"client": name}
        self._path, self._opened = Path(path), os.stat(path).st_mtime_ns
        # With no log beside it the database is closed, and an ordinary reader would leave two files there.
        self._is_closed = not os.path.exists(f"{os.path.realpath(path)}-wal")
        address = f"{self._path.as_uri()}?mode=ro&immutable={self._is_closed:d}"
        self._db = sqlite3.connect(address, uri=True, timeout=_BUSY_S, isolation_level=None)
        self._db.row_factory = sqlite3.Row
        self._db.text_factory = lambda data: data.decode("utf-8", "replace")
        self._db.execute("BEGIN")
        self._tables = {row[0] for row in self._query("SELECT name FROM sqlite_master WHERE type = 'table'")}
        # Of the session whose versions were last asked for:
        self._messages: dict[str, sqlite3.Row] = {}
        self._entries: dict[str, sqlite3.Row] = {}

    def close(self) -> None:
        self._db.close()

    def _query(self, sql: str, *arguments: str) -> list[sqlite3.Row]:
        rows = self._db.execute(sql, arguments).fetchall()
        if self._is_closed and self._path.stat().st_mtime_ns != self._opened:
            raise MmwdError(
                tr("{title} wrote to it while it was being read. It will be read again.", title=self._title)
            )
        return rows

    def _own_row(self, session: str) -> sqlite3.Row | None:
        """Of the later version that has one."""
        tables = (name for name in ("session_v2", "session") if name in self._tables)
        return next((r for table in tables for r in self._query(f"SELECT * FROM {table} WHERE id = ?", session)), None)

    def _of_session(self, table: str, columns: str, session: str, order: str) -> list[sqlite3.Row]:
        """Version 1 has a `session_message` too, which is not yet the record."""
        if ("session_v2" if table == "session_message" else "session") not in self._tables:
            return []
        return self._query(f"SELECT {columns} FROM {table} WHERE session_id = ? ORDER BY {order}", session)

    @property
    def is_upgraded(self) -> bool:
        return "session_v2" in self._tables

    def entries_of(self, session: str) -> set[str] | None:
        """The ids of what version 2 holds of it; None if it does not know the session."""
        if not (self.is_upgraded and self._query("SELECT 1 FROM session_v2 WHERE id = ?", session)):
            return None
        return {row[0] for row in self._of_session("session_message", "id", session, "seq")}

    def sessions(self) -> list[Listed]:
        """A later version's table is listed as if it were a session, so that it is reported and the rest is read."""
        lists = [sql for table, sql in (("session", _LIST), ("session_v2", _LIST_2)) if table in self._tables]
        found = {name: Listed(name, 1, 0) for name in filter(_LATER_TABLE.fullmatch, self._tables)}
        if self._tables and not (lists or found) and self._path.name.startswith(self._name):
            lists = [_LIST]  # Which fails, and so says what is missing.
        for sql in lists:
            for row in self._query(sql.format(changes=_CHANGES if "event_sequence" in self._tables else "0")):
                mark = zlib.crc32(ascii(tuple(row)).encode(), found[row[0]].mark if row[0] in found else 0)
                found[row[0]] = Listed(row[0], mark, max(map(_time, row[1:3])))
        return list(found.values())

    def folders(self, session: str) -> list[str]:
        own = self._own_row(session)
        folder = own["directory"] if own else ""
        folder = folder.decode("utf-8", "replace") if isinstance(folder, bytes) else string(folder)
        return [folder] if is_folder(folder) else []

    def count(self, session: str) -> int:
        tables = ("message", "part", "session_message")
        return sum(row[0] for table in tables for row in self._of_session(table, "count(*)", session, "1"))

    def versions(self, session: str) -> dict[str, int]:
        if session in self._tables:
            raise MmwdError(
                tr(
                    "A newer {title} keeps sessions there, which this mmwd cannot read. Upgrade mmwd.",
                    title=self._title,
                )
            )
        if not (own := self.row(session, session, is_update=False)):
            return {}
        times = "id, time_created, time_updated"
        self._messages = {row["id"]: row for row in self._of_session("message", times, session, "time_created, id")}
        groups = {name: [row] for name, row in self._messages.items()}
        for row in self._of_session("part", "id, message_id, time_updated", session, "id"):
            groups.get(row["message_id"], []).append(row)
        rows = {row["id"]: _time(row["time_updated"]) for group in groups.values() for row in group}
        entries = {row["id"]: row for row in self._of_session("session_message", f"{times}, type", session, "seq")}
        # The upgrade adds notes of its own, with the times of the messages that they follow.
        times_before = {row["time_created"] for row in self._messages.values()}
        self._entries = {
            name: row
            for name, row in entries.items()
            if name not in self._messages
            and not (row["type"] in ("system", "synthetic") and row["time_created"] in times_before)
        }
        rows |= {f"{_REVERTED}{name}": 1 for name in self._reverted(entries)}
        rows |= {name: self._entry_version(row) for name, row in self._entries.items()}
        return {session: zlib.crc32(to_line(own.record)), **rows}

    def _entry_version(self, entry: sqlite3.Row) -> int:
        sql = "SELECT max(time_updated) FROM session_part WHERE message_id = ?"
        parts = self._query(sql, str(entry["id"]))[0][0] if "session_part" in self._tables else 0
        return max(_time(entry["time_updated"]), _time(parts))

    def _reverted(self, entries: dict[str, sqlite3.Row]) -> list[str]:
        """The last messages of version 1, if version 2 has since gone on without them."""
        prompted = max(
            (_time(row["time_created"]) for row in self._entries.values() if row["type"] == "user"), default=0
        )
        missing = list(takewhile(lambda name: name not in entries, reversed(self._messages)))[::-1]
        if not (missing and _time(self._messages[missing[-1]]["time_created"]) < prompted):
            return []
        # The upgrade itself leaves some out, such as a compaction's second half. A revert begins with a prompt.
        return list(dropwhile(lambda name: fields(self._message(name)).get("role") != "user", missing))

    def row(self, session: str, row: str, *, is_update: bool) -> Row | None:
        if row == session:
            return self._session(dict(own)) if (own := self._own_row(session)) else None
        if row in self._entries:
            return self._entry(self._entries[row])
        if str(row).startswith(_REVERTED):
            return Row({"type": "removed", "id": row.removeprefix(_REVERTED)})
        if row not in self._messages:
            return self._part(row, is_update)
        data = self._message(row)
        if isinstance(data, dict) and data.get("role") == "user":
            data.pop("summary", None)  # Diffs, which the client works out again after every step.
        when = clock.to_iso(_time(self._messages[row]["time_created"]))
        return Row({"type": "message", "id": row, "timestamp": when, "data": data})

    def _message(self, name: str) -> Any:
        return self._data(self._query("SELECT data FROM message WHERE id = ?", name)[0][0])

    def _entry(self, entry: sqlite3.Row) -> Row | None:
        name, created = entry["id"], _time(entry["time_created"])
        data = self._data(self._query("SELECT data FROM session_message WHERE id = ?", name)[0][0])
        if isinstance(data, dict) and entry["type"] == "assistant":
            sql = "SELECT data FROM session_part WHERE message_id = ? ORDER BY ordinal"
            if parts := self._query(sql, name) if "session_part" in self._tables else []:
                data["content"] = [self._data(part[0]) for part in parts]
            if "time" in data and not (_inner(data, "time").get("completed") or data.get("error")):
                if not (settled := _settled(objects(data.get("content")))):
                    return None
                data["content"] = settled
        elif entry["type"] == "compaction" and fields(data).get("status") == "running":
            return None
        states = (_inner(part, "state") for part in objects(fields(data).get("content")))
        told = [each for state in states if _inner(state, "metadata").get("truncated") for each in _outputs(state)]
        about = {"type": "entry", "id": name, "role": str(entry["type"]), "created": created}
        return Row({**about, **self._stamp, "timestamp": clock.to_iso(created), "data": data}, self._side_files(told))

    def _side_files(self, mentions: Iterable[str]) -> tuple[tuple[str, Path], ...]:
        saved = filter(None, (_OUTPUT_FILE.search(each[-300:]) for each in mentions))
        return tuple((each[1], self._path.parent / each[1]) for each in saved)

    def _data(self, text: str | bytes) -> Any:
        """A damaged row is kept as text."""
        data = text if isinstance(text, bytes) else str(text).encode()
        return to_record(data) or data.decode("utf-8", "replace")

    def _session(self, row: dict[str, Any]) -> Row:
        """Columns are picked by name, since others may hold the secret of a shared link."""
        row = {name: each.decode("utf-8", "replace") if isinstance(each, bytes) else each for name, each in row.items()}
        created = _time(row["time_created"])
        data = {name: row[column] for column, name in _TEXT_COLUMNS.items() if row.get(column) is not None}
        for name in _JSON_COLUMNS:
            data |= to_record(f'{{"{name}":{row[name]}}}'.encode()) if row.get(name) else {}
        about = {"type": "session", "id": row["id"], "created": created, "timestamp": clock.to_iso(created)}
        return Row({**about, "cwd": row["directory"], "data": {**data, "time": {"created": created}}})

    def _part(self, name: str, is_update: bool) -> Row | None:
        sql = "SELECT p.data, m.id, m.data FROM part p JOIN message m ON m.id = p.message_id WHERE p.id = ?"
        [(text, message_id, message_text)] = self._query(sql, name)
        data, message = self._data(text), to_record(str(message_text).encode())
        fields = data if isinstance(data, dict) else {}
        state, time = _inner(fields, "state"), _inner(fields, "time")
        is_streaming = "start" in time and "end" not in time and not _inner(message, "time").get("completed")
        if state.get("status") == "pending" or (is_streaming and message.get("role") == "assistant"):
            return None
        if state.get("status") == "running":  # Its output so far would be stored again with every new piece.
            data["state"] = state = {key: state[key] for key in ("status", "input", "time") if key in state}
        created = _time(self._messages[message_id]["time_created"])
        role = "summary" if message.get("summary") is True else str(message.get("role"))
        record = {"type": "part", "id": name, "messageID": message_id, "role": role, "created": created}
        if is_update and "compacted" in _inner(state, "time"):
            record["update"] = True
        side = self._side_files([str(_inner(state, "metadata").get("outputPath"))])
        return Row({**record, **self._stamp, "timestamp": clock.to_iso(created), "data": data}, side)

    def name_of(self, record: dict[str, Any]) -> str:
        """A part that version 2 has imported is no row of its own, nor is an entry that version 1 has no form for."""
        kind, name = record.get("type"), str(record.get("id", ""))
        is_in_entry = kind == "part" and str(record.get("messageID")) in self._entries
        is_left_out = kind == "entry" and record.get("role") not in ("user", "assistant") and name not in self._entries
        return "" if is_in_entry or is_left_out or kind == "removed" else name

    def removal(self, row: str) -> dict[str, Any]:
        """Nothing for a part that is gone with all of version 1's rows, while the session lives on in version 2."""
        is_moved = row.startswith("prt_") and bool(self._entries) and not self._messages
        return {} if is_moved or row.startswith(_REVERTED) else {"type": "removed", "id": row}

    def is_remnant(self, session: str) -> bool:
        """Version 2 deletes its own rows and the counter, but not what it was upgraded from."""
        if not self.is_upgraded or "event_sequence" not in self._tables or self._entries:
            return False
        return not self._query("SELECT 1 FROM event_sequence WHERE aggregate_id = ?", session)

    def stage(self, record: dict[str, Any]) -> object:
        data = _inner(record, "data")
        return _inner(data, "state").get("status"), "completed" in _inner(data, "time")
