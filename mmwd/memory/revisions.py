"""Put a later word on a matter before the earlier one that it overturns."""

import re
from typing import NamedTuple

from mmwd.memory.views import Hit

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
_NEAR_THE_MATCH = 0.4  # The later one must score at least this share of the earlier one.


class Chosen(NamedTuple):
    hit: Hit
    score: float
    when: int


def _overturns(later: Chosen, earlier: Chosen) -> bool:
    new, old = later.hit, earlier.hit
    if later.when <= earlier.when or new.role not in _SPOKEN or old.role not in _SPOKEN:
        return False
    if old.id in new.conflict:
        return True
    if new.project != old.project or new.session == old.session != "" or later.score < _NEAR_THE_MATCH * earlier.score:
        return False
    return bool(
        _DECIDES.search(old.text.lower()) and (_REVERSES.search(new.text.lower()) or _DECIDES.search(new.text.lower()))
    )


def latest_word_first(chosen: list[Chosen]) -> list[Chosen]:
    """It judges by the hits' snippets, which are the words around the match."""
    ordered: list[Chosen] = []
    for each in chosen:
        ordered.insert(next((at for at, other in enumerate(ordered) if _overturns(each, other)), len(ordered)), each)
    return ordered
