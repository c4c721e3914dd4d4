"""The messages that match a query, the best first, each once, and with no session crowding out the others."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator

from tantivy import Occur, Query

from mmwd.memory.browse.filters import Filters, allowed_roles, time_bounds
from mmwd.memory.browse.views import Viewer
from mmwd.memory.index.analysis import plain
from mmwd.memory.index.catalog import ORDINAL_BITS, Place
from mmwd.memory.index.index import messages_among
from mmwd.memory.index.traits import MINOR, TRAIT_BITS
from mmwd.memory.memory import Memory
from mmwd.memory.search.conditions import conditions, in_checkouts
from mmwd.memory.search.query import understand
from mmwd.memory.search.ranking import Ranked, rank

_SAME_SESSION, _SAME_SESSION_LATER = 0.98, 0.75  # For each hit that the session has; later hits are for breadth.
_MINOR, _ASKER = 0.85, 0.35
# Calls and their output come in runs, whose words would lift each other above what was said.
_BY_ROLE = {"note": 1.3, "tool_input": 0.85, "tool_output": 0.85}
_PER_SESSION, _RUNS, _AGENTS = 7, 7, 4  # Of every ten hits, while there are others to show.
FIRST = 10


class Leads:
    """One query's matches. `asker` is the session that it comes from, and `here` the checkouts to favour."""

    def __init__(
        self, memory: Memory, viewer: Viewer, text: str, filters: Filters, limit: int, asker: str, here: frozenset[str]
    ) -> None:
        self.viewer, self.searcher, self._filters = viewer, viewer.index.searcher, filters
        # A guess is made only for a word that is nowhere, so it would tell a guest of words that they are not shown.
        self.question = question = understand(text, self.searcher, guesses=not (viewer.scope and viewer.scope.only))
        self.conditions = conditions(memory, filters, viewer.scope)
        self._roles, self._times = allowed_roles(filters), time_bounds(filters)
        self.askers = {branch.id for branch in memory.archive.branches_named([asker])} if asker else set()
        nearness = memory.nearest(text) if question.has_words and not question.required and plain(text) else {}
        nearness = {each: nearness[each] for each in self._meeting_conditions(nearness)}
        favoured = in_checkouts(memory, here) if here and not (viewer.scope or filters.project) else None
        sessions = viewer.index.branch_count()
        self.ranked = rank(self.searcher, question, self.conditions, 2 * limit, sessions, nearness, favoured)
        self.scores = scores = self.ranked.scores
        for message in scores:
            if message >> ORDINAL_BITS in self.askers:
                scores[message] *= _ASKER
            elif self.ranked.traits.get(message, 0) & MINOR:
                scores[message] *= _MINOR

    def _meeting_conditions(self, messages: Iterable[int]) -> list[int]:
        if not (ids := list(messages)) or not self.conditions:
            return ids
        among = Query.boolean_query([*self.conditions, (Occur.Must, messages_among(ids))])
        hits = self.searcher.search(among, len(ids), count=False).hits
        marks = self.searcher.fast_field_values("id", [address for _, address in hits])
        return [int(mark or 0) >> TRAIT_BITS for mark in marks]

    def passes(self, place: Place) -> bool:
        since, until = self._times
        return (
            since <= place.when <= until
            and place.role in self._roles
            and not (place.is_replaced or self.viewer.is_forgotten(place))
        )

    def allowed_among(self, neighbours: Iterable[Place]) -> list[Place]:
        """Of messages from the sessions of matches, those that the filters let through."""
        places = {place.id: place for place in neighbours if self.passes(place)}
        may_differ = self._filters.git_branch or self._filters.device  # Within one session.
        return [places[id] for id in (self._meeting_conditions(places) if may_differ else places)]

    def best_first(self, wanted: int) -> Iterator[Place]:
        return filter(self.passes, _best_first(self.viewer, self.ranked, wanted))


def _best_first(viewer: Viewer, ranked: Ranked, wanted: int) -> Iterator[Place]:
    """Each message once, as its original where a fork has copied it. Places are looked up as they are needed."""
    scores = ranked.scores
    order = sorted(scores, key=scores.__getitem__, reverse=True)
    heap: list[tuple[float, int, int, Place]] = []
    taken: Counter[int] = Counter()
    seen: set[int] = set()
    step = wanted + wanted // 2
    for start in range(0, len(order), step):
        for place in viewer.index.catalog.places(order[start : start + step]):
            heapq.heappush(heap, (-scores[place.id] * _BY_ROLE.get(place.role, 1), -place.when, 0, place))
        floor = scores[order[start + step]] if start + step < len(order) else 0
        while heap and -heap[0][0] >= floor:
            score, age, counted, place = heapq.heappop(heap)
            if counted < taken[place.branch]:
                heapq.heappush(
                    heap,
                    (score * (_SAME_SESSION if len(seen) < FIRST else _SAME_SESSION_LATER), age, counted + 1, place),
                )
            elif not place.is_replaced and (key := place.key or place.id) not in seen:
                seen.add(key)
                if place.is_copy:
                    same = (
                        each
                        for each in viewer.index.catalog.places(order)
                        if each.key == key and not (each.is_copy or each.is_replaced)
                    )
                    place = next(same, place)
                taken[place.branch] += 1
                yield place


def varied(viewer: Viewer, candidates: Iterator[Place]) -> Iterator[Place]:
    """Hold back what would crowd out the rest, until there is room again or nothing else."""
    counts: Counter[str] = Counter()
    held: list[Place] = []

    def admit(place: Place) -> bool:
        source = viewer.source(place.branch)
        limits = {source.session.session: _PER_SESSION} if source else {}
        if source and (source.overview.is_agent or source.overview.is_headless):
            limits |= {"runs": _RUNS, "agents": _AGENTS} if source.overview.is_agent else {"runs": _RUNS}
        if any(counts[crowd] >= limit * (1 + counts[""] // 10) for crowd, limit in limits.items()):
            return False
        counts.update(["", *limits])
        return True

    for candidate in candidates:
        if not admit(candidate):
            held.append(candidate)
            continue
        yield candidate
        if counts[""] % 10 == 0:
            waiting, held = held, []
            for each in waiting:
                if admit(each):
                    yield each
                else:
                    held.append(each)
    yield from held
