"""The last word on what may be overwritten, so that no rule and no redaction can break a line or a session."""

from collections.abc import Iterator

from .escapes import Span, boundary_before, boundary_near, character_around
from .opaque import OPAQUE_FIELD
from .patterns import compiled

_BETWEEN_STRINGS = r"(?:[\s,:\[\]{}0-9.eE+-]++|true|false|null|NaN|Infinity)*+"
# A client or its vendor checks these when a session resumes: a field's name, and what its value looks like.
_CHECKED_FIELDS = (
    (OPAQUE_FIELD, r"[\w+/=\\-]{64,}+"),
    (r'"(?:id|\w+(?:_id|I[dD]))', r"(?:ses|msg|prt|toolu|srvtoolu|call|req|resp|rs|fc|ctc)_[\w-]++"),
    (r'"(?:id|uuid|\w+Uuid|session(?:Id|_id)|thread_id|turn_id|forked_from_id)', "[0-9a-f-]{36}"),
    (r'"(?:type|subtype|role|status|phase|mode|finish|reason|stop_reason|action)', "[a-z_-]{1,24}"),
)
_FIELD_NAME = r'(?=\w{1,32}": ?[^\s])[a-z_]++(?:[A-Z][a-z]++|ID)*+"'
_LONGEST_NAME = 64


class Guard:
    """Guards one JSON line, or a piece of plain text."""

    def __init__(self, line: bytes, *, is_json: bool) -> None:
        self._line = line
        self._is_json = is_json
        self._last_stretch = range(0)
        self._last_is_structure = False

    def maskable(self, start: int, end: int) -> Iterator[Span]:
        """Fit a range to whole characters and escapes, and leave out line ends and a record's structure."""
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
        if start not in self._last_stretch:
            first, last = line.rfind(b'"', 0, start) + 1, line.find(b'"', start)
            last = len(line) if last < 0 else last
            self._last_stretch = range(first, last)
            self._last_is_structure = self._is_syntax(first, last) or self._is_checked(first, last)
        return self._last_is_structure and end <= self._last_stretch.stop

    def _is_syntax(self, first: int, last: int) -> bool:
        opening = r'(?<!(?<!\\)\\")(?=\s*+(?:[,:\]}]|\Z))' if first else r"(?:\xef\xbb\xbf)?"
        return bool(compiled(opening + _BETWEEN_STRINGS).fullmatch(self._line, first, last))

    def _is_checked(self, first: int, last: int) -> bool:
        line = self._line
        before = line[max(0, first - _LONGEST_NAME) : first]
        if before.endswith((b'{"', b',"', b', "')):
            return bool(compiled(_FIELD_NAME).match(line, first))
        return before.endswith((b'":"', b'": "')) and any(
            compiled(value).fullmatch(line, first, last) and compiled(rf'{name}": ?"\Z').search(before)
            for name, value in _CHECKED_FIELDS
        )
