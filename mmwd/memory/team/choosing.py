"""Tell cheaply how well a memory may answer a query, so that only a few of a large team's are searched in full."""

import re

from tantivy import Occur, Query

from mmwd.memory.browse.filters import Filters
from mmwd.memory.index.analysis import plain, spaced, stems
from mmwd.memory.index.index import PROSE, SCHEMA, TOOL, tag
from mmwd.memory.memory import Memory
from mmwd.memory.search.conditions import conditions, tagged
from mmwd.memory.search.vocabulary import any_of
from mmwd.memory.store.projects.scope import Within
from mmwd.memory.team.merging import telling_words

_QUOTED = re.compile(r'["“«„]([^"“”«»„]+)["”»“]')


class Probe:
    def __init__(self, text: str, filters: Filters) -> None:
        self._filters = filters
        words = [
            Query.disjunction_max_query(
                [
                    Query.term_query(SCHEMA, PROSE, "".join(stems(word)), "freq"),
                    Query.term_query(SCHEMA, TOOL, word, "freq"),
                ]
            )
            for word in telling_words(text)
        ]
        phrases = [
            Query.phrase_query(SCHEMA, field, [*terms])
            for phrase in map(spaced, _QUOTED.findall(text)[:3])
            for field, terms in ((PROSE, stems(phrase)), (TOOL, plain(phrase)))
            if len(terms) > 1
        ]
        self._query = any_of([*words, *phrases] or [Query.empty_query()])

    def score(self, memory: Memory, scope: Within) -> float:
        """Of its best message."""
        assert scope.only
        noted = tagged([tag("p", each) for each in scope.only.notes_of - scope.checkouts])
        shown = tagged([tag("p", each) for each in scope.checkouts])
        if scope.only.notes_of - scope.checkouts:
            shown = any_of([shown, Query.boolean_query([(Occur.Must, noted), (Occur.Must, tagged(["note"]))])])
        clauses = [(Occur.Must, self._query), (Occur.Must, Query.const_score_query(shown, 0))]
        clauses += conditions(memory, self._filters, scope) if self._filters != Filters() else []
        hits = memory.index.searcher.search(Query.boolean_query(clauses), 1, count=False).hits
        return float(hits[0][0]) if hits else 0
