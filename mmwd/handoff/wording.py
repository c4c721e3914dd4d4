"""Calls, output and long texts as a model is told of them. Sizes are bytes of UTF-8, which follow tokens closely."""

import re
from collections.abc import Iterable

from mmwd.clients.work.actions import Edit, Other, Todos, gist
from mmwd.clients.work.messages import Call, Result
from mmwd.memory.index.parsing import without_recalls

_COLOURS_AND_CONTROLS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0e-\x1f]")
_OUTCOMES = {"failed": "failed", "refused": "refused", "interrupted": "interrupted", "running": "left running"}


def size_of(text: str) -> int:
    return len(text.encode(errors="replace"))


def clipped(text: str, room: int) -> str:
    """Its start and its end, if it is too long: errors and conclusions come last."""
    data = without_recalls(text).strip().encode(errors="replace")
    if len(data) <= room:
        return data.decode()
    half = room // 2 - 4
    return f"{data[:half].decode(errors='ignore')} […] {data[-half:].decode(errors='ignore')}"


def quoted(text: str, room: int) -> str:
    """Behind a bar, no line of it can pass for anyone else's."""
    lines = _COLOURS_AND_CONTROLS.sub("", clipped(text, room)).splitlines()
    return "\n".join(f"| {line}".rstrip() for line in lines)


def fitted(lines: Iterable[str], count: int, room: int) -> list[str]:
    """The first of so many lines, and a count of the rest."""
    kept: list[str] = []
    for line in lines:
        if (room := room - size_of(line) - 1) < 0:
            return [*kept, f"(and {count - len(kept)} more)"]
        kept.append(line)
    return kept


def call_line(call: Call, result: Result | None, room: int) -> str:
    if isinstance(call.action, Todos):
        told = "; ".join(f"{each.text or f'#{each.id}'} ({each.status})" for each in call.action.items)
    else:
        told = call.text if isinstance(call.action, Other) else gist(call.action)
    outcome = _OUTCOMES.get(result.outcome, "") if result else "no result"
    notes = [outcome, f"exit code {result.exit_code}" if result and result.exit_code else ""]
    head = "command run by the user" if call.is_by_person else f"tool {clipped(call.tool, 100)}"
    return f"[{', '.join(filter(None, [head, *notes]))}] {clipped(told, room)}".rstrip()


def changes_in(call: Call, room: int) -> str:
    """What an edit took out and put in; empty for any other call."""
    edits = call.action.files if isinstance(call.action, Edit) else []
    lines = [
        f"{sign}{line}"
        for each in (replacement for edit in edits for replacement in edit.replacements)
        for sign, text in (("-", each.old), ("+", each.new))
        for line in clipped(text, room).splitlines()
    ]
    return quoted("\n".join(lines), room)
