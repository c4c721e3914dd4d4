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
from mmwd.clients.base import HEAD_BYTES, Client, head_of, is_folder
from mmwd.clients.lines import read_line
from mmwd.clients.rows import Listed, Row, Table, to_line, to_record
from mmwd.clients.setup import SHELL_REFERENCE, Setup, moved
from mmwd.clients.work import tools
from mmwd.clients.work.copies import marked_folders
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
    count,
    digest,
    fields,
    string,
)
from mmwd.errors import MmwdError
from mmwd.texts import tr

_WANTED = re.compile(r"[^/]+/(?:chats/(?:[^/]+\.jsonl?|[^/]+/[^/]+\.jsonl)|tool-outputs/session-[^/]+/[^/]+\.txt)")
_SESSION_ID = re.compile(rb'"sessionId": ?"([\w.-]{1,128})"')
_LAST_UPDATED = re.compile(rb'"lastUpdated": ?"([^"]{10,40})"')
_WORKSPACE = re.compile(rb'Workspace Directories:\*\*((?:\\n  - [^\\"\n]{1,4096})++)')
_DIRECTORIES = re.compile(rb'"directories": ?(\[(?:"(?:[^"\\\n]|\\.)*+",? ?)*+\])')
_PATH = re.compile(rb'(?<![\w./])/[^\s"\\`\'<>]{1,512}')
_INJECTED = re.compile(r"<(session_context|hook_context)>.*?(?:</\1>|\Z)", re.DOTALL)
_NOT_TYPED = re.compile(
    r"System: (?:Please continue|Potential loop detected)"
    r"|Here is (?:the|a summary of changes in the) user's editor context"
    r"|This is the Gemini CLI\. We are setting up the context"
)
_ACKNOWLEDGEMENTS = ("Got it. Thanks for the context!", "Got it. Thanks for the additional context!")
_ATTACHED_FILES = "--- Content from referenced files ---"
_OWN_COMMAND = re.compile(
    r"I ran the following shell command:\n```sh\n(.*?)\n```\n\nThis produced the following result:\n```\n(.*)\n```",
    re.DOTALL,
)
_SLASH_COMMAND = re.compile(
    r"/(?:about|auth|chat|clear|compress|copy|editor|exit|extensions|help|ide|mcp|memory|model|quit|resume|rewind|settings|stats|theme|tools|vim)\b(?!/)"
)
_EXIT_CODE = re.compile(r"^Exit Code: (\d{1,3})$", re.MULTILINE)
_OUTPUT_TAG = re.compile(r"\n?</untrusted_context>|<untrusted_context>\n?")
_MCP_TOOL = re.compile(r"(\S{1,128}) \((\S{1,128}) MCP Server\)")
_MARKER = ".project_root"
_MAX_DOCUMENT_BYTES = 256 << 20
_MAX_GUESSES = 500
_REPEATING_MS = 1000
_STALE_MS = clock.DAY // 2  # The shortest retention that the client accepts is a day.
_TOOLS: tools.Tools = {
    **dict.fromkeys(("glob", "grep_search", "search_file_content", "list_directory"), tools.search),
    **dict.fromkeys(("web_fetch", "google_web_search"), tools.web),
    **dict.fromkeys(("invoke_agent", "delegate_to_agent", "codebase_investigator", "generalist"), tools.delegate),
    "run_shell_command": tools.shell,
    "read_file": tools.read,
    "write_file": tools.write,
    "replace": tools.edit,
    "write_todos": tools.todos,
    "ask_user": tools.ask,
}


class _Call(msgspec.Struct, rename="camel", gc=False):
    id: str | None = None
    name: str = ""
    display_name: str | None = None
    args: Any = None
    result: Any = None
    status: Any = None
    result_display: Any = None
    agent_id: Any = None


class _Line(msgspec.Struct, rename="camel", gc=False):
    id: str = ""
    type: str = ""
    timestamp: str | None = None
    content: Any = None
    display_content: Any = None
    thoughts: list[dict[str, Any]] | None = None
    tool_calls: list[_Call] | None = None
    tokens: Any = None
    model: Any = None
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


def _result(id: str, call: _Call) -> Result:
    """A command that fails has still succeeded, for the client."""
    text = _output(_parts(call.result))
    codes = _EXIT_CODE.findall(text[-1000:]) if call.name == "run_shell_command" else []
    exit_code = int(codes[-1]) if codes else None
    outcome: Outcome = "failed" if exit_code or call.status == "error" else "ok"
    if call.status == "cancelled":
        outcome = "refused" if "denied" in text or "did not allow" in text else "interrupted"
    elif text.startswith("Command moved to background"):
        outcome = "running"
    diff = string(fields(call.result_display).get("fileDiff"))
    return Result(
        id,
        text,
        outcome,
        exit_code=exit_code,
        created=string(call.agent_id),
        spans={"": spans_in(diff)} if diff else None,
    )


def _from_user(text: str, images: int) -> list[Message]:
    if "<state_snapshot>" in text[:4096]:
        return [Prose(text, "summary")]
    if ran := _OWN_COMMAND.match(text):
        return [tools.own_command("!", ran[1]), Result("!", ran[2])]
    if _SLASH_COMMAND.match(text):
        return [Mark("command", text)]
    typed = text.partition(_ATTACHED_FILES)[0].strip()
    return [Prompt(typed, images=images)] if (typed or images) and not _NOT_TYPED.match(typed) else []


def _from_model(text: str, line: _Line) -> list[Message]:
    thoughts = flatten([[each.get("subject"), each.get("description")] for each in line.thoughts or ()])
    said = [Prose(thoughts, "thinking"), Prose(text, "summary" if "<state_snapshot>" in text[:4096] else "assistant")]
    messages: list[Message] = [each for each in said if each.text not in ("", *_ACKNOWLEDGEMENTS)]
    for number, call in enumerate(line.tool_calls or ()):
        id = call.id or f"{line.id}/{number}"
        messages.append(tools.call(_TOOLS, id, _tool_name(call), call.args))
        if call.result or call.status in ("success", "error", "cancelled"):
            messages.append(_result(id, call))
    return messages


def _said(line: _Line) -> list[Message]:
    """Function calls and responses among the content are left out: `toolCalls` has them too."""
    parts = _parts(line.display_content or line.content)
    text = _INJECTED.sub("", flatten([part.get("text") for part in parts if not part.get("thought")])).strip()
    messages: list[Message] = []
    if line.type == "user":
        is_response = any("functionResponse" in part for part in parts)
        messages = _from_user(text, 0 if is_response else sum("inlineData" in part for part in _parts(line.content)))
    elif line.type == "gemini":
        messages = _from_model(text, line)
    elif line.type == "error":
        messages = [Mark("api_error", text)]
    elif text == "Request cancelled.":
        messages = [Mark("interrupted")]
    for message in messages:
        message.record = line.id
    return messages


def _usage(line: _Line) -> Usage:
    given = {name: count(fields(line.tokens).get(name)) for name in ("input", "cached", "tool", "output", "thoughts")}
    fresh = max(0, given["input"] - given["cached"]) + given["tool"]
    return Usage(line.id, Tokens(fresh, given["cached"], 0, given["output"] + given["thoughts"]))


class _Follower(Follower):
    is_repeating: bool = False  # After a summary, the messages that it leaves whole are written again under new ids.

    def follow(self, record: Record, overview: Overview, stream: Stream) -> list[Message]:
        line: _Line = record.detail
        overview.is_agent |= bool(stream.name) or line.kind == "subagent"
        overview.name = line.summary or overview.name
        if (start := self.offset_of(line.rewind_to)) is not None:
            record.undo = Undo(start, record.offset)
        self.is_repeating &= record.kind != "$patch"
        if self.is_repeating and overview.copy_of and record.when - overview.latest < _REPEATING_MS:
            record.usage = None
            return []  # What was copied may since have been blanked, and then its text would seem new.
        times = {each.id: clock.from_iso(each.timestamp or "") for each in line.messages or ()}
        kept = []
        for message in record.messages:
            when = times.get(message.record, record.when)
            is_set_again = message.record in times and bool(self.offsets) and 0 < when < overview.latest
            if not is_set_again and self._is_new(
                message, record.offset, may_have_new_id=bool(times) or self.is_repeating
            ):
                message.origin, message.is_copy = message.record, bool(message.record) and 0 < when < overview.opened
                message.role = "agent" if overview.is_agent and message.role == "user" else message.role
                self.is_repeating = message.role == "summary" and bool(line.id)
                kept.append(message)
        if record.usage and ((self.is_repeating and not kept) or not self.is_new(repr(record.usage), record.offset)):
            record.usage = None
        return kept

    def _is_new(self, message: Message, offset: int, *, may_have_new_id: bool) -> bool:
        """A line is written again whenever a call is added to it or ends, and its text may grow."""
        call = message.id if isinstance(message, Call) else message.call if isinstance(message, Result) else ""
        part = f"{message.role}/{call}"
        message.variant = zlib.crc32(part.encode())
        if isinstance(message, Prompt | Prose) and message.record:
            message.slot = digest(f"{message.record}/{part}")
            message.claims = (message.slot,)
        self.is_new(message.record, offset)
        is_new_text = self.is_new(f"{part}/{'' if call else message.text}", offset)
        is_new_here = self.is_new(f"{message.record}/{part}/{'' if call else message.text}", offset)
        return is_new_here and (is_new_text or not may_have_new_id)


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
    other_folders = (".cache/.gemini",)  # In its sandbox on macOS.
    trees = ("tmp",)
    follower = _Follower
    retention_setting = "general.sessionRetention"
    echo_kinds = frozenset({"$patch", "$set", "header", "messages"})
    structure_keys = frozenset(b"startTime lastUpdated kind removeIds orderIds projectHash".split())
    files_by_folder = True

    def setups(self) -> list[Setup]:
        folder = moved(self.variable, Path.home()) / self.below_variable
        return [
            Setup(
                self.name,
                self.title,
                folder,
                folder / "settings.json",
                "gemini",
                hook_file="settings.json",
                inherits="no_secrets",
                reference=SHELL_REFERENCE,
                keeps_unset=True,
                project_files=(".gemini/settings.json",),
            )
        ]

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
        return [*filter(is_folder, found), *marked_folders(data)]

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
            is_known &= given.content is not None or bool(given.tool_calls or given.thoughts)
            record = Record(given.type, clock.from_iso(given.timestamp or ""), _said(given), is_known, given)
            record.model, record.usage = string(given.model), _usage(given) if given.tokens else None
            return record
        facts = given.set or given
        messages = [message for each in facts.messages or () for message in _said(each)]
        if facts.summary:
            messages.append(Prose(facts.summary, "summary"))
        if given.session_id:
            return Record("header", clock.from_iso(given.start_time or ""), messages, detail=given)
        kind = "$set" if given.set else "$patch" if given.patch else "$rewindTo" if given.rewind_to else ""
        return Record("messages" if facts.messages else kind, 0, messages, bool(kind), facts)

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
