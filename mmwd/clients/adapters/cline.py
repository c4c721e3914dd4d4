"""Cline's CLI: sessions/<session>/<session>.messages.json, which is rewritten whole, beside the manifest
<session>.json.

They are kept as lines, of named fields only. The last line with an id counts:

    {"type": "session", "id", "timestamp", "cwd", "data"}
    {"type": "message", "id", "timestamp", "cwd", "data"}
    {"type": "removed", "id"}

A sub-agent has a document in its parent's folder, and is a session of its own.
"""

import os
import re
import shlex
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from mmwd import clock
from mmwd.clients.base import Client, is_folder
from mmwd.clients.numbered import spans_in_numbered
from mmwd.clients.rows import Listed, Row, Table, to_line, to_record
from mmwd.clients.setup import Setup, moved
from mmwd.clients.work import tools
from mmwd.clients.work.actions import Action, Delegate, Edit, FileEdit, Plan, Read, Replacement, Search, Shell, Web
from mmwd.clients.work.messages import Call, Mark, Message, Outcome, Prompt, Prose, Result, flatten
from mmwd.clients.work.records import (
    Follower,
    Overview,
    Record,
    Stream,
    Tokens,
    Undo,
    Usage,
    count,
    digest,
    fields,
    objects,
    picked,
    string,
)
from mmwd.errors import MmwdError
from mmwd.texts import tr

_SUFFIX = ".messages.json"
_VERSION = 1
_MAX_DOCUMENT_BYTES = 256 << 20
_MESSAGE_FIELDS = ("role", "content", "ts", "modelInfo", "metrics")
_MESSAGE_NOTES = ("kind", "displayRole", "displayOnly", "userRunSpan", "summary")
_MANIFEST_FIELDS = ("source", "started_at", "provider", "model", "enable_tools", "enable_spawn", "enable_teams")
_MODE_NOTICE = re.compile(r"<mode_notice>.*?(?:</mode_notice>|\Z)", re.DOTALL)
_WRAPPER = re.compile(r'<user_command slash="([^"]{1,200})">|<user_input\b[^<>]{0,200}>|</user_(?:input|command)>')
_WRAPPED = re.compile(r"(<user_(input|command)\b[^<>]{0,200}>)(.*)(</user_\2>)", re.DOTALL)
_NOT_TYPED = ("[TASK RESUMPTION]", "The user approved switching to act mode.")
_EXIT_CODE = re.compile(r"Command exited with code (\d{1,3})")
_REMOTE = re.compile(rb'"remote":"([^"\\]{1,500})"')


def _listed(arguments: tools.Arguments, *names: str) -> list[str]:
    """Most tools take several things at once, each a string or an object."""
    given: Any = next((arguments[name] for name in (*names, "input") if name in arguments), [])
    return [
        tools.text(each, "path", "url") or " ".join(flatten(each).split("\n"))
        if isinstance(each, dict)
        else flatten(each)
        for each in (given if isinstance(given, list) else [given])
    ]


def _edit(arguments: tools.Arguments) -> Action:
    change = Replacement(tools.text(arguments, "old_text"), tools.text(arguments, "new_text"))
    is_new = not change.old and arguments.get("insert_line") is None
    return Edit([FileEdit(tools.text(arguments, "path"), "written" if is_new else "edited", [change])])


_TOOLS: tools.Tools = {
    "run_commands": lambda given: Shell("\n".join(_listed(given, "commands", "command"))),
    "read_files": lambda given: Read(", ".join(_listed(given, "files", "file_paths", "paths", "path"))),
    "search_codebase": lambda given: Search(" ".join(_listed(given, "queries", "query"))),
    "fetch_web_content": lambda given: Web(" ".join(_listed(given, "requests", "url"))),
    "spawn_agent": lambda given: Delegate(tools.text(given, "task")),
    "submit_and_exit": lambda given: Plan(tools.text(given, "summary")),
    "editor": _edit,
    "apply_patch": tools.patch,
    "ask_question": tools.ask,
}


class _Line(msgspec.Struct, gc=False):
    type: str = ""
    id: str = ""
    timestamp: str = ""
    cwd: Any = None
    data: Any = None


_decode_line = msgspec.json.Decoder(_Line).decode


def _unwrapped(block: Any) -> Any:
    """The tags around a prompt are stored apart from it, so that no secret runs into one and no mask covers one."""
    found = _WRAPPED.fullmatch(string(fields(block).get("text")))
    return block | {"text": found[3], "tags": [found[1], found[4]]} if found else block


def _wrapped(data: dict[str, Any]) -> dict[str, Any]:
    """A message as the client writes it."""
    if not isinstance(data.get("content"), list):
        return data
    blocks = [dict(block) for block in objects(data["content"])]
    for block in blocks:
        if isinstance(tags := block.pop("tags", None), list):
            block["text"] = string(block.get("text")).join(map(string, tags[:2]))
    return data | {"content": blocks}


def _time(message: dict[str, Any]) -> int:
    return when if type(when := message.get("ts")) is int and 0 < when < clock.LATEST else 0


def _result(block: dict[str, Any]) -> Result:
    """Its content is a list of outcomes, or one as JSON inside a string, or plain blocks."""
    content = block.get("content")
    if isinstance(content, str) and content.startswith("{"):
        try:
            content = [msgspec.json.decode(content)]
        except (ValueError, RecursionError):
            content = block["content"]
    outcomes = objects(content)
    texts = [
        each.get("result") or each.get("error") or each.get("content") or each
        for each in outcomes
        if each.get("result") != "" or each.get("error")
    ]
    text = flatten(texts if outcomes else content)
    errors = " ".join(string(each.get("error")) for each in outcomes)
    has_failed = block.get("is_error") or any(each.get("success") is False or each.get("isError") for each in outcomes)
    outcome: Outcome = "failed" if has_failed else "ok"
    if block.get("is_error") and re.search("not approved|rejected by|denied by", text[:500]):
        outcome = "refused"
    exited = _EXIT_CODE.search(errors)
    spans = spans_in_numbered(text.partition("```diff\n")[2]) if block.get("name") == "editor" else []
    exit_code = int(exited[1]) if exited else None
    return Result(
        string(block.get("tool_use_id")), text, outcome, exit_code=exit_code, spans={"": spans} if spans else None
    )


def _from_user(text: str, images: int, notes: dict[str, Any]) -> list[Message]:
    text = _WRAPPER.sub(lambda found: f"/{found[1]} " if found[1] else "", _MODE_NOTICE.sub("", text)).strip()
    if notes.get("kind") == "compaction_summary":
        return [Prose(string(notes.get("summary")) or text, "summary")]
    if notes.get("kind") or notes.get("displayRole") == "system" or text.startswith(_NOT_TYPED):
        return [Mark("injected", text)]
    return [Prompt(text, images=images)] if text or images else []


def _said(data: dict[str, Any]) -> list[Message] | None:
    content, notes = data.get("content"), fields(data.get("metadata"))
    if data.get("role") not in ("user", "assistant") or not isinstance(content, str | list):
        return None
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)
    text = "\n".join(filter(None, (string(block.get("text")) for block in blocks)))
    if notes.get("displayRole") == "error":
        return [Mark("api_error", text)]
    if data["role"] == "user":
        results = [_result(block) for block in blocks if block.get("type") == "tool_result"]
        return [*results, *_from_user(text, sum(block.get("type") == "image" for block in blocks), notes)]
    messages: list[Message] = []
    for block in blocks:
        if block.get("type") == "tool_use":
            messages.append(tools.call(_TOOLS, string(block.get("id")), string(block.get("name")), block.get("input")))
        elif words := tools.text(block, "text", "thinking"):
            messages.append(Prose(words, "thinking" if block.get("type") == "thinking" else "assistant"))
    return messages


class _Follower(Follower):
    def follow(self, record: Record, overview: Overview, stream: Stream) -> list[Message]:
        line: _Line = record.detail
        data = fields(line.data)
        if line.type == "session":
            overview.parent, overview.is_agent = tools.text(data, "parent", "forked_from"), "parent" in data
            is_renamed, overview.name = overview.name != data.get("title"), string(data.get("title"))
            return record.messages * is_renamed
        if line.type == "removed" and (start := self.offset_of(line.id)) is not None:
            record.undo = Undo(start, start + 1)
        self.is_new(line.id, record.offset)
        kept = []
        for number, message in enumerate(record.messages):  # A message is written again when a part is added to it.
            call = message.id if isinstance(message, Call) else message.call if isinstance(message, Result) else ""
            message.origin, message.variant = f"{line.id}/{record.when}", number
            message.is_copy = bool(overview.parent) and 0 < record.when < overview.opened
            message.role = "agent" if overview.is_agent and message.role == "user" else message.role
            if isinstance(message, Prompt | Prose):
                message.slot = digest(f"{line.id}/{number}")
                message.claims = (message.slot,)
            if self.is_new(f"{line.id}/{message.role}/{call or zlib.crc32(message.text.encode())}", record.offset):
                kept.append(message)
        return kept


class _Document(Table):
    def __init__(self, path: Path) -> None:
        if path.stat().st_size > _MAX_DOCUMENT_BYTES:
            raise MmwdError(tr("It is over 256 MiB, which is more than mmwd reads of one document."))
        document, owner = to_record(path.read_bytes()), path.parent.name
        if count(document.get("version")) > _VERSION:
            raise MmwdError(
                tr("A newer {title} keeps sessions there, which this mmwd cannot read. Upgrade mmwd.", title="Cline")
            )
        beside = path.with_name(f"{owner}.json")
        manifest = to_record(beside.read_bytes()) if beside.is_file() else {}
        self._folder, stem = string(manifest.get("cwd")), path.name.removesuffix(_SUFFIX)
        if not (isinstance(document.get("messages"), list) and is_folder(self._folder)):
            raise MmwdError(
                tr(
                    "It or {manifest} beside it is not whole. Replace them with good copies, or move them away.",
                    manifest=beside.name,
                )
            )
        self._session = owner if stem == owner else string(document.get("sessionId")) or f"{owner}__{stem}"
        self._messages = {_name_of(each, at): each for at, each in enumerate(objects(document["messages"]))}
        self._about = self._described(manifest, "" if stem == owner else owner)

    def _described(self, manifest: dict[str, Any], parent: str) -> dict[str, Any]:
        notes, about = fields(manifest.get("metadata")), picked(manifest, *_MANIFEST_FIELDS)
        git, title = fields(notes.get("git")), string(notes.get("title"))
        # Unless a person names the session, its title is the start of its first prompt.
        is_named = not parent and title.removesuffix("...")[:40] not in string(manifest.get("prompt"))
        more = {"remote": git.get("url"), "branch": git.get("branch"), "title": title * is_named, "parent": parent}
        more["forked_from"] = "" if parent else fields(notes.get("fork")).get("forkedFromSessionId")
        return about | {name: value for name, value in more.items() if string(value)}

    def sessions(self) -> list[Listed]:
        return [Listed(self._session, 0, 0)]

    def folders(self, session: str) -> list[str]:
        return [self._folder]

    def versions(self, session: str) -> dict[str, int]:
        rows = {self._session: self._about, **self._messages}
        return {name: zlib.crc32(to_line(row)) for name, row in rows.items()}

    def row(self, session: str, row: str, *, is_update: bool) -> Row:
        if row == self._session:
            began = string(self._about.get("started_at"))
            return Row({"type": "session", "id": row, "timestamp": began, "cwd": self._folder, "data": self._about})
        message = self._messages[row]
        data, notes = picked(message, *_MESSAGE_FIELDS), picked(fields(message.get("metadata")), *_MESSAGE_NOTES)
        if isinstance(data.get("content"), list):
            data["content"] = list(map(_unwrapped, data["content"]))
        when = {"timestamp": clock.to_iso(_time(message))} if _time(message) else {}
        return Row(
            {
                "type": "message",
                "id": row,
                **when,
                "cwd": self._folder,
                "data": data | ({"metadata": notes} if notes else {}),
            }
        )

    def name_of(self, record: dict[str, Any]) -> str:
        return "" if record.get("type") == "removed" else str(record.get("id", ""))

    def removal(self, row: str) -> dict[str, Any]:
        return {"type": "removed", "id": row}

    def stage(self, record: dict[str, Any]) -> object:
        return len(objects(fields(record.get("data")).get("content")))


def _name_of(message: dict[str, Any], number: int) -> str:
    return string(message.get("id")) or str(number)


class Cline(Client):
    name = "cline"
    title = "Cline"
    variable = "CLINE_SESSION_DATA_DIR"
    other_variables = ("CLINE_DATA_DIR", "CLINE_DIR")
    default_folder = ".cline/data/sessions"
    follower = _Follower
    is_converted = True
    setting_kinds = frozenset({"session"})
    structure_keys = frozenset(b"provider kind displayRole".split())

    def setups(self) -> list[Setup]:
        folder = moved("CLINE_DIR", Path.home() / ".cline")
        usual = moved("CLINE_DATA_DIR", folder / "data") / "settings/cline_mcp_settings.json"
        return [
            Setup(self.name, self.title, folder, moved("CLINE_MCP_SETTINGS_PATH", usual), "cline", is_strict_json=True)
        ]

    def named_folders(self, environment: Mapping[str, str]) -> list[str]:
        below = {self.variable: "", "CLINE_DATA_DIR": "sessions", "CLINE_DIR": "data/sessions"}
        return [os.path.join(named, below[name]) for name in below if (named := environment.get(name, "").strip())]

    def enters(self, relative: str) -> bool:
        return "/" not in relative

    def wants(self, relative: str) -> bool:
        return relative.endswith(_SUFFIX) and relative.count("/") == 1

    def holds_rows(self, relative: str) -> bool:
        return True

    @contextmanager
    def open_table(self, path: str) -> Iterator[Table]:
        yield _Document(Path(path))

    def session_in(self, records: list[Record]) -> str:
        return next((record.detail.id for record in records if record.kind == "session"), "")

    def remote(self, head: bytes) -> str:
        found = _REMOTE.search(head.partition(b"\n")[0]) if head.startswith(b'{"type":"session"') else None
        return found[1].decode(errors="replace") if found else ""

    def decode(self, line: bytes) -> Record:
        given = _decode_line(line)
        data, messages = fields(given.data), None
        if given.type == "message":
            messages = _said(_wrapped(data))
        elif given.type in ("session", "removed"):
            messages = [Prose(title, "summary")] if (title := string(data.get("title"))) else []
        when = _time(data) or clock.from_iso(given.timestamp)
        record = Record(given.type, when, messages or [], messages is not None, given, folder=string(given.cwd))
        record.git_branch, record.model = string(data.get("branch")), string(fields(data.get("modelInfo")).get("id"))
        if used := fields(data.get("metrics")):
            total, read, written, output = (
                count(used.get(f"{name}Tokens")) for name in ("input", "cacheRead", "cacheWrite", "output")
            )
            record.usage = Usage(given.id, Tokens(max(0, total - read - written), read, written, output))
        for message in record.messages if given.type == "message" else ():
            message.record = given.id
        return record

    def documents(self, root: Path, session: str, folder: str, lines: Iterable[bytes]) -> dict[Path, bytes]:
        """What the files here hold already stays as it is, with its secrets."""
        rows: dict[str, dict[str, Any]] = {}
        for record in map(to_record, lines):
            if record.get("type") == "removed":
                rows.pop(str(record.get("id")), None)
            elif data := fields(record.get("data")):
                rows[str(record.get("id"))] = data
        about, path, beside = (
            rows.pop(session, {}),
            root / session / f"{session}{_SUFFIX}",
            root / session / f"{session}.json",
        )
        document, manifest = (to_record(each.read_bytes()) if each.is_file() else {} for each in (path, beside))
        if path.is_file() and not isinstance(document.get("messages"), list):
            raise MmwdError(
                tr(
                    "{target} holds something else, and mmwd never overwrites. Move it away and restore again.",
                    target=path,
                )
            )
        held = {_name_of(each, at): each for at, each in enumerate(objects(document.get("messages")))}
        head = {"version": _VERSION, "updated_at": clock.to_iso(clock.now()), "agent": "lead", "sessionId": session}
        document = (
            head
            | document
            | {"messages": [held.get(name) or {"id": name} | _wrapped(row) for name, row in rows.items()]}
        )
        required = {"version": _VERSION, "session_id": session, "source": "cli", "pid": 0, "status": "completed"}
        required |= {"interactive": True, "started_at": head["updated_at"], "provider": "unknown", "model": "unknown"}
        required |= dict.fromkeys(("enable_tools", "enable_spawn", "enable_teams"), True)
        git = {"git": picked({"url": about.get("remote"), "branch": about.get("branch")}, "url", "branch")}
        known = picked(about, *_MANIFEST_FIELDS) | {"metadata": picked(about, "title") | git}
        # With a stale `messages_path` the client opens an empty session, and writes that over this one.
        here = {"cwd": folder, "workspace_root": folder, "messages_path": str(path)}
        return {path: to_line(document), beside: to_line(required | known | manifest | here)}

    def resume_command(self, session: str, folder: str) -> str:
        return f"cd {shlex.quote(folder)} && cline --id {shlex.quote(session)}"
