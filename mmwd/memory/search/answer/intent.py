"""What sort of answer a query wants, as far as its words tell."""

import re
from typing import NamedTuple

from mmwd.memory.search.query import MAX_QUERY_CHARACTERS, Question

_WORDS_OF_A_STATEMENT = 4
_OWN_WORDS = re.compile(
    r"\b(?:(?:did|had|have|was) (?:i|the user)|(?:i|user) (?:said|asked|told|wanted)|my|я|мо[йяеи]\w*)\b(?<!do i)"
    r"|\baccording to me\b"
)
_COMMAND = re.compile(
    r"\b(?:commands?|invocation|incantation|one-liner|flags?|run|ran|команд\w+|запус[кт]\w+)\b"
    r"|\Ahow (?:do|did|can|to|was|were)\b"
)
_REASON = re.compile(r"\b(?:why|how come|cause[ds]?|reason|what (?:made|broke|stopped|w\w+ wrong)|почему|зачем)\b")
_OUTCOME = re.compile(r"\b(?:end(?:ed)? up|finally|eventually|the end|ever|now|outcome|result|settled?|итог\w*)\b")


class Intent(NamedTuple):
    is_inquiry: bool  # A question, a statement or an error. Keywords and quotes only ask where they stand.
    wants_sequel: bool  # It is no question, so what came of it is wanted: the fix that follows an error.
    wants_own_words: bool
    wants_command: bool
    wants_reason: bool
    wants_outcome: bool


def intent_of(text: str, question: Question, *, has_failed: bool) -> Intent:
    """`has_failed` tells that the best match is the output of a call that failed."""
    text, asks = text[:MAX_QUERY_CHARACTERS].strip().lower(), question.is_question
    is_sentence = len(question.sought) > 1 if asks else len(text.split()) >= _WORDS_OF_A_STATEMENT
    return Intent(
        is_inquiry=question.has_words and ((is_sentence and not question.required) or has_failed),
        wants_sequel=not asks,
        wants_own_words=asks and bool(_OWN_WORDS.search(text)),
        wants_command=bool(_COMMAND.search(text)) and (asks or not has_failed),
        wants_reason=bool(_REASON.search(text)),
        wants_outcome=asks and bool(_OUTCOME.search(text)),
    )
