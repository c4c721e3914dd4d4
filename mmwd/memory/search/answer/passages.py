"""Cut prose into passages of a few sentences, and find the clues in them."""

import re
from bisect import bisect_right
from itertools import accumulate

from mmwd.memory.search.vocabulary import Clue

PASSAGE_CHARACTERS = 220
_SHORTEST = 70
_SURE_NEEDLE = 5  # A shorter one counts only at the start of a word.
# Each finds the last such place, and the first that finds one wins.
_BREAKS = [
    re.compile(f".*(?:{place})", re.DOTALL)
    for place in (
        r"\n\n",
        r"\n(?= *(?:[-*]|\d+\.) )|(?<!\n\d)[.!?][ \n]|。",  # Before an item of a list, or after a sentence.
        r"\n|[;,] ",
        " ",
    )
]


def cut(text: str) -> list[str]:
    """Joined again, they are the text."""
    passages, start = [], 0
    while len(text) - start > PASSAGE_CHARACTERS + _SHORTEST // 2:
        end = start + PASSAGE_CHARACTERS
        for place in _BREAKS:
            if found := place.match(text, start + _SHORTEST, end):
                end = found.end()
                break
        passages.append(text[start:end])
        start = end
    return [*passages, text[start:]]


def clues_in(lowered: list[str], clues: list[Clue]) -> list[set[int]]:
    """For each clue, the numbers of the passages that have it."""
    ends = list(accumulate(map(len, lowered)))
    text = "".join(lowered).replace("ё", "е")
    found = []
    for clue in clues:
        holders: set[int] = set()
        for needle in filter(None, clue.needles):
            at = text.find(needle)
            while at >= 0:
                number = bisect_right(ends, at)
                if len(needle) >= _SURE_NEEDLE or at == (number and ends[number - 1]) or not _is_latin(text[at - 1]):
                    holders.add(number)
                    at = text.find(needle, ends[number])
                else:
                    at = text.find(needle, at + 1)
        found.append(holders)
    return found


def _is_latin(character: str) -> bool:
    return character.isascii() and character.isalnum()
