"""Gemini CLI: tmp/<project>/chats/session-<time>-<id>.jsonl, in which a line may replace an earlier one.

Older versions rewrote one .json document. That is kept as the lines which the client itself converts it to.
"""

import hashlib
import itertools
import os
import re
import shlex
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from mmwd import clock
from mmwd.clients.base import (
    HEAD_BYTES,
    Client,
    Message,
    Outline,
    Record,
    Role,
    Stream,
    flatten,
    head_of,
    is_folder,
    is_new,
)
from mmwd.clients.lines import read_line
from mmwd.clients.rows import Listed, Row, Table, to_line, to_record
from mmwd.errors import MmwdError
from mmwd.texts import tr

_WANTED = re.compile(r"[^/]+/(?:chats/(?:[^/]+\.jsonl?|[^/]+/[^/]+\.jsonl)|tool-outputs/session-[^/]+/[^/]+\.txt)")
_SESSION_ID = re.compile(rb'"sessionId": ?"([\w.-]{1,128})"')
_LAST_UPDATED = re.compile(rb'"lastUpdated": ?"([^"]{10,40})"')
_WORKSPACE = re.compile(rb'Workspace Directories:\*\*((?:\\n  - [^\\"\n]{1,4096})++)')
_DIRECTORIES = re.compile(rb'"directories": ?(\[(?:"(?:[^"\\\n]|\\.)*+",? ?)*+\])')
_PATH = re.compile(rb'(?<![\w./])/[^\s"\\`\'<>]{1,512}')
_INJECTED = re.compile(r"<(session_context|hook_context)>.*?(?:</\1>|\Z)", re.DOTALL)
_OUTPUT_TAG = re.compile(r"\n?</untrusted_context>|<untrusted_context>\n?")
_MCP_TOOL = re.compile(r"(\S{1,128}) \((\S{1,128}) MCP Server\)")
_MARKER = ".project_root"
_MAX_DOCUMENT_BYTES = 256 << 20
_MAX_GUESSES = 500
_STALE_MS = clock.DAY // 2  # The shortest retention that the client accepts is a day.


class _Call(msgspec.Struct, rename="camel", gc=False):
    id: str | None = None
    name: str = ""
    display_name: str | None = None
    args: Any = None
    result: Any = None


class _Line(msgspec.Struct, rename="camel", gc=False):
    id: str = ""
    type: str = ""
    timestamp: str | None = None
    content: Any = None
    display_content: Any = None
    thoughts: list[dict[str, Any]] | None = None
    tool_calls: list[_Call] | None = None
    session_id: str | None = None
    start_time: str | None = None
    kind: str | None = None
    summary: str | None = None
    messages: "list[_Line] | None" = None
    set: "_Line | None" = msgspec.field(default=None, name="$set")
    patch: msgspec.Raw = msgspec.field(default=msgspec.Raw(), name="$patch")
    rewind_to: str | None = msgspec.field(default=None, name="$rewindTo")


_decode_line = msgspec.json.Decoder(_Line).decode


def _parts(content: Any) -> list[dict[str, Any]]:
    listed = content if isinstance(content, list) else [content]
    return [part if isinstance(part, dict) else {"text": part} for part in listed]


def _output(parts: list[dict[str, Any]]) -> str:
    answers = (part.get("functionResponse") for part in parts)
    text = flatten([answer.get("response") for answer in answers if isinstance(answer, dict)])
    return _OUTPUT_TAG.sub("", text or flatten([part.get("text") for part in parts]))


def _tool_name(call: _Call) -> str:
    """Older versions name an MCP tool's server only on the screen."""
    shown = _MCP_TOOL.fullmatch(call.display_name or "")
    return f"mcp_{shown[2]}_{shown[1]}" if shown else call.name


def _said(line: _Line) -> list[Message]:
    """Function calls and responses among the content are left out: `toolCalls` has them too."""
    if line.type not in ("user", "gemini"):
        return []
    parts = _parts(line.display_content or line.content)
    text = _INJECTED.sub("", flatten([part.get("text") for part in parts if not part.get("thought")])).strip()
    role: Role = "summary" if "<state_snapshot>" in text[:4096] else "user" if line.type == "user" else "assistant"
    thoughts = flatten([[each.get("subject"), each.get("description")] for each in line.thoughts or ()])
    messages = [Message("thinking", thoughts, line.id), Message(role, text, line.id)]
    for number, call in enumerate(line.tool_calls or ()):
        name = call.id or f"{line.id}/{number}"
        messages.append(Message("tool_input", flatten(call.args), line.id, name, _tool_name(call)))
        messages.append(Message("tool_output", _output(_parts(call.result)), line.id, name))
    return [message for message in messages if message.text or message.tool]


def _owner(project: Path) -> str:
    try:
        return os.fsdecode((project / _MARKER).read_bytes()).removeprefix("\ufeff").strip()
    except (FileNotFoundError, NotADirectoryError):
        return ""


def _registry(root: Path) -> dict[str, Any]:
    with suppress(OSError):
        if isinstance(listed := to_record((root / "projects.json").read_bytes()).get("projects"), dict):
            return listed
    return {}


def _project(root: Path, folder: str) -> Path:
    """The project's place under tmp/, found or chosen as the client's own registry does it."""
    folder = os.path.realpath(folder)
    for marker in sorted(root.glob(f"tmp/*/{_MARKER}")):
        if _owner(marker.parent) == folder:
            return marker.parent
    registry = _registry(root)
    slug = re.sub("[^a-z0-9]+", "-", os.path.basename(folder).lower()).strip("-") or "project"
    own = [name for name in [registry.pop(folder, None)] if re.fullmatch("[a-z0-9-]+", name or "")]
    names = itertools.chain(own, [slug], (f"{slug}-{number}" for number in itertools.count(1)))
    return next(root / "tmp" / n for n in names if n not in registry.values() and not _owner(root / "tmp" / n))


class _Document(Table):
    def __init__(self, path: str) -> None:
        if os.path.getsize(path) > _MAX_DOCUMENT_BYTES:
            raise MmwdError(tr("It is over 256 MiB. Resume it once in Gemini CLI, which converts it to lines."))
        header = to_record(Path(path).read_bytes())
        messages, self._session = header.pop("messages", None), header.get("sessionId", "")
        if not (isinstance(messages, list) and isinstance(self._session, str) and self._session):
            raise MmwdError(tr("It is not a whole Gemini CLI session. Replace it with a good copy, or move it away."))
        records = (each for each in messages if isinstance(each, dict))
        self._rows = {self._session: header} | {self.name_of(r) or str(n): r for n, r in enumerate(records)}

    def sessions(self) -> list[Listed]:
        return [Listed(self._session, 0, 0)]

    def versions(self, session: str) -> dict[str, int]:
        return {name: zlib.crc32(to_line(record)) for name, record in self._rows.items()}

    def row(self, session: str, row: str, *, is_update: bool) -> Row:
        return Row(self._rows[row])

    def name_of(self, record: dict[str, Any]) -> str:
        return str(record.get("id") or record.get("sessionId", ""))

    def removal(self, row: str) -> dict[str, Any]:
        return {"$patch": {"removeIds": [row]}}

    def stage(self, record: dict[str, Any]) -> object:
        return len(to_line(record))  # A mask is as long as its secret.


class GeminiCli(Client):
    name = "gemini"
    title = "Gemini CLI"
    variable = "GEMINI_CLI_HOME"
    below_variable = default_folder = ".gemini"
    trees = ("tmp",)
    retention_setting = "general.sessionRetention"
    echo_kinds = frozenset({"$patch", "$set", "header", "messages"})
    structure_keys = frozenset(b"startTime lastUpdated kind removeIds orderIds projectHash".split())
    files_by_folder = True

    def enters(self, relative: str) -> bool:
        return relative.split("/")[1:2] in ([], ["chats"], ["tool-outputs"])

    def wants(self, relative: str) -> bool:
        return bool(_WANTED.fullmatch(relative))

    def holds_rows(self, relative: str) -> bool:
        return relative.endswith(".json")

    @contextmanager
    def open_table(self, path: str) -> Iterator[Table]:
        yield _Document(path)

    def identify(self, relative: str, head: bytes) -> Stream | None:
        _, part, owner, *rest = relative.split("/")
        if part == "tool-outputs":
            return Stream(self.name, owner.removeprefix("session-"), f"tool-outputs/{rest[0]}")
        if rest:
            return Stream(self.name, owner, f"subagents/{rest[0]}")
        # A resume first writes, and then deletes, a second file under the same id with nothing said in it.
        if len(head) < HEAD_BYTES and not any(map(self._says_something, head.splitlines(keepends=True))):
            return None
        named = _SESSION_ID.search(head)
        return Stream(self.name, named[1].decode() if named else owner.removesuffix(".jsonl"))

    def session_in(self, records: list[Record]) -> str:
        return next((record.detail.session_id for record in records if record.kind == "header"), "")

    def _says_something(self, line: bytes) -> bool:
        """Damage counts, so that it is kept and reported."""
        records, damaged = read_line(self, line)
        return (damaged and line.endswith(b"\n")) or any(each.messages or not each.is_known for each in records)

    def folders(self, data: bytes) -> list[str]:
        found = [os.fsdecode(each) for listed in _WORKSPACE.findall(data) for each in listed.split(b"\\n  - ")]
        for listed in _DIRECTORIES.findall(data):
            with suppress(ValueError):
                found += msgspec.json.decode(listed, type=list[str])
        return list(filter(is_folder, found))

    def folders_by_place(self, tree: Path, relative: str, candidates: Iterable[str]) -> list[str]:
        name, _, owner, *rest = relative.split("/")
        short_id = re.sub(r"[^\w-]", "", owner.removeprefix("session-")[:8])
        transcripts = list((tree / name).glob(f"chats/session-*{short_id}.json*")) if rest else [tree / relative]
        shared = [folder for path in transcripts for folder in self.folders(head_of(path))] if rest else []
        if is_folder(marked := _owner(tree / name)):
            return [marked, *shared]
        # Without a marker the name is in the registry, or else it is a hash: try the paths that the session mentions.
        registry = _registry(tree.parent)
        mentioned = dict.fromkeys(found for path in transcripts for found in _PATH.findall(head_of(path)))
        paths = [Path(os.fsdecode(each)) for each in itertools.islice(mentioned, _MAX_GUESSES)]
        guesses = dict.fromkeys([*registry, *candidates, *(str(up) for path in paths for up in (path, *path.parents))])
        for folder in filter(is_folder, guesses):
            if name in (registry.get(folder), hashlib.sha256(folder.encode(errors="replace")).hexdigest()):
                return [folder, *shared]
        return shared

    def decode(self, line: bytes) -> Record:
        given = _decode_line(line)
        if given.id:
            is_known = given.type in ("user", "gemini", "info", "error", "warning")
            return Record(given.type, clock.from_iso(given.timestamp or ""), _said(given), is_known, given)
        facts = given.set or given
        messages = [message for each in facts.messages or () for message in _said(each)]
        if facts.summary:
            messages.append(Message("summary", facts.summary))
        if given.session_id:
            return Record("header", clock.from_iso(given.start_time or ""), messages, detail=given)
        kind = "$set" if given.set else "$patch" if given.patch else "$rewindTo" if given.rewind_to else ""
        return Record("messages" if facts.messages else kind, 0, messages, bool(kind), facts)

    def follow(self, record: Record, outline: Outline, stream: Stream) -> list[Message]:
        line: _Line = record.detail
        outline.is_agent |= bool(stream.name) or line.kind == "subagent"
        outline.title = line.summary or outline.title
        times = {each.id: clock.from_iso(each.timestamp or "") for each in line.messages or ()}
        kept = []
        for message in record.messages:
            when = times.get(message.record, record.when)
            if message.record in times and outline.messages and 0 < when < outline.latest:
                continue  # The whole history, set again.
            slot = f"{message.role}/{message.call}"
            # When the history is set again its ids may be new, so only the text tells that it is old.
            is_new_text = is_new(outline, f"{message.role}/{message.text}")
            is_new_here = is_new(outline, f"{message.record}/{slot}/{'' if message.call else message.text}")
            if is_new_here and (is_new_text or not times):
                message.origin, message.variant = message.record, zlib.crc32(slot.encode())
                message.is_copy = bool(message.record) and 0 < when < outline.opened
                kept.append(message)
        return kept

    def owns(self, stream: Stream) -> bool:
        return stream.name.startswith(("tool-outputs/", "subagents/"))

    def place(self, root: Path, stream: Stream, folder: str, started: int) -> Path:
        project = _project(root, folder)
        part, _, name = stream.name.partition("/")
        if part == "tool-outputs":
            return project / part / f"session-{stream.session}" / name
        if part:
            return project / "chats" / stream.session / (name or part)
        when = datetime.fromtimestamp(started // 1000, UTC)
        return project / f"chats/session-{when:%Y-%m-%dT%H-%M}-{stream.session[:8]}.jsonl"

    def prepare(self, root: Path, folder: str) -> None:
        project = _project(root, folder)
        project.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not _owner(project):
            (project / _MARKER).write_bytes(os.fsencode(os.path.realpath(folder)))

    def keepsake(self, tail: bytes) -> bytes:
        """The client deletes a session by its `lastUpdated`, whatever the age of the file."""
        dates = _LAST_UPDATED.findall(tail)
        if dates and clock.now() - clock.from_iso(dates[-1].decode("latin-1")) < _STALE_MS:
            return b""
        return to_line({"$set": {"lastUpdated": clock.to_iso(clock.now())}})

    def resume_command(self, session: str, folder: str) -> str:
        return f"cd {shlex.quote(folder)} && gemini --resume {shlex.quote(session)}"
