"""The five things that a transcript is a sequence of."""

from typing import Any, Literal, NamedTuple

import msgspec

from mmwd.clients.work.actions import BOXES, Action, Edit, Shell, Todos

# "user" is only ever a person. "agent" is another agent that sets a task, and "event" is a mark.
Role = Literal["user", "agent", "assistant", "thinking", "summary", "tool_input", "tool_output", "event", "note"]
Outcome = Literal["ok", "failed", "refused", "interrupted", "running"]
Timing = Literal[
    "between",  # Two turns.
    "during",  # Sent into a turn that was running.
    "waiting",  # Typed during a turn, and not known to have been sent.
    "joined",  # A further part of the prompt before it.
]
MarkKind = Literal[
    "interrupted",  # The person stopped the turn.
    "api_error",
    "compacted",  # Where the client keeps no summary that can be read.
    "command",  # One of the client's own, such as /model.
    "notice",  # From a sub-agent, a teammate or a background task.
    "injected",  # Other words that the client sent in the person's place.
]

_ARGUMENT_LEVELS = 32  # An argument that is nested deeper is kept as its text, so that any encoder can take it.
_TEXT_BLOCKS = ("input_text", "output_text", "summary_text")
_MEDIA_BLOCKS = ("image", "input_image", "audio", "document", "encrypted_content")


class Span(NamedTuple):
    """Lines that an edit changed: from line `start` of the new file, `added` stand in place of `removed`."""

    start: int
    added: int
    removed: int


class _Message(msgspec.Struct, kw_only=True, gc=False, eq=False, tag=True):
    record: str = ""  # The client's own id.
    is_aside: bool = False  # A sub-agent's, where the client writes those into its parent's transcript.

    # The rest is for a follower to set. Origin and variant together are equal in a message and in forks' copies of it.
    origin: str = ""
    variant: int = 0
    is_copy: bool = False
    # A message that may be written again in a better form has a slot. It gives way to the next one that claims it.
    slot: int = 0
    claims: tuple[int, ...] = ()


class Prompt(_Message):
    """What a person, or another agent, asks for. It opens a turn, unless it is an aside, waiting or joined."""

    text: str
    role: Role = "user"
    images: int = 0
    timing: Timing = "between"
    follows: int | None = None  # Where the client keeps a tree: the offset of the line that it goes on from.


class Prose(_Message):
    """What the model says or thinks, or a summary."""

    text: str
    role: Role = "assistant"


class Call(_Message):
    id: str
    tool: str  # The client's name for it.
    arguments: dict[str, Any]
    action: Action
    role: Role = "tool_input"
    is_by_person: bool = False

    def __post_init__(self) -> None:
        for name, value in self.arguments.items():
            if not (isinstance(value, str) or _is_shallow(value)):
                self.arguments[name] = flatten(value)

    @property
    def text(self) -> str:
        """A command as it ran, a patch as it was written, todos as a list, and the rest with its arguments' names."""
        if isinstance(self.action, Shell):
            return self.action.command
        if isinstance(self.action, Todos) and self.action.is_whole and self.action.items:
            remarks = [each for each in self.arguments.values() if isinstance(each, str)]
            return "\n".join([*remarks, *(f"{BOXES[each.status]} {each.text}" for each in self.action.items)])
        if isinstance(self.action, Edit) and len(self.arguments) == 1:
            return flatten(self.arguments)
        return "\n".join(f"{name}: {_spelt(value)}" for name, value in self.arguments.items())


class Result(_Message):
    call: str
    text: str
    outcome: Outcome = "ok"
    role: Role = "tool_output"
    exit_code: int | None = None
    created: str = ""  # The id of what the call made: a sub-agent, a todo, a commit or a process.
    spans: dict[str, list[Span]] | None = None  # By path; under "" if the call changed only one file.
    ends: str = ""  # An earlier call that was left running, and whose end this tells.


class Mark(_Message):
    """Something that happened, and that neither the person nor the model said."""

    kind: MarkKind
    text: str = ""
    role: Role = "event"


Message = Prompt | Prose | Call | Result | Mark


def words_of(message: Message) -> str:
    """What it is found by. The names of arguments are the same in every call, and would only be noise."""
    if not isinstance(message, Call):
        return message.text
    action = message.action
    return f"{action.command}\n{action.purpose}" if isinstance(action, Shell) else flatten(message.arguments)


def flatten(value: Any) -> str:
    """The text in a tool's arguments or result, without its JSON syntax or its images."""
    if isinstance(value, str):
        return value
    texts, waiting = [], [value]
    while waiting:  # Not by recursion, which would fail on less nesting than the decoder takes.
        value = waiting.pop()
        if isinstance(value, dict):
            if (kind := value.get("type")) in _TEXT_BLOCKS or (kind and isinstance(value.get("text"), str)):
                waiting += [] if kind in _MEDIA_BLOCKS else [value.get("text")]
            elif kind not in _MEDIA_BLOCKS:
                waiting += reversed(value.values())
        elif isinstance(value, list):
            waiting += reversed(value)
        elif not (value is None or isinstance(value, bool) or value == ""):
            texts.append(str(value))
    return "\n".join(texts)


def _is_shallow(value: Any, levels: int = _ARGUMENT_LEVELS) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return not inner or (levels > 0 and all(_is_shallow(each, levels - 1) for each in inner))


def _spelt(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
