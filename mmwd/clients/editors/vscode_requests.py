"""Pick the conversation out of a request of VS Code's chat, which is one prompt with all that followed it.

Its `response` is what the window showed. Once it has ended, Copilot adds to `result.metadata` the calls as the model
made them, under other ids. Those are preferred, since only they have the arguments and the output.
"""

import posixpath
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from mmwd.clients.chats import ChatLine, ToolUse, moment, parsed, texts_under, timestamp
from mmwd.clients.editors.workspaces import path_of
from mmwd.clients.work.messages import Outcome
from mmwd.clients.work.records import code, count, fields, objects, string

Json = dict[str, Any]
_CANCELLED, _FAILED, _UNFINISHED = 2, 3, (0, 4)
_DENIED, _SKIPPED = 0, 5
_EDIT = "editFile"  # For an edit that the window showed, and that no known call made.
_MODELS_NAMES = {  # Where they are not just the same words.
    "copilot_replaceString": "replace_string_in_file",
    "copilot_multiReplaceString": "multi_replace_string_in_file",
    "copilot_insertEdit": "insert_edit_into_file",
    "copilot_findTextInFiles": "grep_search",
    "copilot_findFiles": "file_search",
    "copilot_searchCodebase": "semantic_search",
    "copilot_listDirectory": "list_dir",
    "copilot_fetchWebPage": "fetch_webpage",
}
_EDITING = (
    "create_file",
    "replace_string_in_file",
    "multi_replace_string_in_file",
    "insert_edit_into_file",
    "apply_patch",
)
_FAILURES = ("ERROR while calling tool", "String replacement failed", "Applying patch failed")
_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_EDIT_FENCE = re.compile(r"\n`{3,}\n")


def _reference(part: Json) -> str:
    target = part.get("inlineReference")
    path = path_of(fields(target).get("uri") or target)
    return f"`{string(part.get('name')) or string(fields(target).get('name')) or posixpath.basename(path)}`"


def _shown_use(part: Json) -> ToolUse:
    name, data, details = (
        string(part.get("toolId")),
        fields(part.get("toolSpecificData")),
        fields(part.get("resultDetails")),
    )
    typed, ended = fields(data.get("commandLine")), fields(data.get("terminalCommandState"))
    command = string(typed.get("userEdited")) or string(typed.get("original")) or string(data.get("command"))
    files = [path_of(each) for each in fields(fields(part.get("invocationMessage")).get("uris"))]
    arguments = {"command": command} if command else data.get("rawInput") or parsed(details.get("input"))
    arguments = arguments or {key: data[key] for key in ("todoList", "prompt", "description") if key in data}
    arguments = arguments or ({"filePath": files[0]} if files else None)
    output = string(fields(data.get("terminalCommandOutput")).get("text")) or "\n".join(
        string(each.get("value"))
        for each in objects(details.get("output"))
        if each.get("isText") or not each.get("mimeType")
    )
    confirmed, exit_code = part.get("isConfirmed"), code(ended.get("exitCode"))
    outcome: Outcome = "failed" if exit_code or details.get("isError") is True else "ok"
    if confirmed is False or fields(confirmed).get("type") in (_DENIED, _SKIPPED):
        outcome = "refused"
    if name.startswith("copilot_"):
        name = _MODELS_NAMES.get(name) or _CAPITAL.sub("_", name.removeprefix("copilot_")).lower()
    return ToolUse(name, arguments, output, outcome, exit_code)


def _output(result: Any) -> str:
    """Its parts are texts, or trees of the pieces from which the model's prompt was rendered."""
    pieces: list[str] = []
    waiting = objects(fields(result).get("content"))[::-1]
    while waiting:
        node = waiting.pop()
        text = string(node.get("text")) or string(node.get("value"))
        if text and pieces and (node.get("lineBreakBefore") or "value" in node) and not pieces[-1].endswith("\n"):
            pieces.append("\n")
        pieces += [text] if text else []
        waiting += objects([node.get("value"), node.get("node")]) + objects(node.get("children"))[::-1]
    return "".join(pieces)


def _made_calls(metadata: Json) -> Iterator[ToolUse]:
    results = fields(metadata.get("toolCallResults"))
    for step in objects(metadata.get("toolCallRounds")):
        for each in objects(step.get("toolCalls")):
            result, given = results.get(string(each.get("id"))), each.get("arguments")
            use = ToolUse(
                string(each.get("name")), string(given) if parsed(given) is None else parsed(given), _output(result)
            )
            use.outcome = "failed" if use.output.startswith(_FAILURES) else "ok" if result else None
            yield use


class _Answer:
    """The response's rows. Each is named by its place among those of its kind, which later parts do not change."""

    def __init__(self, request: str, made: list[ToolUse]) -> None:
        self.lines: list[ChatLine] = []
        self._request, self._counts = request, defaultdict[str, int](int)
        self._made, self._has_edit_calls = defaultdict[str, deque[ToolUse]](deque), False
        self._texts: list[str] = []
        for use in made:
            self._made[use.name].append(use)
            self._has_edit_calls |= use.name in _EDITING

    def _add(self, kind: str, **content: Any) -> None:
        self._counts[kind] += 1
        self.lines.append(ChatLine("assistant", f"{self._request}.{kind}{self._counts[kind]}", **content))

    def _end_text(self) -> None:
        text, self._texts = "".join(self._texts).strip(), []
        if text:
            self._add("text", text=text)

    def _add_call(self, use: ToolUse) -> None:
        if self._made[use.name]:
            made = self._made[use.name].popleft()
            if use.outcome == "refused" or "command" not in fields(use.arguments):
                use.arguments = made.arguments
            else:
                use.arguments = fields(made.arguments) | use.arguments
            use.output, use.outcome = made.output or use.output, "failed" if made.outcome == "failed" else use.outcome
        self._add("call", tool=use)

    def take(self, part: Json) -> None:
        match part.get("kind"):
            case None | "markdownContent" | "markdownVuln":
                text = string(part.get("value")) or string(fields(part.get("content")).get("value"))
                if not _EDIT_FENCE.fullmatch(text):  # An edit is shown between two of its own.
                    self._texts.append(text)
            case "inlineReference":
                self._texts.append(_reference(part))
            case "thinking" if thought := "".join(texts_under(part, frozenset({"value"}))).strip():
                self._end_text()
                self._add("thought", thinking=thought)
            case "toolInvocationSerialized" if not string(part.get("toolId")).endswith("_internal"):
                self._end_text()
                self._add_call(_shown_use(part))
            case "textEditGroup" if not self._has_edit_calls and (path := path_of(part.get("uri"))):
                self._end_text()
                code = "".join(texts_under(part.get("edits"), frozenset({"text"})))
                self._add("edit", tool=ToolUse(_EDIT, {"filePath": path, "code": code}, outcome="ok"))

    def finish(self) -> list[ChatLine]:
        """Calls that the window did not show go before the last words."""
        for use in (use for each in self._made.values() for use in each):
            self._add("unshown", tool=use)
        self._end_text()
        return self.lines


def lines_of(request: Json, number: int, *, is_last: bool) -> list[ChatLine]:
    name, message = string(request.get("requestId")) or f"request-{number}", request.get("message")
    text, response = message if isinstance(message, str) else fields(message).get("text"), request.get("response")
    if not isinstance(text, str) or not isinstance(response, list | None):
        return [ChatLine("unknown", name)]
    result, state = fields(request.get("result")), fields(request.get("modelState")).get("value")
    metadata, is_running = fields(result.get("metadata")), is_last and state in _UNFINISHED
    answer = _Answer(name, list(_made_calls(metadata)))
    for part in response or ():
        # The call that made an edit is known only at the end.
        if not (is_running and fields(part).get("kind") == "textEditGroup"):
            answer.take({"value": part} if isinstance(part, str) else fields(part))
    lines = answer.finish()
    if is_running and lines:
        lines[-1] = lines[-1].still_written()
        for use in filter(None, (line.tool for line in lines)):  # So is its output, and a result is told once.
            use.output, use.outcome, use.exit = "", None, None
    used, end = fields(result.get("usage")) | metadata | request, ChatLine("assistant", f"{name}.end")
    end.input_tokens, end.output_tokens = (
        count(used.get("promptTokens")),
        count(used.get("completionTokens") or used.get("outputTokens")),
    )
    if state == _CANCELLED or request.get("isCanceled") is True:
        end.mark = "interrupted"
    elif state == _FAILED or result.get("errorDetails"):
        end.mark, end.error = "api_error", string(fields(result.get("errorDetails")).get("message"))
    end.model = string(metadata.get("resolvedModel"))
    attached = objects(fields(request.get("variableData")).get("variables"))
    prompt = ChatLine("user", name, text=text, images=sum(each.get("kind") == "image" for each in attached))
    prompt.model = string(request.get("modelId")).removeprefix("copilot/")
    lines = [prompt, *lines, *[end] * bool(end.mark or end.input_tokens or end.output_tokens)]
    for line in lines:
        line.timestamp = timestamp(moment(request.get("timestamp")))
    return lines
