"""Qwen Code: projects/<folder>/chats/<session>.jsonl, with sub-agents under subagents/<session>/."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from mmwd.clients.base import Client, head_of
from mmwd.clients.chains import ChainFollower
from mmwd.clients.rows import to_line
from mmwd.clients.setup import SHELL_REFERENCE, Setup, moved
from mmwd.clients.work import tools
from mmwd.clients.work.messages import Call, Mark, Message, Outcome, Prompt, Prose, Result, flatten
from mmwd.clients.work.patches import spans_in
from mmwd.clients.work.records import Overview, Record, Stream, Tokens, Usage, code, count, fields, objects, string
from mmwd.clock import from_iso

_WANTED = re.compile(
    r"[^/]+/(?:chats/(?:archive/)?(?P<main>[\w-]+)\.jsonl|subagents/(?P<owner>[\w-]+)/(?P<agent>[^/]+\.(?:jsonl|meta\.json)))"
)
_INJECTED = re.compile(r"<(system-reminder|qwen:user-prompt-submit-context)>.*?(?:</\1>|\Z)", re.DOTALL)
_ATTACHED_FILES = "--- Content from referenced files ---"
_EXIT_CODE = re.compile(r"^Exit Code: (\d{1,3})$", re.MULTILINE)
_TOOLS: tools.Tools = {
    **dict.fromkeys(("edit", "replace", "notebook_edit"), tools.edit),
    **dict.fromkeys(("glob", "grep_search", "search_file_content", "list_directory"), tools.search),
    **dict.fromkeys(("web_fetch", "web_search"), tools.web),
    **dict.fromkeys(("agent", "task"), tools.delegate),
    "run_shell_command": tools.shell,
    "read_file": tools.read,
    "write_file": tools.write,
    "todo_write": tools.todos,
    "exit_plan_mode": tools.plan,
    "ask_user_question": tools.ask,
}


class _Line(msgspec.Struct, rename="camel", gc=False):
    type: str = ""
    subtype: str | None = None
    uuid: str = ""
    parent_uuid: str | None = None
    session_id: str = ""
    timestamp: str = ""
    provenance: Any = None
    cwd: Any = None
    git_branch: Any = None
    model: Any = None
    message: Any = None
    usage_metadata: Any = None
    tool_call_result: Any = None
    system_payload: Any = None
    forked_from: Any = None


_decode_line = msgspec.json.Decoder(_Line).decode


def _text(parts: list[dict[str, Any]]) -> str:
    return _INJECTED.sub("", "\n".join(filter(None, (string(part.get("text")) for part in parts)))).strip()


def _from_user(line: _Line, parts: list[dict[str, Any]]) -> list[Message]:
    text = string(fields(line.system_payload).get("displayText")) or _text(parts).partition(_ATTACHED_FILES)[0].strip()
    if line.provenance not in (None, "real_user", "subagent"):
        return [Mark("notice" if line.subtype == "notification" else "injected", text)]
    images = sum("inlineData" in part for part in parts)
    is_during = line.subtype == "mid_turn_user_message"
    return [Prompt(text, images=images, timing="during" if is_during else "between")] if text or images else []


def _call(given: dict[str, Any]) -> Call:
    """Tools that are loaded late, as those of MCP servers are, are called through `tool_call`."""
    name, arguments = string(given.get("name")), given.get("args")
    if name == "tool_call" and (inner := string(fields(arguments).get("name"))):
        name, arguments = inner, fields(arguments).get("arguments")
    return tools.call(_TOOLS, string(given.get("id")), name, arguments)


def _from_model(parts: list[dict[str, Any]]) -> list[Message]:
    messages: list[Message] = []
    for part in parts:
        if call := fields(part.get("functionCall")):
            messages.append(_call(call))
        elif text := string(part.get("text")):
            messages.append(Prose(text, "thinking" if part.get("thought") else "assistant"))
    return messages


def _result(answer: dict[str, Any], about: dict[str, Any]) -> Result:
    response, shown = fields(answer.get("response")), fields(about.get("resultDisplay"))
    text = _INJECTED.sub("", flatten(response))
    codes = _EXIT_CODE.findall(text[-1000:]) if answer.get("name") == "run_shell_command" else []
    exit_code = int(codes[-1]) if codes else code(shown.get("exitCode"))
    outcome: Outcome = "failed" if exit_code or about.get("status") == "error" or "error" in response else "ok"
    if about.get("status") == "cancelled":
        outcome = "refused" if "did not allow" in text or "denied" in text else "interrupted"
    elif about.get("errorType") == "execution_denied":
        outcome = "refused"
    diff = string(shown.get("fileDiff"))
    call = string(answer.get("id")) or string(about.get("callId"))
    return Result(call, text, outcome, exit_code=exit_code, spans={"": spans_in(diff)} if diff else None)


def _from_system(line: _Line) -> list[Message]:
    payload = fields(line.system_payload)
    match line.subtype:
        case "custom_title":
            return [Prose(string(payload.get("customTitle")), "summary")]
        case "chat_compression":  # The summary opens the history that the model gets from then on.
            texts = (_text(objects(each.get("parts"))) for each in objects(payload.get("compressedHistory")))
            return [Prose(summary, "summary") if (summary := next(filter(None, texts), "")) else Mark("compacted")]
        case "slash_command" if payload.get("phase") == "invocation":
            return [Mark("command", string(payload.get("rawCommand")))]
        case "ui_telemetry" if (event := fields(payload.get("uiEvent"))).get("event.name") == "qwen-code.api_error":
            return [Mark("api_error", tools.text(event, "error_message", "error"))]
    return []


def _messages(line: _Line) -> list[Message] | None:
    if line.type == "system":
        return _from_system(line)
    if not isinstance(listed := fields(line.message).get("parts"), list):
        return [] if line.type == "assistant" and line.message is None and line.usage_metadata else None
    parts = objects(listed)
    if line.type == "tool_result":
        answers = filter(None, (fields(part.get("functionResponse")) for part in parts))
        return [_result(answer, fields(line.tool_call_result)) for answer in answers]
    return _from_user(line, parts) if line.type == "user" else _from_model(parts) if line.type == "assistant" else None


def _tokens(used: dict[str, Any]) -> Tokens:
    """Providers differ in whether the answer's count includes its thoughts. The total always does."""
    given, cached = count(used.get("promptTokenCount")), count(used.get("cachedContentTokenCount"))
    output = max(count(used.get("candidatesTokenCount")), count(used.get("totalTokenCount")) - given)
    return Tokens(max(0, given - cached), cached, 0, output)


class _Follower(ChainFollower):
    def follow(self, record: Record, overview: Overview, stream: Stream) -> list[Message]:
        line: _Line = record.detail
        overview.is_agent = bool(stream.name)
        if record.kind == "custom_title":  # It is written again and again, to stay near the end of the file.
            before, overview.name = overview.name, record.messages[0].text
            record.messages = record.messages * (before != overview.name)
        source = string(fields(line.forked_from).get("sessionId"))
        overview.parent = source or overview.parent
        self.link(record, line.uuid, line.parent_uuid or "")
        for number, message in enumerate(record.messages):
            message.origin, message.variant, message.is_copy = line.uuid, number, bool(source)
            if isinstance(message, Prompt) and stream.name:
                message.role, message.follows = "agent", None
        return record.messages


class QwenCode(Client):
    name = "qwen"
    title = "Qwen Code"
    variable = "QWEN_HOME"
    other_variables = ("QWEN_RUNTIME_DIR",)
    default_folder = ".qwen"
    trees = ("projects",)
    follower = _Follower
    echo_kinds = frozenset({"custom_title", "chat_compression"})
    setting_kinds = frozenset({"attribution_snapshot", "session_model"})
    structure_keys = frozenset({b"provenance", b"event.name", b"phase"})
    files_by_folder = True

    def setups(self) -> list[Setup]:
        folder = moved(self.variable, Path.home() / self.default_folder)
        return [
            Setup(
                self.name,
                self.title,
                folder,
                folder / "settings.json",
                "qwen",
                options={"alwaysLoadTools": True},  # Or the model has to look for them first.
                hook_file="settings.json",
                reference=SHELL_REFERENCE,
                keeps_unset=True,
                project_files=(".qwen/settings.json",),
            )
        ]

    def named_folders(self, environment: Mapping[str, str]) -> list[str]:
        runtime = environment.get(self.other_variables[0], "").strip()
        return [*filter(None, [runtime]), *super().named_folders(environment)]

    def enters(self, relative: str) -> bool:
        return relative.split("/")[1:2] in ([], ["chats"], ["subagents"])

    def wants(self, relative: str) -> bool:
        return bool(_WANTED.fullmatch(relative))

    def identify(self, relative: str, head: bytes) -> Stream | None:
        if not (named := _WANTED.fullmatch(relative)):
            return None
        return Stream(self.name, named["main"] or named["owner"], f"subagents/{named['agent']}" * bool(named["agent"]))

    def session_in(self, records: list[Record]) -> str:
        return next((record.detail.session_id for record in records if record.messages), "")

    def folders_nearby(self, tree: Path, relative: str, candidates: Iterable[str]) -> list[str]:
        project, _, owner, *_ = relative.split("/")
        return self.folders(head_of(tree / project / f"chats/{owner}.jsonl"))[:1]

    def decode(self, line: bytes) -> Record:
        given = _decode_line(line)
        messages, kind = _messages(given), (given.subtype if given.type == "system" else "") or given.type
        record = Record(kind, from_iso(given.timestamp), messages or [], messages is not None, given)
        record.folder, record.git_branch, record.model = (
            string(given.cwd),
            string(given.git_branch),
            string(given.model),
        )
        record.usage = Usage(given.uuid, _tokens(fields(given.usage_metadata))) if given.usage_metadata else None
        for message in record.messages:
            message.record = given.uuid
        return record

    def owns(self, stream: Stream) -> bool:
        return bool(_WANTED.fullmatch(f"project/subagents/session/{stream.name.removeprefix('subagents/')}"))

    def place(self, root: Path, stream: Stream, folder: str, started: int) -> Path:
        units = memoryview(os.path.realpath(folder).encode("utf-16-le", "surrogatepass")).cast("H")
        project = root / "projects" / "".join(chr(u) if u < 128 and chr(u).isalnum() else "-" for u in units)
        if stream.name:
            return project / "subagents" / stream.session / stream.name.removeprefix("subagents/")
        return project / f"chats/{stream.session}.jsonl"

    def companions(self, transcript: Path, session: str, folder: str) -> dict[Path, bytes]:
        """The client takes a session that began in another folder only if this note says that it last ran here."""
        note = {"schema_version": 1, "pid": 0, "session_id": session, "work_dir": os.path.realpath(folder)}
        note |= {"hostname": "", "started_at": 0, "qwen_version": None}
        return {transcript.with_suffix(".runtime.json"): to_line(note)}

    def resume_command(self, session: str, folder: str) -> str:
        return f"cd {shlex.quote(folder)} && qwen --resume {shlex.quote(session)}"
