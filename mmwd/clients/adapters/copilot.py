"""Copilot CLI: session-state/<session>/events.jsonl, a log of events. Sub-agents write into their parent's."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from mmwd.clients.base import Client, head_of
from mmwd.clients.rows import to_record
from mmwd.clients.setup import SHELL_REFERENCE, Setup, moved
from mmwd.clients.work import tools
from mmwd.clients.work.actions import Action, Edit, FileEdit, Plan, Read, Replacement, Todo, Todos
from mmwd.clients.work.messages import Mark, Message, Outcome, Prompt, Prose, Result, flatten
from mmwd.clients.work.patches import spans_in
from mmwd.clients.work.records import (
    Follower,
    Overview,
    Record,
    Stream,
    Tokens,
    Usage,
    code,
    count,
    fields,
    objects,
    string,
)
from mmwd.clock import from_iso

_WANTED = re.compile(r"([\w-]+)(?:/events\.jsonl|\.jsonl|/(plan\.md))")  # Early versions had no folder for a session.
_VERSION = 1
# Most versions bring new kinds of notes. Those in these families have never held conversation.
_NOTE_FAMILIES = frozenset(
    "session hook permission subagent skill mcp external_tool tool_search human_response".split()
)
_NOTES = ("assistant.turn_", "assistant.fusion_", "assistant.reasoning", "system.message")
_SHELL_END = re.compile(r"\n?<(?:shellId: \S{1,64} completed|exited) with exit code (\d{1,3})>\s*\Z")
_NOTICE_TAG = re.compile(r"</?system_notification>")
_TODO = re.compile(r"^ *[-*] \[([ xX])\] (.+)", re.MULTILINE)
_LAST_WORD = "task_complete"  # In autopilot, the answer is this tool's argument.
_CLOCK_JITTER_MS = 1000


def _edit(arguments: tools.Arguments) -> Action:
    path = tools.text(arguments, "path")
    if arguments.get("command") == "view":
        return Read(path)
    if "file_text" in arguments:
        return Edit([FileEdit(path, "written", [Replacement("", tools.text(arguments, "file_text"))])])
    return Edit(
        [FileEdit(path, "edited", [Replacement(tools.text(arguments, "old_str"), tools.text(arguments, "new_str"))])]
    )


def _todos(arguments: tools.Arguments) -> Action:
    listed = _TODO.findall(tools.text(arguments, "todos"))
    return Todos([Todo(text, "pending" if mark == " " else "completed") for mark, text in listed])


_TOOLS: tools.Tools = {
    **dict.fromkeys(("bash", "powershell"), tools.shell),
    **dict.fromkeys(("create", "edit", "str_replace", "str_replace_editor"), _edit),
    **dict.fromkeys(("grep", "rg", "glob"), tools.search),
    **dict.fromkeys(("web_fetch", "web_search"), tools.web),
    "view": tools.read,
    "apply_patch": tools.patch,
    "task": tools.delegate,
    "ask_user": tools.ask,
    "update_todo": _todos,
    "exit_plan_mode": lambda arguments: Plan(tools.text(arguments, "summary", "plan")),
}


class _Data(msgspec.Struct, rename="camel", gc=False):
    session_id: Any = None
    version: Any = None
    context: Any = None
    cwd: Any = None
    branch: Any = None
    content: Any = None
    attachments: Any = None
    source: Any = None
    delivery: Any = None
    is_autopilot_continuation: Any = None
    reasoning_text: Any = None
    model: Any = None
    new_model: Any = None
    selected_model: Any = None
    output_tokens: Any = None
    usage: Any = None
    model_metrics: Any = None
    tool_call_id: Any = None
    parent_tool_call_id: Any = None
    tool_name: Any = None
    arguments: Any = None
    success: Any = None
    result: Any = None
    error: Any = None
    shell_execution: Any = None
    summary_content: Any = None
    message: Any = None
    title: Any = None


class _Line(msgspec.Struct, rename="camel", gc=False):
    type: str = ""
    id: str = ""
    timestamp: str = ""
    agent_id: Any = None
    data: _Data = msgspec.field(default_factory=_Data)

    @property
    def is_aside(self) -> bool:
        return bool(self.agent_id or self.data.parent_tool_call_id)


_decode_line = msgspec.json.Decoder(_Line).decode


def _from_user(line: _Line) -> list[Message]:
    data, text = line.data, string(line.data.content)
    if line.is_aside:
        return [Prompt(text, "agent")]
    if data.is_autopilot_continuation or string(data.source).startswith(("skill", "system", "agent", "schedule")):
        return [Mark("injected", text)] if text else []
    images = sum(string(each.get("mimeType")).startswith("image/") for each in objects(data.attachments))
    return [Prompt(text, images=images, timing="during" if data.delivery == "steering" else "between")]


def _result(data: _Data) -> Result:
    """A command that fails has still succeeded, for the client."""
    result, error = fields(data.result), fields(data.error)
    text, exit_code = (
        flatten(result.get("content") or error.get("message")),
        code(fields(data.shell_execution).get("exitCode")),
    )
    if ended := _SHELL_END.search(text, max(0, len(text) - 200)):
        text, exit_code = text[: ended.start()], int(ended[1])
    outcome: Outcome = "failed" if exit_code or data.success is False else "ok"
    if error.get("code") in ("denied", "rejected"):
        outcome = "refused"
    elif exit_code is None and "is still running after" in text[-500:]:
        outcome = "running"
    diff = string(result.get("detailedContent"))
    is_one_file = diff.lstrip().startswith("diff --git") and diff.count("\ndiff --git", 1) == 0
    spans = {"": spans_in(diff)} if is_one_file else None
    return Result(string(data.tool_call_id), text, outcome, exit_code=exit_code, spans=spans)


def _messages(line: _Line) -> list[Message] | None:
    data = line.data
    match line.type:
        case "user.message":
            return _from_user(line) if isinstance(data.content, str) else None
        case "assistant.message":  # Its calls are told again when each starts.
            said = [Prose(string(data.reasoning_text), "thinking"), Prose(string(data.content))]
            return [each for each in said if each.text] if isinstance(data.content, str) else None
        case "tool.execution_start" if data.tool_name == _LAST_WORD:
            return [Prose(tools.text(fields(data.arguments), "summary"))]
        case "tool.execution_start":
            return [tools.call(_TOOLS, string(data.tool_call_id), string(data.tool_name), data.arguments)]
        case "tool.user_requested":
            return [tools.own_command(string(data.tool_call_id), tools.text(fields(data.arguments), "command"))]
        case "tool.execution_complete":
            return [_result(data)]
        case "abort":
            return [Mark("interrupted")]
        case "session.error":
            return [Mark("api_error", string(data.message))]
        case "session.compaction_complete" if data.success is not False:
            return [Prose(summary, "summary") if (summary := string(data.summary_content)) else Mark("compacted")]
        case "system.notification":
            return [Mark("notice", _NOTICE_TAG.sub("", string(data.content)).strip())]
        case "session.start" if count(data.version) > _VERSION:
            return None
    family, dot, _ = line.type.partition(".")
    return [] if (dot and family in _NOTE_FAMILIES) or line.type.startswith(_NOTES) else None


def _tokens(used: dict[str, Any]) -> Tokens:
    given, read, written, output = (
        count(used.get(f"{name}Tokens")) for name in ("input", "cacheRead", "cacheWrite", "output")
    )
    return Tokens(max(0, given - read - written), read, written, output)


class _Follower(Follower):
    last_word: str = ""
    has_usage_records: bool = False
    counted: Tokens = Tokens()

    def follow(self, record: Record, overview: Overview, stream: Stream) -> list[Message]:
        line: _Line = record.detail
        self._count(record, line.data)
        if line.type == "session.title_changed":
            overview.name = string(line.data.title)
        if line.data.tool_name == _LAST_WORD:
            self.last_word = string(line.data.tool_call_id)
        for number, message in enumerate(record.messages):
            message.origin, message.variant, message.is_aside = line.id, number, line.is_aside
            message.is_copy = 0 < record.when < overview.opened - _CLOCK_JITTER_MS
        return [
            each for each in record.messages if not (isinstance(each, Result) and each.call == self.last_word != "")
        ]

    def _count(self, record: Record, data: _Data) -> None:
        """Older versions give each answer's output, and the rest only as totals when the client ends."""
        tokens = Tokens()
        if record.kind == "session.usage_record":
            self.has_usage_records, tokens = True, _tokens(fields(data.usage))
        elif record.kind == "assistant.message" and not self.has_usage_records:
            tokens = Tokens(output=count(data.output_tokens))
        elif record.kind == "session.shutdown":
            totals = [_tokens(fields(fields(each).get("usage"))) for each in fields(data.model_metrics).values()]
            tokens = Tokens(*(max(0, sum(rest) - before) for before, *rest in zip(self.counted, *totals, strict=True)))
        if any(tokens):
            record.usage = Usage(record.detail.id, tokens)
            self.counted = Tokens(*map(sum, zip(self.counted, tokens, strict=True)))


class CopilotCli(Client):
    name = "copilot"
    title = "Copilot CLI"
    variable = "COPILOT_HOME"
    default_folder = ".copilot"
    trees = ("session-state",)
    follower = _Follower
    echo_kinds = frozenset({"hook.start", "session.compaction_complete", "session.title_changed"})
    setting_kinds = frozenset(
        "session.start session.resume session.shutdown session.usage_record session.model_change".split()
    )
    structure_keys = frozenset(b"toolName delivery agentMode kind code source".split())

    def setups(self) -> list[Setup]:
        folder = moved(self.variable, Path.home() / self.default_folder)
        return [
            Setup(  # Its program is not looked for: VS Code puts one of that name on the PATH, which only offers it.
                self.name,
                self.title,
                folder,
                folder / "mcp-config.json",
                kind="local",
                options={"tools": ["*"]},
                is_strict_json=True,
                reference=SHELL_REFERENCE,
                keeps_unset=True,
            )
        ]

    def enters(self, relative: str) -> bool:
        return "/" not in relative

    def wants(self, relative: str) -> bool:
        return bool(_WANTED.fullmatch(relative))

    def identify(self, relative: str, head: bytes) -> Stream | None:
        return Stream(self.name, named[1], named[2] or "") if (named := _WANTED.fullmatch(relative)) else None

    def session_in(self, records: list[Record]) -> str:
        return next((string(record.detail.data.session_id) for record in records if record.kind == "session.start"), "")

    def folders_nearby(self, tree: Path, relative: str, candidates: Iterable[str]) -> list[str]:
        return self.folders(head_of((tree / relative).with_name("events.jsonl")))

    def remote(self, head: bytes) -> str:
        context = fields(fields(to_record(head.partition(b"\n")[0]).get("data")).get("context"))
        host, repository = string(context.get("repositoryHost")), string(context.get("repository"))
        return f"https://{host}/{repository}" if host and repository and context.get("hostType") == "github" else ""

    def decode(self, line: bytes) -> Record:
        given = _decode_line(line)
        messages, data = _messages(given), given.data
        record = Record(given.type, from_iso(given.timestamp), messages or [], messages is not None, given)
        context = fields(data.context)
        record.folder, record.git_branch = (
            string(context.get("cwd", data.cwd)),
            string(context.get("branch", data.branch)),
        )
        model = string(data.model or data.new_model or data.selected_model or fields(data.usage).get("model"))
        record.model = "" if model == "auto" else model
        for message in record.messages:
            message.record = given.id
        return record

    def owns(self, stream: Stream) -> bool:
        return stream.name == "plan.md"

    def place(self, root: Path, stream: Stream, folder: str, started: int) -> Path:
        return root / "session-state" / stream.session / (stream.name or "events.jsonl")

    def resume_command(self, session: str, folder: str) -> str:
        """Without -C it goes back to the folder in which it last ran."""
        return f"cd {shlex.quote(folder)} && copilot --resume={shlex.quote(session)} -C {shlex.quote(folder)}"
