"""Turn any text into the things to look for. Nothing in a query is syntax, but for double quotes."""

import re
import string
from itertools import pairwise
from typing import NamedTuple

from tantivy import Query, Searcher

from mmwd.memory.analysis import UNSPACED, plain, spaced, word_parts
from mmwd.memory.dates import Period, split_period
from mmwd.memory.stopwords import STOPWORDS
from mmwd.memory.vocabulary import HASH, Clue, Vocabulary

MAX_QUERY_CHARACTERS = 2000  # The rest of a longer one is ignored.
_MAX_CLUES = 48
_PARTS_WEIGHT = 1.0
_QUOTED = re.compile(r'["“«„]([^"“”«»„]+)["”»“]')
_UNSPACED_RUN = re.compile(f"([{UNSPACED}]+)")
_QUESTION = re.compile(
    r"[?？]\s*\Z|\A\s*(?:wh(?:at|en|ere|ich|o|y)|how|did|do|does|is|are|was|were|что|как\w*|когда|где|почему|зачем|кто)\b",
    re.IGNORECASE,
)
_WHEN = re.compile(r"\s*(?:when|how long|когда)\b", re.IGNORECASE)
_DOING = frozenset("work worked working done happen happened session sessions делал делали".split())


class Question(NamedTuple):
    clues: list[Clue]
    required: list[Clue]
    period: Period | None
    has_words: bool  # Beside its date words.
    is_question: bool
    asks_when: bool


def _clues(text: str, vocabulary: Vocabulary, *, keep_stopwords: bool) -> list[Clue]:
    words: dict[str, tuple[float, bool]] = {}  # Weight, and whether a typo is thinkable.
    phrases: dict[str, float] = {}
    for number, piece in enumerate(_UNSPACED_RUN.split(text)):
        if number % 2:
            phrases |= {" ".join(piece[at : at + 2]): 0.5 for at in range(max(1, len(piece) - 1))}
            continue
        for chunk in spaced(piece).split():
            tokens = plain(chunk)
            if len([token for token in tokens if token not in STOPWORDS]) > 1:
                phrases[chunk.strip(string.punctuation)] = _PARTS_WEIGHT  # A path or a snake_case name.
            for word in re.findall(r"[^\W_]+", chunk):
                parts = word_parts(word) if word.isascii() and not (word.islower() or word.isupper()) else ""
                if " " in parts and not HASH.fullmatch(word.lower()):
                    phrases[parts] = 1
                    words |= {part: (0.3, False) for part in plain(parts) if part not in words}
                words |= dict.fromkeys(plain(word), (1, " " not in parts))
    wanted = {word: how for word, how in words.items() if word not in STOPWORDS}
    if keep_stopwords and not wanted and not phrases:
        wanted = words
    clues = [
        vocabulary.word(word, weight, may_guess=may_guess and number < _MAX_CLUES // 3)
        for number, (word, (weight, may_guess)) in enumerate(wanted.items())
    ]
    pairs = [a + b for a, b in pairwise(plain(text)[:_MAX_CLUES]) if a in wanted and b in wanted and (a + b).isalpha()]
    clues += [vocabulary.joined(pair) for pair in dict.fromkeys(pairs) if pair not in wanted]
    clues += [vocabulary.phrase(phrase, weight) for phrase, weight in phrases.items()]
    return sorted(filter(None, clues), key=lambda clue: -clue.worth)[:_MAX_CLUES]


def understand(text: str, searcher: Searcher) -> Question:
    text = text[:MAX_QUERY_CHARACTERS].encode("utf-8", "replace").decode()
    vocabulary = Vocabulary(searcher)
    quoted = [phrase for phrase in _QUOTED.findall(text) if plain(phrase)]
    required = [vocabulary.phrase(spaced(phrase)) for phrase in quoted]
    unquoted, is_question = _QUOTED.sub(" ", text), bool(_QUESTION.search(text))
    if quoted and is_question:  # In a sentence, quotes mark a name, which may be remembered loosely.
        clues, required, unquoted = list(filter(None, required)), [], text
    else:
        clues = []
    period, rest = split_period(unquoted)
    has_words = bool(quoted) or any(word not in STOPWORDS and word not in _DOING for word in plain(rest))
    if has_words or not period:
        clues += _clues(rest, vocabulary, keep_stopwords=not quoted)
    if period and (written := re.search(r"\d{4}-\d\d-\d\d", unquoted)):  # It may as well be a date in a log.
        clues += filter(None, [vocabulary.phrase(written[0])])
        has_words = has_words or bool(clues)
    nothing = Clue([Query.empty_query()], 0, 0, 0, [])
    needed = [clue or nothing for clue in required]
    return Question(clues, needed, period, has_words, is_question, bool(_WHEN.match(text)))
