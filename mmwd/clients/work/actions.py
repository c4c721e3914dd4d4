"""What a tool call does. A path is as the client wrote it, and may be relative to the working folder."""

from typing import Literal

import msgspec

ChangeKind = Literal["written", "edited", "deleted"]
TodoStatus = Literal["pending", "in_progress", "completed", "cancelled"]
BOXES = {"completed": "☑", "cancelled": "☒", "in_progress": "◐", "pending": "☐"}


class Replacement(msgspec.Struct, gc=False):
    old: str
    new: str


class FileEdit(msgspec.Struct, gc=False):
    """A file that is written whole has one replacement, of nothing. A move is a deletion and an edit."""

    path: str
    kind: ChangeKind
    replacements: list[Replacement] = []


class Todo(msgspec.Struct, array_like=True, gc=False):
    text: str
    status: TodoStatus
    id: str = ""

    @property
    def is_open(self) -> bool:
        return self.status in ("pending", "in_progress")


class _Action(msgspec.Struct, gc=False, tag_field="kind", tag=str.lower):
    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class Shell(_Action):
    command: str
    folder: str = ""
    purpose: str = ""


class Read(_Action):
    path: str


class Edit(_Action):
    files: list[FileEdit]
    folder: str = ""


class Search(_Action):
    """Among files. With no pattern, it lists them."""

    pattern: str
    path: str = ""


class Web(_Action):
    target: str  # An address, or a query.


class Delegate(_Action):
    """Start a sub-agent."""

    task: str
    title: str = ""


class Todos(_Action):
    """Unless it is the whole list, each item changes the one with its id. An item with none gets its result's."""

    items: list[Todo]
    is_whole: bool = True


class Plan(_Action):
    text: str


class Ask(_Action):
    """Put questions to the person."""

    questions: list[str]


class Other(_Action):
    """Only its arguments tell."""


Action = Shell | Read | Edit | Search | Web | Delegate | Todos | Plan | Ask | Other


def gist(action: Action) -> str:
    """The one argument that tells most; empty if that is not known."""
    match action:
        case Shell():
            return action.command
        case Read():
            return action.path
        case Edit():
            return ", ".join(each.path for each in action.files)
        case Search():
            return f"{action.pattern} {action.path}".strip()
        case Web():
            return action.target
        case Delegate():
            return action.title or action.task
        case Todos():
            return "; ".join(each.text or f"#{each.id} {each.status}" for each in action.items)
        case Plan():
            return action.text
        case Ask():
            return " ".join(action.questions)
        case Other():
            return ""
