"""What a reader wants of tool calls beyond their searchable text: named arguments, and which output answers which."""

import contextlib
from typing import Any

import msgspec

from mmwd.clients.base import flatten
from mmwd.memory.browse.views import Hit, Viewer
from mmwd.memory.index.catalog import Place
from mmwd.memory.index.parsing import messages_in
from mmwd.memory.memory import Memory

_MAX_DEPTH = 6


def _object_with_text(value: Any, text: str, depth: int = 0) -> dict[str, Any] | None:
    """Every client makes a call's text by flattening its arguments, so they are the innermost object that gives it."""
    if isinstance(value, str) and value.startswith('{"'):
        with contextlib.suppress(ValueError):
            value = msgspec.json.decode(value)
    if depth > _MAX_DEPTH or not isinstance(value, dict | list):
        return None
    for part in value.values() if isinstance(value, dict) else value:
        if found := _object_with_text(part, text, depth + 1):
            return found
    return value if isinstance(value, dict) and flatten(value) == text else None


class CallViewer(Viewer):
    """Pair each tool call with its result, and name its arguments."""

    def __init__(self, memory: Memory) -> None:
        super().__init__(memory)
        self.calls: dict[str, str] = {}
        self.arguments: dict[str, dict[str, Any]] = {}

    def message(self, place: Place, *, read_ahead: int = 0) -> Hit | None:
        hit, source = super().message(place, read_ahead=read_ahead), self.source(place.branch)
        if hit and source and hit.role.startswith("tool"):
            line = self._line(source[0], place, read_ahead)
            self.calls[hit.id] = messages_in(source[0].stream, line)[place.part].call
            if hit.role == "tool_input":
                with contextlib.suppress(ValueError, RecursionError):  # A damaged line still has its text.
                    self.arguments[hit.id] = _object_with_text(msgspec.json.decode(line), hit.text) or {}
        return hit
