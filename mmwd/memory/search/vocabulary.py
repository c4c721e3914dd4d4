"""Find the forms in which the index has a word or a phrase, and what a match is worth."""

import math
import re
import string
from os.path import commonprefix
from typing import NamedTuple

from tantivy import Occur, Query, Searcher

from mmwd.memory.index.analysis import plain, stems
from mmwd.memory.index.index import PROSE, SCHEMA, TOOL
from mmwd.memory.search.irregular import english_kin, russian_kin

HASH = re.compile(r"(?=.*\d)[0-9a-f]{6,64}")
NUMBERED = re.compile(r"([a-z]{2,})(\d{1,4})")
_MAX_FORMS = 6
_TOOL_WEIGHT = 0.8
_GUESS_WEIGHT = 0.7
_RARITY_POWER = 0.8  # Below 1, so that matching many words beats matching one odd one.
_ENDINGS = ("", "e", "y", "s", "es", "ies", "ed", "ied", "ing", "ion", "ation", "ment")
_RUSSIAN = "абвгдежзийклмнопрстуфхцчшщъыьэюя"


class Form(NamedTuple):
    field: str
    query: Query


class Clue(NamedTuple):
    """One word or phrase of the query."""

    forms: list[Form]  # Those that the index has.
    frequency: int  # How many messages have it, at most.
    weight: float
    worth: float  # About what a message scores for having it once.
    needles: list[str]  # Lower case; for finding the match in a hit's text.

    @property
    def query(self) -> Query:
        return any_of([form.query for form in self.forms])


def any_of(queries: list[Query]) -> Query:
    return queries[0] if len(queries) == 1 else Query.boolean_query([(Occur.Should, each) for each in queries])


class Vocabulary:
    def __init__(self, searcher: Searcher, *, guesses: bool = True) -> None:
        self._searcher, self._guesses = searcher, guesses
        self._total = searcher.num_docs

    def rarity(self, frequency: int) -> float:
        return math.log(1 + (max(0, self._total - frequency) + 0.5) / (frequency + 0.5))

    def _counted(self, field: str, terms: list[str]) -> list[tuple[str, str, int]]:
        counts = ((field, term, self._searcher.doc_freq(field, term)) for term in dict.fromkeys(terms))
        return [each for each in counts if each[2]]

    def _starting(self, field: str, prefix: str) -> list[tuple[str, str, int]]:
        return [(field, *each) for each in self._searcher.terms_with_prefix(field, prefix, limit=2 * _MAX_FORMS)]

    def _forms(self, word: str) -> list[tuple[str, str, int]]:
        stem = "".join(stems(word))
        roots = {stem: commonprefix([word, stem])} | {other: other for other in russian_kin(stem)}
        forms = self._counted(PROSE, [*roots, *stems(" ".join(english_kin(stem)))]) + self._counted(TOOL, [word])
        for wanted, root in roots.items():
            if word.isalpha() and len(root) >= 4:
                forms += [each for each in self._inflected(root, wanted) if each[1] != word][:_MAX_FORMS]
        return forms

    def _inflected(self, root: str, stem: str) -> list[tuple[str, str, int]]:
        """In tool text, which is not stemmed. English has so few endings that trying each beats listing the terms."""
        if not root.isascii():
            return [each for each in self._starting(TOOL, root) if stems(each[1]) == [stem]]
        words = [root + ending for ending in (*_ENDINGS, f"{root[-1]}ed", f"{root[-1]}ing")]
        kin = [word for word, its in zip(words, stems(" ".join(words)), strict=False) if its == stem]
        return self._counted(TOOL, kin)

    def word(self, word: str, weight: float = 1, *, may_guess: bool = True) -> Clue | None:
        forms, needles, may_guess = self._forms(word), _needles(word), may_guess and self._guesses
        if HASH.fullmatch(word):  # Hashes are written short in one place and whole in another.
            short = [word[:length] for length in range(7, min(13, len(word)))]
            for field in (PROSE, TOOL):
                forms += self._starting(field, word) + self._counted(field, short)
            needles = [word[:7]]
        elif not forms and may_guess and word.isalpha():
            forms, weight = self._guess(word), weight * _GUESS_WEIGHT
            needles = [term.removesuffix("i") for _, term, _ in forms]  # The stem of "library" is "librari".
        return self._clue(forms, weight, needles) or (self._split(word, weight) if may_guess else None)

    def joined(self, word: str) -> Clue | None:
        """Two words of the query that the text may write as one, such as "web socket" or "sha 256"."""
        return self._clue(self._counted(PROSE, stems(word)) + self._counted(TOOL, [word]), 1, [word[:-1]])

    def signed(self, name: str, term: str) -> Clue | None:
        """A name such as C++, by the term that stands for it."""
        forms = self._counted(PROSE, stems(term)) + self._counted(TOOL, plain(term))
        return self._clue(forms, 1, [name.lower(), term.lower()])

    def _split(self, word: str, weight: float) -> Clue | None:
        """And the other way round."""
        if numbered := NUMBERED.fullmatch(word):
            return self.phrase(" ".join(numbered.groups()), weight)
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
            Form(
                field,
                Query.boost_query(
                    Query.term_query(SCHEMA, field, term, "freq"),
                    worth / self.rarity(count) * (_TOOL_WEIGHT if field == TOOL else 1),
                ),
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
        if len(word) < 4:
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
        found: list[tuple[Form, int, float]] = []
        for field, terms in ((PROSE, stems(text)), (TOOL, plain(text))):
            counts = [self._searcher.doc_freq(field, term) for term in terms]
            if rarest := min(counts, default=0):
                whole = (
                    Query.phrase_query(SCHEMA, field, [*terms])
                    if terms[1:]
                    else Query.term_query(SCHEMA, field, terms[0])
                )
                found.append((Form(field, whole), rarest, sum(map(self.rarity, counts))))
        if not found:
            return None
        frequency, words = sum(count for _, count, _ in found), plain(text)
        worth = weight * (1.5 * self.rarity(frequency) + len(words) - 1) ** _RARITY_POWER
        forms = [Form(field, Query.boost_query(query, worth / rarities)) for (field, query), _, rarities in found]
        needles = [" ".join(words), "".join(words), "_".join(words), text.lower().strip()]
        return Clue(forms, frequency, weight, worth, list(dict.fromkeys(needles)))


def _needles(word: str) -> list[str]:
    stem = "".join(stems(word))
    kin = [each for each in english_kin(stem) if len(each) > 3]  # "ran" would be found in "branch".
    return [commonprefix([word, stem]) or word, *kin, *russian_kin(stem)]


def _edits(word: str) -> list[str]:
    if len(word) < 5:  # One letter changed makes almost any other short word.
        return [word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in range(len(word) - 1)]
    letters = _RUSSIAN if word[0] in _RUSSIAN else string.ascii_lowercase
    edits = []
    for at in range(len(word) + 1):
        head, tail = word[:at], word[at:]
        edits += [head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]]
        edits += [head + letter + rest for letter in letters for rest in (tail, tail[1:])]
    return list(dict.fromkeys(edits))
