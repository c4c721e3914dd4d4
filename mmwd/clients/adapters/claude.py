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

from mmwd.clients.base import MEMORY_FOLDER, Client, head_of, quoted_folders
from mmwd.clients.setup import Setup, app_data, moved, on_each_platform
from mmwd.clients.work import tools
from mmwd.clients.work.actions import Action, Other, Todos
from mmwd.clients.work.messages import Mark, Message, Outcome, Prompt, Prose, Result, flatten
from mmwd.clients.work.patches import spans_in_hunk
from mmwd.clients.work.records import (
    Follower,
    Overview,
    Record,
    Stream,
    Tokens,
    Usage,
    count,
    digest,
    fields,
    objects,
    string,
)
from mmwd.clock import from_iso

_SESSION_ID = re.compile(rb'"sessionId": ?"([\w.-]{1,128})"')
_RELOCATED = re.compile(rb'"relocatedCwd": ?("[^"\\\n]*(?:\\.[^"\\\n]*)*")')
_SIDE_SUFFIXES = (".jsonl", ".jsonl.record", ".json", ".txt", ".md", ".js")
_MAX_FOLDER_NAME = 200
_CLOCK_JITTER_MS = 200

_TITLES = frozenset({"custom-title", "ai-title", "summary"})
_ECHOES = _TITLES | frozenset("queue-operation last-prompt api-request-blob call-started progress agent-name".split())
_KNOWN = _ECHOES | frozenset(
    "user assistant system attachment api-request api-request-route api-request-shape atis-latch cost-state mode "
    "file-history-snapshot file-history-delta permission-mode tools-used worktree-state tag pr-link agent-color "
    "agent-setting started result".split()  # The last two are in a workflow's journal.
)
_SILENT_BLOCKS = frozenset({"text", "thinking", "redacted_thinking", "image", "document"})
_CHORES = ("agent-acompact", "agent-aprompt_suggestion")

_INJECTED = re.compile(
    r"<(system-reminder|ide_opened_file|ide_selection|ide_diagnostics|fork-boilerplate)>.*?(?:</\1>|\Z)", re.DOTALL
)
_OPENING_TAG = re.compile(r"\s*<([a-z]{1,32}(?:-[a-z]{1,32}){0,4})(?: [^<>]{0,2000})?>")
_TYPED_MEANWHILE = re.compile(
    r"\s*(?:<system-reminder>\s*)?The user sent (?:a new message while you were working|the following message):\s*"
)
_CAVEAT, _NO_REPLY = "Caveat: The messages below were generated", "No response requested."
_SHELL_TAG = re.compile(r"</?(?:bash-(?:input|stdout|stderr)|tool_use_error)>")
_HARNESS_TAGS = frozenset(
    "tick user-prompt-submit-hook session-start-hook scheduled-task webhook-payload system-note coordinator-task "
    "non-user-message turn-ended".split()
)
_AGENT_TAGS = frozenset({"teammate-message", "cross-session-message", "agent-message"})
# These set or show something, and ask the model for nothing.
_OWN_COMMANDS = frozenset(
    "add-dir agents branch bug cd chrome clear color compact config context copy cost desktop diff doctor effort exit "
    "export extra-usage fast feedback fork help hooks ide keybindings login logout mcp memory mobile model new "
    "output-style permissions plugin plugins privacy-settings quit release-notes reload-plugins remote-control rename "
    "reset resume rewind sandbox skills stats status tasks terminal-setup theme todos upgrade usage vim voice".split()
)
_CLEARS = ("/clear", "/new", "/reset")
_REFUSALS = ("The user doesn't want to", "Claude requested permissions", "Permission ")
_INTERRUPTIONS = ("[Request interrupted", "Interrupted by user")
_EXIT_CODE = re.compile(r"Exit code (\d{1,3})\b")
_CREATED = re.compile(r"Task #(\w{1,20}) created|Async agent launched successfully\.\nagentId: (\w{1,64})")
_MAX_WAITING, _WAITING_CHARACTERS = 16, 200


def _task_change(arguments: tools.Arguments) -> Action:
    is_change = "status" in arguments or "taskId" not in arguments
    return Todos([tools.todo(arguments, flatten(arguments.get("taskId")))], is_whole=False) if is_change else Other()


_TOOLS: tools.Tools = {
    **dict.fromkeys(("Bash", "PowerShell"), tools.shell),
    **dict.fromkeys(("Read", "NotebookRead"), tools.read),
    **dict.fromkeys(("Edit", "MultiEdit", "NotebookEdit"), tools.edit),
    **dict.fromkeys(("Grep", "Glob", "LS"), tools.search),
    **dict.fromkeys(("WebFetch", "WebSearch", "web_search"), tools.web),
    **dict.fromkeys(("Agent", "Task"), tools.delegate),
    **dict.fromkeys(("TaskCreate", "TaskUpdate"), _task_change),
    **dict.fromkeys(("ExitPlanMode", "exit_plan_mode"), tools.plan),
    "Write": tools.write,
    "TodoWrite": tools.todos,
    "AskUserQuestion": tools.ask,
}


class _Block(msgspec.Struct, gc=False):
    type: str = ""
    text: str | None = None
    thinking: str | None = None
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    content: Any = None
    is_error: Any = None


class _Body(msgspec.Struct, gc=False):
    content: str | list[_Block] | None = None
    id: Any = None
    model: Any = None
    usage: Any = None
    stop_reason: Any = None


class _Attachment(msgspec.Struct, rename="camel", gc=False):
    type: str = ""
    command_mode: str | None = None
    prompt: Any = None
    origin: Any = None


class _Particulars(msgspec.Struct, rename="camel", gc=False):
    """What is wanted of `toolUseResult`. The rest of it repeats the result, or holds whole files."""

    structured_patch: Any = None
    agent_id: Any = None
    git_operation: Any = None
    background_task_id: Any = None
    interrupted: Any = None


class _Line(msgspec.Struct, rename="camel", gc=False):
    type: str = ""
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: Any = None
    session_id: str | None = None
    request_session_id: str | None = None
    forked_from: Any = None
    timestamp: str | None = None
    cwd: Any = None
    git_branch: Any = None
    entrypoint: str | None = None
    message: _Body | str | None = None
    attachment: _Attachment | None = None
    content: Any = None
    operation: Any = None
    origin: Any = None
    error: Any = None
    retry_attempt: Any = None
    tool_use_result: _Particulars | list[Any] | str | float | bool | None = None
    tool_denial_kind: Any = None
    team_name: Any = None
    agent_name: Any = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: Any = None
    custom_title: str | None = None
    ai_title: str | None = None
    summary: Any = None
    leaf_uuid: Any = None


_NO_PARTICULARS = _Particulars()
_decode_line = msgspec.json.Decoder(_Line).decode


def _inside(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def _command(text: str) -> Message:
    name = _inside(text, "command-name").removeprefix("/") or _inside(text, "command-message")
    arguments = text.partition("<command-args>")[2].rpartition("</command-args>")[0]
    typed = f"/{name} {arguments}".strip()
    return Mark("command", typed) if name in _OWN_COMMANDS else Prompt(typed)


def _tagged(tag: str, text: str, line: _Line) -> Message | None:
    """Text that opens with one of Claude Code's own tags. None for any other tag."""
    if tag in ("command-name", "command-message"):
        return _command(text)
    if tag == "bash-input":
        return tools.own_command("!", _SHELL_TAG.sub("", text).strip())
    if tag in ("bash-stdout", "bash-stderr"):
        return Result("!", _SHELL_TAG.sub("", text))
    if tag == "task-notification":
        told = [_inside(text, "summary") or _inside(text, "status"), _inside(text, "result")]
        return Mark("notice", "\n".join(filter(None, told)))
    body = re.sub(rf"</?{tag}(?: [^<>]{{0,2000}})?>", "", text).strip()
    if tag in _AGENT_TAGS:
        is_task = line.team_name and line.agent_name not in (None, "team-lead") and not body.startswith("{")
        return Prompt(body, "agent") if is_task else Mark("notice", body)
    if tag in ("channel", "user-memory-input"):
        return Prompt(body)
    return Mark("injected", body) if tag in _HARNESS_TAGS else None


def _under_user_role(text: str, line: _Line, origin: Any) -> Message | None:
    """Tell what a person typed from what Claude Code puts in their mouth."""
    sender = fields(origin).get("kind", "human") if origin else "human"
    tag = found[1] if (found := _OPENING_TAG.match(text)) else ""
    if line.is_compact_summary:
        return Prose(text, "summary")
    if found := _TYPED_MEANWHILE.match(text):
        typed = text[found.end() :].partition("</system-reminder>")[0]
        return Prompt(re.split(r"\n\n(?:IMPORTANT: After|Please address this)", typed)[0].strip(), timing="during")
    if (line.is_meta and tag not in ("channel", *_AGENT_TAGS) and sender != "channel") or tag.startswith(
        "local-command"
    ):
        return None
    if text.startswith(_INTERRUPTIONS):
        return Mark("interrupted")
    if tag and (message := _tagged(tag, text, line)):
        return message
    if "<" in text and (bare := _INJECTED.sub("", text).strip()) != text.strip():
        return _under_user_role(bare, line, origin)
    if not text.strip() or text.startswith(_CAVEAT):
        return None
    if sender not in ("human", "channel") and not line.is_sidechain:
        return Mark("injected", text)
    return Prompt(text, "agent" if line.is_sidechain else "user")


def _outcome(block: _Block, text: str, line: _Line, particulars: _Particulars) -> Outcome:
    if particulars.interrupted is True or (block.is_error and text.startswith(_INTERRUPTIONS)):
        return "interrupted"
    if block.is_error:
        return "refused" if line.tool_denial_kind or text.startswith(_REFUSALS) else "failed"
    return "running" if particulars.background_task_id else "ok"


def _result(block: _Block, line: _Line) -> Result:
    text = flatten(block.content)
    if "<system-reminder>" in text:
        text = _INJECTED.sub("", text)
    particulars = line.tool_use_result if isinstance(line.tool_use_result, _Particulars) else _NO_PARTICULARS
    result = Result(block.tool_use_id, text, _outcome(block, text, line, particulars))
    if block.is_error:
        result.text = _SHELL_TAG.sub("", text)
        result.exit_code = int(found[1]) if (found := _EXIT_CODE.match(text)) else None
    elif found := _CREATED.match(text):
        result.created = found[1] or found[2]
    elif particulars.agent_id or particulars.git_operation:
        result.created = string(
            particulars.agent_id or fields(fields(particulars.git_operation).get("commit")).get("sha")
        )
    if particulars.structured_patch:
        hunks = [each for each in objects(particulars.structured_patch) if isinstance(each.get("lines"), list)]
        spans = (spans_in_hunk(count(hunk.get("newStart")), map(string, hunk["lines"])) for hunk in hunks)
        result.spans = {"": [span for each in spans for span in each]}
    return result


def _from_user(blocks: list[_Block], line: _Line, origin: Any) -> list[Message]:
    """Texts and images that stand together are one prompt."""
    messages: list[Message] = []
    images = 0
    for block in blocks:
        if block.type.endswith("tool_result"):
            messages.append(_result(block, line))
        elif block.type == "image":
            images += 1
        elif block.text and (message := _under_user_role(block.text, line, origin)):
            if isinstance(message, Prompt) and messages and isinstance(messages[-1], Prompt):
                messages[-1].text += f"\n{message.text}"
            else:
                messages.append(message)
    if images and not line.is_meta:
        messages = messages or [Prompt("")]
        for prompt in (each for each in messages if isinstance(each, Prompt)):
            prompt.images = images
    return messages


def _from_assistant(blocks: list[_Block], line: _Line) -> list[Message]:
    messages: list[Message] = []
    for block in blocks:
        if block.text and block.text != _NO_REPLY:
            messages.append(Mark("api_error", block.text) if _is_api_error(block.text, line) else Prose(block.text))
        elif block.thinking:
            messages.append(Prose(block.thinking, "thinking"))
        elif block.type.endswith("tool_use"):
            messages.append(tools.call(_TOOLS, block.id, block.name, block.input))
        elif block.type.endswith("tool_result"):
            messages.append(_result(block, line))
    return messages


def _is_api_error(text: str, line: _Line) -> bool:
    """Old versions do not flag it."""
    is_made_up = isinstance(line.message, _Body) and line.message.model == "<synthetic>"
    return bool(line.is_api_error_message) or (is_made_up and text.startswith("API Error"))


def _blocks(content: Any) -> list[_Block]:
    """Of a queued prompt, which has the form of a message's content."""
    if isinstance(content, str):
        return [_Block("text", content)]
    return [_Block(string(each.get("type")), string(each.get("text"))) for each in objects(content)]


def _queued(line: _Line) -> list[Message]:
    """A prompt that is typed during a turn is noted when it is queued, and by most versions again when it is sent."""
    if line.attachment and line.attachment.type == "queued_command":
        is_typed = line.attachment.command_mode in ("prompt", None)
        origin = line.attachment.origin or (None if is_typed else {"kind": line.attachment.command_mode})
        messages = _from_user(_blocks(line.attachment.prompt), line, origin)
    elif line.operation == "enqueue":
        typed = _from_user(_blocks(line.content), line, line.origin)
        messages = [each for each in typed if isinstance(each, Prompt) and each.text[:1] not in ("", "/")]
    else:
        return []
    for prompt in (each for each in messages if isinstance(each, Prompt)):
        prompt.timing = "during" if line.attachment else "waiting"
    return messages


def _from_system(line: _Line) -> list[Message]:
    text = flatten(line.content)
    if line.subtype == "away_summary":
        return [Prose(text, "summary")]
    if line.subtype == "local_command" and "<command-name>" in text:
        return [Mark("command", _command(text).text)]
    if line.subtype == "api_error" and line.retry_attempt in (1, None):  # Each retry says the same.
        error = fields(line.error)
        inner = fields(fields(error.get("error")).get("error")) or fields(error.get("error")) or error
        return [Mark("api_error", f"{flatten(error.get('status'))} {flatten(inner.get('message'))}".strip())]
    return []


def _read_message(record: Record, line: _Line) -> None:
    body = line.message if isinstance(line.message, _Body) else _Body(line.message)
    blocks = [_Block("text", body.content)] if isinstance(body.content, str) else body.content or []
    record.messages = _from_user(blocks, line, line.origin) if line.type == "user" else _from_assistant(blocks, line)
    record.is_known = bool(record.messages) or (
        body.content is not None and all(each.type in _SILENT_BLOCKS for each in blocks)
    )
    if isinstance(used := body.usage, dict):
        tokens = Tokens(
            count(used.get("input_tokens")),
            count(used.get("cache_read_input_tokens")),
            count(used.get("cache_creation_input_tokens")),
            count(used.get("output_tokens")),
        )
        record.usage = Usage(string(body.id) or line.uuid or "", tokens)
    if body.model != "<synthetic>":
        record.model = string(body.model)


class _Follower(Follower):
    titles: dict[str, str] = msgspec.field(default_factory=dict)  # The last of each kind.
    waiting: list[str] = msgspec.field(default_factory=list)  # The starts of prompts that were queued and not yet sent.
    has_spoken: bool = False
    is_chained: bool = False  # Its records name their parents.
    began_at_root: bool = False

    def follow(self, record: Record, overview: Overview, stream: Stream) -> list[Message]:
        line: _Line = record.detail
        if record.kind in _TITLES:
            return self._titled(record, overview)
        if record.kind == "queue-operation":
            return self._enqueued(record)
        if line.uuid and not self._is_first_time(record, line.uuid):
            record.usage = None
            return []
        if line.entrypoint:
            overview.is_headless = line.entrypoint.startswith("sdk")
        if stream.name:
            overview.is_agent = True
            overview.is_chore |= stream.name.rpartition("/")[2].startswith(_CHORES) or self._is_unasked(line)
        if record.messages:
            self._place(record, overview, stream)
        self.is_chained |= bool(line.parent_uuid)
        return record.messages

    def _is_unasked(self, line: _Line) -> bool:
        """Some versions keep only the reply to a warm-up."""
        is_whole_reply = isinstance(line.message, _Body) and line.message.stop_reason == "end_turn"
        return is_whole_reply and not (self.has_spoken or self.is_chained or line.parent_uuid)

    def _is_first_time(self, record: Record, uuid: str) -> bool:
        """Compaction writes old rows again. A row with no conversation stands where its parent does."""
        is_own = record.kind in ("user", "assistant") or bool(record.messages)
        parent = None if is_own else self.offset_of(string(record.detail.parent_uuid))
        return self.is_new(uuid, record.offset if parent is None else parent)

    def _place(self, record: Record, overview: Overview, stream: Stream) -> None:
        line: _Line = record.detail
        is_copy = line.is_sidechain is False if stream.name else self._is_copy(record, overview, stream)
        for number, message in enumerate(record.messages):
            message.origin, message.variant, message.is_copy = message.record, number, is_copy
            message.is_aside = bool(line.is_sidechain) and not stream.name
            if isinstance(message, Prompt) and not message.is_aside:
                message.role = "agent" if stream.name and not is_copy else message.role
                self._prompted(message, line, overview)
            elif isinstance(message, Mark) and message.text in _CLEARS and not self.has_spoken:
                overview.cleared_at = record.when
            elif self.waiting and message.role == "tool_input" and line.type == "user":
                message.claims = self._sent(message.text)

    def _is_copy(self, record: Record, overview: Overview, stream: Stream) -> bool:
        """A headless fork opens with a line of its own, then repeats older records. Others name their source."""
        line: _Line = record.detail
        forked_from = string(fields(line.forked_from).get("sessionId")) if line.forked_from else ""
        for named in (forked_from, line.request_session_id, line.session_id):
            if named and named != stream.session:
                overview.parent = overview.parent if isinstance(record.messages[0], Mark) else named
                return True
        return 0 < record.when < overview.opened - _CLOCK_JITTER_MS

    def _prompted(self, prompt: Prompt, line: _Line, overview: Overview) -> None:
        prompt.claims = self._sent(prompt.text)
        if not self.has_spoken:
            self.has_spoken, self.began_at_root = True, not line.parent_uuid
            overview.is_agent |= prompt.role == "agent"
            overview.is_chore |= prompt.text == "Warmup" and (overview.is_agent or overview.is_headless)
        elif prompt.timing == "between":  # After a rewind, its parent is that of an earlier prompt.
            is_root = not line.parent_uuid and self.is_chained and self.began_at_root
            prompt.follows = -1 if is_root else self.offset_of(string(line.parent_uuid))

    def _enqueued(self, record: Record) -> list[Message]:
        """Some hosts queue every prompt, also the first, which cannot have had to wait."""
        for prompt in record.messages if self.has_spoken else ():
            self.waiting = [*self.waiting[1 - _MAX_WAITING :], prompt.text[:_WAITING_CHARACTERS]]
            prompt.slot = digest(self.waiting[-1])
        return record.messages if self.has_spoken else []

    def _sent(self, text: str) -> tuple[int, ...]:
        """Several may be sent as one."""
        sent = [each for each in self.waiting if each in text]
        self.waiting = [each for each in self.waiting if each not in sent]
        return tuple(map(digest, sent))

    def _titled(self, record: Record, overview: Overview) -> list[Message]:
        title, leaf = "".join(each.text for each in record.messages), string(record.detail.leaf_uuid)
        is_anothers = record.kind == "summary" and (self.offset_of(leaf) is None if leaf else not self.has_spoken)
        if is_anothers or title in ("", self.titles.get(record.kind)):
            return []
        self.titles[record.kind] = title
        overview.name = self.titles.get("custom-title", title)
        return record.messages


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
    other_folders = (
        "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig",
        *on_each_platform("Claude/local-agent-mode-sessions/*/*/local_*/.claude"),
    )
    trees = ("projects",)
    follower = _Follower
    retention_setting = "cleanupPeriodDays"
    echo_kinds = _ECHOES
    files_by_folder = True

    def setups(self) -> list[Setup]:
        home, desktop = Path.home(), app_data() / "Claude"
        return [
            Setup(
                self.name,
                self.title,
                moved(self.variable, home / self.default_folder),
                moved(self.variable, home) / ".claude.json",
                "claude",
                kind="stdio",
                hook_file="settings.json",
                is_strict_json=True,
                takes_lock=True,
                reference=r"\$\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}",
                keeps_unset=True,
                discovers=True,
                project_files=(".mcp.json",),
                projects_key="projects",
            ),
            Setup(
                "claude-desktop",
                "Claude Desktop",
                desktop,
                desktop / "claude_desktop_config.json",
                has_project=False,
                is_strict_json=True,
                inherits="desktop",
            ),
        ]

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
        when = from_iso(given.timestamp) if given.timestamp else 0
        record = Record(given.type, when, detail=given, folder=string(given.cwd), git_branch=string(given.git_branch))
        if given.type in ("user", "assistant"):
            _read_message(record, given)
        elif given.type in ("attachment", "queue-operation"):
            record.messages = _queued(given)
        elif given.type == "system":
            record.messages = _from_system(given)
        elif given.type in _TITLES:
            record.messages = [Prose(given.custom_title or given.ai_title or flatten(given.summary), "summary")]
        else:  # New kinds of notes about a session come with most versions. Only a row of its tree is conversation.
            record.is_known = given.type in _KNOWN or bool(given.session_id and not (given.uuid or given.message))
        for message in record.messages:
            message.record = given.uuid or ""
        return record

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
