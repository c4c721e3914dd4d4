"""Forms that no stemmer brings together. A question says "did we write"; the answer, "wrote"."""

import re

from mmwd.memory.index.analysis import stems

_FAMILIES = """
    become became, begin began begun, break broke broken, bring brought, build built, buy bought, catch caught,
    child children, choose chose chosen, come came, deal dealt, draw drew drawn, drink drank, drive drove driven,
    eat ate eaten, fall fell fallen, feel felt, find found, fly flew flown, forget forgot forgotten,
    freeze froze frozen, get got gotten, give gave given, go went gone goes, grow grew grown, hang hung, hear heard,
    hide hid hidden, hold held, index indices, keep kept, know knew known, lead led, leave left, lose lost,
    make made, mean meant, meet met, pay paid, person people, rebuild rebuilt, rewrite rewrote rewritten,
    override overrode overridden, overwrite overwrote overwritten, ride rode ridden, run ran, say said, see saw seen,
    sell sold, send sent, sing sang sung, sit sat, sleep slept, speak spoke spoken, spend spent, stand stood,
    stick stuck, take took taken, teach taught, tell told, think thought, throw threw thrown,
    understand understood, wear wore worn, win won, write wrote written
"""

_KIN = {stems(word)[0]: family.split() for family in _FAMILIES.split(",") for word in family.split()}
_CONSONANT = "[бвгджзклмнпрстфхцчшщ]"
# A Russian stem's last vowel comes and goes: список and списка, настроек and настройка, столбец and столбца.
_FLEETING = [
    (re.compile(rf"(?<=\w\w{_CONSONANT})[ое]([кц])\Z"), (r"\1",)),
    (re.compile(rf"(?<=\w\w{_CONSONANT})([кц])\Z"), (r"о\1", r"е\1")),
    (re.compile(r"(?<=\w\w[аео])ек\Z"), ("йк",)),
    (re.compile(r"(?<=\w\w[аео])йк\Z"), ("ек",)),
]


def english_kin(stem: str) -> list[str]:
    """Whole words."""
    return _KIN.get(stem, [])


def russian_kin(stem: str) -> list[str]:
    """Stems, some of which no word has."""
    rules = () if stem.isascii() else _FLEETING
    return [ending.sub(other, stem) for ending, others in rules if ending.search(stem) for other in others]
