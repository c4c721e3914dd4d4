"""Put a later word on a matter before the earlier one that it overturns.

It judges by the hits' snippets, which are the words around the match.
"""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from mmwd.memory.browse.views import Hit
from mmwd.memory.index.catalog import Place
from mmwd.memory.search.query import Question
from mmwd.memory.search.vocabulary import Clue

_REVERSES = re.compile(
    r"\b(?:instead\b|no longer|any longer|anymore|after all|changed? (?:of plan|(?:my|our) mind)|scratch that|"
    r"revert|revers(?:e|ing|ed|al)\b|supersed|switch(?:ed|ing)? (?:\w+ ){0,4}(?:from|to|back)|replac(?:ed|ing)\b|"
    r"replace (?:\w+ ){1,3}with|mov(?:ed?|ing) (?:\w+ ){0,3}(?:from|off|away|back)|dropp(?:ed|ing)\b|abandon|"
    r"swapp?(?:ed|ing)? (?:\S+ ){1,3}for|(?:migrated|ported|raised|lowered|bumped) (?:\S+ ){0,5}to|"
    r"(?:go|going|went|rolled) back|stop using|going forward|from now on|now us(?:e|es|ing)\b|"
    r"вместо|больше не|передума|отказ[аы]|переход|перешл|отмен|замени|отныне)|"
    r"不再|改用|改成|换成|やめ|廃止|切り替え|乗り換え"
)
_DECIDES = re.compile(
    r"\b(?:decid|decision|(?:we|we'll|we will|let's|let us) (?:use|keep|stay)|go(?:ing)? with|went with|chose|"
    r"settled on|agreed|решил|решени|выбрал|использу)"
)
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
    is_cued = bool(_REVERSES.search(said) or (_DECIDES.search(said) and _DECIDES.search(before)))
    return is_cued and _share(later, _found_in(earlier, clues)) >= _SAME_MATTER


def _with_later_word(
    ordered: list[Chosen], clues: list[Clue], said_since: Callable[[int], Iterable[Chosen]]
) -> list[Chosen]:
    """A reversal seldom repeats the decision's words, so it ranks low, and most have no cue to know them by.

    So what was said later of the first hit's matter is shown next to it, for the reader to judge.
    """
    best = ordered[0]
    if best.hit.role not in SPOKEN or _share(best, clues) < _ANSWERS:
        return ordered
    matter, before = _found_in(best, clues), best.hit.text.lower()

    def on_the_matter(among: Iterable[Chosen]) -> list[Chosen]:
        return [each for each in among if _follows(each, best) and _found_in(each, matter)]

    later, further = on_the_matter(ordered), []
    if all(_share(each, matter) == 1 for each in later):  # These may only repeat it.
        further = on_the_matter(said_since(max(each.place.when for each in [best, *later])))
    for each in later + further:
        if any(cue not in before for cue in _REVERSES.findall(each.hit.text.lower())):
            return [each, *(other for other in ordered if other is not each)]
    return [best, *further[:1], *ordered[1:]]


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
    return _with_later_word(ordered, clues, said_since)
