"""Read a session in order: a page of it, or the messages around one."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import msgspec

from mmwd.clients.work.messages import Call
from mmwd.errors import NotFoundError
from mmwd.memory.browse.sessions import Summary, describe, find_session
from mmwd.memory.browse.views import Hit, Viewer, hit_id, message_id
from mmwd.memory.browse.work.conversation import Conversation, Step
from mmwd.memory.browse.work.family import agents_of, first_message, sub_agents_begun
from mmwd.memory.index.catalog import Place
from mmwd.texts import tr


class Shown(NamedTuple):
    """A step, with its message and its result as callers see them."""

    step: Step
    hit: Hit
    output: Hit | None

    @property
    def hits(self) -> list[Hit]:
        return [self.hit, self.output] if self.output else [self.hit]


class Related(msgspec.Struct):
    """A sub-agent or a side file."""

    name: str
    first: str  # The id of its first message.
    title: str = ""


class Page(msgspec.Struct):
    about: Summary
    shown: list[Shown]
    focus: str = ""
    earlier: str = ""  # The ids of the messages just outside the page, if there are any.
    later: str = ""
    forks: list[str] = []  # The messages on this page after which another branch goes its own way.
    files: list[Related] = []
    file: str = ""  # The sub-agent or side file that these messages are from.
    version: int = 1  # The branch that they are from, and how many that transcript has.
    versions: int = 1
    has_oversized: bool = False  # Some version has a record that is too long to show.

    @property
    def messages(self) -> list[Hit]:
        return [hit for each in self.shown for hit in each.hits]


class Located(NamedTuple):
    conversation: Conversation
    focus: Place | None


def locate(viewer: Viewer, wanted: str, version: int = 1) -> Located:
    """By the start of a session's id, or by a message's."""
    if (focus := message_id(wanted)) is None:
        return Located(Conversation.of(viewer, find_session(viewer.archive, wanted, viewer.scope), version), None)
    for place in viewer.index.catalog.places([focus]):
        if conversation := Conversation.through(viewer, place.branch, place.start + place.size, version):
            return Located(conversation, place)
    raise NotFoundError(tr("There is no message {wanted!r}. Search again for a fresh id.", wanted=wanted))


def _take(places: Iterator[Place], count: int) -> tuple[list[Place], Place | None]:
    """And the one after them."""
    return list(islice(places, count)), next(places, None)


def page(
    viewer: Viewer,
    wanted: str,
    *,
    before: int,
    after: int,
    version: int = 1,
    from_end: bool = False,
    with_output: bool = True,
    with_files: bool = False,
) -> Page:
    """Around a message; for a session, or `from_end`, as many from that end. A call and its result count as one."""
    conversation, focus = locate(viewer, wanted, version)
    origin = focus and (focus.call or focus.id)
    if from_end:
        head, earlier = _take(conversation.walk(backwards=True), before + after + 1)
        tail, later, focus = list[Place](), None, None
    elif origin:
        head, earlier = _take((each for each in conversation.walk(origin, backwards=True) if each.id != origin), before)
        tail, later = _take(conversation.walk(origin), after + 1)
    else:
        head, earlier = [], None
        tail, later = _take(conversation.walk(), before + after + 1)
    steps = conversation.steps([*reversed(head), *tail])
    return Page(
        about=describe(viewer, conversation.session),
        shown=list(_shown(conversation, steps, focus, with_output)),
        focus=hit_id(focus.id) if focus else "",
        earlier=hit_id(earlier.id) if earlier else "",
        later=hit_id(later.id) if later else "",
        forks=_forks(conversation, steps, later),
        files=_files(conversation) if not origin or with_files else [],
        file=conversation.file,
        version=conversation.number,
        versions=len(conversation.versions),
        has_oversized=_has_oversized(conversation),
    )


def _shown(conversation: Conversation, steps: list[Step], focus: Place | None, with_output: bool) -> Iterator[Shown]:
    viewer, begun = conversation.viewer, sub_agents_begun(conversation, steps)
    for step in steps:
        hit, output = viewer.hit(step.place, step.message), None
        if step.returned and step.result:
            hit.outcome, hit.exit_code = step.result.outcome, step.result.exit_code
            if with_output or step.returned.place == focus:
                output = viewer.hit(step.returned.place, step.result)
        if isinstance(step.message, Call):
            hit.arguments = step.message.arguments
        if first := begun.get(step.place.id):
            hit.leads_to = hit_id(first)
        shown = Shown(step, hit, output)
        for each in shown.hits:
            each.undone = conversation.is_undone(step.place.id)
        if with_output or hit.role != "tool_output" or step.place == focus:
            yield shown


def _forks(conversation: Conversation, steps: list[Step], later: Place | None) -> list[str]:
    found, following = [], [*(step.place for step in steps[1:]), later]
    for other in conversation.versions:
        for mine, theirs in zip(conversation.parts, other, strict=True):
            ends = {branch.id: end for branch, end in mine.path}
            offset = max((min(end, ends[branch.id]) for branch, end in theirs.path if branch.id in ends), default=0)
            for step, then in zip(steps, following, strict=False) if mine.leaf.id != theirs.leaf.id else ():
                if step.place.branch in ends and step.place.start < offset and (then is None or then.start >= offset):
                    found.append(hit_id(step.place.id))
    return list(dict.fromkeys(found))


def _has_oversized(conversation: Conversation) -> bool:
    overviews = conversation.viewer.files_of(conversation.session).overviews
    ids = {branch.id for version in conversation.versions for part in version for branch, _ in part.path}
    return any(overviews[id].oversized for id in ids & overviews.keys())


def _files(conversation: Conversation) -> list[Related]:
    viewer, session = conversation.viewer, conversation.session
    named = [(each.branch.name or each.name, each.branch, each.title) for each in agents_of(viewer, session)]
    latest = {each.name: each for each in viewer.files_of(session).branches if not each.stream.is_transcript}
    named += [(name, latest[name], "") for name in sorted(latest)]
    firsts = ((name, first_message(viewer, branch), title) for name, branch, title in named)
    return [Related(name, hit_id(first), title) for name, first, title in firsts if first]
