"""Which devices wrote a memory."""

from collections import defaultdict
from typing import NamedTuple

from mmwd.memory.memory import Memory
from mmwd.memory.store.model import Branch, Session
from mmwd.memory.store.projects.scope import Scope, shows_session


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


def device_shares(memory: Memory, scope: Scope) -> dict[str, Share]:
    """By device id."""
    shares: dict[str, Share] = defaultdict(Share)
    told = memory.index.catalog.with_messages()
    overviews = memory.index.catalog.overviews(list(told))
    for branches in _branches(memory, scope, memory.archive.branches()).values():
        for device in {branch.device for branch in branches}:
            own, share = [branch for branch in branches if branch.device == device], shares[device]
            shares[device] = Share(
                share.sessions + any(branch.id in told for branch in own),
                share.size + sum(branch.size for branch in own),
                max([share.updated, *(overviews[branch.id].last_said for branch in own if branch.id in overviews)]),
            )
    return dict(shares)
