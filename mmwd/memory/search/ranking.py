"""Score the messages that match a question.

A message scores for its own words (BM25), for its neighbours' words, and for its whole session's. One query
finds the best messages overall. Each rare clue is then looked up alone as well, which is cheap because it is
rare, and tells which words a message lacks that its neighbours have.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from itertools import accumulate
from typing import NamedTuple

from tantivy import Occur, Query, Searcher

from mmwd.clock import DAY
from mmwd.memory.index.catalog import ORDINAL_BITS
from mmwd.memory.index.index import PROSE, TOOL, message_range, number_range
from mmwd.memory.index.traits import ASKS, DATED, MINOR, TRAIT_BITS
from mmwd.memory.search.conditions import tagged
from mmwd.memory.search.query import Question
from mmwd.memory.search.vocabulary import Clue, any_of

_CANDIDATES, _TOOL_CANDIDATES = 64, 24
_LOOKED_UP = 1000  # Matches of rare clues, in all.
_PRESENCE = 0.4  # The part of a word's score that it earns by being there at all, however long the message.
_LENT = ((1, 0.4), (2, 0.4), (-1, 0.3), (-2, 0.3))  # A message lends this much to those so many steps after it.
_LENT_TO_ANSWER = 0.8
_SETTLING = 10
_SESSION = 1.0
_HERE = 1.25  # For the project that the question comes from.
_WORDED, _AMONG_WORDED = 1.2, 0.25
_QUESTION, _DATED = 0.8, 1.4
_IN_PERIOD, _IN_PERIOD_BONUS = 2.0, 4.0
_TOLD_WITHIN = 3 * DAY  # What happened in a period is often told just after it.
_CLUES_OF_A_QUESTION = 2
_FAR, _NEAR_ENOUGH = 0.3, 0.4  # Nearer than the first counts; nearer than the second is a hit with no word in common.
_MEANING, _SESSION_MEANING = 12.0, 4.0

Clauses = list[tuple[Occur, Query]]


class Ranked(NamedTuple):
    scores: dict[int, float]
    traits: dict[int, int]
    worded: Collection[int] = ()  # Those with the query's very words, in their order.


class _Finder:
    def __init__(self, searcher: Searcher, conditions: Clauses) -> None:
        self._searcher, self._conditions = searcher, conditions
        self.traits: dict[int, int] = {}
        self.minutes: dict[int, int] = {}
        self.wants_times = False

    def top(self, clauses: Clauses, limit: int) -> dict[int, float]:
        clauses = [*self._conditions, *clauses]
        query = clauses[0][1] if len(clauses) == 1 else Query.boolean_query(clauses)
        hits = self._searcher.search(query, limit, count=False).hits
        addresses = [address for _, address in hits]
        marks: list[int] = self._searcher.fast_field_values("id", addresses)  # type: ignore[assignment]
        ids = [mark >> TRAIT_BITS for mark in marks]
        self.traits.update(zip(ids, marks, strict=True))
        if self.wants_times:
            self.minutes.update(zip(ids, self._searcher.fast_field_values("minute", addresses), strict=True))  # type: ignore[arg-type]
        return {message: hit[0] for message, hit in zip(ids, hits, strict=True)}

    def uncrowded(self, clauses: Clauses, limit: int) -> dict[int, float]:
        """When one session, or minor runs, fill the list, look past them too."""
        found = latest = self.top(clauses, limit)
        for _ in range(2):
            if len(latest) < limit:
                break
            crowds = Counter(message >> ORDINAL_BITS for message in latest).most_common(3)
            if sum(bool(self.traits[message] & MINOR) for message in latest) > 0.7 * limit:
                clauses = [*clauses, (Occur.MustNot, tagged(["minor"]))]
            elif sum(count for _, count in crowds) > 0.9 * limit:
                clauses = [*clauses, *((Occur.MustNot, message_range(branch)) for branch, _ in crowds)]
            else:
                break
            latest = self.top(clauses, limit)
            found = found | latest
        return found


def _matching(question: Question, field: str) -> Clauses:
    """Empty if no message can match in that field."""
    required = [[form.query for form in clue.forms if form.field == field] for clue in question.required]
    others = [form.query for clue in question.clues for form in clue.forms if form.field == field]
    clauses = [(Occur.Must, any_of(forms)) for forms in required] if all(required) else []
    if others and all(required):
        clauses.append((Occur.Should if required else Occur.Must, any_of(others)))
    return clauses


def _only(condition: Query) -> tuple[Occur, Query]:
    return Occur.Must, Query.const_score_query(condition, 0)


def _branches(messages: Iterable[int]) -> set[int]:
    return {message >> ORDINAL_BITS for message in messages}


def _rare(clues: list[Clue]) -> list[Clue]:
    """The rarest clues, as many as can be looked up in full."""
    ordered = sorted(clues, key=lambda clue: clue.frequency)
    totals = accumulate(clue.frequency for clue in ordered)
    return [clue for clue, total in zip(ordered, totals, strict=True) if total <= _LOOKED_UP]


def rank(
    searcher: Searcher,
    question: Question,
    conditions: Clauses,
    depth: int,
    sessions: int,
    nearness: dict[int, float],
    favoured: Query | None,
) -> Ranked:
    """`nearness` is by meaning, from 0 to 1, for messages that meet the conditions."""
    finder, limit = _Finder(searcher, conditions), max(depth, _CANDIDATES)
    period = question.period
    finder.wants_times = period is not None
    first, last = (period.start // 60_000, (period.end + _TOLD_WITHIN) // 60_000) if period else (0, 0)
    if period and not question.has_words:  # "What did we do yesterday?"
        asked = [(Occur.Must, number_range("minute", first, period.end // 60_000 - 1)), (Occur.Must, tagged(["user"]))]
        return Ranked({each: 1 + finder.minutes[each] / last for each in finder.uncrowded(asked, limit)}, finder.traits)
    rare = _rare(question.clues)
    worded = finder.top([(Occur.Must, question.wording.query)], limit) if question.wording else {}
    # Once enough sessions have the very words to fill the reply, nothing that has only some of them could be in it.
    is_settled = not (question.is_question or question.required) and len(_branches(worded)) >= max(
        depth // 2, _SETTLING
    )
    overall: dict[int, float] = {}
    for field, most in ((PROSE, limit), (TOOL, max(depth, _TOOL_CANDIDATES))):  # Or output would crowd out prose.
        if (
            not is_settled
            and (question.required or len(rare) < len(question.clues))
            and (clauses := _matching(question, field))
        ):
            overall |= (found := finder.uncrowded(clauses, most))
            if period and len(found) >= most:
                overall |= finder.top([*clauses, _only(number_range("minute", first, last))], most)
    here: dict[int, float] = {}
    for field in (PROSE, TOOL) if favoured else ():
        if favoured and (clauses := _matching(question, field)):
            here |= finder.top([*clauses, _only(favoured)], _TOOL_CANDIDATES)
    overall |= here
    near_at_hand = _branches(here)
    by_clue = [(clue, finder.top([(Occur.Must, clue.query)], clue.frequency)) for clue in rare]
    may_answer = len(question.clues) >= _CLUES_OF_A_QUESTION and question.is_question and not question.required
    scores = _in_context(overall, by_clue, finder.traits, sessions, may_answer=may_answer)
    _add_meaning(nearness, finder.traits, scores)
    if question.required:
        scores = {message: scores[message] for message in overall}
    scores |= {message: score * _HERE for message, score in scores.items() if message >> ORDINAL_BITS in near_at_hand}
    for message, score in scores.items():
        traits = finder.traits.get(message, 0)
        if traits & ASKS:
            score *= _QUESTION
        if traits & DATED and question.asks_when:
            score *= _DATED
        if period and first <= finder.minutes.get(message, finder.minutes.get(message - 1, 0)) < last:
            is_inside = finder.minutes.get(message, first) * 60_000 < period.end
            score = (score * _IN_PERIOD + _IN_PERIOD_BONUS) * (1 if is_inside else 0.9)
        scores[message] = score
    lead = _WORDED * max(scores.values(), default=0)  # The very words, in their order, lead wherever they stand.
    scores |= {message: lead + _AMONG_WORDED * max(scores.get(message, 0), own) for message, own in worded.items()}
    return Ranked(scores, finder.traits, worded.keys())


def best_among(searcher: Searcher, question: Question, field: str, limit: int, *conditions: Query) -> dict[int, float]:
    """By their own words alone. The best scores 1."""
    clauses = _matching(question, field)
    found = _Finder(searcher, list(map(_only, conditions))).top(clauses, limit) if clauses else {}
    best = max(found.values(), default=1)
    return {message: score / best for message, score in found.items()}


def _in_context(
    overall: dict[int, float],
    by_clue: list[tuple[Clue, dict[int, float]]],
    traits: dict[int, int],
    sessions: int,
    *,
    may_answer: bool,
) -> dict[int, float]:
    """With `may_answer`, the reply to a matching question is a candidate though no word of its own matches."""
    scores = dict.fromkeys(traits, 0.0)
    if may_answer:
        scores |= {message + 1: 0.0 for message, mark in traits.items() if mark & ASKS}
    common = dict(overall)  # What is left of a message's score is for its common words.
    in_session: dict[int, float] = defaultdict(float)
    for clue, found in by_clue:
        counts: dict[int, float] = defaultdict(float)
        for message, score in found.items():
            counts[message >> ORDINAL_BITS] += score / clue.worth
            if message in common:
                common[message] -= score
        rarity = clue.weight * math.log(1 + (max(0, sessions - len(counts)) + 0.5) / (len(counts) + 0.5))
        for session, count in counts.items():
            in_session[session] += rarity * 1.5 * count / (count + 0.5)
        _spread({m: _PRESENCE * clue.worth + (1 - _PRESENCE) * score for m, score in found.items()}, traits, scores)
    _spread({message: score for message, score in common.items() if score > 1e-4}, traits, scores)
    return {message: score + _SESSION * in_session.get(message >> ORDINAL_BITS, 0) for message, score in scores.items()}


def _add_meaning(nearness: dict[int, float], traits: dict[int, int], scores: dict[int, float]) -> None:
    in_session: dict[int, float] = defaultdict(float)
    for message, near in nearness.items():
        if message in scores or near >= _NEAR_ENOUGH:
            scores.setdefault(message, 0)
            in_session[message >> ORDINAL_BITS] = max(in_session[message >> ORDINAL_BITS], near - _FAR)
    _spread(
        {m: _MEANING * (near - _FAR) for m, near in nearness.items() if m in scores and near > _FAR}, traits, scores
    )
    for message in scores if nearness else ():
        scores[message] += _SESSION_MEANING * in_session.get(message >> ORDINAL_BITS, 0)


def _spread(own: dict[int, float], traits: dict[int, int], scores: dict[int, float]) -> None:
    """Add one clue's scores. The best source counts in full and the others by half, so repeats gain little."""
    best = dict(own)
    for message, score in own.items():
        scores[message] += score / 2
        for step, share in _LENT:
            if (neighbour := message + step) in scores:
                lent = score * (_LENT_TO_ANSWER if step == 1 and traits.get(message, 0) & ASKS else share)
                scores[neighbour] += lent / 2
                if lent > best.get(neighbour, 0):
                    best[neighbour] = lent
    for message, score in best.items():
        scores[message] += score / 2
