"""OpenCode: rows in opencode.db, which also holds credentials and so is never copied.

Each session, message and part becomes a line, and another when it changes; the last line with an id counts:

    {"type": "session", "id", "created", "timestamp", "cwd", "data"}
    {"type": "message", "id", "timestamp", "data"}
    {"type": "part", "id", "messageID", "role", "created", "timestamp", "data"}
    {"type": "removed", "id"}

`data` is what `opencode export` gives for the row, and a part's `created` is its message's, which forks keep.
A part has `"update": true` when the client has only pruned it from the model's view.
"""

import os
import re
import shlex
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated, Any

import msgspec

from mmwd import clock
from mmwd.clients.base import Client, is_folder
from mmwd.clients.rows import Listed, Row, Table, to_line, to_record
from mmwd.clients.setup import Setup, moved, xdg_config
from mmwd.clients.work import tools
from mmwd.clients.work.messages import Call, Mark, Message, Outcome, Prompt, Prose, Result, flatten
from mmwd.clients.work.patches import spans_in
from mmwd.clients.work.records import (
    Follower,
    Overview,
    Record,
    Stream,
    Tokens,
    Undo,
    Usage,
    code,
    count,
    digest,
    fields,
    objects,
    string,
)
from mmwd.errors import MmwdError
from mmwd.texts import tr

_LIST = """
SELECT s.id, s.time_updated, p.time_updated, p.rowid, {changes},
       (SELECT time_updated FROM message WHERE session_id = s.id ORDER BY time_created DESC, id DESC LIMIT 1)
FROM session s LEFT JOIN part p ON p.rowid = (SELECT max(rowid) FROM part WHERE session_id = s.id)
"""
_CHANGES = "(SELECT seq FROM event_sequence WHERE aggregate_id = s.id)"
_TEXT_COLUMNS = {"project_id": "projectID", "parent_id": "parentID"} | {
    name: name for name in ("slug", "directory", "title", "version", "agent")
}
_JSON_COLUMNS = ("model", "permission", "revert")
_SILENT_PARTS = frozenset("step-start step-finish patch snapshot file agent retry compaction".split())
_TOOLS: tools.Tools = {
    **dict.fromkeys(("edit", "multiedit"), tools.edit),
    **dict.fromkeys(("patch", "apply_patch"), tools.patch),
    **dict.fromkeys(("grep", "glob", "list"), tools.search),
    **dict.fromkeys(("webfetch", "websearch", "codesearch"), tools.web),
    "bash": tools.shell,
    "read": tools.read,
    "write": tools.write,
    "task": tools.delegate,
    "todowrite": tools.todos,
    "question": tools.ask,
}
_MASK = re.compile(r"\*{4}")
_OUTPUT_FILE = re.compile(r"/tool-output/(tool_\w{1,64})\Z")
_UNTITLED = ("New session - ", "Child session - ")
_BUSY_S = 0.1


class _State(msgspec.Struct, gc=False):
    status: Any = None
    metadata: Any = None
    input: Any = None
    output: Any = None
    error: Any = None


class _Data(msgspec.Struct, gc=False):
    type: str = ""
    text: str = ""
    prompt: str = ""
    title: str = ""
    synthetic: bool | None = None
    ignored: bool | None = None
    tool: str = ""
    call: str = msgspec.field(default="", name="callID")
    parent: str = msgspec.field(default="", name="parentID")
    state: _State | None = None
    mime: Any = None
    files: Any = None
    error: Any = None
    tokens: Any = None
    model: Any = msgspec.field(default=None, name="modelID")
    revert: Any = None


class _Line(msgspec.Struct, gc=False):
    type: str = ""
    id: str = ""
    role: str = ""
    timestamp: str = ""
    created: Annotated[int, msgspec.Meta(ge=0, le=1 << 60)] = 0
    message: Any = msgspec.field(default=None, name="messageID")
    cwd: Any = None
    update: bool = False
    data: _Data = msgspec.field(default_factory=_Data)


_decode_line = msgspec.json.Decoder(_Line).decode


def _inner(record: dict[str, Any], key: str) -> dict[str, Any]:
    return fields(record.get(key))


def _time(value: object) -> int:
    return value if isinstance(value, int) and 0 < value < clock.LATEST else 0


class _Database(Table):
    """Reads the tables `session`, `message` and `part`, and the counters in `event_sequence`. No others."""

    def __init__(self, path: str) -> None:
        self._path, self._opened = Path(path), os.stat(path).st_mtime_ns
        # With no log beside it the database is closed, and an ordinary reader would leave two files there.
        self._is_closed = not os.path.exists(f"{os.path.realpath(path)}-wal")
        address = f"{self._path.as_uri()}?mode=ro&immutable={self._is_closed:d}"
        self._db = sqlite3.connect(address, uri=True, timeout=_BUSY_S, isolation_level=None)
        self._db.row_factory = sqlite3.Row
        self._db.text_factory = lambda data: data.decode("utf-8", "replace")
        self._db.execute("BEGIN")
        self._messages: dict[str, sqlite3.Row] = {}

    def close(self) -> None:
        self._db.close()

    def _query(self, sql: str, *arguments: str) -> list[sqlite3.Row]:
        rows = self._db.execute(sql, arguments).fetchall()
        if self._is_closed and self._path.stat().st_mtime_ns != self._opened:
            raise MmwdError(tr("OpenCode wrote to it while it was being read. It will be read again."))
        return rows

    def sessions(self) -> list[Listed]:
        tables = {row[0] for row in self._query("SELECT name FROM sqlite_master")}
        if "session" not in tables and not self._path.name.startswith("opencode"):
            return []
        rows = self._query(_LIST.format(changes=_CHANGES if "event_sequence" in tables else "0")) if tables else []
        return [Listed(row[0], zlib.crc32(ascii(tuple(row)).encode()), max(map(_time, row[1:3]))) for row in rows]

    def folders(self, session: str) -> list[str]:
        rows = self._query("SELECT CAST(directory AS TEXT) FROM session WHERE id = ?", session)
        return [folder for (folder,) in rows if is_folder(folder or "")]

    def count(self, session: str) -> int:
        sql = "SELECT count(*) FROM {} WHERE session_id = ?"
        return sum(self._query(sql.format(table), session)[0][0] for table in ("message", "part"))

    def versions(self, session: str) -> dict[str, int]:
        if not (own := self.row(session, session, is_update=False)):
            return {}
        sql = "SELECT id, time_created, time_updated FROM message WHERE session_id = ? ORDER BY time_created, id"
        self._messages = {row["id"]: row for row in self._query(sql, session)}
        groups = {name: [row] for name, row in self._messages.items()}
        for row in self._query(
            "SELECT id, message_id, time_updated FROM part WHERE session_id = ? ORDER BY id", session
        ):
            groups.get(row["message_id"], []).append(row)
        rows = {row["id"]: _time(row["time_updated"]) for group in groups.values() for row in group}
        return {session: zlib.crc32(to_line(own.record)), **rows}

    def row(self, session: str, row: str, *, is_update: bool) -> Row | None:
        if row == session:
            return next((self._session(dict(r)) for r in self._query("SELECT * FROM session WHERE id = ?", row)), None)
        if row not in self._messages:
            return self._part(row, is_update)
        data = self._data(self._query("SELECT data FROM message WHERE id = ?", row)[0][0])
        if isinstance(data, dict) and data.get("role") == "user":
            data.pop("summary", None)  # Diffs, which the client works out again after every step.
        when = clock.to_iso(_time(self._messages[row]["time_created"]))
        return Row({"type": "message", "id": row, "timestamp": when, "data": data})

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
        saved = _OUTPUT_FILE.search(str(_inner(state, "metadata").get("outputPath")))
        side = ((f"tool-output/{saved[1]}", self._path.parent / "tool-output" / saved[1]),) if saved else ()
        return Row({**record, "timestamp": clock.to_iso(created), "data": data}, side)

    def name_of(self, record: dict[str, Any]) -> str:
        return "" if record.get("type") == "removed" else str(record.get("id", ""))

    def removal(self, row: str) -> dict[str, Any]:
        return {"type": "removed", "id": row}

    def stage(self, record: dict[str, Any]) -> object:
        data = _inner(record, "data")
        return _inner(data, "state").get("status"), "completed" in _inner(data, "time")


def _result(call: str, state: _State) -> Result:
    """A command that fails has still completed, for the client."""
    text, about = flatten(state.output or state.error), fields(state.metadata)
    outcome: Outcome = "failed" if state.status == "error" or about.get("exit") else "ok"
    if state.status == "error" and ("rejected permission" in text or "dismissed this question" in text):
        outcome = "refused"
    elif about.get("interrupted") or (state.status == "error" and "aborted" in text):
        outcome = "interrupted"
    diffs = {string(each.get("filePath")): tools.text(each, "patch", "diff") for each in objects(about.get("files"))}
    spans = {path: spans_in(diff) for path, diff in (diffs or {"": string(about.get("diff"))}).items() if diff}
    return Result(
        call, text, outcome, exit_code=code(about.get("exit")), created=string(about.get("sessionId")), spans=spans
    )


def _part_messages(line: _Line) -> list[Message] | None:
    part = line.data
    match part.type:
        case "text" if part.synthetic or part.ignored:
            return []
        case "text" if line.role == "user":
            return [Prompt(part.text)]
        case "text" if line.role in ("assistant", "summary"):
            return [Prose(part.text, "summary" if line.role == "summary" else "assistant")]
        case "file" if line.role == "user" and string(part.mime).startswith("image/"):
            return [Prompt("", images=1)]
        case "reasoning":
            return [Prose(part.text, "thinking")]
        case "subtask":
            return [Prompt(part.prompt)]
        case "tool" if state := part.state:
            has_ended = state.status in ("completed", "error") or state.output or state.error
            return [
                tools.call(_TOOLS, part.call, part.tool, state.input),
                *[_result(part.call, state)] * bool(has_ended),
            ]
    return [] if part.type in _SILENT_PARTS else None


def _read_message(record: Record, line: _Line) -> None:
    if error := fields(line.data.error):
        told = string(fields(error.get("data")).get("message")) or string(error.get("name"))
        record.messages = [
            Mark("interrupted") if error.get("name") == "MessageAbortedError" else Mark("api_error", told)
        ]
    used = fields(line.data.tokens)
    cache, output = fields(used.get("cache")), count(used.get("output")) + count(used.get("reasoning"))
    tokens = Tokens(count(used.get("input")), count(cache.get("read")), count(cache.get("write")), output)
    record.model, record.usage = string(line.data.model), Usage(line.id, tokens) if any(tokens) else None


class _Follower(Follower):
    created: int = 0
    reverted: str = ""  # The first message that is taken back. Its rows stay until the next prompt.
    prompted: str = ""  # The message that holds the last prompt.
    stopped: str = ""  # The last that ended in an error.

    def follow(self, record: Record, overview: Overview, stream: Stream) -> list[Message]:
        line: _Line = record.detail
        if line.type == "session":
            overview.parent, overview.is_agent = line.data.parent, bool(line.data.parent)
            overview.name, self.created = line.data.title if record.messages else overview.name, line.created
            self._revert(record, string(fields(line.data.revert).get("messageID")))
        elif line.type == "removed" and (start := self.offset_of(line.id)) is not None:
            record.undo, self.reverted = Undo(start, start + 1), "" if line.id == self.reverted else self.reverted
        elif line.type == "message" and record.messages:
            self.stopped = line.id
        record.is_cut_short = bool(self.stopped) and line.message == self.stopped
        if record.usage and not self.is_new(repr(record.usage), record.offset):
            record.usage = None
        kept = [each for each in record.messages if not line.update and self._is_new(each, line, record.offset)]
        for prompt in (each for each in kept if isinstance(each, Prompt)):
            prompt.role = "agent" if overview.is_agent else "user"
            prompt.timing = "joined" if line.message == self.prompted else "between"
            self.prompted = string(line.message)
            self.is_new(line.id, record.offset)
            self.is_new(self.prompted, record.offset)
            if self.reverted and self.prompted >= self.reverted:  # Ids grow with time.
                record.undo = Undo(record.offset, record.offset + 1)
        return kept

    def _revert(self, record: Record, message: str) -> None:
        """A revert may be lifted, or moved. If a prompt ends it instead, its rows are removed next."""
        before, now = self.offset_of(self.reverted), self.offset_of(message)
        if now is not None and (before is None or now < before):
            record.undo = Undo(now, record.offset)
        elif before is not None and now != before:
            record.undo = Undo(before, now or record.offset, is_lifted=True)
        self.reverted = message

    def _is_new(self, message: Message, line: _Line, offset: int) -> bool:
        call = message.id if isinstance(message, Call) else message.call if isinstance(message, Result) else ""
        content = call or zlib.crc32(message.text.encode())
        if line.type == "part":  # A fork gives everything a new id, but keeps the times.
            message.origin, message.variant = f"{line.created}/{content}", len(message.role)
            message.is_copy = line.created < self.created
            if isinstance(message, Prompt | Prose):
                message.slot = digest(line.id)
                message.claims = (message.slot,)
        return self.is_new(f"{line.id}/{message.role}/{content}", offset)


def _without_void_reasoning(messages: Iterable[dict[str, Any]]) -> None:
    """Anthropic's signature on reasoning covers all that is before it, so a mask voids it, and OpenCode then stops."""
    is_masked = False
    for message in messages:
        kept = []
        for part in message["parts"]:
            is_masked = is_masked or bool(_MASK.search(flatten(list(part.values()))))
            if not (is_masked and part.get("type") == "reasoning" and "anthropic" in _inner(part, "metadata")):
                kept.append(part)
        message["parts"] = kept


class OpenCode(Client):
    name = "opencode"
    title = "OpenCode"
    variable = "XDG_DATA_HOME"
    below_variable = "opencode"
    default_folder = ".local/share/opencode"
    other_variables = ("OPENCODE_DB",)
    follower = _Follower
    echo_kinds = frozenset({"session"})
    setting_kinds = frozenset({"message"})
    structure_keys = frozenset(b"tool callID messageID parentID projectID providerID modelID".split()) | frozenset(
        b"slug agent variant permission action reason snapshot hash".split()
    )
    has_database = is_converted = True

    def setups(self) -> list[Setup]:
        config = xdg_config() / "opencode/opencode.jsonc"
        return [
            Setup(
                self.name,
                self.title,
                config.parent,
                config if config.exists() else config.with_suffix(".json"),
                "opencode",
                traces=(moved(self.variable, Path.home() / ".local/share") / self.below_variable,),
                table="mcp",
                kind="local",
                is_command_list=True,
                variables_key="environment",
                reference=r"\{env:(?P<name>\w+)\}",
                project_files=(
                    "opencode.json",
                    "opencode.jsonc",
                    ".opencode/opencode.json",
                    ".opencode/opencode.jsonc",
                ),
                merges=True,
            )
        ]

    def named_folders(self, environment: Mapping[str, str]) -> list[str]:
        """A bare name in OPENCODE_DB means a file in the usual folder, where it is found anyway."""
        database = environment.get("OPENCODE_DB", "").strip()
        elsewhere = [os.path.dirname(database)] if os.path.isabs(database) and os.path.isfile(database) else []
        return [*elsewhere, *super().named_folders(environment)]

    def enters(self, relative: str) -> bool:
        return False

    def wants(self, relative: str) -> bool:
        return relative.endswith(".db") and "/" not in relative

    def session_in(self, records: list[Record]) -> str:
        return next((record.detail.id for record in records if record.kind == "session"), "")

    def holds_rows(self, relative: str) -> bool:
        return True

    @contextmanager
    def open_table(self, path: str) -> Iterator[Table]:
        try:
            with closing(_Database(path)) as database:
                yield database
        except sqlite3.Error as error:
            raise MmwdError(
                tr("SQLite cannot read it ({error}). If OpenCode itself can, upgrade mmwd.", error=error)
            ) from error

    def decode(self, line: bytes) -> Record:
        given = _decode_line(line)
        messages: list[Message] | None = [] if given.type in ("session", "message", "removed") else None
        if given.type == "part":
            messages = _part_messages(given)
        elif given.type == "session" and given.data.title and not given.data.title.startswith(_UNTITLED):
            messages = [Prose(given.data.title, "summary")]
        record = Record(given.type, clock.from_iso(given.timestamp), messages or [], messages is not None, given)
        record.folder = string(given.cwd)
        if given.type == "message":
            _read_message(record, given)
        elif given.data.type == "patch" and isinstance(given.data.files, list):
            record.changed = tuple(filter(None, map(string, given.data.files)))
        for message in record.messages if given.type != "session" else ():
            message.record = given.id
        return record

    def owns(self, stream: Stream) -> bool:
        return bool(_OUTPUT_FILE.fullmatch(f"/{stream.name}"))

    def place(self, root: Path, stream: Stream, folder: str, started: int) -> Path:
        if stream.name:
            return root / "tool-output" / stream.name.rpartition("/")[2]
        return root / "mmwd-restored" / f"{stream.session}.json"

    def to_import(self, session: str, lines: Iterable[bytes]) -> bytes:
        rows: dict[str, dict[str, Any]] = {}
        for record in map(to_record, lines):
            if record.get("type") == "removed":
                rows.pop(str(record.get("id")), None)
            elif _inner(record, "data"):
                rows[str(record.get("id"))] = record
        if session not in rows:
            raise MmwdError(
                tr("That session's own record is missing, so OpenCode cannot import it. Use `mmwctl show`.")
            )
        info = rows[session]["data"] | {"id": session}
        info["time"] = _inner(info, "time") | {"updated": clock.now()}
        messages: dict[str, dict[str, Any]] = {}
        for name, record in rows.items():
            data = record["data"] | {"id": name, "sessionID": session}
            if record.get("type") == "message":
                messages[name] = {"info": data, "parts": []}
            elif owner := messages.get(str(record.get("messageID"))):
                owner["parts"].append(data | {"messageID": record["messageID"]})
        _without_void_reasoning(messages.values())
        return to_line({"info": info, "messages": list(messages.values())})

    def resume_command(self, session: str, folder: str) -> str:
        return f"cd {shlex.quote(folder)} && opencode --session {shlex.quote(session)}"

    def command_after_restore(self, session: str, folder: str, file: str) -> str:
        importing = f"opencode import {shlex.quote(file)}"
        return f"cd {shlex.quote(folder)} && {importing} && opencode --session {shlex.quote(session)}"
