"""The filters that a list or a search is asked with."""

from typing import get_args

import msgspec

from mmwd.clients.work.messages import Role
from mmwd.errors import UsageError
from mmwd.memory.browse.dates import parse_bound
from mmwd.memory.index.index import TOOL_ROLES
from mmwd.memory.store.projects.grouping import Projects
from mmwd.memory.store.projects.scope import Scope
from mmwd.texts import tr


class Filters(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    project: str = ""
    client: str = ""
    device: str = ""
    role: str = ""
    since: str = ""
    until: str = ""
    session: str = ""  # The start of its id.
    file: str = ""  # One that the session changed.
    git_branch: str = ""
    workspace: str = ""


def checkouts_asked(projects: Projects, filters: Filters, scope: Scope) -> frozenset[str] | None:
    """Those whose sessions are wanted, or None for all."""
    if not filters.project:
        return scope and scope.checkouts
    named = frozenset(each for project in projects.named(filters.project) for each in project.checkouts)
    return named & scope.checkouts if scope else named


def allowed_roles(filters: Filters) -> list[str]:
    name = filters.role.strip().lower().replace("-", "_")
    if not name:
        return list(get_args(Role))
    if name not in (*get_args(Role), "tool"):
        raise UsageError(
            tr("There is no role {name!r}. Use one of: tool, {role}.", name=name[:40], role=", ".join(get_args(Role)))
        )
    return list(TOOL_ROLES) if name == "tool" else [name]


def time_bounds(filters: Filters) -> tuple[int, int]:
    since = parse_bound(filters.since, "since").start if filters.since else 0
    until = parse_bound(filters.until, "until").end if filters.until else 1 << 60
    return since, until
