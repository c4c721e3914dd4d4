"""Order the messages that match a question."""

from collections import defaultdict

from tantivy import Occur, Query, Searcher

from mmwd.memory.catalog import ORDINAL_BITS
from mmwd.memory.query import Question, any_of

_CANDIDATES = 200
_NEIGHBOURS = ((-1, 0.5), (-2, 0.25), (1, 0.3), (2, 0.15))
_SESSION_WEIGHT = 0.5


def _top(searcher: Searcher, query: Query, limit: int) -> dict[int, float]:
    hits = searcher.search(query, limit, count=False).hits
    ids = searcher.fast_field_values("id", [address for _, address in hits])
    return {int(message or 0): score for message, (score, _) in zip(ids, hits, strict=True)}


def rank(searcher: Searcher, question: Question, conditions: list[tuple[Occur, Query]], depth: int) -> dict[int, float]:
    """Scores by message id."""
    clauses = [*conditions, *((Occur.Must, clue.query) for clue in question.required)]
    if question.clues:
        clauses.append(
            (Occur.Should if question.required else Occur.Must, any_of([clue.query for clue in question.clues]))
        )
    elif not question.required:
        return {}
    own = _top(searcher, Query.boolean_query(clauses), max(depth, _CANDIDATES))
    best: dict[int, float] = defaultdict(float)
    for message, score in own.items():
        best[message >> ORDINAL_BITS] = max(best[message >> ORDINAL_BITS], score)
    return {
        message: score
        + sum(weight * own.get(message + step, 0) for step, weight in _NEIGHBOURS)
        + _SESSION_WEIGHT * best[message >> ORDINAL_BITS]
        for message, score in own.items()
    }
