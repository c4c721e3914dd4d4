"""A session at a glance: each prompt with how its turn ended, and then what the work has left behind."""

from collections import defaultdict

import msgspec

from mmwd import clock
from mmwd.clients.work.actions import ChangeKind, Plan, gist
from mmwd.clients.work.messages import Call, Message, Prompt
from mmwd.memory.browse.sessions import Summary, describe
from mmwd.memory.browse.views import excerpt, hit_id
from mmwd.memory.browse.work.conversation import Conversation
from mmwd.memory.browse.work.family import agents_of, first_message
from mmwd.memory.browse.work.files import path_shortener
from mmwd.memory.index.work.rows import Change, Commit, Ending, Turn

TEXT_CHARACTERS = 1200
_GIST_CHARACTERS = 200


class TurnOutline(msgspec.Struct):
    number: int  # From 1.
    id: str  # Of its prompt, or else of its first message.
    when: str
    prompt: str
    images: int
    waiting: list[str]  # Typed during it, and not seen to be sent.
    ending: Ending
    answer: str  # The model's last words in it.
    answer_id: str
    trouble: str  # Unless it was answered: the call that last failed or was refused, or the API's error.
    calls: int
    failures: int
    files: int
    undone: bool
    copied: bool


class ChangedFile(msgspec.Struct):
    path: str  # Relative to the project, if it lies there.
    kind: ChangeKind
    edits: int
    undone: bool  # Only turns that were taken back changed it.


class MadeCommit(msgspec.Struct):
    id: str
    commit: str
    subject: str
    git_branch: str


class OpenTodo(msgspec.Struct):
    text: str
    status: str


class AgentOutline(msgspec.Struct):
    id: str  # Of its first message.
    name: str
    title: str


class Outline(msgspec.Struct):
    about: Summary
    turns: list[TurnOutline]
    total: int  # Of turns.
    files: list[ChangedFile]  # These and the commits are also its sub-agents'.
    commits: list[MadeCommit]
    pull_requests: list[str]
    todos: list[OpenTodo]
    agents: list[AgentOutline]


def outline(conversation: Conversation, start: int = 1, count: int | None = None) -> Outline:
    """With `count` turns from number `start` on. The last turn is always among them: it tells where the work stands."""
    viewer, session = conversation.viewer, conversation.session
    work, agents = viewer.index.catalog.work, [] if conversation.file else agents_of(viewer, session)
    shown = [turn for turn in conversation.turns if turn.messages > 0]
    helping = [turn for turns in work.turns(each.branch.id for each in agents).values() for turn in turns]
    own = {(turn.branch, turn.number): turn for turn in (*shown, *helping) if not turn.is_copy}
    branches = {branch for branch, _ in own}
    changes = [each for each in work.changes_in(branches) if (each.branch, each.turn) in own]
    commits = [each for each in work.commits_in(branches) if (each.branch, each.turn) in own]
    numbered = list(enumerate(shown, 1))
    return Outline(
        about=describe(viewer, session),
        turns=_turns(conversation, list(dict([*numbered[start - 1 :][:count], *numbered[-1:]]).items()), changes),
        total=len(shown),
        files=_files(conversation, changes, own),
        commits=list(map(_commit, commits)),
        pull_requests=list(dict.fromkeys(address for turn in own.values() for address in turn.pull_requests)),
        todos=[OpenTodo(each.text, each.status) for each in conversation.todos if each.is_open],
        agents=[AgentOutline(hit_id(first_message(viewer, each.branch)), each.name, each.title) for each in agents],
    )


def _turns(conversation: Conversation, numbered: list[tuple[int, Turn]], changes: list[Change]) -> list[TurnOutline]:
    viewer, paths = conversation.viewer, defaultdict(set)
    for change in changes:
        paths[change.branch, change.turn].add(change.path)
    wanted = [
        id for _, turn in numbered for id in (turn.prompt or turn.first, *turn.waiting, turn.answer, _trouble(turn))
    ]
    said = viewer.read(each for each in viewer.index.catalog.places(wanted) if not viewer.is_forgotten(each))
    return [
        TurnOutline(
            number=number,
            id=hit_id(turn.prompt or turn.first),
            when=clock.to_iso(turn.began),
            prompt=_words(said.get(turn.prompt)),
            images=prompt.images if isinstance(prompt := said.get(turn.prompt), Prompt) else 0,
            waiting=[_words(said.get(each)) for each in turn.waiting],
            ending=turn.ending,
            answer=_words(said.get(turn.answer)),
            answer_id=hit_id(turn.answer) if turn.answer else "",
            trouble=_words(said.get(_trouble(turn)), _GIST_CHARACTERS),
            calls=turn.calls,
            failures=turn.failures,
            files=len(paths[turn.branch, turn.number]),
            undone=turn.is_undone,
            copied=turn.is_copy,
        )
        for number, turn in numbered
    ]


def _trouble(turn: Turn) -> int:
    return 0 if turn.ending in ("answered", "continued") else turn.trouble


def _words(message: Message | None, limit: int = TEXT_CHARACTERS) -> str:
    if isinstance(message, Call):
        told = gist(message.action) or message.text
        return excerpt(told if isinstance(message.action, Plan) else f"{message.tool} {told}", limit)
    return excerpt(message.text, limit) if message else ""


def _files(conversation: Conversation, changes: list[Change], turns: dict[tuple[int, int], Turn]) -> list[ChangedFile]:
    """In the order in which they were first changed."""
    files, shorten = dict[str, ChangedFile](), path_shortener(conversation.session)
    for change in changes:
        if not (file := files.get(change.path)):
            file = files[change.path] = ChangedFile(shorten(change.path), change.kind, 0, True)
        file.kind = file.kind if change.kind == "edited" and file.kind == "written" else change.kind
        file.edits += 1
        file.undone &= turns[change.branch, change.turn].is_undone
    return list(files.values())


def _commit(commit: Commit) -> MadeCommit:
    return MadeCommit(hit_id(commit.message), commit.hash, commit.subject, commit.git_branch)
