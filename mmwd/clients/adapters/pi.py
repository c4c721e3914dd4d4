"""pi: sessions/--<folder>--/<time>_<session>.jsonl, a header and then a tree of entries."""

import os
import re
import shlex
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from mmwd.clients.base import Client, head_of
from mmwd.clients.chains import ChainFollower
from mmwd.clients.numbered import spans_in_numbered
from mmwd.clients.setup import Setup, moved
from mmwd.clients.work import tools
from mmwd.clients.work.messages import Mark, Message, Outcome, Prompt, Prose, Result, flatten
from mmwd.clients.work.patches import spans_in
from mmwd.clients.work.records import Overview, Record, Stream, Tokens, Usage, code, count, fields, objects, string
from mmwd.clock import from_iso

_FILE = re.compile(r"(?:.*/)?\d{4}-\d\d-\d\dT[\d-]+Z_([^/]+)\.jsonl")
_LATEST_VERSION = 3
_NOTES = frozenset("model_change thinking_level_change usage context_edit custom label".split())
_EXIT_CODE = re.compile(r"Command exited with code (\d{1,3})\s*\Z")
_SKILL = re.compile(r'<skill name="([^"]{1,200})"')
_TOOLS: tools.Tools = {
    **dict.fromkeys(("bash", "powershell"), tools.shell),
    **dict.fromkeys(("grep", "find", "ls"), tools.search),
    "read": tools.read,
    "write": tools.write,
    "edit": tools.edit,
}


class _Body(msgspec.Struct, rename="camel", gc=False):
    role: str = ""
    content: Any = None
    model: Any = None
    usage: Any = None
    stop_reason: Any = None
    error_message: Any = None
    tool_call_id: Any = None
    is_error: Any = None
    details: Any = None
    command: Any = None
    output: Any = None
    exit_code: Any = None
    cancelled: Any = None


class _Line(msgspec.Struct, rename="camel", gc=False):
    type: str = ""
    id: str = ""
    parent_id: str | None = None
    timestamp: str = ""
    message: _Body | None = None
    version: Any = None
    cwd: Any = None
    parent_session: Any = None
    summary: Any = None
    name: Any = None
    content: Any = None
    model: Any = None
    usage: Any = None


_decode_line = msgspec.json.Decoder(_Line).decode


def _prompt(body: _Body) -> Prompt:
    text = flatten(body.content)
    if skill := _SKILL.match(text):  # The client puts the skill's whole text in place of the command.
        text = f"/skill:{skill[1]} {text.rpartition('</skill>')[2].strip()}".strip()
    return Prompt(text, images=sum(each.get("type") == "image" for each in objects(body.content)))


def _answer(body: _Body) -> list[Message]:
    messages: list[Message] = []
    for block in objects(body.content):
        if block.get("type") == "toolCall":
            messages.append(
                tools.call(_TOOLS, string(block.get("id")), string(block.get("name")), block.get("arguments"))
            )
        elif text := tools.text(block, "text", "thinking"):
            messages.append(Prose(text, "thinking" if block.get("type") == "thinking" else "assistant"))
    if body.stop_reason == "aborted":
        messages.append(Mark("interrupted"))
    elif body.stop_reason == "error":
        messages.append(Mark("api_error", string(body.error_message)))
    return messages


def _result(body: _Body) -> Result:
    text, details = flatten(body.content), fields(body.details)
    outcome: Outcome = "ok"
    if body.is_error:
        outcome = "interrupted" if text.rstrip().endswith(("Command aborted", "Operation aborted")) else "failed"
    exited = _EXIT_CODE.search(text[-100:]) if body.is_error else None
    spans = spans_in(string(details.get("patch"))) or spans_in_numbered(string(details.get("diff")))
    exit_code = int(exited[1]) if exited else None
    return Result(string(body.tool_call_id), text, outcome, exit_code=exit_code, spans={"": spans} if spans else None)


def _said(body: _Body, id: str) -> list[Message] | None:
    match body.role:
        case "user" if body.content is not None:
            return [_prompt(body)]
        case "assistant" if isinstance(body.content, list):
            return _answer(body)
        case "toolResult":
            return [_result(body)]
        case "bashExecution":
            outcome: Outcome = "interrupted" if body.cancelled else "failed" if body.exit_code else "ok"
            result = Result(id, string(body.output), outcome, exit_code=code(body.exit_code))
            return [tools.own_command(id, string(body.command)), result]
        case "custom" | "hookMessage":
            return [Mark("injected", flatten(body.content))]
    return [] if body.role == "system" else None


def _messages(line: _Line) -> list[Message] | None:
    match line.type:
        case "message" if line.message:
            return _said(line.message, line.id)
        case "compaction" | "branch_summary" | "session_info":
            return [Prose(text, "summary")] if (text := string(line.summary or line.name)) else []
        case "custom_message":
            return [Mark("injected", flatten(line.content))]
        case "session" if count(line.version) <= _LATEST_VERSION:
            return []
    return [] if line.type in _NOTES else None


class _Follower(ChainFollower):
    def follow(self, record: Record, overview: Overview, stream: Stream) -> list[Message]:
        line: _Line = record.detail
        if line.type == "session":
            overview.parent = named[1] if (named := _FILE.fullmatch(string(line.parent_session)[-300:])) else ""
            return []
        if line.type == "session_info":
            overview.name = string(line.name)
        self.link(record, line.id, line.parent_id or "")
        for number, message in enumerate(record.messages):
            # A fork keeps both. The id alone is too short to be unique among sessions.
            message.origin, message.variant = f"{line.id}/{record.when}", number
            message.is_copy = bool(overview.parent) and 0 < record.when < overview.opened
        return record.messages


class Pi(Client):
    name = title = "pi"
    variable = "PI_CODING_AGENT_DIR"
    below_variable = "sessions"
    other_variables = ("PI_CODING_AGENT_SESSION_DIR",)
    default_folder = ".pi/agent/sessions"
    follower = _Follower
    echo_kinds = frozenset({"compaction", "branch_summary", "session_info", "context_edit", "label"})
    setting_kinds = frozenset({"session", "model_change", "thinking_level_change"})
    structure_keys = frozenset(b"toolName stopReason api provider".split())

    def setups(self) -> list[Setup]:
        folder = moved(self.variable, Path.home() / ".pi/agent")
        return [
            Setup(  # Its program is not looked for, as others have that name too.
                self.name,
                self.title,
                folder,
                folder / "mcp.json",
                options={"exposure": "direct"},  # Or only scripts reach the tools.
                reference=r"\$\{(?P<name>\w+)\}",
                project_files=(".pi/mcp.json",),
                merges=True,
            )
        ]

    def named_folders(self, environment: Mapping[str, str]) -> list[str]:
        flat = environment.get(self.other_variables[0], "").strip()
        return [*filter(None, [flat]), *super().named_folders(environment)]

    def enters(self, relative: str) -> bool:
        return relative.startswith("--") and "/" not in relative

    def wants(self, relative: str) -> bool:
        return bool(_FILE.fullmatch(relative))

    def identify(self, relative: str, head: bytes) -> Stream | None:
        named = _FILE.fullmatch(relative)
        return Stream(self.name, named[1]) if named and b"\n" in head else None

    def session_in(self, records: list[Record]) -> str:
        return next((record.detail.id for record in records if record.kind == "session"), "")

    def decode(self, line: bytes) -> Record:
        given = _decode_line(line)
        messages, body = _messages(given), given.message or given
        record = Record(given.type, from_iso(given.timestamp), messages or [], messages is not None, given)
        record.folder, record.model, used = string(given.cwd), string(body.model), fields(body.usage)
        tokens = Tokens(*(count(used.get(name)) for name in ("input", "cacheRead", "cacheWrite", "output")))
        record.usage = Usage(given.id, tokens) if any(tokens) else None
        for message in record.messages:
            message.record = given.id
        return record

    def place(self, root: Path, stream: Stream, folder: str, started: int) -> Path:
        when = datetime.fromtimestamp(started // 1000, UTC)
        name = f"{when:%Y-%m-%dT%H-%M-%S}-{started % 1000:03}Z_{stream.session}.jsonl"
        project = re.sub(r"[/\\:]", "-", folder.removeprefix("/"))
        return root / f"--{project}--" / name if root.name == self.below_variable else root / name

    def resume_command(self, session: str, folder: str) -> str:
        return f"cd {shlex.quote(folder)} && pi --session {shlex.quote(session)}"

    def command_after_restore(self, session: str, folder: str, file: str) -> str:
        """pi works in the folder that the header names. Only a fork can go on in another."""
        named = self.folders(head_of(Path(file)).partition(b"\n")[0])
        if named and os.path.realpath(named[0]) != os.path.realpath(folder):
            return f"cd {shlex.quote(folder)} && pi --fork {shlex.quote(file)}"
        return f"cd {shlex.quote(folder)} && pi --session {shlex.quote(file)}"
