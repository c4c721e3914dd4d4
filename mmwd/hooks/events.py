"""Read each client's event, and answer in that client's form."""

import re
from typing import Any, Literal, NamedTuple

from mmwd.clients.base import is_folder
from mmwd.clients.lines import well_formed
from mmwd.clients.rows import to_record
from mmwd.clients.work.messages import flatten
from mmwd.clients.work.records import fields, string

Kind = Literal["start", "compacted", "prompt", "failure"]

_AFTER_TOOLS = ("PostToolUseFailure", "postToolUseFailure", "PostToolUse", "AfterTool")
_GEMINI_FAILURE = re.compile(r"^Exit Code: [1-9]", re.MULTILINE)
_GEMINI_TRANSCRIPT = re.compile(r"/chats/session-[^/]+\Z")
_MAX_ID = 200


class Event(NamedTuple):
    kind: Kind
    client: str
    name: str  # The client's name for it.
    session: str
    folder: str
    call: str = ""
    command: str = ""
    output: str = ""


def _sender(named: str, given: dict[str, Any]) -> str:
    """Cursor and VS Code also run Claude Code's hooks, and the hook of release 0.1.0 names no client."""
    if "cursor_version" in given or "conversation_id" in given:
        return "cursor"
    if "hookEventName" in given or given.get("source") == "new":
        return "vscode"
    return named or ("gemini" if _GEMINI_TRANSCRIPT.search(string(given.get("transcript_path"))) else "")


def read(client: str, data: bytes) -> Event | None:
    """None for an event that calls for no answer."""
    if not (given := to_record(well_formed(data).encode())):
        return None
    client = _sender(client, given)
    name = string(given.get("hook_event_name") or given.get("hookEventName")) or "SessionStart"
    session = string(given.get("conversation_id") or given.get("session_id") or given.get("sessionId"))[:_MAX_ID]
    folders = [given.get("cwd"), *(roots if isinstance(roots := given.get("workspace_roots"), list) else ())]
    folder = next(filter(is_folder, map(string, folders)), "")
    event = Event("start", client, name, session, folder)
    if client in ("cursor", "vscode") and not folder:  # With no folder open, it runs the hook in one of its own.
        return None
    if name in ("SessionStart", "sessionStart"):
        # Gemini CLI puts this text before a headless prompt, and then drops both when it resumes.
        kind: Kind = "compacted" if given.get("source") == "compact" else "start"
        return None if client == "gemini" else event._replace(kind=kind)
    if name == "BeforeAgent":
        return event._replace(kind="prompt")
    if name not in _AFTER_TOOLS or given.get("is_interrupt"):
        return None
    arguments, response = fields(given.get("tool_input")), given.get("tool_response")
    output = flatten(given.get("error") or given.get("error_message") or fields(response).get("llmContent") or response)
    if name == "AfterTool" and not _GEMINI_FAILURE.search(output):  # Codex gives no exit status at all.
        return None
    command, call = flatten(arguments.get("command") or arguments.get("cmd")), string(given.get("tool_use_id"))
    return event._replace(kind="failure", call=call[:_MAX_ID], command=command, output=output) if command else None


def reply(event: Event, text: str) -> dict[str, Any]:
    if not text:
        return {}
    if event.client == "cursor":
        return {"additional_context": text}
    return {"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": text}}
