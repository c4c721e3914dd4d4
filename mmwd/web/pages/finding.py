"""Search, and the list of sessions."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import TypeVar

from starlette.responses import Response

from mmwd.memory.browse.filters import Filters
from mmwd.memory.browse.projects import labels
from mmwd.memory.browse.sessions import Folded, Summary, iterate_sessions
from mmwd.memory.search.answer.filling import by_session, within_room
from mmwd.memory.search.query import Question, understand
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


def device_labels(names: dict[str, str]) -> dict[str, str]:
    """By id. Two of one name are told apart by the starts of their ids."""
    counts = Counter(names.values())
    return {id: f"{name} ({id[:6]})" if counts[name] > 1 else name for id, name in names.items()}


def _choices(visit: Visit[Visitor]) -> dict[str, list[tuple[str, str]]]:
    """The values of each filter, with their labels."""
    archive, scope = visit.visitor.memory.archive, visit.visitor.scope
    named = labels(visit.visitor.memory.store, scope)
    shared = visit.visitor.team.shared - {part for each in named for part in (each, each.rpartition("/")[2].casefold())}
    projects = {each: short_project(each) for each in (*named, *shared)}
    return {
        "projects": sorted(projects.items(), key=lambda each: each[1].casefold()),
        "devices": sorted(device_labels(archive.device_names()).items(), key=lambda each: each[1].casefold()),
        "roles": [(role, tr(ROLES[role])) for role in _ROLES],
    }


def question_of(visit: Visit[Visitor]) -> Question | None:
    """The query in the address."""
    return understand(query, visit.visitor.memory.index.searcher) if (query := visit.asked("q")) else None


def needles_of(question: Question | None) -> list[str]:
    return [needle for clue in question.sought for needle in clue.needles] if question else []


def search_page(visit: Visit[Visitor]) -> Response:
    visitor, query, filters = visit.visitor, visit.asked("q"), _filters(visit)
    if not query and not filters.role:
        return visit.render("search.html", sessions=_sessions(visit, _RECENT, folds=True)[0], **_choices(visit))
    limit = min(visit.number("limit", _HITS), _MAX_HITS)
    hits = (
        visitor.team.search(visitor.memory, query, filters, limit, visitor.scope, here=visitor.here()) if query else []
    )
    needles = needles_of(question_of(visit))
    may_have_more = len(hits) == limit or len(within_room(hits, limit // 2)) < min(len(hits), limit // 2)
    return visit.render(
        "search.html",
        groups=[[(hit, marked(hit.text, needles)) for hit in group] for group in by_session(hits)],
        count=len(hits),
        longer=min(_MAX_HITS, 4 * limit) if may_have_more and limit < _MAX_HITS else 0,
        is_cut=may_have_more,
        **_choices(visit),
    )


def _sessions(visit: Visit[Visitor], count: int, *, folds: bool) -> tuple[list[Summary], bool]:
    """The first so many, and whether any were folded away."""
    visitor, filters = visit.visitor, _filters(visit)
    found = iterate_sessions(visitor.memory, filters, visitor.scope, in_batches_of=2 * min(count, PER_PAGE))
    folded, projects = Folded(found), visitor.memory.store.projects()
    listed = visitor.team.with_sessions(folded if folds else found, projects, filters, count, folds=folds)
    return listed, folded.count > 0


def sessions_page(visit: Visit[Visitor]) -> Response:
    listed, has_folded = _sessions(visit, visit.number("page") * PER_PAGE + 1, folds=not visit.asked("all"))
    sessions, has_more = one_page(visit, listed)
    return visit.render("sessions.html", sessions=sessions, has_folded=has_folded, has_more=has_more, **_choices(visit))
