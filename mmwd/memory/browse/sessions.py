"""List sessions, and find one by the start of its id."""

import os
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from mmwd import clock
from mmwd.clients import client_named
from mmwd.clients.work.records import Overview
from mmwd.errors import NotFoundError, UsageError
from mmwd.memory.browse.filters import Filters, checkouts_asked, time_bounds
from mmwd.memory.browse.views import Source, Viewer
from mmwd.memory.browse.work.family import starter_of
from mmwd.memory.browse.work.files import changes_to
from mmwd.memory.browse.work.versions import Part, versions_of
from mmwd.memory.memory import Memory
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.model import Branch, Session
from mmwd.memory.store.projects.scope import Scope, shows_session
from mmwd.texts import tr

_SHORTEST_ID = 8

Key = tuple[str, str]  # A client, and a session's id.


class Summary(msgspec.Struct):
    session: str
    client: str
    project: str
    branches: int
    title: str
    device: str
    devices: list[str]
    folder: str
    git_branch: str
    started: str
    updated: str
    ending: str  # Of the last turn that stands; empty if it has none.
    turns: int  # Its own that stand.
    messages: int
    copied: int  # Further messages, which were first said in another session.
    tokens: int
    size: int
    parent: str
    forked_as: list[str]
    agent_sessions: list[str]  # Those of its sub-agents that the client keeps as sessions of their own.
    is_agent: bool
    is_headless: bool
    is_stub: bool  # Nothing of note was asked or done in it.
    agents: int
    masked: dict[str, int]
    author: str = ""  # The colleague whose it is; empty for the caller's own.

    @property
    def is_minor(self) -> bool:
        """Lists fold these away."""
        return self.is_agent or self.is_headless or self.is_stub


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


def short_ids(archive: Archive, ids: list[str]) -> dict[str, str]:
    """For each, a start that no other session has."""
    known, found = sorted({*ids, *archive.session_ids()}), {}
    for id in ids:
        at = bisect_left(known, id)
        shared = [len(os.path.commonprefix([id, other])) for other in known[max(0, at - 1) : at + 2] if other != id]
        length = max(_SHORTEST_ID, max(shared, default=0) + 1)
        found[id] = id[: length + (id[length - 1 : length] == "-")]
    return found


def title_of(viewer: Viewer, session: Session, parts: list[Part]) -> str:
    """The name that it was given, or else its first topic that stands, or else any."""
    if session.is_memory_folder:
        return tr("Memory files")
    held = viewer.files_of(session)
    beside = [held.overviews[each.id] for each in reversed(held.branches) if each.name and each.id in held.overviews]
    names = [*(each.name for each in beside if not each.is_agent), *(part.overview.name for part in reversed(parts))]
    standing = [part.overview for part in parts if part.overview.topic_offset < part.stands_until]
    topics = [
        *sorted(standing, key=lambda each: not each.has_substance),
        *(part.overview for part in parts),
        *reversed(beside),
    ]
    return next((title for title in (*names, *(each.topic for each in topics)) if title.strip("* ")), "")


def describe(viewer: Viewer, session: Session) -> Summary:
    return describe_all(viewer, [session])[0]


def describe_all(viewer: Viewer, sessions: list[Session]) -> list[Summary]:
    viewer.look_up_files(sessions)
    catalog = viewer.index.catalog
    versions = {each.key: versions_of(*viewer.files_of(each)) for each in sessions}
    turns = catalog.work.turns(part.leaf.id for each in versions.values() for version in each[:1] for part in version)
    tokens = catalog.work.tokens_in(id for each in sessions for id in viewer.files_of(each).overviews)
    viewer.look_up(related := catalog.children_of(each.session for each in sessions))
    children: dict[str, list[Source]] = defaultdict(list)
    for child in filter(None, map(viewer.source, related)):
        children[child.overview.parent] += [] if child.overview.is_chore else [child]
    summaries = []
    for session in sessions:
        parts = next(iter(versions[session.key]), [])
        summary = _summary(viewer, session, parts, children[session.session])
        settled = (part.settled(turn) for part in parts for turn in turns[part.leaf.id])
        standing = [turn for turn in settled if turn.messages > 0 and not (turn.is_undone or turn.is_copy)]
        if own := [turn for turn in standing if turn.prompt or turn.answer] or standing:
            summary.turns, summary.ending, summary.git_branch = len(own), own[-1].ending, own[-1].git_branch
        summary.branches = max(1, len(versions[session.key]))
        summary.tokens = sum(sum(tokens.get(id, ())) for id in viewer.files_of(session).overviews)
        summaries.append(summary)
    return summaries


def _summary(viewer: Viewer, session: Session, parts: list[Part], children: list[Source]) -> Summary:
    """All that its files' overviews tell."""
    branches, overviews = viewer.files_of(session)
    beside = {each.name: overviews[each.id] for each in branches if each.name and each.id in overviews}
    agents = [each for each in beside.values() if each.is_agent and each.messages]
    main = [part.overview for part in parts] or [Overview()]
    told = [*main, *agents]
    updated = max(each.last_said for each in told) or max(each.latest for each in told)
    started_by = {each.session.session: each.overview.is_agent for each in children if each.session.key != session.key}
    agent_sessions = [id for id, is_agent in started_by.items() if is_agent]
    return Summary(
        session=session.session,
        client=session.client,
        project=viewer.projects.label_of(session),
        branches=1,
        title=title_of(viewer, session, parts),
        device=viewer.devices.get(session.device, session.device),
        devices=list(dict.fromkeys(viewer.devices.get(branch.device, branch.device) for branch in branches)),
        folder=main_folder.path if (main_folder := session.main_folder) else "",
        git_branch="",
        started=clock.to_iso(session.started),
        updated=clock.to_iso(updated or max((branch.updated for branch in branches), default=0)),
        ending="",
        turns=0,
        messages=sum(each.messages for each in main) or sum(each.messages for each in agents),
        copied=sum(each.copies for each in main),
        tokens=0,
        size=sum(branch.size for branch in branches),
        parent=next((each.parent for each in (*main, *beside.values()) if each.parent), ""),
        forked_as=[id for id, is_agent in started_by.items() if not is_agent],
        agent_sessions=agent_sessions,
        is_agent=main[0].is_agent,
        is_headless=main[-1].is_headless,
        is_stub=not any(each.has_substance for each in told),
        agents=len(agents) + len(agent_sessions),
        masked=dict(masked_in(branches)),
    )


def sessions_asked(viewer: Viewer, filters: Filters) -> set[Key] | None:
    """Those that the filters by session, file and git branch leave; None if there is no such filter."""
    chosen: list[set[Key]] = []
    if filters.session.strip():
        chosen.append({find_session(viewer.archive, filters.session, viewer.scope).key})
    if filters.file.strip():
        sources = filter(None, map(viewer.source, {each.branch for each in changes_to(viewer, filters.file)}))
        chosen.append(
            {key for each in sources for key in (each.session.key, starter_of(viewer, each.session, each.overview).key)}
        )
    if name := filters.git_branch.strip():
        ids = viewer.index.catalog.work.on_git_branch(name)
        chosen.append({(each.client, each.session) for each in viewer.archive.branches_numbered(ids)})
    return set.intersection(*chosen) if chosen else None


def _has_said(viewer: Viewer, session: Session, since: int, until: int) -> bool:
    return any(
        each.first_said <= until
        and each.last_said >= since
        and (since <= each.first_said or each.last_said <= until or viewer.index.catalog.has_said(id, since, until))
        for id, each in viewer.files_of(session).overviews.items()
        if each.messages
    )


def iterate_sessions(
    memory: Memory, filters: Filters, scope: Scope = None, *, in_batches_of: int = 500
) -> Iterator[Summary]:
    """The latest first, each looked at only when its turn comes. Files that hold no conversation make no session."""
    viewer, device = Viewer(memory, scope), filters.device.strip().casefold()
    client, asked = client_named(filters.client) if filters.client else "", sessions_asked(viewer, filters)
    latest = memory.archive.latest_sessions(checkouts_asked(viewer.projects, filters, scope))
    wanted = [key for key in latest if client in ("", key[0]) and (asked is None or key in asked)]
    bounds = time_bounds(filters) if filters.since or filters.until else None
    held: list[Summary] = []
    for start in range(0, len(wanted), in_batches_of):
        viewer, batch = Viewer(memory, scope), wanted[start : start + in_batches_of]
        known = memory.archive.sessions_named(id for _, id in batch)
        viewer.look_up_files(
            sessions := [known[key] for key in batch if key in known and shows_session(scope, known[key])]
        )
        for summary in describe_all(
            viewer, [each for each in sessions if not bounds or _has_said(viewer, each, *bounds)]
        ):
            ids = (each.device for each in viewer.files_of(known[summary.client, summary.session]).branches)
            if (summary.messages or summary.copied) and device in ("", *map(str.casefold, summary.devices), *ids):
                held.append(summary)
        # The archive orders by a file's last line, which may be much later than anything that was said.
        written = (
            each.updated
            for last in sessions[-1:]
            for each in viewer.files_of(last).branches
            if each.stream.is_transcript
        )
        passed = clock.to_iso(max(written, default=0)) if start + in_batches_of < len(wanted) else ""
        held.sort(key=lambda each: each.updated, reverse=True)
        yield from (each for each in held if each.updated >= passed)
        held = [each for each in held if each.updated < passed]


class Folded:
    """Passes on the sessions that a person had, and counts the others. If there are only others, it passes those on."""

    def __init__(self, sessions: Iterable[Summary]) -> None:
        self._sessions = sessions
        self.count = 0

    def __iter__(self) -> Iterator[Summary]:
        minor: list[Summary] | None = []
        for each in self._sessions:
            self.count += each.is_minor
            if not each.is_minor:
                minor = None
                yield each
            elif minor is not None:
                minor.append(each)
        shown = [each for each in minor or () if not each.is_agent] or minor or []
        self.count -= len(shown)
        yield from shown


def count_sessions(memory: Memory) -> int:
    """As many as `iterate_sessions` would give, at a fraction of the cost."""
    catalog = memory.index.catalog
    return memory.archive.count_sessions(catalog.silent(), catalog.last_branch())
