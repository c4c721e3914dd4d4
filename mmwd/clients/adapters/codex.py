"""Codex: sessions/YYYY/MM/DD/rollout-<time>-<id>.jsonl, which may be archived or compressed.

Most things are written twice, as an event and as a response item, and which forms exist depends on the version. Every
form is decoded, and the follower keeps one of each pair. Editing a prompt starts a further file of the same session,
rollout-<time>-<id>_<file's id>.jsonl, which names the file and the offset that it goes on from.
"""

import re
import shlex
import uuid
import zlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any, cast
from urllib.parse import unquote

import msgspec

from mmwd import clock
from mmwd.clients.base import Client, Listing, is_own_tool
from mmwd.clients.rows import to_record
from mmwd.clients.setup import Setup, moved
from mmwd.clients.work import tools
from mmwd.clients.work.actions import Action, ChangeKind, Edit, FileEdit, Other, Replacement, Todos
from mmwd.clients.work.messages import Call, Mark, Message, Outcome, Prompt, Prose, Result, flatten
from mmwd.clients.work.patches import file_edits, replacements_in, spans_in
from mmwd.clients.work.records import (
    Base,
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
from mmwd.texts import tr

_ID_IN_NAME = re.compile(r"(?:rollout-)?(?:\d{4}-\d\d-\d\d(?:T\d\d-\d\d-\d\d)?-)?(.*)\.jsonl")
_SEQUEL = re.compile(r"rollout-(\d{4})-(\d\d)-(\d\d)T[\d-]{8}-([\w-]{1,64})_[0-9a-f-]{36}\.jsonl")
_TIME_ORDERED_ID = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7")
_EARLY_FOLDER = re.compile(rb"<cwd>(/[^<\n\0]{0,4000})</cwd>")
_REMOTE = re.compile(rb'"repository_url": ?"([^"\\]{1,1000})"')
_NAMES, _IMPORTS = "session_index.jsonl", "external_agent_session_imports.json"

_ECHOES = frozenset({"compacted", "task_complete"})
_SILENT = frozenset(
    "session_meta turn_context world_state token_usage_record inter_agent_communication_metadata state token_count "
    "task_started thread_settings_applied context_compacted ghost_snapshot additional_tools compaction "
    "thread_rolled_back entered_review_mode exited_review_mode web_search_end mcp_tool_call_end view_image_tool_call "
    "ContextCompaction ImageView CollabAgentToolCall EnteredReviewMode ExitedReviewMode HookPrompt tool_search_call "
    "tool_search_output thread_goal_updated undo_completed guardian_assessment turn_diff warning stream_error "
    "collab_agent_spawn_end collab_agent_interaction_end collab_waiting_end collab_close_end collab_resume_end "
    "imported_from".split()
)
_CHORES = ("guardian", "compact", "memory_consolidation")

_INJECTED = re.compile(
    r"\s*(?:# AGENTS\.md instructions|</?image\b[^>]*>\s*\Z|Warning: (?:apply_patch was|The maximum number of unified)"
    r"|Another language model started to solve|<(skill|\w{1,64}[_ ][\w ]{1,64})(?: [^<>]{0,2000})?>(?s:.*)</\1>\s*\Z)"
)
_NOT_A_PERSON = re.compile(
    r"\s*<(heartbeat|subagent_notification|user_action|hook_prompt|codex_delegation)\b[^<>]{0,2000}>"
)
_REQUEST = re.compile(r"^## My request(?: for Codex)?:[ \t]*$", re.MULTILINE)  # Above it, an editor says what is open.
_PLAN_TAG = re.compile(r"</?proposed_plan>")
_IMPORT_TURN, _IMPORT_END = "external-import-turn", "<EXTERNAL SESSION IMPORTED>"

_SCRIPTED_TOOL = re.compile(r"\btools\.(\w+)\(")
_SCRIPTED_STEP = re.compile(r"""\bstep"?\s*:\s*(["'`])(.{1,1000}?)\1\s*,\s*"?status"?\s*:\s*["'`](\w+)""")
_HEADER = re.compile(
    r"(?:Command: (?s:.{0,20000}?)\n(?=Chunk ID: ))?"
    r"(?:(?:Chunk ID|Wall time|Duration|Original token count|Total output lines)\b.*\n"
    r"|(?:Exit code:|Process exited with code) (?P<code>-?\d{1,9})\n|Script (?P<script>completed|failed|running).*\n"
    r"|Process running with session ID (?P<process>\d+)\n){1,8}Output:\n?"
)
_ILL_ENDING = re.compile(  # Each group is named as the outcome that it tells.
    r"(?P<refused>(?:\w{1,10} ){0,3}rejected by user)|(?P<interrupted>(?:Wall time: .*\n)?aborted(?: by user|\Z))"
    r"|(?P<failed>(?:apply_patch \w+|\w+_\w+) failed|failed (?:to parse|in sandbox)|unsupported call|execution error)"
)
_STATUSES: dict[str, Outcome] = {"failed": "failed", "declined": "refused", "running": "running"}
_CHANGE_KINDS: dict[str, ChangeKind] = {"add": "written", "delete": "deleted"}
_NO_TOKENS = Tokens()
_REMEMBERED = 24
_MORE_CHARACTERS = 200  # Either form of an output may be cut. Within this, they differ only in what is around it.
_ENDING_CHARACTERS = 30
_REPLAY_MS = 1000  # A fork writes its parent's lines in one go.


def _script(arguments: tools.Arguments) -> Action:
    """The default model calls its tools from JavaScript. Only a list of steps has no item of its own."""
    source = tools.text(arguments, "input")
    steps = _SCRIPTED_STEP.findall(source) if "tools.update_plan" in source else []
    return Todos([tools.todo({"step": step, "status": status}) for _, step, status in steps]) if steps else Other()


_TOOLS: tools.Tools = {
    **dict.fromkeys(("shell", "shell_command", "exec_command", "container.exec"), tools.shell),
    **dict.fromkeys(("read_file", "view_image"), tools.read),
    **dict.fromkeys(("grep_files", "list_dir"), tools.search),
    **dict.fromkeys(("request_user_input", "request_user_input_async"), tools.ask),
    "apply_patch": tools.patch,
    "update_plan": tools.todos,
    "spawn_agent": tools.delegate,
    "web_search": tools.web,
    "exec": _script,
}


class _Item(msgspec.Struct, gc=False):
    """The fields of all payloads and items together; the early format has them at the top."""

    type: str = ""
    timestamp: str | None = None
    ordinal: int | None = None
    payload: "_Item | None" = None
    item: "_Item | None" = None
    record_type: str = ""
    id: str | None = None
    turn_id: str | None = None
    # Messages
    role: str | None = None
    content: Any = None
    message: Any = None
    text: Any = None
    summary: Any = None
    summary_text: Any = None
    images: Any = None
    local_images: Any = None
    about: Any = msgspec.field(default=None, name="internal_chat_message_metadata_passthrough")
    # Calls
    call_id: str | None = None
    name: str | None = None
    namespace: str | None = None
    server: str | None = None
    tool: str | None = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    query: Any = None
    command: Any = None
    changes: Any = None
    output: Any = None
    result: Any = None
    aggregated_output: str | None = None
    stdout: Any = None
    stderr: Any = None
    exit_code: Any = None
    status: Any = None
    success: Any = None
    kind: Any = None
    agent_thread_id: Any = None
    # Turns
    cwd: Any = None
    model: Any = None
    error: Any = None
    reason: Any = None
    num_turns: Any = None
    started_at: Any = None
    info: Any = None
    usage: Any = None
    response_id: Any = None
    # Sessions
    source: Any = None
    git: Any = None
    thread_name: Any = None
    history_base: Any = None
    forked_from_id: str | None = None
    parent_thread_id: str | None = None
    subagent_history_start_ordinal: Any = None


_decode_line = msgspec.json.Decoder(_Item).decode


def _parts(value: Any) -> list[str]:
    return [flatten(part) for part in value] if isinstance(value, list) else [flatten(value)]


def _prompt(parts: list[str], item: _Item) -> list[Message]:
    text = "\n".join(filter(None, parts))
    if found := _NOT_A_PERSON.match(text):
        body = text[found.end() :].replace(f"</{found[1]}>", "").strip()
        return [Mark("notice" if found[1] == "subagent_notification" else "injected", body)]
    attached = [each for each in objects(item.content) if "image" in string(each.get("type"))]
    images = len(attached) + sum(len(each) for each in (item.images, item.local_images) if isinstance(each, list))
    text = (_REQUEST.split(text, 1)[-1] if text.lstrip().startswith("# ") else text).strip()
    return [Prompt(text, images=images)] if text or images else []


def _under_user_role(item: _Item) -> list[Message]:
    """Codex's own context has that role too. New versions say which parts are the person's."""
    parts, kinds = _parts(item.content), fields(item.about).get("content_item_kinds")
    if parts and parts[0].startswith("<user_shell_command>"):
        command, _, rest = parts[0].partition("<command>")[2].partition("</command>")
        call = _own_command(command.strip())
        return [call, _output(call.id, rest.partition("<result>\n")[2].rpartition("</result>")[0])]
    if parts and _NOT_A_PERSON.match(parts[0]):
        return _prompt(parts, item)
    if isinstance(kinds, list) and len(kinds) == len(parts):
        parts = [part for part, kind in zip(parts, kinds, strict=True) if string(kind).startswith(("user.", "unknown"))]
    return _prompt([part for part in parts if not _INJECTED.match(part)], item)


def _own_command(command: str) -> Call:
    return tools.own_command(f"!{zlib.crc32(command.encode()):x}", command)


def _answer(text: str) -> list[Message]:
    """A response item has a plan and citations inside its text, where the events have them apart."""
    pieces = _PLAN_TAG.split(text.partition("<oai-mem-citation>")[0]) if "<" in text else [text]
    said = ["".join(pieces[::2]).strip(), *map(str.strip, pieces[1::2])]
    return [Prose(each) for each in said if each not in ("", _IMPORT_END)]


def _agent_message(item: _Item) -> list[Message]:
    """From one agent to another. Its words may be encrypted."""
    head, _, body = "\n".join(_parts(item.content)).partition("Payload:\n")
    text = body.strip() or head.partition("\n")[2].partition("\nSender:")[0] or head
    return [Prompt(text, "agent") if "NEW_TASK" in head or not body else Mark("notice", text)]


def _output(call: str, given: Any) -> Result:
    """How it ended is in a header above the text, or in JSON around it."""
    text = "".join(map(_unwrapped, _parts(given))) if isinstance(given, list) else flatten(given)
    result = Result(call, text)
    if text.startswith('{"'):
        wrapped = to_record(text.encode())
        result.text = flatten(wrapped["output"]) if "output" in wrapped else _unwrapped(text)
        result.exit_code = code(fields(wrapped.get("metadata")).get("exit_code"))
        result.created = string(wrapped.get("agent_id"))
    elif header := _HEADER.match(text):
        result.text, result.created = text[header.end() :], header["process"] or ""
        result.exit_code = int(header["code"]) if header["code"] else None
        result.outcome = "running" if header["process"] else _STATUSES.get(header["script"], "ok")
    elif ending := _ILL_ENDING.match(text):
        result.outcome = cast(Outcome, ending.lastgroup)
    if result.exit_code:
        result.outcome = "failed"
    return result


def _unwrapped(text: str) -> str:
    if text.startswith('{"'):
        with suppress(ValueError, RecursionError):
            wrapped = msgspec.json.decode(text)
            return flatten(wrapped.get("output", wrapped))
    return text


def _reported(call: Call, item: _Item, text: str) -> Result:
    """The result in an event, which holds the call too."""
    exit_code = code(item.exit_code)
    has_failed = exit_code or item.success is False or item.error or fields(item.result).get("isError")
    outcome = _STATUSES.get(string(item.status), "failed" if has_failed else "ok")
    return Result(call.id, text, outcome, exit_code=exit_code)


def _execution(id: str, item: _Item) -> list[Message]:
    folder = unquote(item.cwd[7:]) if string(item.cwd).startswith("file://") else item.cwd
    call = tools.call(_TOOLS, id, "shell", {"command": item.command, "workdir": folder})
    call = _own_command(call.text) if item.source == "user_shell" else call
    result = _reported(call, item, item.aggregated_output or "")
    return [call, result] if item.command else [result]


def _file_change(id: str, item: _Item) -> list[Message]:
    changes = {path: fields(change) for path, change in fields(item.changes).items()}
    edits: list[FileEdit] = []
    for path, change in changes.items():
        kind, diff = _CHANGE_KINDS.get(string(change.get("type")), "edited"), string(change.get("unified_diff"))
        replacements = [Replacement("", string(change.get("content")))] if kind == "written" else replacements_in(diff)
        edits += file_edits(path, kind, replacements, string(change.get("move_path")))
    patch = "\n".join(f"{path}\n{tools.text(each, 'unified_diff', 'content')}" for path, each in changes.items())
    call = Call(id, "apply_patch", {"patch": patch}, Edit(edits))
    result = _reported(call, item, flatten([item.stdout, item.stderr]))
    result.spans = {
        tools.text(each, "move_path") or path: spans_in(string(each.get("unified_diff")))
        for path, each in changes.items()
    }
    return [call, result]


def _tool_call(id: str, item: _Item) -> Call:
    name = f"{item.namespace}__{item.name}" if (item.namespace or "").startswith("mcp") else item.name or ""
    call = tools.call(_TOOLS, id, name, item.arguments or item.input)
    if name == "exec" and (used := _SCRIPTED_TOOL.findall(call.text)) and all(map(is_own_tool, used)):
        call.tool = used[0]
    return call


def _messages(kind: str, item: _Item) -> list[Message] | None:
    if kind in _SILENT:
        return []
    id = item.call_id or item.id or ""
    match kind:
        case "function_call" | "custom_tool_call":
            return [_tool_call(id, item)]
        case "function_call_output" | "custom_tool_call_output":
            return [_output(id, item.output)]
        case "reasoning" | "Reasoning" | "agent_reasoning" | "agent_reasoning_raw_content":
            return [Prose(part, "thinking") for part in _parts(item.summary or item.summary_text or item.text) if part]
        case "message" if item.content is not None:
            return (
                _under_user_role(item)
                if item.role == "user"
                else _answer(flatten(item.content)) * (item.role == "assistant")
            )
        case "user_message" | "UserMessage" if item.message is not None or item.content is not None:
            return _prompt(_parts(item.message or item.content), item)
        case "agent_message" if item.content:
            return _agent_message(item)
        case "agent_message" | "AgentMessage" | "Plan":
            return _answer(flatten(item.message or item.content or item.text))
        case "CommandExecution" | "exec_command_end":
            return _execution(id, item)
        case "FileChange" | "patch_apply_end":
            return _file_change(id, item)
        case "McpToolCall":
            call = tools.call({}, id, f"mcp__{item.server}__{item.tool}", item.arguments)
            return [call, _reported(call, item, flatten(item.result or item.error))]
        case "local_shell_call":
            return [tools.call(_TOOLS, id, "shell", item.action)]
        case "web_search_call" | "WebSearch":
            return [tools.call(_TOOLS, id, "web_search", item.action or item.query)]
        case "SubAgentActivity":
            return [Result(id, "", created=string(item.agent_thread_id))] if item.kind == "started" else []
        case "compacted":
            return [Prose(summary, "summary") if (summary := flatten(item.message)) else Mark("compacted")]
        case "thread_name_updated":
            return [Prose(string(item.thread_name), "summary")]
        case "turn_aborted":
            return [Mark("interrupted")] if item.reason in ("interrupted", None) else []
        case "task_complete" | "error":
            return (
                [Mark("api_error", flatten(error))]
                if (error := fields(item.error).get("message") or item.message)
                else []
            )
    return None


def _tokens(usage: Any) -> Tokens:
    if not (given := fields(usage)):
        return _NO_TOKENS
    read, written = count(given.get("cached_input_tokens")), count(given.get("cache_write_input_tokens"))
    return Tokens(
        max(0, count(given.get("input_tokens")) - read - written), read, written, count(given.get("output_tokens"))
    )


def _time_of(id: str | None) -> int:
    """Version 7 UUIDs begin with when they were made. 0 for any other id."""
    return int(found[1] + found[2], 16) if (found := _TIME_ORDERED_ID.match(id or "")) else 0


class _First(msgspec.Struct, array_like=True, gc=False):
    """One of a pair, whose other form may yet come."""

    is_event: bool
    length: int | None  # Of a result. None if the other form is wanted whatever its length.


class _Follower(Follower):
    begun: int | None = None
    replaying: str = ""  # A fork or sub-agent begins by replaying its parent.
    own_from: int | None = None
    imported_at: int = 0  # In a turn that was imported from another client: when it took place there.
    turn: str = ""
    prompts: int = 0  # In this turn.
    unpaired: dict[int, _First] = msgspec.field(default_factory=dict)
    script: str = ""  # The call that is running one, whose own calls follow as items.
    is_script_reported: bool = False
    # Processes that were left running, and calls that ask after one; each with the call that began it.
    processes: dict[str, str] = msgspec.field(default_factory=dict)
    polls: dict[str, str] = msgspec.field(default_factory=dict)
    has_replied: bool = False
    total: int = 0
    has_usage_records: bool = False

    def follow(self, record: Record, overview: Overview, stream: Stream) -> list[Message]:
        top, item = record.detail
        if self.replaying and record.kind != "session_meta":
            self._follow_replay(record, top, item, stream)
        match record.kind:
            case "token_count" if total := sum(_tokens(fields(item.info).get("total_token_usage"))):
                self._follow_count(record, item, total, overview)
            case "token_usage_record":
                self.has_usage_records = True
            case "task_started":
                self.turn, self.prompts, self.has_usage_records = item.turn_id or "", 0, False
                began = min(1000 * count(item.started_at), record.when) or record.when or 1
                self.imported_at = began if self.turn.startswith(_IMPORT_TURN) else 0
            case "session_meta" if self.begun is None:
                self._begin(record, item, overview, stream)
            case "session_meta" if item.id and item.id != stream.session:
                self.replaying, overview.parent = item.id, overview.parent or item.id
            case "thread_name_updated":
                overview.name = string(item.thread_name)
            case "imported_from":
                overview.parent = item.id or ""
        record.when = self.imported_at or record.when
        kept, is_event = [], top.type == "event_msg"
        for message in record.messages:
            if not self._is_script(message, is_event) and self._adds(message, is_event):
                message.origin, message.is_copy = (
                    self.replaying or stream.session,
                    bool(self.replaying or self.imported_at),
                )
                self._know(message, overview, is_event)
                self.has_replied |= message.role not in ("user", "agent", "event")
                kept.append(message)
        return kept

    def _begin(self, record: Record, item: _Item, overview: Overview, stream: Stream) -> None:
        self.begun, self.own_from = record.when, code(item.subagent_history_start_ordinal)
        helper, base = fields(item.source).get("subagent"), fields(item.history_base)
        spawned_by = string(fields(fields(helper).get("thread_spawn")).get("parent_thread_id"))
        overview.parent = item.parent_thread_id or item.forked_from_id or spawned_by
        overview.is_agent = bool(item.parent_thread_id or helper)
        overview.is_chore = any(each in (helper, fields(helper).get("other")) for each in _CHORES)
        overview.is_headless = item.source == "exec"
        overview.is_sequel = bool(stream.name)
        if file := string(base.get("thread_id")):
            overview.base = Base(file, _time_of(file), count(base.get("end_byte_offset")))
            overview.is_sequel |= file == stream.session or not overview.parent

    def _follow_replay(self, record: Record, top: _Item, item: _Item, stream: Stream) -> None:
        if self.own_from is not None and top.ordinal is not None:
            is_over = top.ordinal >= self.own_from
        elif record.kind == "task_started" and _time_of(item.turn_id) and _time_of(stream.session):
            is_over = string(item.turn_id) > stream.session
        else:
            is_over = record.when > (self.begun or 0) + _REPLAY_MS
        self.replaying = "" if is_over else self.replaying

    def _follow_count(self, record: Record, item: _Item, total: int, overview: Overview) -> None:
        """It is written again whenever a limit changes, and also beside each record of usage."""
        is_inherited = overview.base is not None and not self.has_replied
        if total != self.total and not (self.has_usage_records or is_inherited):
            record.usage = Usage("", _tokens(item.info.get("last_token_usage")))
        self.total = total

    def _is_script(self, message: Message, is_event: bool) -> bool:
        """A script gives way to the first item that reports a call of it, and so does its output. A replay has none."""
        if isinstance(message, Call) and message.tool == "exec":
            self.script, self.is_script_reported = message.id, False
            message.slot = digest(message.id) if isinstance(message.action, Other) else 0
            return bool(self.replaying)
        if not self.script:
            return False
        if isinstance(message, Call) and is_event:
            self.is_script_reported, message.claims = True, (digest(self.script),)
        elif isinstance(message, Result) and message.call == self.script and not is_event:
            self.script = ""
            return self.is_script_reported or bool(self.replaying)
        return False

    def _adds(self, message: Message, is_event: bool) -> bool:
        """False for the second form of a pair, unless it is a result that tells more."""
        length: int | None = 0
        if isinstance(message, Result):
            name, length = message.call, None if message.outcome == "running" else len(message.text)
        else:
            name = message.id if isinstance(message, Call) else message.text
        pair = zlib.crc32(name.encode(), len(message.role))
        if (first := self.unpaired.pop(pair, None)) and first.is_event != is_event:
            return first.length is None or (length or 0) > first.length + _MORE_CHARACTERS
        self.unpaired[pair] = _First(is_event, length)
        if len(self.unpaired) > _REMEMBERED:
            del self.unpaired[next(iter(self.unpaired))]
        return True

    def _know(self, message: Message, overview: Overview, is_event: bool) -> None:
        """Give it the variant that a replay of it gets too, and tie it to what it ends or replaces."""
        if isinstance(message, Call):
            message.variant = zlib.crc32(message.id.encode(), 1)
            if self.processes and (began := self.processes.get(flatten(message.arguments.get("session_id")))):
                self.polls[message.id] = began
        elif isinstance(message, Result):
            began = self.polls.pop(message.call, "")
            if message.outcome == "running" and message.created:
                self.processes = dict(list(self.processes.items())[-_REMEMBERED:])
                self.processes[message.created] = began or message.call
            elif began:
                message.ends = began
            message.variant = zlib.crc32((message.ends or message.call).encode(), 2)
        elif isinstance(message, Prompt):
            self.prompts += 1
            message.variant = digest(f"{self.turn}/{self.prompts}/{message.text}")
            message.role = "agent" if overview.is_agent and not self.replaying else message.role
            message.timing = "during" if self.turn and self.prompts > 1 else "between"
        else:
            message.variant = zlib.crc32(message.text.encode(), len(message.role)) | len(message.text) << 32
            if message.role == "summary":  # It was first written as an answer, with no event.
                message.claims = (digest(message.text.strip()[-_ENDING_CHARACTERS:]),)
            elif message.role == "assistant" and not is_event:
                message.slot = digest(message.text[-_ENDING_CHARACTERS:])


class Codex(Client):
    name = "codex"
    title = "Codex"
    variable = "CODEX_HOME"
    default_folder = ".codex"
    trees = ("sessions", "archived_sessions")
    follower = _Follower
    lists = (_NAMES, _IMPORTS)
    needs_parent = True  # A fork holds no history of its own: it points into its parent's file.
    echo_kinds = _ECHOES
    setting_kinds = frozenset("session_meta turn_context thread_settings_applied additional_tools world_state".split())

    def setups(self) -> list[Setup]:
        folder = moved(self.variable, Path.home() / self.default_folder)
        return [
            Setup(
                self.name,
                self.title,
                folder,
                folder / "config.toml",
                "codex",
                table="mcp_servers",
                hook_file="hooks.json",
                inherits="basic",
                discovers=True,
                project_files=(".codex/config.toml",),
                merges=True,
            )
        ]

    def wants(self, relative: str) -> bool:
        return relative.endswith((".jsonl", ".jsonl.zst"))

    def identify(self, relative: str, head: bytes) -> Stream | None:
        if sequel := _SEQUEL.fullmatch(relative.rpartition("/")[2].removesuffix(".zst")):
            return Stream(self.name, sequel[4], sequel[0])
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
        return super().folders(data) or [
            each.decode("utf-8", "replace") for each in _EARLY_FOLDER.findall(data, 0, 1 << 20)
        ]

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
        messages = _messages(kind, item)
        record = Record(
            kind,
            clock.from_iso(top.timestamp) if top.timestamp else 0,
            messages or [],
            messages is not None,
            (top, item),
        )
        for message in record.messages:
            message.record = item.id or item.call_id or ""
        if kind in ("session_meta", "turn_context"):
            record.folder, record.model = string(item.cwd), string(item.model)
            record.git_branch = string(fields(item.git).get("branch"))
        elif kind == "token_usage_record":
            record.model, record.usage = string(item.model), Usage(string(item.response_id), _tokens(item.usage))
        elif kind == "thread_rolled_back":
            record.undo = Undo(last=count(item.num_turns))
        return record

    def listings(self, name: str, data: bytes) -> Iterator[Listing]:
        def listing(session: Any, when: int, **payload: str) -> Listing:
            return Listing(
                string(session), when, {"timestamp": clock.to_iso(when), "type": "event_msg", "payload": payload}
            )

        for entry in map(to_record, data.splitlines()) if name == _NAMES else ():
            when = clock.from_iso(string(entry.get("updated_at")))
            yield listing(
                entry.get("id"), when, type="thread_name_updated", thread_name=string(entry.get("thread_name"))
            )
        for entry in objects(to_record(data).get("records")) if name == _IMPORTS else ():
            source = PurePosixPath(string(entry.get("source_path")).replace("\\", "/")).stem
            when = min(1000 * count(entry.get("imported_at")), clock.LATEST)
            yield listing(entry.get("imported_thread_id"), when, type="imported_from", id=source)

    def sequel_name(self, session: str, begun: int, file_id: str) -> str:
        start = f"rollout-{datetime.fromtimestamp(begun / 1000):%Y-%m-%dT%H-%M-%S}-{session}"
        made_up = uuid.UUID(f"{begun:012x}70008000{digest(session) % (1 << 48):012x}")
        return name if _SEQUEL.fullmatch(name := f"{start}_{file_id}.jsonl") else f"{start}_{made_up}.jsonl"

    def owns(self, stream: Stream) -> bool:
        return bool((sequel := _SEQUEL.fullmatch(stream.name)) and sequel[4] == stream.session)

    def place(self, root: Path, stream: Stream, folder: str, started: int) -> Path:
        if sequel := _SEQUEL.fullmatch(stream.name):
            return root.joinpath("sessions", *sequel.groups()[:3], stream.name)
        when = datetime.fromtimestamp(started / 1000)
        return root / f"sessions/{when:%Y/%m/%d}/rollout-{when:%Y-%m-%dT%H-%M-%S}-{stream.session}.jsonl"

    def remark_on(self, file: Path, session: str) -> str:
        is_archived = file.parent.name == "archived_sessions"
        return tr("It is archived here. First run: codex unarchive {session}", session=session) if is_archived else ""

    def resume_command(self, session: str, folder: str) -> str:
        return f"codex resume -C {shlex.quote(folder)} {shlex.quote(session)}"
