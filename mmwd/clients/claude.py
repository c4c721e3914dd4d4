"""Claude Code: projects/<folder>/<session>.jsonl, with side files under <session>/."""

import hashlib
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from mmwd.clients.base import (
    MEMORY_FOLDER,
    Client,
    Message,
    Outline,
    Record,
    Role,
    Stream,
    flatten,
    head_of,
    quoted_folders,
)
from mmwd.clock import from_iso

_SESSION_ID = re.compile(rb'"sessionId": ?"([\w.-]{1,128})"')
_RELOCATED = re.compile(rb'"relocatedCwd": ?("[^"\\\n]*(?:\\.[^"\\\n]*)*")')
_SIDE_SUFFIXES = (".jsonl", ".jsonl.record", ".json", ".txt", ".md")
_NOT_TYPED = (
    "<local-command-",
    "<task-notification>",
    "[Request interrupted by user",
    "Caveat: The messages below were generated",
)
_INJECTED = re.compile(r"<(system-reminder|ide_opened_file|ide_selection)>.*?(?:</\1>|\Z)", re.DOTALL)
_COMMAND_NAME = re.compile(r"<command-name>([^<]*)")
_SHELL_TAG = re.compile(r"</?bash-(?:input|stdout|stderr)>")
_ECHOES = frozenset(
    "queue-operation last-prompt api-request-blob call-started progress "
    "custom-title ai-title agent-name summary".split()
)
_KNOWN = _ECHOES | frozenset(
    "user assistant system attachment api-request api-request-route api-request-shape atis-latch "
    "cost-state file-history-snapshot mode permission-mode tools-used worktree-state tag pr-link "
    "agent-color agent-setting relocated".split()
)
_MAX_FOLDER_NAME = 200
_CLOCK_JITTER_MS = 200


class _Block(msgspec.Struct, gc=False):
    type: str = ""
    text: str | None = None
    thinking: str | None = None
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    content: Any = None


class _Body(msgspec.Struct, gc=False):
    content: str | list[_Block] | None = None


class _Attachment(msgspec.Struct, rename="camel", gc=False):
    type: str = ""
    command_mode: str | None = None
    prompt: Any = None


class _Fork(msgspec.Struct, rename="camel", gc=False):
    session_id: str | None = None


class _Line(msgspec.Struct, rename="camel", gc=False):
    type: str = ""
    subtype: str | None = None
    uuid: str | None = None
    session_id: str | None = None
    request_session_id: str | None = None
    forked_from: _Fork | None = None
    timestamp: str | None = None
    message: _Body | str | None = None
    attachment: _Attachment | None = None
    content: Any = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    entrypoint: str | None = None
    custom_title: str | None = None
    ai_title: str | None = None
    summary: Any = None


_decode_line = msgspec.json.Decoder(_Line).decode


def _typed(text: str) -> tuple[Role, str]:
    """Tell what a person typed from what Claude Code puts in their mouth."""
    start = text[:64].lstrip()
    if start.startswith(_NOT_TYPED):
        return "user", ""
    if start.startswith(("<command-name>", "<command-message>")):
        name = _COMMAND_NAME.search(text)
        arguments = text.partition("<command-args>")[2].rpartition("</command-args>")[0]
        return "user", f"{name[1]} {arguments}" if name and arguments.strip() else ""
    if start.startswith("<bash-"):
        return "tool_input" if start.startswith("<bash-input") else "tool_output", _SHELL_TAG.sub("", text)
    return "user", _INJECTED.sub("", text).strip() if "<" in text else text


def _conversation(line: _Line) -> list[Message]:
    content = line.message.content if isinstance(line.message, _Body) else line.message
    blocks = [_Block("text", content)] if isinstance(content, str) else content or []
    record = line.uuid or ""
    messages = []
    for block in blocks:
        if block.type == "text" and block.text:
            if line.type == "assistant":
                messages.append(Message("assistant", block.text, record))
            elif line.is_compact_summary:
                messages.append(Message("summary", block.text, record))
            elif not line.is_meta:
                messages.append(Message(*_typed(block.text), record))
        elif block.type == "thinking" and block.thinking:
            messages.append(Message("thinking", block.thinking, record))
        elif block.type.endswith("tool_use"):
            messages.append(Message("tool_input", flatten(block.input), record, block.id, block.name))
        elif block.type.endswith("tool_result"):
            output = flatten(block.content)
            if "<system-reminder>" in output:
                output = _INJECTED.sub("", output)
            messages.append(Message("tool_output", output, record, block.tool_use_id))
    return messages


def folder_name(folder: str) -> str:
    """Claude Code's lossy name for a working folder."""
    units = memoryview(folder.encode("utf-16-le", "surrogatepass")).cast("H")
    name = "".join(chr(unit) if unit < 128 and chr(unit).isalnum() else "-" for unit in units)
    if len(name) <= _MAX_FOLDER_NAME:
        return name
    code = 0
    for unit in units:
        code = (code * 31 + unit + 2**31) % 2**32 - 2**31
    code, digits = abs(code), ""
    while code or not digits:
        code, digit = divmod(code, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return f"{name[:_MAX_FOLDER_NAME]}-{digits}"


def _folders_named(name: str, start: str) -> Iterator[str]:
    """The folders on this disk, below `start`, that Claude Code would call so."""
    stem = name[:_MAX_FOLDER_NAME]
    with suppress(OSError):
        for folder in (f"{start}/{each}" for each in os.listdir(start or "/")):
            own = folder_name(folder)
            if own == name and os.path.isdir(folder):
                yield folder
            elif f"{stem}-".startswith(f"{own[:_MAX_FOLDER_NAME]}-") and not os.path.islink(folder):
                yield from _folders_named(name, folder)


class ClaudeCode(Client):
    name = "claude"
    title = "Claude Code"
    variable = "CLAUDE_CONFIG_DIR"
    default_folder = ".claude"
    trees = ("projects",)
    retention_setting = "cleanupPeriodDays"
    echo_kinds = _ECHOES
    files_by_folder = True

    def wants(self, relative: str) -> bool:
        depth = relative.count("/")
        return relative.endswith(_SIDE_SUFFIXES if depth > 1 else ".jsonl") and depth > 0

    def identify(self, relative: str, head: bytes) -> Stream | None:
        folder, owner, *rest = relative.split("/")
        if owner == "memory":
            digest = hashlib.sha256(folder.encode("utf-8", "replace")).hexdigest()[:16]
            return Stream(self.name, f"{MEMORY_FOLDER}{digest}", "/".join([owner, *rest]))
        if rest:
            return Stream(self.name, owner, "/".join(rest))
        if owner.startswith("agent-"):  # Before 2.1, sub-agents lay beside their parent.
            parent = _SESSION_ID.search(head)
            return Stream(self.name, parent[1].decode(), owner) if parent else None
        return Stream(self.name, owner.removesuffix(".jsonl"))

    def session_in(self, records: list[Record]) -> str:
        """The last one named, since old resumes begin with the records of another."""
        lines: list[_Line] = [record.detail for record in reversed(records) if record.messages]
        return next((line.session_id for line in lines if line.session_id and not line.is_sidechain), "")

    def folders_nearby(self, tree: Path, relative: str, candidates: Iterable[str]) -> list[str]:
        name, owner, *rest = relative.split("/")
        if not rest:
            return []
        if owner != "memory" and (stated := self.folders(head_of(tree / name / f"{owner}.jsonl"))):
            return stated[:1]
        for path in (tree / name).glob("*.jsonl"):
            with suppress(OSError):
                if stated := self.folders(head_of(path)):
                    return [next((each for each in stated if folder_name(each) == name), stated[0])]
        # The client deletes old transcripts, and keeps the memory files.
        return [*(each for each in candidates if folder_name(each) == name), *_folders_named(name, "")]

    def destinations(self, data: bytes) -> list[str]:
        return quoted_folders(_RELOCATED.findall(data))

    def decode(self, line: bytes) -> Record:
        given = _decode_line(line)
        messages: list[Message] = []
        if given.type in ("user", "assistant"):
            messages = _conversation(given)
        elif (queued := given.attachment) and queued.type == "queued_command":
            if queued.command_mode in ("prompt", None):
                messages = [Message(*_typed(flatten(queued.prompt)), given.uuid or "")]
        elif given.subtype == "away_summary":
            messages = [Message("summary", flatten(given.content), given.uuid or "")]
        elif title := given.custom_title or given.ai_title or flatten(given.summary):
            messages = [Message("summary", title)]
        when = from_iso(given.timestamp) if given.timestamp else 0
        return Record(given.type, when, messages, given.type in _KNOWN, given)

    def follow(self, record: Record, outline: Outline, stream: Stream) -> list[Message]:
        line: _Line = record.detail
        if record.kind in _ECHOES:
            return self._titled(record, outline) if record.messages else []
        if line.entrypoint:
            outline.is_headless = line.entrypoint.startswith("sdk")
        outline.is_agent = bool(stream.name)
        # A headless fork opens with a line of its own, then repeats older records. Others name where theirs are from.
        is_older = 0 < record.when < outline.opened - _CLOCK_JITTER_MS
        named = line.forked_from and line.forked_from.session_id, line.request_session_id, line.session_id
        source = next((each for each in named if each and each != stream.session), "") if record.messages else ""
        is_copy = not stream.name and (is_older or bool(source))
        if is_copy and source:
            outline.parent = source
        for number, message in enumerate(record.messages):
            message.origin, message.variant, message.is_copy = message.record, number, is_copy
        return record.messages

    def _titled(self, record: Record, outline: Outline) -> list[Message]:
        title = record.messages[0].text
        # A summary above the first message describes an earlier session.
        if (record.kind == "summary" and not outline.messages) or title == outline.scratch.get(record.kind):
            return []
        outline.scratch[record.kind] = title
        outline.title = outline.scratch.get("custom-title", title)
        return record.messages

    def owns(self, stream: Stream) -> bool:
        is_beside = stream.name.startswith("agent-") and "/" not in stream.name and stream.name.endswith(".jsonl")
        return stream.session.casefold() != "memory" and (
            is_beside or not stream.name.startswith(("agent-", "memory/"))
        )

    def place(self, root: Path, stream: Stream, folder: str, started: int) -> Path:
        project = root / "projects" / folder_name(folder)
        if not stream.name:
            return project / f"{stream.session}.jsonl"
        if stream.name.startswith("agent-"):
            return project / stream.name
        return project / stream.session / stream.name

    def resume_command(self, session: str, folder: str) -> str:
        return f"cd {shlex.quote(folder)} && claude --resume {shlex.quote(session)}"
