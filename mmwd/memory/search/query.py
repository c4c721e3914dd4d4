"""Turn any text into the things to look for. Nothing in a query is syntax, but for double quotes."""

import re
import string
from itertools import pairwise
from typing import NamedTuple

from tantivy import Query, Searcher

from mmwd.memory.browse.dates import Period, split_period
from mmwd.memory.index.analysis import UNSPACED, composed, plain, signed_names, spaced, word_parts
from mmwd.memory.index.index import PROSE
from mmwd.memory.search.stopwords import STOPWORDS
from mmwd.memory.search.vocabulary import HASH, NUMBERED, Clue, Form, Vocabulary

MAX_QUERY_CHARACTERS = 2000  # The rest of a longer one is ignored.
_MAX_CLUES = 48
_PARTS_WEIGHT, _BARE_WEIGHT = 1.0, 0.2
_QUOTED = re.compile(r'["“«„]([^"“”«»„]+)["”»“]')
_MARKED = re.compile(r"(?<!\w)[`']([^`']+ [^`']+)[`'](?!\w)")
_VERSION = re.compile(r"[vV]?(\d+(?:\.\d+)+)")
_NUMBER_OR_DATE = re.compile(r"\b\d{4}\b(?:-\d\d-\d\d)?")
_WORDS_OF_A_WORDING = 3
_UNSPACED_RUN = re.compile(f"([{UNSPACED}]+)")
_QUESTION = re.compile(
    r"[?？]\s*\Z|\A\s*(?:wh(?:at|en|ere|ich|o|y)|how|did|do|does|is|are|was|were|что|как\w*|когда|где|почему|зачем|кто)\b"
    r"(?! not\b)",  # "is not a function" is the end of an error.
    re.IGNORECASE,
)
_WHEN = re.compile(r"\s*(?:when|how long|когда)\b", re.IGNORECASE)
_PAST = re.compile(
    r"\b(?:did|was|were|had|был[аио]?|когда)\b(?!.*\b(?:decid|cho+se|pick|agree|settl|go with|end up|реш|выбр))",
    re.IGNORECASE,
)
_DOING = frozenset("work worked working done happen happened session sessions делал делали".split())


class Question(NamedTuple):
    clues: list[Clue]
    required: list[Clue]
    period: Period | None
    has_words: bool  # Beside its date words.
    is_question: bool
    asks_when: bool
    asks_of_past: bool  # Of something that happened, and not of how things stand.
    wording: Clue | None  # The whole query as a phrase, if it may have been copied from a message.

    @property
    def sought(self) -> list[Clue]:
        return [*self.required, *self.clues]


def _spellings(chunk: str) -> list[str]:
    """Of a path, a version or a snake_case name. A path keeps only its end on another machine."""
    whole = chunk.strip(string.punctuation)
    if version := _VERSION.fullmatch(whole):
        return [version[1], f"v{version[1]}"]
    *folders, name = re.split(r"[/\\]", whole)
    end = "/".join([*folders[-1:], name.partition(":")[0]])  # Less a line number.
    return [whole, end] if "." in name and end != whole and len(plain(end)) > 1 else [whole]


def _clues(text: str, vocabulary: Vocabulary, *, keep_stopwords: bool) -> list[Clue]:
    words: dict[str, tuple[float, bool]] = {}  # Weight, and whether a typo is thinkable.
    phrases: dict[str, float] = dict.fromkeys(_MARKED.findall(spaced(text)), 1)
    for number, piece in enumerate(_UNSPACED_RUN.split(text)):
        if number % 2:
            phrases |= {" ".join(piece[at : at + 2]): 0.5 for at in range(max(1, len(piece) - 1))}
            continue
        for chunk in spaced(piece).split():
            tokens = plain(chunk)
            if len([token for token in tokens if token not in STOPWORDS]) > 1:
                phrases |= dict.fromkeys(_spellings(chunk), _PARTS_WEIGHT)
            for word in re.findall(r"[^\W_]+", chunk):
                parts = word_parts(word) if word.isascii() and not (word.islower() or word.isupper()) else ""
                if " " in parts and not HASH.fullmatch(word.lower()):
                    phrases[parts] = 1
                    words |= {part: (0.3, False) for part in plain(parts) if part not in words}
                words |= dict.fromkeys(plain(word), (1, " " not in parts))
    signed = signed_names(text)
    for name in signed:  # Its bare letters are found too, but count for little.
        words |= dict.fromkeys(plain(name), (_BARE_WEIGHT, False))
    wanted = {word: how for word, how in words.items() if word not in STOPWORDS}
    if keep_stopwords and not wanted and not phrases:
        wanted = words
    clues = [
        vocabulary.word(word, weight, may_guess=may_guess and number < _MAX_CLUES // 3)
        for number, (word, (weight, may_guess)) in enumerate(wanted.items())
    ]
    clues += [vocabulary.signed(name, term) for name, term in signed.items()]
    pairs = [a + b for a, b in pairwise(plain(text)[:_MAX_CLUES]) if a in wanted and b in wanted]
    pairs = [pair for pair in pairs if pair.isalpha() or NUMBERED.fullmatch(pair)]
    clues += [vocabulary.joined(pair) for pair in dict.fromkeys(pairs) if pair not in wanted]
    clues += [vocabulary.phrase(phrase, weight) for phrase, weight in phrases.items()]
    return sorted(filter(None, clues), key=lambda clue: -clue.worth)[:_MAX_CLUES]


def _wording(text: str, vocabulary: Vocabulary) -> Clue | None:
    """Two words alone are more often keywords than a copy, unless they are joined, as in --no-verify."""
    chunks, words = text.split(), len(plain(text))
    if words < _WORDS_OF_A_WORDING and words <= len(chunks):
        return None
    spellings = _spellings(chunks[0]) if len(chunks) == 1 else [text]
    found = [clue for each in spellings if (clue := vocabulary.phrase(spaced(each)))]
    return found[0]._replace(forms=[form for clue in found for form in clue.forms]) if found else None


def without_pasted_quotes(text: str) -> str | None:
    """For a text whose quotes may be a log's own, and not a demand: it has several, or many words beside them."""
    rest, quotes = _QUOTED.subn(" ", text[:MAX_QUERY_CHARACTERS])
    return re.sub('["“”«»„]', " ", text) if quotes > 2 or len(plain(rest)) >= _WORDS_OF_A_WORDING else None


def understand(text: str, searcher: Searcher, *, guesses: bool = True) -> Question:
    text = composed(text[:MAX_QUERY_CHARACTERS].encode("utf-8", "replace").decode())
    vocabulary = Vocabulary(searcher, guesses=guesses)
    quoted = [phrase for phrase in _QUOTED.findall(text) if plain(phrase)]
    required = [vocabulary.phrase(spaced(phrase)) for phrase in quoted]
    required += [
        vocabulary.signed(name, term) for each in quoted for name, term in signed_names(each).items() if name == each
    ]
    unquoted, is_question = _QUOTED.sub(" ", text), bool(_QUESTION.search(text))
    if quoted and is_question:  # In a sentence, quotes mark a name, which may be remembered loosely.
        clues, required, unquoted = list(filter(None, required)), [], text
    else:
        clues = []
    period, rest = split_period(unquoted)
    has_words = bool(quoted) or any(word not in STOPWORDS and word not in _DOING for word in plain(rest))
    if has_words or not period:
        clues += _clues(rest, vocabulary, keep_stopwords=not quoted)
    for written in set(_NUMBER_OR_DATE.findall(unquoted)) - set(_NUMBER_OR_DATE.findall(rest)):
        if has_words or not written.isdigit():  # A year may as well be a size, and a date may stand in a log.
            clues += filter(None, [vocabulary.phrase(written)])
            has_words = has_words or bool(clues)
    wording = _wording(text, vocabulary) if clues and (not is_question or len(clues) >= _WORDS_OF_A_WORDING) else None
    nothing = Clue([Form(PROSE, Query.empty_query())], 0, 0, 0, [])
    needed = [clue or nothing for clue in required]
    return Question(
        clues, needed, period, has_words, is_question, bool(_WHEN.match(text)), bool(_PAST.search(text)), wording
    )
