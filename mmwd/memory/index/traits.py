"""What ranking knows of a message beside its words. It rides in the low bits of the indexed id."""

import re

TRAIT_BITS = 3
ASKS = 1  # It ends in a question, so the next message is likely the answer.
DATED = 2  # It says when something happened.
MINOR = 4  # From a sub-agent or a headless run, or a fork's copy.

_SPOKEN_CHARACTERS = 2000
_ENDS_IN_QUESTION = re.compile(r"[?？]\W*(?:\[[^\]]*\]\s*)?\Z")  # Perhaps before a note of an attachment.
_TIME_WORDS = frozenset(
    "yesterday today tonight tomorrow ago last next since recently week weeks weekend month months year years night "
    "monday tuesday wednesday thursday friday saturday sunday вчера сегодня завтра назад недавно".encode().split()
)
_PUNCTUATION = bytes.maketrans(b".,!?;:", b"      ")


def traits_of(role: str, text: str, *, is_minor: bool) -> int:
    traits = MINOR if is_minor else 0
    if role in ("user", "assistant"):
        ending = text[-300:]
        if ("?" in ending or "？" in ending) and _ENDS_IN_QUESTION.search(ending):
            traits |= ASKS
        if not _TIME_WORDS.isdisjoint(text[:_SPOKEN_CHARACTERS].lower().encode().translate(_PUNCTUATION).split()):
            traits |= DATED
    return traits
