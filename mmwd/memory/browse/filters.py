"""What a search may return: the caller's scope, and the filters that were asked for."""

from typing import get_args

import msgspec
from tantivy import Occur, Query

from mmwd.clients import Role, client_named
from mmwd.errors import UsageError
from mmwd.memory.browse.dates import parse_bound
from mmwd.memory.index.index import SCHEMA, TOOL_ROLES, number_range, tag
from mmwd.memory.search.vocabulary import any_of
from mmwd.memory.store.archive import Archive
from mmwd.texts import tr

Scope = frozenset[str] | None  # The projects whose sessions may be read, or all. Notes are in every scope.


class Filters(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    project: str = ""
    client: str = ""
    device: str = ""
    role: str = ""
    since: str = ""
    until: str = ""
    workspace: str = ""


def in_scope(scope: Scope, project: str) -> bool:
    return scope is None or project in scope


def match_projects(projects: list[str], wanted: str, *, exact: bool = False) -> list[str]:
    """A project is named in full, by its last parts, or, unless `exact`, by any piece of its name."""
    name = wanted.strip().removesuffix("/").casefold()
    ends = [each for each in projects if each.casefold() == name or each.casefold().endswith(f"/{name}")]
    return ends if ends or exact else [each for each in projects if name in each.casefold()]


def allowed_roles(filters: Filters) -> list[str]:
    name = filters.role.strip().lower().replace("-", "_")
    if not name:
        return list(get_args(Role))
    if name not in (*get_args(Role), "tool"):
        raise UsageError(
            tr("There is no role {name!r}. Use one of: tool, {role}.", name=name[:40], role=", ".join(get_args(Role)))
        )
    return list(TOOL_ROLES) if name == "tool" else [name]


def tagged(tags: list[str]) -> Query:
    return any_of([Query.term_query(SCHEMA, "tags", each, "basic") for each in tags] or [Query.empty_query()])


def time_bounds(filters: Filters) -> tuple[int, int]:
    since = parse_bound(filters.since, "since").start if filters.since else 0
    until = parse_bound(filters.until, "until").end if filters.until else 1 << 60
    return since, until


def conditions(archive: Archive, filters: Filters, scope: Scope) -> list[tuple[Occur, Query]]:
    needed = []
    if scope is not None:
        needed.append(tagged(["note", *(tag("p", project) for project in scope)]))
    if filters.project:
        needed.append(
            tagged([tag("p", each) for each in [filters.project, *match_projects(archive.projects(), filters.project)]])
        )
    if filters.client:
        needed.append(tagged([tag("c", client_named(filters.client))]))
    if name := filters.device.strip().casefold():
        devices = [device for device, known in archive.device_names().items() if name in (device, known.casefold())]
        needed.append(tagged([tag("d", device) for device in devices]))
    if filters.role:
        needed.append(tagged(allowed_roles(filters)))
    if filters.since or filters.until:
        since, until = time_bounds(filters)
        needed.append(number_range("minute", since // 60_000, until // 60_000))
    clauses = [(Occur.Must, Query.const_score_query(query, 0)) for query in needed]
    if filters.workspace:
        elsewhere = tagged(["note"]).and_must_not_match(tagged([tag("w", filters.workspace.strip().casefold())]))
        clauses.append((Occur.MustNot, elsewhere))
    return clauses
