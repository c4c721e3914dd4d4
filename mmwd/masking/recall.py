"""Marks around mmwd's own answers, so that recalled text is not captured a second time."""

import os

from .escapes import Span, string_end, string_start
from .patterns import compiled
from .rule import Rule

RECALLED = "recalled"
RECALL_BEGIN = "[mmwd-recall:"
_RECALL_END = "[mmwd-recall-end:"
_BEGIN_MARK = rf"\{RECALL_BEGIN}([0-9a-f]{{8}})\]"
_END_MARK = rf"\{_RECALL_END}([0-9a-f]{{8}})\]"
_LAST_NEWLINE = r"((?<!\\)\\++n|\n)(?: *+\d{1,9}(?:\\++t|\t|: ?|\xe2\x86\x92))?\Z"  # Lines may be numbered.

_CHARACTERS = 30_000  # Between one pair of marks: 4 bytes each as text, 34 for an emoji escaped four times.
_LONGEST_PLAIN = 128 * 1024
_NEWLINE_REACH = 1024
LONGEST_ESCAPED = 1000 * 1024


def mark_recalled(text: str) -> str:
    """Wrap an answer to a model in marks. A Masker blanks what stands between them."""
    return "".join(_marked(text[start : start + _CHARACTERS]) for start in range(0, len(text) or 1, _CHARACTERS))


def _marked(text: str) -> str:
    nonce = os.urandom(4).hex()
    # The backslashes that the first newline gains tell how deeply a client has nested the answer.
    return f"{RECALL_BEGIN}{nonce}]\n{text}\n{_RECALL_END}{nonce}]"


def _recalled(line: bytes, start: int) -> list[Span]:
    # A `*` after the mark means that the answer is blank already.
    begin = compiled(_BEGIN_MARK + r'(?!\*|\\*+")(?=(\\++[rn]|[\r\n]|))').match(line, start)
    if not begin:
        return []
    nonce, newline = begin.groups()
    depth = (len(newline) - 1).bit_length() if newline else 1
    limit = begin.end() + (LONGEST_ESCAPED if depth else _LONGEST_PLAIN)
    # Look in growing steps, so that many short answers in one long string cost linear time.
    reach = 1024
    while True:
        horizon = min(limit, begin.end() + reach)
        end = string_end(line, begin.end(), horizon, depth)
        end_mark = line.find(_RECALL_END.encode() + nonce + b"]", begin.end(), end)
        if end_mark >= 0:
            return [(begin.end(), end_mark)]
        if end < horizon or horizon == limit:
            return [(begin.end(), end)]
        reach *= 4


def _tail(line: bytes, start: int) -> list[Span]:
    """An answer that has lost its begin mark, as through `tail`, is blanked from the start of its string."""
    end = compiled(_END_MARK).match(line, start)
    newline = compiled(_LAST_NEWLINE).search(line, max(0, start - _NEWLINE_REACH), start)
    if not (end and newline):
        return []
    backslashes = len(newline[1]) - 1  # Those of the text before it come in larger powers of two.
    depth = (backslashes & -backslashes).bit_length()
    first = max(0, start - (LONGEST_ESCAPED if depth else _LONGEST_PLAIN))
    if (before := line.rfind(_RECALL_END.encode(), first, start)) >= 0:
        first = min(start, before + len(end[0]))
    if line.rfind(RECALL_BEGIN.encode() + end[1], first, start) >= 0:
        return []
    return [(string_start(line, first, start, depth), start)]


RECALL = Rule(RECALLED, _BEGIN_MARK, _recalled)
RECALL_TAIL = Rule(RECALLED, _END_MARK, _tail)
