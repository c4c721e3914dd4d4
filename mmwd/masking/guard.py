"""The last word on what may be overwritten, so that no rule and no redaction can break a line."""

from collections.abc import Iterator

from .escapes import Span, boundary_before, boundary_near, character_around
from .patterns import compiled

_BETWEEN_STRINGS = r"(?:[\s,:\[\]{}0-9.eE+-]++|true|false|null|NaN|Infinity)*+"
_PART_OF_THAT = r"[\s,:\[\]{}0-9.+aefilnrstuyEIN-]++"


class Guard:
    """Guards one JSON line, or a piece of plain text."""

    def __init__(self, line: bytes, *, is_json: bool) -> None:
        self._line = line
        self._is_json = is_json
        self._last_stretch = range(0)
        self._last_is_structure = False

    def maskable(self, start: int, end: int) -> Iterator[Span]:
        """Fit a range to whole characters and escapes, and leave out line ends and JSON's own syntax."""
        line = self._line
        if self._is_json:
            start, end = boundary_before(line, start), boundary_near(line, end)
            parts = r'(?:[^"\\\r\n]++|\\[^\r\n]?)++'
        else:
            start, end = character_around(line, start)[0], character_around(line, end)[1]
            parts = r"[^\r\n]++"
        for part in compiled(parts).finditer(line, start, end):
            if not (self._is_json and self._is_structure(*part.span())):
                yield part.span()

    def _is_structure(self, start: int, end: int) -> bool:
        # Only the neighbouring quotes are consulted: counting from the start would fail on a torn line.
        line = self._line
        if not compiled(_PART_OF_THAT).fullmatch(line, start, end):
            return False
        if start not in self._last_stretch:
            first, last = line.rfind(b'"', 0, start) + 1, line.find(b'"', start)
            last = len(line) if last < 0 else last
            opening = r'(?<!(?<!\\)\\")(?=\s*+(?:[,:\]}]|\Z))' if first else r"(?:\xef\xbb\xbf)?"
            self._last_stretch = range(first, last)
            self._last_is_structure = bool(compiled(opening + _BETWEEN_STRINGS).fullmatch(line, first, last))
        return self._last_is_structure
