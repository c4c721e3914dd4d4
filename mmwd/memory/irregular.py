"""English words whose forms no stemmer brings together. A question says "did we write"; the answer, "wrote"."""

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

KIN = {word: family.split() for family in _FAMILIES.split(",") for word in family.split()}
