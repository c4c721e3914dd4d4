"""Put a later word on a matter before the earlier one that it overturns.

It judges by the hits' snippets, which are the words around the match.
"""

import re
from collections.abc import Callable, Iterable
from itertools import chain
from typing import NamedTuple

from mmwd.memory.catalog import Place
from mmwd.memory.cues import CHANGES, DECIDES, REVERSES
from mmwd.memory.query import Question
from mmwd.memory.views import Hit
from mmwd.memory.vocabulary import Clue

SPOKEN = ("user", "assistant", "summary", "note")
_NOT_THE_MATTER = re.compile(
    r"deci[ds]\w*|us(?:e|ing)?|cho+[is]\w*|pick|agre+|settl|final|current|now|go|реш\w*|выбр\w*"
)
_SAME_MATTER = 0.7  # The later one must have this share of the query's words that the earlier one has.
_ANSWERS = 0.6  # With less of the query, the first hit is no statement of the matter.


class Chosen(NamedTuple):
    hit: Hit
    place: Place
    is_askers: bool


def _found_in(chosen: Chosen, clues: list[Clue]) -> list[Clue]:
    said = chosen.hit.text.lower()
    return [clue for clue in clues if any(needle in said for needle in clue.needles)]


def _share(chosen: Chosen, clues: list[Clue]) -> float:
    found = sum(clue.worth for clue in _found_in(chosen, clues))
    return found and found / sum(clue.worth for clue in clues)


def _follows(later: Chosen, earlier: Chosen) -> bool:
    new, old = later.hit, earlier.hit
    return (
        later.place.when > earlier.place.when
        and new.role in SPOKEN
        and old.role in SPOKEN
        and new.project == old.project
        and (new.session != old.session or new.role == "note")
        and not (later.is_askers or new.text.endswith(("?", "？")))
    )


def _overturns(later: Chosen, earlier: Chosen, clues: list[Clue]) -> bool:
    if earlier.hit.id in later.hit.conflict:
        return later.place.when > earlier.place.when
    if not _follows(later, earlier):
        return False
    said, before = later.hit.text.lower(), earlier.hit.text.lower()
    is_cued = bool(REVERSES.search(said) or (DECIDES.search(said) and DECIDES.search(before)))
    return is_cued and _share(later, _found_in(earlier, clues)) >= _SAME_MATTER


def _tells_of_change(later: Chosen, earlier: Chosen) -> bool:
    """A cue that the earlier one has too is only repeated."""
    said, before = later.hit.text.lower(), earlier.hit.text.lower()
    return any(cue[0] not in before for cues in (CHANGES, REVERSES, DECIDES) for cue in cues.finditer(said))


def latest_word_first(
    chosen: list[Chosen], question: Question, said_since: Callable[[int], Iterable[Chosen]]
) -> list[Chosen]:
    """`said_since` gives later matches that were not chosen. One of them may be added."""
    clues = [clue for clue in question.sought if clue.needles and not _NOT_THE_MATTER.fullmatch(clue.needles[0])]
    ordered: list[Chosen] = []
    for each in chosen:
        place = next((at for at, other in enumerate(ordered) if _overturns(each, other, clues)), len(ordered))
        ordered.insert(place, each)
    if not ordered or question.period or question.asks_of_past:
        return ordered
    best = ordered[0]
    if best.hit.role not in SPOKEN or _share(best, clues) < _ANSWERS:
        return ordered
    # A reversal seldom repeats the decision's words, so against the first hit one word and a weak cue will do.
    # A wrong guess costs that hit one place; a missed one shows only what no longer holds.
    matter = _found_in(best, clues)
    repeats = [each.place.when for each in ordered if _follows(each, best) and _share(each, matter) == 1]
    for later in chain(ordered, said_since(max(repeats, default=best.place.when))):
        if _follows(later, best) and _found_in(later, matter) and _tells_of_change(later, best):
            return [later, *(each for each in ordered if each is not later)]
    return ordered
