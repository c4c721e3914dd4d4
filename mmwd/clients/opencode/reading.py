"""Read the stored lines as messages."""

import re
import zlib
from typing import Annotated, Any

import msgspec

from mmwd import clock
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

_SILENT_PARTS = frozenset("step-start step-finish patch snapshot file agent retry compaction".split())
_TOOLS: tools.Tools = {
    **dict.fromkeys(("edit", "multiedit"), tools.edit),
    **dict.fromkeys(("patch", "apply_patch"), tools.patch),
    **dict.fromkeys(("grep", "glob", "list"), tools.search),
    **dict.fromkeys(("webfetch", "websearch", "codesearch"), tools.web),
    **dict.fromkeys(("bash", "shell"), tools.shell),
    **dict.fromkeys(("task", "subagent"), tools.delegate),
    "read": tools.read,
    "write": tools.write,
    "todowrite": tools.todos,
    "question": tools.ask,
}
_SILENT_ENTRIES = frozenset("system synthetic skill agent-switched model-switched location-switched".split())
_UNTITLED = ("New session - ", "Child session - ")
_TO_SUBAGENT = "You are a subagent spawned by another session.\n"
_OWN_SCRIPT = re.compile(r"\btools(?:\.|\[['\"])mmwd?\b")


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
    forked_from: Any = msgspec.field(default=None, name="forkedFromID")
    # Of entries.
    content: Any = None
    model_reference: Any = msgspec.field(default=None, name="model")
    snapshot: Any = None
    summary: Any = None
    command: Any = None
    output: Any = None
    exit: Any = None
    outcome: Any = None
    location: Any = None


class _Line(msgspec.Struct, gc=False):
    type: str = ""
    id: str = ""
    role: str = ""
    timestamp: str = ""
    created: Annotated[int, msgspec.Meta(ge=0, le=1 << 60)] = 0
    message: Any = msgspec.field(default=None, name="messageID")
    cwd: Any = None
    update: bool = False
    client: Any = "opencode"
    data: _Data = msgspec.field(default_factory=_Data)

    @property
    def owner(self) -> str:
        """The message's id, which both versions share."""
        return string(self.message) or self.id


_decode_line = msgspec.json.Decoder(_Line).decode


def _result(call: str, state: _State) -> Result:
    """A command that fails has still completed, for the client."""
    text, about = flatten(state.output or state.error), fields(state.metadata)
    outcome: Outcome = "failed" if state.status == "error" or about.get("exit") else "ok"
    if state.status == "error" and ("rejected permission" in text or "dismissed this question" in text):
        outcome = "refused"
    elif about.get("interrupted") or (state.status == "error" and "aborted" in text):
        outcome = "interrupted"
    diffs = {
        tools.text(each, "filePath", "file"): tools.text(each, "patch", "diff") for each in objects(about.get("files"))
    }
    spans = {path: spans_in(diff) for path, diff in (diffs or {"": string(about.get("diff"))}).items() if diff}
    created = tools.text(about, "sessionId", "sessionID")
    return Result(call, text, outcome, exit_code=code(about.get("exit")), created=created, spans=spans)


def _entry_call(part: dict[str, Any]) -> list[Message]:
    state, id, name = fields(part.get("state")), string(part.get("id")), string(part.get("name"))
    if name == "execute" and _OWN_SCRIPT.search(flatten(state.get("input"))):  # How version 2 calls MCP tools.
        name = "mmwd_execute"
    call = tools.call(_TOOLS, id, name, state.get("input"))
    if state.get("status") not in ("completed", "error"):
        return [call]
    error, about = fields(state.get("error")), fields(state.get("metadata"))
    texts = [each.get("text") for each in objects(state.get("content"))]
    result = _result(id, _State(state["status"], about, output=[*texts, error.get("message")]))
    if error.get("type") == "permission.rejected":
        result.outcome = "refused"
    elif error.get("type") in ("aborted", "tool.interrupted"):
        result.outcome = "interrupted"
    elif about.get("status") == "running":
        result.outcome = "running"
    return [call, result]


def _ending(error: dict[str, Any]) -> list[Message]:
    if error.get("type") == "aborted":
        return [Mark("interrupted")]
    return [Mark("api_error", tools.text(error, "message", "type"))] if error else []


def _answer(data: _Data) -> list[Message] | None:
    messages: list[Message] = []
    for part in objects(data.content):
        if part.get("type") == "tool":
            messages += _entry_call(part)
        elif text := string(part.get("text")):
            messages.append(Prose(text, "thinking" if part.get("type") == "reasoning" else "assistant"))
    return [*messages, *_ending(fields(data.error))] if isinstance(data.content, list) else None


def _entry_messages(line: _Line) -> list[Message] | None:
    data = line.data
    match line.role:
        case "user":
            images = sum(string(each.get("mime")).startswith("image/") for each in objects(data.files))
            return [Prompt(data.text.removeprefix(_TO_SUBAGENT), images=images)] if data.text or data.files else None
        case "assistant":
            return _answer(data)
        case "shell":
            output = string(fields(data.output).get("output")) or string(data.output)
            result = Result(line.id, output, "failed" if data.exit else "ok", exit_code=code(data.exit))
            return [tools.own_command(line.id, string(data.command)), *[result] * (data.output is not None)]
        case "compaction":
            return [Prose(summary, "summary")] if (summary := string(data.summary)) else []
        case "idle":
            return [Mark("interrupted")] if data.outcome == "interrupted" else _ending(fields(data.error))
    return [] if line.role in _SILENT_ENTRIES else None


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


def _read_usage(record: Record, line: _Line) -> None:
    used = fields(line.data.tokens)
    cache, output = fields(used.get("cache")), count(used.get("output")) + count(used.get("reasoning"))
    tokens = Tokens(count(used.get("input")), count(cache.get("read")), count(cache.get("write")), output)
    record.model = string(line.data.model) or string(fields(line.data.model_reference).get("id"))
    record.usage = Usage(line.id, tokens) if any(tokens) else None


class RowFollower(Follower):
    created: int = 0
    reverted: str = ""  # The first message that is taken back. Its rows stay until the next prompt.
    prompted: str = ""  # The message that holds the last prompt.
    stopped: str = ""  # The last that ended in an error.

    def follow(self, record: Record, overview: Overview, stream: Stream) -> list[Message]:
        line: _Line = record.detail
        if line.type == "session":
            overview.parent, overview.is_agent = (
                line.data.parent or string(line.data.forked_from),
                bool(line.data.parent),
            )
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
            prompt.timing = "joined" if line.owner == self.prompted else "between"
            self.prompted = line.owner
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
        if isinstance(message, Mark) and line.type == "entry":  # Both the answer and the end of its run tell it.
            return self.is_new(f"{self.prompted}/{message.kind}", offset)
        if line.type in ("part", "entry"):  # A fork gives everything a new id, but keeps the times.
            message.origin, message.variant = f"{line.created}/{content}", len(message.role)
            message.is_copy = line.created < self.created
            if isinstance(message, Prompt | Prose) and line.type == "part":
                message.slot = digest(line.id)
                message.claims = (message.slot,)
        return self.is_new(f"{line.owner if content else line.id}/{message.role}/{content}", offset)


def decode(line: bytes, client: str) -> Record:
    given = _decode_line(line)
    messages: list[Message] | None = [] if given.type in ("session", "message", "removed") else None
    if given.type == "part":
        messages = _part_messages(given) if given.client == client else None
    elif given.type == "entry":
        messages = _entry_messages(given) if given.client == client else None
    elif given.type == "session" and given.data.title and not given.data.title.startswith(_UNTITLED):
        messages = [Prose(given.data.title, "summary")]
    record = Record(given.type, clock.from_iso(given.timestamp), messages or [], messages is not None, given)
    record.folder = string(given.cwd) or string(fields(given.data.location).get("directory"))
    if given.type == "message":
        _read_message(record, given)
    if given.type == "message" or (given.type == "entry" and given.role in ("assistant", "compaction")):
        _read_usage(record, given)
    changed = given.data.files if given.data.type == "patch" else fields(given.data.snapshot).get("files")
    record.changed = tuple(filter(None, map(string, changed))) if isinstance(changed, list) else ()
    for message in record.messages if given.type != "session" else ():
        message.record = given.id
    return record
