"""Show a later word on a matter beside the first hit, which it may overturn.

It judges by each hit's best passage.
"""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from mmwd.memory.browse.views import Hit
from mmwd.memory.index.catalog import Place
from mmwd.memory.search.query import Question
from mmwd.memory.search.vocabulary import Clue

SPOKEN = ("user", "agent", "assistant", "summary", "note")
_NOT_THE_MATTER = re.compile(
    r"deci[ds]\w*|us(?:e|ing)?|cho+[is]\w*|pick|agre+|settl|final|current|now|go|реш\w*|выбр\w*"
)
_SHOWN = 2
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


def _is_newer_rival(later: Chosen, earlier: Chosen) -> bool:
    return earlier.hit.id in later.hit.conflict and later.place.when > earlier.place.when


def _with_later_word(
    ordered: list[Chosen], clues: list[Clue], said_since: Callable[[int], Iterable[Chosen]]
) -> list[Chosen]:
    """A reversal seldom repeats the decision's words, so it ranks low.

    So what was said later of the first hit's matter is shown next to it, for the reader to judge.
    """
    best = ordered[0]
    if best.hit.role not in SPOKEN or _share(best, clues) < _ANSWERS:
        return ordered
    matter = _found_in(best, clues)

    def on_the_matter(among: Iterable[Chosen]) -> list[Chosen]:
        return [each for each in among if _follows(each, best) and _found_in(each, matter)]

    later = on_the_matter(ordered)
    news = [each for each in later if _share(each, matter) < 1]  # The others may only repeat it.
    news = (news or on_the_matter(said_since(max(each.place.when for each in [best, *later]))) or later)[:_SHOWN]
    for each in news:
        each.hit.later = True
    return [best, *news, *(each for each in ordered[1:] if each not in news)]


def with_later_mentions(
    chosen: list[Chosen], question: Question, said_since: Callable[[int], Iterable[Chosen]]
) -> list[Chosen]:
    """`said_since` gives later matches that were not chosen. Some of them may be added."""
    clues = [clue for clue in question.sought if clue.needles and not _NOT_THE_MATTER.fullmatch(clue.needles[0])]
    ordered: list[Chosen] = []
    for each in chosen:
        place = next((at for at, other in enumerate(ordered) if _is_newer_rival(each, other)), len(ordered))
        ordered.insert(place, each)
    if not ordered or question.period or question.asks_of_past:
        return ordered
    return _with_later_word(ordered, clues, said_since)
