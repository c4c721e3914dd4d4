"""The part of a message that shows why it was found."""

import re

from mmwd.memory.index.analysis import composed
from mmwd.memory.search.vocabulary import Clue

_MAX_OCCURRENCES = 40
_WORD_SLACK = 20
_WORDS_LOCATED = 16
_MAX_TRIES = 20_000
_TOGETHER = 400
_GAP = re.compile(r"[\W_]+")


def _occurrences(lowered: str, clues: list[Clue]) -> list[tuple[int, int, int]]:
    found = []
    for number, clue in enumerate(clues):
        for needle in clue.needles:
            at = -1
            for _ in range(_MAX_OCCURRENCES):
                if (at := lowered.find(needle, at + 1)) < 0:
                    break
                found.append((at, at + len(needle), number))
    return sorted(found)


def _among_clues(lowered: str, clues: list[Clue], width: int) -> int:
    """Where the rarest clues stand together."""
    found = _occurrences(lowered, clues)
    best, middle = 0.0, 0
    counts = [0] * len(clues)
    worth, first = 0.0, 0
    for _, end, number in found:
        worth += 0 if counts[number] else clues[number].worth
        counts[number] += 1
        while end - found[first][0] > width - 2 * _WORD_SLACK and found[first][1] < end:
            leaving = found[first][2]
            counts[leaving] -= 1
            worth -= 0 if counts[leaving] else clues[leaving].worth
            first += 1
        if worth > best + 1e-6:
            best, middle = worth, (found[first][0] + end) // 2
    return middle


def _at_wording(lowered: str, wording: Clue) -> int | None:
    """Whatever stands between the words: a copy seldom keeps its spaces."""
    first, *rest = wording.needles[0].split()[:_WORDS_LOCATED]
    at = -1
    for _ in range(_MAX_TRIES):  # A pattern for the words would take longer to compile than this takes to run.
        if (at := lowered.find(first, at + 1)) < 0:
            break
        end = at + len(first)
        for word in rest:
            if not (gap := _GAP.match(lowered, end)) or not lowered.startswith(word, gap.end()):
                break
            end = gap.end() + len(word)
        else:
            return (at + end) // 2
    return None


def _lowered(text: str) -> str:
    return text.lower().replace("ё", "е")


def wording_in(text: str, wording: Clue) -> bool:
    return _at_wording(_lowered(text), wording) is not None


def window(text: str, clues: list[Clue], width: int, wording: Clue | None = None) -> str:
    """About `width` characters, centred on the match."""
    if len(text) <= width:
        return text
    lowered = _lowered(text)
    middle = (wording and _at_wording(lowered, wording)) or _among_clues(lowered, clues, min(width, _TOGETHER))
    start = max(0, min(middle - width // 2, len(text) - width))
    end = start + width
    if start:
        start = max(start, text.find(" ", start, start + _WORD_SLACK))
    if end < len(text) and (space := text.rfind(" ", end - _WORD_SLACK, end)) > 0:
        end = space
    return f"{'…' if start else ''}{text[start:end].strip()}{'…' if end < len(text) else ''}"


def snippet(text: str, clues: list[Clue], width: int, wording: Clue | None = None) -> str:
    """That, on one line."""
    return " ".join(window(composed(text), clues, width, wording).split())
