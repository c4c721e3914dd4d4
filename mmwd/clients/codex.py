"""Codex: sessions/YYYY/MM/DD/rollout-<time>-<id>.jsonl, which may be archived or compressed.

Most things are written twice, as an event and as a response item, and which forms exist depends on the
version. Every form is decoded; `follow` keeps the first of each pair.
"""

import re
import shlex
import zlib
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from mmwd.clients.base import Client, Count, Message, Outline, Record, Role, Stream, flatten
from mmwd.clock import from_iso
from mmwd.texts import tr

_ID_IN_NAME = re.compile(r"(?:rollout-)?(?:\d{4}-\d\d-\d\d(?:T\d\d-\d\d-\d\d)?-)?(.*)\.jsonl")
_EARLY_FOLDER = re.compile(rb"<cwd>(/[^<\n\0]{0,4000})</cwd>")
_REMOTE = re.compile(rb'"repository_url": ?"([^"\\]{1,1000})"')
_INJECTED = re.compile(
    r"\s*(?:# AGENTS\.md instructions|</?image\b[^>]*>\s*\Z|<(skill|\w{1,64}[_ ][\w ]{1,64})>(?s:.*)</\1>\s*\Z)"
)
_SCRIPTED_TOOL = re.compile(r"tools\.(?:exec_command|apply_patch|mcp__)")
_ECHOES = frozenset({"compacted", "task_complete"})
_KNOWN = _ECHOES | frozenset(
    "session_meta turn_context world_state token_usage_record inter_agent_communication_metadata state "
    "token_count task_started turn_aborted thread_settings_applied context_compacted ghost_snapshot "
    "additional_tools compaction thread_rolled_back entered_review_mode exited_review_mode error "
    "web_search_end mcp_tool_call_end view_image_tool_call ContextCompaction SubAgentActivity "
    "ImageView CollabAgentToolCall".split()
)
_REMEMBERED = 24
_OUTPUT_HEADER = 300  # A response item puts this much, at most, above the output it repeats.
_REPLAY_MS = 1000  # A fork writes its parent's lines in one go.


class _Item(msgspec.Struct, gc=False):
    """The fields of all payloads and items together; the early format has them at the top."""

    type: str = ""
    timestamp: str | None = None
    ordinal: int | None = None
    payload: "_Item | None" = None
    item: "_Item | None" = None
    record_type: str = ""
    id: str | None = None
    call_id: str | None = None
    turn_id: str | None = None
    role: str | None = None
    name: str | None = None
    namespace: str | None = None
    server: str | None = None
    tool: str | None = None
    content: Any = None
    message: Any = None
    text: Any = None
    summary: Any = None
    summary_text: Any = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    query: Any = None
    command: Any = None
    changes: Any = None
    output: Any = None
    result: Any = None
    aggregated_output: str | None = None
    source: Any = None
    forked_from_id: str | None = None
    parent_thread_id: str | None = None
    subagent_history_start_ordinal: Count | None = None


_decode_line = msgspec.json.Decoder(_Item).decode


def _unwrapped(value: Any) -> str:
    """Arguments and results are often JSON inside a string."""
    if isinstance(value, list):
        return "\n".join(map(_unwrapped, value))
    text = flatten(value)
    if text.startswith('{"'):
        try:
            return flatten(msgspec.json.decode(text))
        except (ValueError, RecursionError):
            pass
    return text


def _parts(value: Any) -> list[str]:
    return [flatten(part) for part in value] if isinstance(value, list) else [flatten(value)]


def _command(value: Any) -> str:
    words = _parts(value)
    return words[2] if len(words) == 3 and words[1] in ("-lc", "-c") else " ".join(words)


def _contents(kind: str, item: _Item) -> list[tuple[Role, str]] | None:
    match kind:
        case "message" if item.role == "user":
            parts = _parts(item.content)
            if parts and parts[0].startswith("<user_shell_command>"):
                return [("tool_output", parts[0])]
            return [("user", "\n".join(part for part in parts if part and not _INJECTED.match(part)))]
        case "message":
            return [("assistant", flatten(item.content))] if item.role == "assistant" else []
        case "user_message" | "UserMessage":
            return [("user", flatten(item.message or item.content))]
        case "agent_message" if item.content:  # A task that one agent hands to another.
            return [("user", "\n".join(_parts(item.content)))]
        case "agent_message" | "AgentMessage" | "Plan":
            return [("assistant", flatten(item.message or item.content or item.text))]
        case "reasoning" | "Reasoning" | "agent_reasoning" | "agent_reasoning_raw_content":
            return [("thinking", part) for part in _parts(item.summary or item.summary_text or item.text)]
        case "function_call" | "custom_tool_call" | "local_shell_call" | "web_search_call" | "WebSearch":
            return [("tool_input", _unwrapped(item.arguments or item.input or item.action or item.query))]
        case "function_call_output" | "custom_tool_call_output":
            return [("tool_output", _unwrapped(item.output))]
        case "CommandExecution" | "exec_command_end":
            return [("tool_input", _command(item.command)), ("tool_output", item.aggregated_output or "")]
        case "McpToolCall":
            return [("tool_input", flatten(item.arguments)), ("tool_output", flatten(item.result))]
        case "FileChange" | "patch_apply_end" if isinstance(item.changes, dict):
            return [("tool_input", flatten([[path, change] for path, change in item.changes.items()]))]
        case "compacted":
            return [("summary", flatten(item.message))]
    return [] if kind in _KNOWN else None


def _tool_name(kind: str, item: _Item) -> str:
    if item.server:
        return f"mcp__{item.server}__{item.tool}"
    if item.name:
        return f"{item.namespace}__{item.name}" if (item.namespace or "").startswith("mcp") else item.name
    return "shell" if item.command else "apply_patch" if item.changes else kind


class Codex(Client):
    name = "codex"
    title = "Codex"
    variable = "CODEX_HOME"
    default_folder = ".codex"
    trees = ("sessions", "archived_sessions")
    needs_parent = True  # A fork holds no history of its own: it points into its parent's file.
    echo_kinds = _ECHOES
    setting_kinds = frozenset("session_meta turn_context thread_settings_applied additional_tools world_state".split())

    def wants(self, relative: str) -> bool:
        return relative.endswith((".jsonl", ".jsonl.zst"))

    def identify(self, relative: str, head: bytes) -> Stream | None:
        try:
            first = self.decode(head.removeprefix(b"\xef\xbb\xbf").lstrip().partition(b"\n")[0])
            if first.kind == "session_meta" and first.detail[1].id:
                return Stream(self.name, first.detail[1].id)
        except (ValueError, RecursionError):
            if b"\n" not in head and len(head) < 1 << 20:
                return None
        named = _ID_IN_NAME.match(relative.rpartition("/")[2])
        return Stream(self.name, named[1]) if named else None

    def session_in(self, records: list[Record]) -> str:
        return next((record.detail[1].id or "" for record in records if record.kind == "session_meta"), "")

    def folders(self, data: bytes) -> list[str]:
        early = _EARLY_FOLDER.findall(data, 0, 1 << 20)
        return super().folders(data) or [folder.decode("utf-8", "replace") for folder in early]

    def remote(self, head: bytes) -> str:
        found = _REMOTE.search(head.partition(b"\n")[0])
        return found[1].decode("utf-8", "replace") if found else ""

    def decode(self, line: bytes) -> Record:
        top = _decode_line(line)
        payload = top.payload or top
        item = payload.item or payload
        kind = item.type if top.type in ("event_msg", "response_item") else top.type or top.record_type
        if not kind and top.id:
            kind = "session_meta"
        contents = _contents(kind, item)
        call = item.call_id or item.id or ""
        messages = []
        for role, text in contents or ():
            if role == "tool_input":
                messages.append(Message(role, text, item.id or call, call, _tool_name(kind, item)))
            else:
                messages.append(Message(role, text, item.id or call, call if role == "tool_output" else ""))
        when = from_iso(top.timestamp) if top.timestamp else 0
        return Record(kind, when, messages, contents is not None, (top, item))

    def follow(self, record: Record, outline: Outline, stream: Stream) -> list[Message]:
        top, item = record.detail
        thread = self._thread(record, outline, stream)
        kept = []
        for message in record.messages:
            if not message.text:
                continue
            digest = zlib.crc32(message.text.encode(), len(message.role))
            if not self._repeats(message, digest, top.type == "event_msg", item, outline.scratch):
                message.origin, message.variant = thread, digest | len(message.text) << 32
                message.is_copy = thread != stream.session
                kept.append(message)
        return kept

    def _thread(self, record: Record, outline: Outline, stream: Stream) -> str:
        """The session that first wrote this record: a fork or sub-agent begins by replaying its parent."""
        top, item = record.detail
        state = outline.scratch
        if record.kind == "session_meta":
            if "begun" not in state:
                state["begun"], state["own_from"] = record.when, item.subagent_history_start_ordinal
                outline.parent = item.parent_thread_id or item.forked_from_id or ""
                outline.is_agent = bool(item.parent_thread_id) or "subagent" in str(item.source)
                outline.is_headless = item.source == "exec"
            elif item.id and item.id != stream.session:
                state["replaying"] = item.id
                outline.parent = outline.parent or item.id
        elif "replaying" in state:
            if state["own_from"] is not None and top.ordinal is not None:
                is_over = top.ordinal >= state["own_from"]
            elif record.kind == "task_started" and _is_time_ordered(item.turn_id, stream.session):
                is_over = item.turn_id > stream.session
            else:
                is_over = record.when > state["begun"] + _REPLAY_MS
            if is_over:
                del state["replaying"]
        return str(state.get("replaying", stream.session))

    def _repeats(self, message: Message, digest: int, is_event: bool, item: _Item, state: dict[str, Any]) -> bool:
        if item.name == "exec" and _SCRIPTED_TOOL.search(message.text):
            state["script"] = message.call  # The calls that it makes follow as items of their own.
            return True
        if "script" in state and message.call:
            if is_event:
                state["reported"] = state["script"]
            elif message.call == state["script"]:
                return state.pop("script") == state.get("reported") or "replaying" in state  # A replay has no items.
        seen: dict[str, Any] = state.setdefault("seen", {})
        pair = f"{message.role}/{message.call or digest}"
        first = seen.pop(pair, None)
        if first and first[0] != is_event:
            return message.role == "tool_input" or len(message.text) <= first[1] + _OUTPUT_HEADER
        seen[pair] = (is_event, len(message.text))
        if len(seen) > _REMEMBERED:
            del seen[next(iter(seen))]
        return False

    def place(self, root: Path, stream: Stream, folder: str, started: int) -> Path:
        when = datetime.fromtimestamp(started / 1000)
        return root / f"sessions/{when:%Y/%m/%d}/rollout-{when:%Y-%m-%dT%H-%M-%S}-{stream.session}.jsonl"

    def remark_on(self, file: Path, session: str) -> str:
        is_archived = file.parent.name == "archived_sessions"
        return tr("It is archived here. First run: codex unarchive {session}", session=session) if is_archived else ""

    def resume_command(self, session: str, folder: str) -> str:
        return f"codex resume -C {shlex.quote(folder)} {shlex.quote(session)}"


def _is_time_ordered(*ids: str | None) -> bool:
    """Version 7 UUIDs sort by when they were made."""
    return all(each is not None and each[13:15] == "-7" for each in ids)
