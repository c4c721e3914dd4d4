"""The one search: understand the query, rank, and choose hits that differ from each other."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from tantivy import Occur, Query, Searcher

from mmwd.memory.browse.filters import Filters, allowed_roles, time_bounds
from mmwd.memory.browse.views import Hit, Viewer
from mmwd.memory.browse.work.conversation import undone_among
from mmwd.memory.index.analysis import plain
from mmwd.memory.index.catalog import ORDINAL_BITS, Place
from mmwd.memory.index.index import messages_among
from mmwd.memory.index.traits import MINOR, TRAIT_BITS
from mmwd.memory.memory import Memory
from mmwd.memory.search.conditions import conditions
from mmwd.memory.search.later_mentions import SPOKEN, Chosen, with_later_mentions
from mmwd.memory.search.query import understand, without_pasted_quotes
from mmwd.memory.search.ranking import Clauses, Ranked, rank
from mmwd.memory.search.snippets import snippet
from mmwd.memory.store.projects.scope import Scope, shows_session

SNIPPET_CHARACTERS = 240
_SAME_SESSION, _SAME_SESSION_LATER = 0.98, 0.75  # For each hit that the session has; later hits are for breadth.
_MINOR, _ASKER, _NOTE = 0.85, 0.35, 1.3
_PER_SESSION, _RUNS, _AGENTS = 7, 7, 4  # Of every ten hits, while there are others to show.
_REORDERED = 10
_LOOKED_PAST, _LATER_READ = 64, 3  # Matches beyond the first ten, in search of a reversal.


def search(
    memory: Memory, text: str, filters: Filters, limit: int = 10, scope: Scope = None, asker: str = ""
) -> list[Hit]:
    """`asker` is the session that the question comes from."""
    viewer, wanted = Viewer(memory, scope), max(limit, _REORDERED)
    searcher = viewer.index.searcher
    question = understand(text, searcher)
    needed = conditions(memory, filters, scope)
    nearness = memory.nearest(text) if question.has_words and not question.required and plain(text) else {}
    nearness = _passing(searcher, nearness, needed) if needed and nearness else nearness
    ranked = rank(searcher, question, needed, 2 * limit, viewer.index.branch_count(), nearness)
    if question.required and not ranked.scores and (loose := without_pasted_quotes(text)):
        return search(memory, loose, filters, limit, scope, asker)
    own = {branch.id for branch in memory.archive.branches_named([asker])} if asker else set()
    since, until = time_bounds(filters)
    roles = allowed_roles(filters)

    def passes(place: Place) -> bool:
        return (
            since <= place.when <= until
            and place.role in roles
            and not (place.is_replaced or viewer.is_forgotten(place))
        )

    def shown(places: Iterable[Place]) -> Iterator[Chosen]:
        for place in places:
            note = viewer.notes.at(place.branch) if place.role == "note" else None
            hit = viewer.note(note) if note else viewer.message(place)
            if hit and not (hit.hidden or hit.overruled or (place.is_copy and _is_converted(viewer, place))):
                hit.text = snippet(hit.text, question.sought, SNIPPET_CHARACTERS, question.wording)
                yield Chosen(hit, place, place.branch in own)

    chosen = list(islice(shown(_varied(viewer, filter(passes, _best_first(viewer, ranked, own, wanted)))), wanted))
    first = chosen[:_REORDERED]

    def said_since(moment: int) -> Iterator[Chosen]:
        left = ranked.scores.keys() - {each.place.id for each in first}
        places = viewer.index.catalog.places(heapq.nlargest(_LOOKED_PAST, left, key=ranked.scores.__getitem__))
        later = [each for each in places if each.when > moment and each.role in SPOKEN and not each.is_copy]
        yield from shown(heapq.nlargest(_LATER_READ, filter(passes, later), key=lambda place: ranked.scores[place.id]))

    best = list(
        {each.hit.id: each for each in with_later_mentions(first, question, said_since) + chosen[_REORDERED:]}.values()
    )
    undone = undone_among(viewer, [each.place for each in best[:limit] if each.place.size])
    for each in best:
        each.hit.undone = each.place.id in undone
    return [each.hit for each in best[:limit]]


def _is_converted(viewer: Viewer, copy: Place) -> bool:
    """Whether another client took it from a session that is kept. It then has no key in common with its original."""
    source = viewer.source(copy.branch)
    parents = {each.parent for each in viewer.files_of(source.session).overviews.values()} if source else ()
    originals = viewer.archive.sessions_named(parents).values()
    return bool(
        source and any(each.client != source.session.client and shows_session(viewer.scope, each) for each in originals)
    )


def _passing(searcher: Searcher, nearness: dict[int, float], needed: Clauses) -> dict[int, float]:
    among = Query.boolean_query([*needed, (Occur.Must, messages_among(nearness))])
    hits = searcher.search(among, len(nearness), count=False).hits
    passed = searcher.fast_field_values("id", [address for _, address in hits])
    return {message: nearness[message] for mark in passed if (message := int(mark or 0) >> TRAIT_BITS)}


def _best_first(viewer: Viewer, ranked: Ranked, own: set[int], wanted: int) -> Iterator[Place]:
    """Each message once, as its original where a fork has copied it. Places are looked up as they are needed."""
    scores = ranked.scores
    for message in scores:
        if message >> ORDINAL_BITS in own:
            scores[message] *= _ASKER
        elif ranked.traits.get(message, 0) & MINOR:
            scores[message] *= _MINOR
    order = sorted(scores, key=scores.__getitem__, reverse=True)
    heap: list[tuple[float, int, int, Place]] = []
    taken: Counter[int] = Counter()
    seen: set[int] = set()
    step = 3 * wanted
    viewer.look_up(message >> ORDINAL_BITS for message in order[:wanted])
    for start in range(0, len(order), step):
        for place in viewer.index.catalog.places(order[start : start + step]):
            heapq.heappush(heap, (-scores[place.id] * (_NOTE if place.role == "note" else 1), -place.when, 0, place))
        floor = scores[order[start + step]] if start + step < len(order) else 0
        while heap and -heap[0][0] >= floor:
            score, age, counted, place = heapq.heappop(heap)
            if counted < taken[place.branch]:
                heapq.heappush(
                    heap,
                    (
                        score * (_SAME_SESSION if len(seen) < _REORDERED else _SAME_SESSION_LATER),
                        age,
                        counted + 1,
                        place,
                    ),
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


def _varied(viewer: Viewer, candidates: Iterator[Place]) -> Iterator[Place]:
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
