"""Counts over a whole memory: when it was busy, which devices wrote it, and where secrets were masked."""

from collections import Counter, defaultdict
from datetime import date, datetime, tzinfo
from typing import NamedTuple

from mmwd import clock
from mmwd.memory.browse.sessions import masked_in
from mmwd.memory.memory import Memory
from mmwd.memory.store.model import Branch, Session
from mmwd.memory.store.projects.scope import Scope, shows_session

_SLOT_MS = 15 * 60_000  # Every time zone's midnight falls between two of these.


class Cell(NamedTuple):
    day: date
    project: str
    client: str


class Share(NamedTuple):
    sessions: int = 0
    size: int = 0
    updated: int = 0


def _branches(memory: Memory, scope: Scope, branches: list[Branch]) -> dict[Session, list[Branch]]:
    sessions = {(each.client, each.session): each for each in memory.archive.sessions()}
    grouped = defaultdict(list)
    for branch in branches:
        if (session := sessions.get((branch.client, branch.session))) and shows_session(scope, session):
            grouped[session].append(branch)
    return grouped


def activity(memory: Memory, scope: Scope, zone: tzinfo | None) -> Counter[Cell]:
    """What people and assistants said. A fork's copies, and times ahead of tomorrow, do not count."""
    owners = {
        branch.id: session
        for session, branches in _branches(memory, scope, memory.archive.branches()).items()
        for branch in branches
    }
    rows, projects = memory.index.catalog.activity(_SLOT_MS, clock.now() + clock.DAY), memory.store.projects()
    cells: Counter[Cell] = Counter()
    for branch_id, slot, count in rows:
        if session := owners.get(branch_id):
            day = datetime.fromtimestamp(slot * _SLOT_MS // 1000, zone).date()
            cells[Cell(day, projects.label_of(session), session.client)] += count
    return cells


def device_shares(memory: Memory, scope: Scope) -> dict[str, Share]:
    """By device id."""
    shares: dict[str, Share] = defaultdict(Share)
    told = memory.index.catalog.with_messages()
    for branches in _branches(memory, scope, memory.archive.branches()).values():
        for device in {branch.device for branch in branches}:
            own, share = [branch for branch in branches if branch.device == device], shares[device]
            shares[device] = Share(
                share.sessions + any(branch.id in told for branch in own),
                share.size + sum(branch.size for branch in own),
                max(share.updated, *(branch.updated for branch in own)),
            )
    return dict(shares)


def masked_by_session(memory: Memory, scope: Scope) -> dict[Session, Counter[str]]:
    """The latest session first."""
    grouped = _branches(memory, scope, memory.archive.masked_branches())
    return {each: masked_in(grouped[each]) for each in sorted(grouped, key=lambda each: -each.started)}
