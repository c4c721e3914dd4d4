"""The sessions and files that belong to a session: its sub-agents, and the session that started it."""

from typing import NamedTuple

from mmwd.clients.work.actions import Delegate
from mmwd.clients.work.messages import Call
from mmwd.clients.work.records import Overview, digest
from mmwd.memory.browse.views import Viewer, agent_name
from mmwd.memory.browse.work.conversation import Conversation, Step
from mmwd.memory.index.catalog import id_range
from mmwd.memory.store.model import Branch, Session

_MAX_DEPTH = 8


class Agent(NamedTuple):
    """A sub-agent, whether its client keeps it as a file of the session or as a session of its own."""

    name: str
    branch: Branch  # Its latest.
    overview: Overview

    @property
    def title(self) -> str:
        return self.overview.name or self.overview.topic


def agents_of(viewer: Viewer, session: Session, depth: int = _MAX_DEPTH) -> list[Agent]:
    """With those that they started in turn, in the order of time."""
    branches, overviews = viewer.files_of(session)
    held = [(each, overviews[each.id]) for each in branches if each.name and each.id in overviews]
    children = [id for id, is_agent in viewer.index.catalog.children(session.session).items() if is_agent]
    viewer.look_up(children)
    sources = [each for each in map(viewer.source, children) if each and each.session.key != session.key]
    held += [(each.branch, each.overview) for each in sources]
    found = {
        agent_name(branch): Agent(agent_name(branch), branch, overview)
        for branch, overview in sorted(held, key=lambda each: (each[0].written, each[0].seq))
        if overview.is_agent and overview.messages
    }
    for child in {each.session for each in sources} if depth else ():
        found |= {each.name: each for each in agents_of(viewer, child, depth - 1)}
    return sorted(found.values(), key=lambda each: each.overview.opened)


def starter_of(viewer: Viewer, session: Session, overview: Overview) -> Session:
    """The session that a sub-agent's work counts for: its nearest kept ancestor that is no sub-agent."""
    for _ in range(_MAX_DEPTH):
        parent = viewer.session(session.client, overview.parent) if overview.is_agent and overview.parent else None
        if not parent:
            break
        session, overview = parent, Conversation.of(viewer, parent).parts[0].overview
    return session


def first_message(viewer: Viewer, branch: Branch) -> int:
    """The id of the first that it has not inherited; 0 if it has none."""
    for segment in viewer.archive.path(branch):
        if found := viewer.index.catalog.first_own(*id_range(segment.branch.id), segment.end):
            return found
    return 0


def sub_agents_begun(conversation: Conversation, steps: list[Step]) -> dict[int, int]:
    """For each of these calls that started a sub-agent, the first message of that.

    Not every result names it, and a running one has no result yet. It is then known by its task.
    """
    viewer, found = conversation.viewer, {}
    tasks = {
        step.place.id: (step, digest(call.action.task.strip()))
        for step in steps
        if isinstance(call := step.message, Call) and isinstance(call.action, Delegate)
    }
    agents = agents_of(viewer, conversation.session) if tasks else []
    for id, (step, task) in tasks.items():
        named = [
            each for each in agents if step.result and step.result.created and each.name.endswith(step.result.created)
        ]
        set_to = [each for each in agents if each.overview.task == task and each.overview.opened >= step.place.when]
        if agent := next(iter(named or set_to), None):
            found[id] = first_message(viewer, agent.branch)
        else:
            asides = viewer.read(
                each for each in viewer.index.catalog.prompts_in(step.place.branch) if each.is_aside and each.id > id
            )
            found[id] = min((at for at, prompt in asides.items() if digest(prompt.text.strip()) == task), default=0)
    return found
