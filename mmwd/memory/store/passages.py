"""An item's text in pieces short enough for a prompt, and their names in the memory's tree."""

import re
from typing import NamedTuple

from mmwd.memory.store.entries import Note

PASSAGES, RECORDS = "passages/memory/", "records/"
# Stored facts and callers keep passages' numbers, so the way of cutting must not change.
_LONGEST = 800
_BREAKS = ("\n\n", "\n", ". ", " ")
_NAME = re.compile(r"(?:.*/)?p_([0-9a-f]{16})_([0-9]{1,6})(?:\.md)?")


class Passage(NamedTuple):
    note: Note
    number: int
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.note.text[self.start : self.end].strip()

    @property
    def thread(self) -> str:
        return self.note.item.thread if self.note.item else ""

    @property
    def id(self) -> str:
        return f"{self.thread}/p_{self.note.id.removeprefix('ev_')}_{self.number}"

    @property
    def path(self) -> str:
        return f"{PASSAGES}{self.note.item.kind if self.note.item else 'note'}s/{self.id}.md"


def passages_of(note: Note) -> list[Passage]:
    text, start = note.text, 0
    passages: list[Passage] = []
    while start < len(text):
        end = start + _LONGEST
        if end < len(text):
            found = (text.rfind(mark, start + _LONGEST // 2, end) for mark in _BREAKS)
            end = next((at + 1 for at in found if at > 0), end)
        passages.append(Passage(note, len(passages), start, end))
        start = end
    return passages


def named_passage(name: str) -> tuple[str, int] | None:
    """The event and the number in a passage's id or path."""
    found = _NAME.fullmatch(name.strip())
    return (f"ev_{found[1]}", int(found[2])) if found else None


def records_path(thread: str) -> str:
    return f"{RECORDS}{thread}.md"


def directories(path: str) -> list[str]:
    """Those above a path, the outermost first."""
    return [path[: slash.end()] for slash in re.finditer("/", path)]
