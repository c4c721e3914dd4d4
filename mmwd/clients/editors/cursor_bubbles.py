"""Pick the conversation out of a bubble, which is Cursor's word for a message."""

from typing import Any

import msgspec

from mmwd.clients.chats import ChatLine, ToolUse, moment, parsed, texts_under, timestamp
from mmwd.clients.work.messages import Outcome
from mmwd.clients.work.records import code, count, fields, objects, string

_LATEST_VERSION = 3
_USER, _ASSISTANT = 1, 2
# A call's `params` and `result` are the editor's own, and hold the account's name and the keys of its index.
_PARAMETERS = (
    "command cwd description path targetFile relativeWorkspacePath streamingContent oldString newString pattern query "
    "globPattern targetDirectory directoryPath url searchTerm prompt todos merge plan questions"
).split()
_OUTPUTS = frozenset(
    "output stdout stderr contents content text result resultForModel markdown chunk title url name file files path "
    "relPath relativeWorkspacePath".split()
)
_ERRORS = frozenset({"clientVisibleErrorMessage", "modelVisibleErrorMessage", "message", "title", "detail"})


def named_call(name: str, arguments: Any) -> ToolUse:
    """Calls to MCP servers may all go under one name."""
    given = fields(arguments)
    if name == "CallMcpTool" and (server := string(given.get("server"))):
        return ToolUse(f"mcp_{server}_{string(given.get('toolName'))}", given.get("arguments"))
    return ToolUse(name, arguments)


def _text_of(given: Any, names: frozenset[str]) -> str:
    value = parsed(given)
    if not isinstance(value, dict | list):
        return string(value) or string(given)
    if fields(inner := parsed(fields(value).get("result"))).get("content"):  # An MCP server's, as text once more.
        value = inner
    return string(fields(value).get("resultForModel")) or "\n".join(filter(None, texts_under(value, names)))


def _tool_use(given: dict[str, Any]) -> ToolUse | None:
    if not (given.get("name") or given.get("rawArgs") or given.get("params")):
        return None
    own, arguments, status = fields(parsed(given.get("params"))), parsed(given.get("rawArgs")), given.get("status")
    if status == "loading":  # Arguments that are still being written may end in half a secret.
        own = {name: value for name, value in own.items() if name != "streamingContent"}
    elif arguments is None:
        arguments = string(given.get("rawArgs"))
    use = named_call(
        string(given.get("name")) or f"tool_{count(given.get('tool'))}",
        arguments or {name: own[name] for name in _PARAMETERS if own.get(name)},
    )
    result = fields(parsed(given.get("result")))
    exit_code = code(result.get("exitCodeV2", result.get("exitCode")))
    outcome: Outcome = "ok"
    if given.get("userDecision") == "rejected" or result.get("rejected") is True:
        outcome = "refused"
    elif status == "cancelled":
        outcome = "interrupted"
    elif status == "error" or exit_code or result.get("applyFailed") is True:
        outcome = "failed"
    elif status == "loading" or not (status or given.get("result")):  # Its output may yet grow.
        return use
    output = _text_of(given.get("result"), _OUTPUTS) or _text_of(given.get("error"), _ERRORS).partition("\n")[0]
    return msgspec.structs.replace(use, output=output, outcome=outcome, exit=exit_code)


def is_newer(bubble: dict[str, Any]) -> bool:
    return count(bubble.get("_v")) > _LATEST_VERSION


def line_of(name: str, bubble: dict[str, Any], model: str) -> ChatLine:
    """`model` is the session's, for a prompt that names none."""
    when = moment(bubble.get("createdAt")) or moment(fields(bubble.get("timingInfo")).get("clientRpcSendTime"))
    text, tool, kind = bubble.get("text"), fields(bubble.get("toolFormerData")), bubble.get("type")
    if kind not in (_USER, _ASSISTANT) or not isinstance(text, str | None) or (kind == _USER and text is None):
        return ChatLine("unknown", name)
    line = ChatLine("user" if kind == _USER else "assistant", name, text=text or "", timestamp=timestamp(when))
    line.model = string(fields(bubble.get("modelInfo")).get("modelName")) or (model if kind == _USER else "")
    if kind == _USER:
        line.images = len(objects(bubble.get("images")))
        return line
    line.thinking, line.tool = string(fields(bubble.get("thinking")).get("text")), _tool_use(tool)
    used = fields(bubble.get("tokenCount"))
    line.input_tokens, line.output_tokens = count(used.get("inputTokens")), count(used.get("outputTokens"))
    if error := fields(bubble.get("errorDetails")):
        line.mark, line.error = "api_error", string(error.get("message"))
    return line
