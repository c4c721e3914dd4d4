"""List sessions, and find one by the start of its id."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

import msgspec

from mmwd import clock
from mmwd.clients import Outline, client_named
from mmwd.errors import NotFoundError, UsageError
from mmwd.memory.browse.filters import Filters, checkouts_asked, time_bounds
from mmwd.memory.memory import Memory
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.model import Branch, Session, Tree
from mmwd.memory.store.projects.grouping import Projects
from mmwd.memory.store.projects.scope import Scope, shows_session
from mmwd.texts import tr


class Summary(msgspec.Struct):
    session: str
    client: str
    project: str
    branches: int
    title: str
    device: str
    devices: list[str]
    folder: str
    started: str
    updated: str
    messages: int
    size: int
    parent: str
    is_agent: bool
    is_headless: bool
    agents: int
    masked: dict[str, int]


def masked_in(branches: list[Branch]) -> Counter[str]:
    """Each branch counts from its stream's start, so a stream's count is its highest."""
    streams: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for branch in branches:
        if branch.masked != "{}":
            streams[branch.client, branch.session, branch.name] |= Counter(msgspec.json.decode(branch.masked))
    return sum(streams.values(), Counter())


def find_session(archive: Archive, start: str, scope: Scope = None) -> Session:
    given = start.strip()
    for prefix in dict.fromkeys([given, given.lower()]) if given else ():
        found = [session for session in archive.sessions_starting(prefix) if shows_session(scope, session)]
        found = [session for session in found if session.session == prefix][:1] or found
        if len(found) > 1:
            examples = ", ".join(session.session for session in found[:3])
            raise UsageError(
                tr(
                    "{count} sessions start with {given!r}, such as {examples}. Give more of the id.",
                    count=len(found),
                    given=given,
                    examples=examples,
                )
            )
        if found:
            return found[0]
    if scope is None:
        raise NotFoundError(
            tr("There is no session {given!r}. A search, or `mmwctl sessions`, shows ids.", given=given[:60])
        )
    raise NotFoundError(
        tr(
            "There is no session {given!r} in this project. A search, or `mmwctl sessions`, shows ids.",
            given=given[:60],
        )
    )


def version_of(tree: Tree, number: int) -> Branch:
    """Versions are numbered from 1, the latest first."""
    leaves = tree.leaves()
    if not 1 <= number <= len(leaves):
        raise NotFoundError(
            tr("There is no branch {number}: this transcript has {count}.", number=number, count=len(leaves))
        )
    return leaves[number - 1]


def summarise(
    session: Session, branches: list[Branch], outlines: dict[int, Outline], names: dict[str, str], projects: Projects
) -> Summary:
    leaves = Tree([branch for branch in branches if not branch.name]).leaves()
    agents = {b.name: outlines[b.id] for b in branches if b.name and b.id in outlines and outlines[b.id].is_agent}
    main = outlines.get(leaves[0].id, Outline()) if leaves else Outline()
    told = [main, *agents.values()]
    updated = max(outline.latest for outline in told) or max(branch.updated for branch in branches)
    devices = list(dict.fromkeys(names.get(branch.device, branch.device) for branch in branches))
    return Summary(
        session=session.session,
        client=session.client,
        project=projects.label_of(session),
        branches=max(1, len(leaves)),
        title=tr("Memory files") if session.is_memory_folder else next((each.title for each in told if each.title), ""),
        device=names.get(session.device, session.device),
        devices=devices,
        folder=main_folder.path if (main_folder := session.main_folder) else "",
        started=clock.to_iso(session.started),
        updated=clock.to_iso(updated),
        messages=main.messages or main.copies or sum(outline.messages for outline in told),
        size=sum(branch.size for branch in branches),
        parent=main.parent,
        is_agent=bool(main.is_agent),
        is_headless=bool(main.is_headless),
        agents=len(agents),
        masked=dict(masked_in(branches)),
    )


def describe(memory: Memory, session: Session) -> Summary:
    branches = memory.archive.branches_of(session)
    outlines = memory.index.catalog.outlines([branch.id for branch in branches])
    return summarise(session, branches, outlines, memory.archive.device_names(), memory.store.projects())


def iterate_sessions(
    memory: Memory, filters: Filters, scope: Scope = None, *, in_batches_of: int = 500
) -> Iterator[Summary]:
    """The latest first, each looked at only when its turn comes. Files that hold only metadata make no session."""
    archive, names, projects = memory.archive, memory.archive.device_names(), memory.store.projects()
    client = client_named(filters.client) if filters.client else ""
    since, until = time_bounds(filters)
    wanted = [
        key for key in archive.latest_sessions(checkouts_asked(projects, filters, scope)) if client in ("", key[0])
    ]
    for start in range(0, len(wanted), in_batches_of):
        batch = wanted[start : start + in_batches_of]
        sessions = archive.sessions_named(session for _, session in batch)
        branches: dict[tuple[str, str], list[Branch]] = defaultdict(list)
        for branch in archive.branches_named({session for _, session in batch}):
            branches[branch.client, branch.session].append(branch)
        outlines = memory.index.catalog.outlines([b.id for group in branches.values() for b in group])
        for key in batch:
            if key in sessions and key in branches and sessions[key].started <= until:
                summary = summarise(sessions[key], branches[key], outlines, names, projects)
                on_device = filters.device.strip().casefold() in ("", *map(str.casefold, summary.devices))
                if summary.messages and on_device and clock.from_iso(summary.updated) + 999 >= since:
                    yield summary


def list_sessions(memory: Memory, filters: Filters, limit: int | None = None) -> list[Summary]:
    return list(islice(iterate_sessions(memory, filters, in_batches_of=50 if limit else 500), limit))


def count_sessions(memory: Memory) -> int:
    """As many as `list_sessions` would give, at a fraction of the cost."""
    catalog = memory.index.catalog
    return memory.archive.count_sessions(catalog.silent(), catalog.last_branch())
