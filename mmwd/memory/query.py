"""Turn any text into the things to look for. Nothing in a query is syntax, but for double quotes."""

import math
import re
import string
from itertools import pairwise
from os.path import commonprefix
from typing import NamedTuple

from tantivy import Occur, Query, Searcher

from mmwd.memory.analysis import UNSPACED, plain, spaced, stems, word_parts
from mmwd.memory.dates import Period, split_period
from mmwd.memory.index import PROSE, SCHEMA, TOOL
from mmwd.memory.irregular import KIN
from mmwd.memory.stopwords import STOPWORDS

MAX_QUERY_CHARACTERS = 2000  # The rest of a longer one is ignored.
_MAX_CLUES = 48
_MAX_FORMS = 6
_TOOL_WEIGHT = 0.8
_PARTS_WEIGHT = 1.0
_GUESS_WEIGHT = 0.7
_QUOTED = re.compile(r'["“«„]([^"“”«»„]+)["”»“]')
_UNSPACED_RUN = re.compile(f"([{UNSPACED}]+)")
_HASH = re.compile(r"(?=.*\d)[0-9a-f]{6,64}")
_QUESTION = re.compile(
    r"[?？]\s*\Z|\A\s*(?:wh(?:at|en|ere|ich|o|y)|how|did|do|does|is|are|was|were|что|как\w*|когда|где|почему|зачем|кто)\b",
    re.IGNORECASE,
)
_WHEN = re.compile(r"\s*(?:when|how long|когда)\b", re.IGNORECASE)
_DOING = frozenset("work worked working done happen happened session sessions делал делали".split())
_KIN = {stems(word)[0]: family for word, family in KIN.items()}
_RARITY_POWER = 0.8  # Below 1, so that matching many words beats matching one odd one.
_RUSSIAN = "абвгдежзийклмнопрстуфхцчшщъыьэюя"


class Clue(NamedTuple):
    """One word or phrase of the query."""

    forms: list[Query]  # A query for each form of it that the index has.
    frequency: int  # How many messages have it, at most.
    weight: float
    worth: float  # About what a message scores for having it once.
    needles: list[str]  # Lower case; for finding the match in a hit's text.

    @property
    def query(self) -> Query:
        return any_of(self.forms)


class Question(NamedTuple):
    clues: list[Clue]
    required: list[Clue]
    period: Period | None
    has_words: bool  # Beside its date words.
    is_question: bool
    asks_when: bool


def any_of(queries: list[Query]) -> Query:
    return queries[0] if len(queries) == 1 else Query.boolean_query([(Occur.Should, each) for each in queries])


class _Vocabulary:
    def __init__(self, searcher: Searcher) -> None:
        self._searcher = searcher
        self._total = searcher.num_docs

    def rarity(self, frequency: int) -> float:
        return math.log(1 + (max(0, self._total - frequency) + 0.5) / (frequency + 0.5))

    def _counted(self, field: str, terms: list[str]) -> list[tuple[str, str, int]]:
        counts = ((field, term, self._searcher.doc_freq(field, term)) for term in dict.fromkeys(terms))
        return [each for each in counts if each[2]]

    def _starting(self, field: str, prefix: str) -> list[tuple[str, str, int]]:
        return [(field, *each) for each in self._searcher.terms_with_prefix(field, prefix, limit=2 * _MAX_FORMS)]

    def _forms(self, word: str) -> list[tuple[str, str, int]]:
        stem = stems(word)
        forms = self._counted(PROSE, stem + stems(" ".join(_KIN.get("".join(stem), ())))) + self._counted(TOOL, [word])
        root = commonprefix([word, *stem])
        if word.isalpha() and len(root) >= 4:
            kin = [each for each in self._starting(TOOL, root) if each[1] != word and stems(each[1]) == stem]
            forms += kin[:_MAX_FORMS]
        return forms

    def word(self, word: str, weight: float = 1, *, may_guess: bool = True) -> Clue | None:
        forms, needles = self._forms(word), [commonprefix([word, *stems(word)]) or word]
        if _HASH.fullmatch(word):  # Hashes are written short in one place and whole in another.
            short = [word[:length] for length in range(7, min(13, len(word)))]
            for field in (PROSE, TOOL):
                forms += self._starting(field, word) + self._counted(field, short)
            needles = [word[:7]]
        elif not forms and may_guess and word.isalpha():
            forms, weight = self._guess(word), weight * _GUESS_WEIGHT
            needles = [term for _, term, _ in forms]
        return self._clue(forms, weight, needles) or (self._split(word, weight) if may_guess else None)

    def joined(self, word: str) -> Clue | None:
        """Two words of the query that the text may write as one, such as "web socket"."""
        return self._clue(self._counted(PROSE, stems(word)) + self._counted(TOOL, [word]), 1, [word[:-1]])

    def _split(self, word: str, weight: float) -> Clue | None:
        """And the other way round."""
        cuts = range(3, len(word) - 2) if word.isalpha() and len(word) <= 24 else ()
        return next(filter(None, (self.phrase(f"{word[:cut]} {word[cut:]}", weight) for cut in cuts)), None)

    def _clue(self, forms: list[tuple[str, str, int]], weight: float, needles: list[str]) -> Clue | None:
        if not forms:
            return None
        forms = list(dict.fromkeys(forms))
        # A word's forms and fields share one rarity, or an odd form would outrank the usual one.
        frequency = sum(count for *_, count in forms)
        worth = weight * self.rarity(frequency) ** _RARITY_POWER
        queries = [
            Query.boost_query(
                Query.term_query(SCHEMA, field, term, "freq"),
                worth / self.rarity(count) * (_TOOL_WEIGHT if field == TOOL else 1),
            )
            for field, term, count in forms
        ]
        return Clue(queries, frequency, weight, worth, needles)

    def _counted_near(self, field: str, word: str, terms: list[str]) -> list[tuple[str, str, int]]:
        """Most are ruled out together, by the shortest start of the word that no term has."""
        length = len(word)
        while length > 1 and not self._starting(field, word[: length - 1]):
            length -= 1
        return self._counted(field, [term for term in terms if not term.startswith(word[:length])])

    def _guess(self, word: str) -> list[tuple[str, str, int]]:
        """For a word that is nowhere: words that begin with it, else the commonest one a keystroke away."""
        if len(word) < 5:
            return []
        if longer := self._starting(PROSE, word) + self._starting(TOOL, word):
            return longer[:_MAX_FORMS]
        if len(word) > 24:
            return []
        edits = _edits(word)
        near = self._counted_near(PROSE, word, stems(" ".join(edits))) + self._counted_near(TOOL, word, edits)
        near = [each for each in near if len(each[1]) >= len(word) - 4]
        if not near:
            return []
        field, best, _ = max(near, key=lambda each: (each[1][0] == word[0], each[2]))  # First letters are seldom wrong.
        return self._forms(best if field == TOOL else next(edit for edit in edits if stems(edit) == [best]))

    def phrase(self, text: str, weight: float = 1) -> Clue | None:
        """It is worth as much as its rarest word, and half as much again for standing together."""
        found: list[tuple[Query, int, float]] = []
        for field, terms in ((PROSE, stems(text)), (TOOL, plain(text))):
            counts = [self._searcher.doc_freq(field, term) for term in terms]
            if rarest := min(counts, default=0):
                whole = (
                    Query.phrase_query(SCHEMA, field, [*terms])
                    if terms[1:]
                    else Query.term_query(SCHEMA, field, terms[0])
                )
                found.append((whole, rarest, sum(map(self.rarity, counts))))
        if not found:
            return None
        frequency, words = sum(count for _, count, _ in found), plain(text)
        worth = weight * (1.5 * self.rarity(frequency) + len(words) - 1) ** _RARITY_POWER
        forms = [Query.boost_query(query, worth / rarities) for query, _, rarities in found]
        needles = [" ".join(words), "".join(words), "_".join(words), text.lower().strip()]
        return Clue(forms, frequency, weight, worth, list(dict.fromkeys(needles)))


def _edits(word: str) -> list[str]:
    letters = _RUSSIAN if word[0] in _RUSSIAN else string.ascii_lowercase
    edits = []
    for at in range(len(word) + 1):
        head, tail = word[:at], word[at:]
        edits += [head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]]
        edits += [head + letter + rest for letter in letters for rest in (tail, tail[1:])]
    return list(dict.fromkeys(edits))


def _clues(text: str, vocabulary: _Vocabulary, *, keep_stopwords: bool) -> list[Clue]:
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
                if " " in parts and not _HASH.fullmatch(word.lower()):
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
    vocabulary = _Vocabulary(searcher)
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
