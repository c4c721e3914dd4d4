"""Search, and the list of sessions."""

from collections.abc import Iterable
from itertools import islice
from typing import TypeVar

from starlette.responses import Response

from mmwd.memory.browse.filters import Filters
from mmwd.memory.browse.projects import labels
from mmwd.memory.browse.sessions import Folded, iterate_sessions
from mmwd.memory.search.answer.filling import by_session, within_room
from mmwd.memory.search.query import understand
from mmwd.texts import tr
from mmwd.web.labels import ROLES
from mmwd.web.markup import marked, short_project
from mmwd.web.site import Visit
from mmwd.web.visitor import Visitor

T = TypeVar("T")
PER_PAGE = 50
_HITS, _MAX_HITS = 10, 100
_RECENT = 12
_ROLES = ("user", "assistant", "thinking", "summary", "tool", "agent", "event", "note")


def one_page(visit: Visit[Visitor], rows: Iterable[T]) -> tuple[list[T], bool]:
    """The rows of the page asked for, and whether more follow."""
    start = (visit.number("page") - 1) * PER_PAGE
    taken = list(islice(rows, start, start + PER_PAGE + 1))
    return taken[:PER_PAGE], len(taken) > PER_PAGE


def _filters(visit: Visit[Visitor]) -> Filters:
    return Filters(**{name: visit.asked(name) for name in Filters.__struct_fields__})


def _choices(visit: Visit[Visitor]) -> dict[str, list[tuple[str, str]]]:
    """The values of each filter, with their labels."""
    archive, scope = visit.visitor.memory.archive, visit.visitor.scope
    named = labels(visit.visitor.memory.store, scope)
    shared = visit.visitor.team.shared - {part for each in named for part in (each, each.rpartition("/")[2].casefold())}
    projects = {each: short_project(each) for each in (*named, *shared)}
    return {
        "projects": sorted(projects.items(), key=lambda each: each[1].casefold()),
        "devices": [(name, name) for name in sorted(set(archive.device_names().values()))],
        "roles": [(role, tr(ROLES[role])) for role in _ROLES],
    }


def needles_of(visit: Visit[Visitor]) -> list[str]:
    """What to mark for the query in the address."""
    if not (query := visit.asked("q")):
        return []
    return [needle for clue in understand(query, visit.visitor.memory.index.searcher).sought for needle in clue.needles]


def search_page(visit: Visit[Visitor]) -> Response:
    visitor, query, filters = visit.visitor, visit.asked("q"), _filters(visit)
    if not query and not filters.role:
        recent = islice(
            Folded(iterate_sessions(visitor.memory, filters, visitor.scope, in_batches_of=2 * _RECENT)), _RECENT
        )
        return visit.render("search.html", sessions=list(recent), **_choices(visit))
    limit = min(visit.number("limit", _HITS), _MAX_HITS)
    hits = (
        visitor.team.search(visitor.memory, query, filters, limit, visitor.scope, here=visitor.here()) if query else []
    )
    needles = needles_of(visit)
    may_have_more = len(hits) == limit or len(within_room(hits, limit // 2)) < min(len(hits), limit // 2)
    return visit.render(
        "search.html",
        groups=[[(hit, marked(hit.text, needles)) for hit in group] for group in by_session(hits)],
        count=len(hits),
        longer=min(_MAX_HITS, 4 * limit) if may_have_more and limit < _MAX_HITS else 0,
        is_cut=may_have_more,
        **_choices(visit),
    )


def sessions_page(visit: Visit[Visitor]) -> Response:
    visitor = visit.visitor
    found = iterate_sessions(visitor.memory, _filters(visit), visitor.scope, in_batches_of=2 * PER_PAGE)
    sessions, has_more = one_page(visit, found if visit.asked("all") else (folded := Folded(found)))
    return visit.render(
        "sessions.html",
        sessions=sessions,
        has_folded=not visit.asked("all") and folded.count > 0,
        has_more=has_more,
        **_choices(visit),
    )
