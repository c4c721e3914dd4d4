"""Put a later word on a matter before the earlier one that it overturns."""

import re
from typing import NamedTuple

from mmwd.memory.views import Hit
from mmwd.memory.vocabulary import Clue

_REVERSES = re.compile(
    r"\b(?:instead of|instead\b|no longer|not anymore|after all|changed? (?:of plan|(?:my|our) mind)|scratch that|"
    r"revert|revers(?:e|ing|ed|al)\b|supersed|switch(?:ed|ing)? (?:\w+ ){0,4}(?:from|to|back)|replac(?:ed|ing)\b|"
    r"replace (?:\w+ ){1,3}with|mov(?:ed?|ing) (?:\w+ ){0,3}(?:from|off|away|back)|dropp(?:ed|ing)\b|abandon|"
    r"from now on|now us(?:e|es|ing)\b|вместо|больше не|передума|отказ[аы]|переход|перешл|отмен)"
)
_DECIDES = re.compile(
    r"\b(?:decid|decision|(?:we|we'll|we will|let's|let us) (?:use|keep|stay)|go(?:ing)? with|went with|chose|"
    r"settled on|agreed|решил|решени|выбрал|использу)"
)
_SPOKEN = ("user", "assistant", "summary", "note")
_NOT_THE_MATTER = re.compile(r"deci[ds]\w*|us(?:e|ing)?|choo?s\w*|pick|agre+|settl|final|current|now|go|реш\w*|выбр\w*")
_SAME_MATTER = 0.7  # The later one must have this share of the query's words that the earlier one has.


class Chosen(NamedTuple):
    hit: Hit
    when: int


def _overturns(later: Chosen, earlier: Chosen, clues: list[Clue]) -> bool:
    new, old = later.hit, earlier.hit
    if later.when <= earlier.when or new.role not in _SPOKEN or old.role not in _SPOKEN:
        return False
    if old.id in new.conflict:
        return True
    if new.project != old.project or (new.session == old.session and new.role != "note"):
        return False
    said, before = new.text.lower(), old.text.lower()
    if not (_REVERSES.search(said) or (_DECIDES.search(said) and _DECIDES.search(before))):
        return False
    matter = [clue for clue in clues if any(needle in before for needle in clue.needles)]
    shared = sum(clue.worth for clue in matter if any(needle in said for needle in clue.needles))
    return shared >= _SAME_MATTER * sum(clue.worth for clue in matter) > 0


def latest_word_first(chosen: list[Chosen], clues: list[Clue]) -> list[Chosen]:
    """It judges by the hits' snippets, which are the words around the match."""
    clues = [clue for clue in clues if clue.needles and not _NOT_THE_MATTER.fullmatch(clue.needles[0])]
    ordered: list[Chosen] = []
    for each in chosen:
        place = next((at for at, other in enumerate(ordered) if _overturns(each, other, clues)), len(ordered))
        ordered.insert(place, each)
    return ordered
