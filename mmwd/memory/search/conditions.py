"""Scope and filters, as conditions on a query."""

from collections.abc import Collection, Iterable

from tantivy import Occur, Query

from mmwd.clients import client_named
from mmwd.memory.browse.filters import Filters, allowed_roles, time_bounds
from mmwd.memory.browse.sessions import sessions_asked
from mmwd.memory.browse.views import Viewer
from mmwd.memory.index.index import SCHEMA, number_range, tag
from mmwd.memory.index.traits import TRAIT_BITS
from mmwd.memory.index.work.rows import GitRun
from mmwd.memory.memory import Memory
from mmwd.memory.search.vocabulary import any_of
from mmwd.memory.store.projects.scope import Scope

_FEW_TAGS = 8


def tagged(tags: Collection[str]) -> Query:
    if len(tags) > _FEW_TAGS:
        return Query.term_set_query(SCHEMA, "tags", [*tags])
    return any_of([Query.term_query(SCHEMA, "tags", each, "basic") for each in tags] or [Query.empty_query()])


def _worked_in(memory: Memory, checkouts: Iterable[str]) -> set[str]:
    """What a session said before it went there lacks that tag, and is known by the session's own."""
    tags = {tag("p", each) for each in checkouts}
    return tags | {own for own, *rest in map(str.split, memory.index.catalog.retagged()) if not tags.isdisjoint(rest)}


def in_checkouts(memory: Memory, checkouts: Iterable[str]) -> Query | None:
    """None if nothing was said there."""
    searcher = memory.index.searcher
    tags = [each for each in _worked_in(memory, checkouts) if searcher.doc_freq("tags", each)]
    return tagged(tags) if tags else None


def _in_run(run: GitRun) -> Query:
    return number_range("id", run.first << TRAIT_BITS, ((run.last + 1) << TRAIT_BITS) - 1)


def conditions(memory: Memory, filters: Filters, scope: Scope) -> list[tuple[Occur, Query]]:
    needed = []
    if scope is not None:
        needed.append(tagged({"note", *_worked_in(memory, scope.checkouts)}))
    if filters.project:  # For an app's items, it is one of their folders.
        named = [each for project in memory.store.projects().named(filters.project) for each in project.checkouts]
        needed.append(tagged(_worked_in(memory, [filters.project, *named])))
    if filters.client:
        needed.append(tagged([tag("c", client_named(filters.client))]))
    if name := filters.device.strip().casefold():
        devices = [
            device for device, known in memory.archive.device_names().items() if name in (device, known.casefold())
        ]
        needed.append(tagged([tag("d", device) for device in devices]))
    if filters.role:
        needed.append(tagged(allowed_roles(filters)))
    if filters.since or filters.until:
        since, until = time_bounds(filters)
        needed.append(number_range("minute", since // 60_000, until // 60_000))
    if (asked := sessions_asked(Viewer(memory, scope), filters)) is not None:
        needed.append(tagged([tag("s", session) for _, session in asked]))
    clauses = [(Occur.Must, Query.const_score_query(query, 0)) for query in needed]
    if asked and (name := filters.git_branch.strip()):  # Those sessions may have been on others too.
        branches = (each.id for each in memory.archive.branches_named(session for _, session in asked))
        clauses += [(Occur.MustNot, _in_run(run)) for run in memory.index.catalog.work.off_git_branch(name, branches)]
    if filters.workspace:
        elsewhere = tagged(["note"]).and_must_not_match(tagged([tag("w", filters.workspace.strip().casefold())]))
        clauses.append((Occur.MustNot, elsewhere))
    return clauses
