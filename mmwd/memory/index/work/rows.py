"""What the index knows of the work in a transcript.

Each branch has these for its whole content, also for the part that it shares with its parent. A message is named by its
id, and 0 is none.
"""

from typing import Literal, NamedTuple

import msgspec

from mmwd.clients.work.actions import ChangeKind, Todo
from mmwd.clients.work.messages import Span

SLOT_MS = 15 * 60_000  # Every time zone's midnight falls between two of these.

Ending = Literal[
    "answered",
    "unfinished",  # It is still running, or its client ended.
    "continued",  # The next prompt came while it ran.
    "interrupted",
    "refused",  # The person declined a call, and the model stopped.
    "failed",  # The model's API gave an error.
]


class Turn(msgspec.Struct, array_like=True):
    """A prompt and all that follows until the next.

    What comes before a transcript's first prompt is a turn with none.
    """

    branch: int
    number: int
    key: int  # Equal in every copy of it.
    start: int  # The offset of its first line.
    first: int
    last: int
    began: int
    ended: int
    prompt: int = 0
    waiting: list[int] = []  # Prompts that were typed during it, and not seen to be sent.
    answer: int = 0  # The model's last words in it.
    trouble: int = 0  # Its last call that failed or was refused, or its last API error.
    proposals: list[int] = []  # Calls that put a question or a plan to the person.
    ending: Ending = "unfinished"
    messages: int = 0  # Without marks.
    calls: int = 0
    failures: int = 0
    git_branch: str = ""
    pull_requests: list[str] = []
    todos: list[Todo] | None = None  # The whole list at its end, if it changed that.
    is_copy: bool = False  # It took place in another session.
    is_undone: bool = False  # Set on reading, since any later line may change it.


class Change(NamedTuple):
    """A call that succeeded in changing a file."""

    branch: int
    turn: int
    message: int
    when: int
    path: str  # Absolute, unless no working folder is known.
    kind: ChangeKind
    spans: list[Span] | None  # None where the client does not say which lines.


class Commit(NamedTuple):
    branch: int
    turn: int
    message: int
    when: int
    hash: str  # As short as git printed it.
    subject: str
    git_branch: str


class Failure(NamedTuple):
    """An error in the result of a call that failed."""

    error: int  # The digest of its line.
    when: int
    message: int
    branch: int


class Spent(msgspec.Struct, array_like=True, gc=False):
    """To be added to what a turn has used of a model in a slot of time."""

    branch: int
    turn: int
    slot: int
    model: str
    messages: int = 0  # Prompts and answers.
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0


class GitRun(msgspec.Struct, array_like=True, gc=False):
    """Messages in a row that were written on one git branch."""

    first: int
    last: int
    name: str
    branch: int


class Rows(msgspec.Struct, array_like=True):
    """What some lines add. A turn or a run takes the place of its earlier state."""

    turns: list[Turn] = []
    changes: list[Change] = []
    commits: list[Commit] = []
    failures: list[Failure] = []
    spent: list[Spent] = []
    git_runs: list[GitRun] = []
    replaced: list[tuple[int, int]] = []  # Messages that were written again, each with the branch that did.
    answered_early: list[tuple[int, int]] = []  # Results, each with the call that was written after it.

    def extend(self, more: "Rows") -> None:
        for name in self.__struct_fields__:
            getattr(self, name).extend(getattr(more, name))
