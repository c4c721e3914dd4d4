"""Tell cheaply how well a memory may answer a query, so that only a few of a large team's are searched in full."""

import re
from functools import lru_cache
from itertools import accumulate

from tantivy import Occur, Query, Searcher

from mmwd.memory.browse.filters import Filters
from mmwd.memory.index.analysis import plain, spaced, stems
from mmwd.memory.index.index import PROSE, SCHEMA, TOOL, tag
from mmwd.memory.memory import Memory
from mmwd.memory.search.conditions import conditions, tagged
from mmwd.memory.search.vocabulary import any_of
from mmwd.memory.store.projects.scope import Within
from mmwd.memory.team.merging import telling_words

_QUOTED = re.compile(r'["“«„]([^"“”«»„]+)["”»“]')
_LARGE = 10_000  # Messages. Common words take long in such an index, and tell little.
_MATCHES, _FEWEST_WORDS = 5000, 3


@lru_cache(1024)
def _shown(sessions_of: frozenset[str], notes_of: frozenset[str]) -> Query:
    shown = tagged([tag("p", each) for each in sessions_of])
    if only_notes := [tag("p", each) for each in notes_of - sessions_of]:
        shown = any_of([shown, Query.boolean_query([(Occur.Must, tagged(only_notes)), (Occur.Must, tagged(["note"]))])])
    return Query.const_score_query(shown, 0)


class Probe:
    def __init__(self, text: str, filters: Filters) -> None:
        self._filters, self._is_narrowed = filters if filters != Filters() else None, False
        self._words = [{PROSE: "".join(stems(word)), TOOL: word} for word in telling_words(text)]
        self._phrases = [
            Query.phrase_query(SCHEMA, field, [*terms])
            for phrase in map(spaced, _QUOTED.findall(text)[:3])
            for field, terms in ((PROSE, stems(phrase)), (TOOL, plain(phrase)))
            if len(terms) > 1
        ]
        self._query = self._of(self._words)

    def _of(self, words: list[dict[str, str]]) -> Query:
        terms = [Query.term_query(SCHEMA, field, term, "freq") for word in words for field, term in word.items()]
        return any_of([*terms, *self._phrases] or [Query.empty_query()])

    def _narrow(self, searcher: Searcher) -> None:
        """To the words that are rarest in one large memory."""
        counts = [sum(searcher.doc_freq(field, term) for field, term in word.items()) for word in self._words]
        order = sorted(range(len(counts)), key=counts.__getitem__)
        cheap = sum(total <= _MATCHES for total in accumulate(counts[at] for at in order))
        self._query = self._of([self._words[at] for at in order[: max(cheap, _FEWEST_WORDS)]])
        self._is_narrowed = True

    def score(self, memory: Memory, scope: Within) -> float:
        """Of its best message."""
        assert scope.only
        searcher = memory.index.searcher
        if not self._is_narrowed and searcher.num_docs > _LARGE:
            self._narrow(searcher)
        clauses = [(Occur.Must, self._query), (Occur.Must, _shown(scope.checkouts, scope.only.notes_of))]
        clauses += conditions(memory, self._filters, scope) if self._filters else []
        hits = searcher.search(Query.boolean_query(clauses), 1, count=False).hits
        return float(hits[0][0]) if hits else 0
