"""Where a session's work stands, also the part that was done in the sessions that it is a copy of."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import msgspec

from mmwd import clock
from mmwd.clients.work.actions import ChangeKind, Todo
from mmwd.clients.work.messages import Call
from mmwd.handoff.wording import call_line, clipped, fitted, quoted
from mmwd.memory.browse.work.conversation import Conversation, Step
from mmwd.memory.browse.work.family import agents_of
from mmwd.memory.browse.work.files import path_shortener
from mmwd.memory.index.catalog import ORDINAL_BITS
from mmwd.memory.index.work.rows import Commit, Turn

_MAX_COPIES = 16
_LATER_CALLS = 100
_FAILURE_BYTES, _LINE_BYTES = 600, 200


class Stage(NamedTuple):
    """A conversation, with its turns that stand and that had begun when it was copied."""

    conversation: Conversation
    turns: list[Turn]


class State(msgspec.Struct):
    git_branch: str = ""
    files: dict[str, ChangeKind] = {}  # The latest changed comes last.
    uncommitted: list[str] = []  # Those that were changed after the last commit.
    commits: list[Commit] = []
    pull_requests: list[str] = []
    todos: list[Todo] = []  # The open ones.
    failure: Step | None = None
    is_mended: bool = False  # The call that failed was made again, with success.


def stages_of(conversation: Conversation) -> list[Stage]:
    """The first session comes first, and this one last. One that is gone or out of scope ends the line."""
    viewer, until, stages = conversation.viewer, clock.LATEST, list[Stage]()
    for _ in range(_MAX_COPIES):
        standing = [turn for turn in conversation.turns if turn.messages > 0 and not turn.is_undone]
        stages.insert(0, Stage(conversation, [turn for turn in standing if turn.began <= until]))
        overview = conversation.parts[0].overview
        source = viewer.session(*overview.copy_of) if overview.copy_of else None
        if not source or any(source.key == each.conversation.session.key for each in stages):
            break
        conversation, until = Conversation.of(viewer, source), overview.copied_through
    return stages


def state_of(stages: list[Stage]) -> State:
    state = State()
    for stage in stages:
        _add(state, stage)
    return state


def _add(state: State, stage: Stage) -> None:
    conversation, turns = stage
    viewer, session = conversation.viewer, conversation.session
    work, ended = viewer.index.catalog.work, max((turn.ended for turn in turns), default=0)
    helping = work.turns(each.branch.id for each in agents_of(viewer, session)).values()
    every = [*turns, *(turn for own in helping for turn in own if not turn.is_copy and turn.began <= ended)]
    keys, branches = {(turn.branch, turn.number) for turn in every}, {turn.branch for turn in every}
    if commits := [each for each in work.commits_in(branches) if (each.branch, each.turn) in keys]:
        state.commits, state.uncommitted = [*state.commits, *commits], []
    shorten = path_shortener(session)
    for change in (each for each in work.changes_in(branches) if (each.branch, each.turn) in keys):
        before = state.files.pop(path := shorten(change.path), None)
        state.files[path] = "written" if (before, change.kind) == ("written", "edited") else change.kind
        state.uncommitted += [] if commits and change.message <= commits[-1].message else [path]
    state.uncommitted = list(dict.fromkeys(state.uncommitted))
    state.pull_requests += [address for turn in every for address in turn.pull_requests]
    for turn in turns:
        state.git_branch = turn.git_branch or state.git_branch
        state.todos = state.todos if turn.todos is None else [each for each in turn.todos if each.is_open]
    if failure := next(_failures(stage), None):
        state.failure, state.is_mended = failure, _is_mended(conversation, failure)


def _failures(stage: Stage) -> Iterator[Step]:
    """The last of each turn, the latest first."""
    conversation, catalog = stage.conversation, stage.conversation.viewer.index.catalog
    for turn in (each for each in reversed(stage.turns) if each.failures):
        call = catalog.last_failed_call(max(turn.first, turn.last >> ORDINAL_BITS << ORDINAL_BITS), turn.last)
        yield from (step for step in conversation.steps(catalog.places([call])) if step.result)


def _is_mended(conversation: Conversation, failure: Step) -> bool:
    later = islice((each for each in conversation.walk(failure.place.id) if each.role == "tool_input"), _LATER_CALLS)
    return any(
        step.message.text == failure.message.text and step.result and step.result.outcome == "ok"
        for step in conversation.steps(later)
    )


def state_lines(state: State, room: int) -> list[str]:
    """In about `room` bytes."""
    lines = [f"Git branch: {clipped(state.git_branch, _LINE_BYTES)}"] if state.git_branch else []
    todos = [f"- {each.text}{' (in progress)' * (each.status == 'in_progress')}" for each in state.todos]
    commits = [f"- {each.hash} {each.subject}".rstrip() for each in reversed(state.commits)]
    files = [f"- {path} ({kind})" for path, kind in reversed(state.files.items())]
    lists = {
        "Open todos:": todos,
        "Files changed, the latest first:": files,
        "Commits, the latest first:": commits,
        "Pull requests:": [f"- {each}" for each in dict.fromkeys(state.pull_requests)],
    }
    share = (room - 2 * _FAILURE_BYTES) // max(1, sum(map(bool, lists.values())))
    for heading, items in lists.items():
        shown = (clipped(" ".join(each.split()), _LINE_BYTES) for each in items)
        lines += [heading, *fitted(shown, len(items), share)] if items else []
    if (step := state.failure) and step.result and isinstance(step.message, Call):
        lines.append(
            "The last failure (the same call has since succeeded):" if state.is_mended else "The last failure:"
        )
        lines.append(call_line(step.message, step.result, _LINE_BYTES))
        lines += [] if state.is_mended else [quoted(step.result.text, _FAILURE_BYTES)]
    return list(filter(None, lines))
