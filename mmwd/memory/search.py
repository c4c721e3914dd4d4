"""The one search: understand the query, rank, and choose hits that differ from each other."""

import heapq
from collections import Counter
from collections.abc import Iterator

from mmwd.memory.catalog import Place
from mmwd.memory.filters import Filters, Scope, conditions, in_scope, time_bounds
from mmwd.memory.memory import Memory
from mmwd.memory.query import understand
from mmwd.memory.ranking import rank
from mmwd.memory.snippets import snippet
from mmwd.memory.views import Hit, Viewer

SNIPPET_CHARACTERS = 240
_SAME_SESSION = 0.9
_AGENT = 0.8


def search(
    memory: Memory, text: str, filters: Filters, limit: int = 10, scope: Scope = None, asker: str = ""
) -> list[Hit]:
    """`asker` is the session that the question comes from."""
    viewer = Viewer(memory)
    searcher = viewer.index.searcher
    question = understand(text, searcher)
    scores = rank(searcher, question, conditions(memory.archive, filters, scope), 4 * limit)
    since, until = time_bounds(filters)
    forgotten = memory.store.forgotten_origins()
    places = [
        p for p in viewer.index.catalog.places(list(scores)) if since <= p.when <= until and p.origin not in forgotten
    ]
    hits: list[Hit] = []
    for place in _varied(viewer, places, scores):
        if place.role == "note":
            note = viewer.notes.at(place.branch)
            hit = viewer.note(note) if note else None
        else:
            hit = viewer.message(place)
        if hit and not (hit.hidden or hit.overruled) and (hit.role == "note" or in_scope(scope, hit.project)):
            hit.text = snippet(hit.text, question.required + question.clues, SNIPPET_CHARACTERS)
            hits.append(hit)
            if len(hits) == limit:
                break
    return hits


def _varied(viewer: Viewer, places: list[Place], scores: dict[int, float]) -> Iterator[Place]:
    originals: dict[int, Place] = {}
    for place in sorted(places, key=lambda each: (each.is_copy, each.id)):
        originals.setdefault(place.key or place.id, place)
    heap = [(-scores[place.id], -place.when, 0, place) for place in originals.values()]
    heapq.heapify(heap)
    taken: Counter[int] = Counter()
    while heap:
        score, age, counted, place = heapq.heappop(heap)
        if counted < taken[place.branch]:
            heapq.heappush(heap, (score * _SAME_SESSION, age, counted + 1, place))
            continue
        taken[place.branch] += 1
        yield place
