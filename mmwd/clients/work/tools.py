"""Make actions of tools' arguments. Clients spell the same few in several ways, and these readers take them all.

An adapter maps each of its tools' names to one of these, or to a reader of its own.
"""

import shlex
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from mmwd.clients.work.actions import (
    Action,
    Ask,
    Delegate,
    Edit,
    FileEdit,
    Other,
    Plan,
    Read,
    Replacement,
    Search,
    Shell,
    Todo,
    Todos,
    TodoStatus,
    Web,
)
from mmwd.clients.work.messages import Call, flatten
from mmwd.clients.work.patches import edits_in_patch
from mmwd.clients.work.records import objects

Arguments = dict[str, Any]
Tools = Mapping[str, Callable[[Arguments], Action]]

_PATH = ("file_path", "filePath", "path", "absolute_path", "notebook_path")
_FOLDER = ("workdir", "cwd", "dir_path", "directory", "working_directory")
_STATUSES: dict[str, TodoStatus] = {
    "in_progress": "in_progress",
    "completed": "completed",
    "done": "completed",
    "cancelled": "cancelled",
    "deleted": "cancelled",
}


def call(tools: Tools, id: str, tool: str, given: Any, record: str = "") -> Call:
    """`given` is an object, or JSON text of one. Anything else is a free-form tool's `input`."""
    if isinstance(given, str) and given.startswith("{"):
        try:
            given = msgspec.json.decode(given)
        except (ValueError, RecursionError):
            given = {"input": given}
    arguments = given if isinstance(given, dict) else {"input": given} if given else {}
    return Call(id, tool, arguments, tools[tool](arguments) if tool in tools else Other(), record=record)


def own_command(id: str, command: str, record: str = "") -> Call:
    """One that the person ran in the client's shell."""
    return Call(id, "shell", {"command": command}, Shell(command), is_by_person=True, record=record)


def text(arguments: Arguments, *names: str) -> str:
    for name in names:
        if name in arguments and isinstance(value := arguments[name], str) and value:
            return value
    return ""


def shell(arguments: Arguments) -> Action:
    command, folder = arguments.get("command") or arguments.get("cmd"), text(arguments, *_FOLDER)
    if isinstance(command, list):
        words = list(map(flatten, command))
        if len(words) == 2 and words[0] in ("apply_patch", "applypatch"):
            return Edit(edits_in_patch(words[1]), folder)
        command = words[-1] if len(words) >= 3 and words[-2] in ("-lc", "-c", "-Command") else shlex.join(words)
    return Shell(flatten(command), folder, text(arguments, "description")) if command else Other()


def read(arguments: Arguments) -> Action:
    return Read(text(arguments, *_PATH))


def write(arguments: Arguments) -> Action:
    return Edit([FileEdit(text(arguments, *_PATH), "written", [Replacement("", text(arguments, "content"))])])


def edit(arguments: Arguments) -> Action:
    """One replacement, or a list of them under `edits`."""
    replacements = [
        Replacement(
            text(each, "old_string", "oldString", "oldText"),
            text(each, "new_string", "newString", "newText", "new_source"),
        )
        for each in objects(arguments.get("edits")) or [arguments]
    ]
    return Edit([FileEdit(text(arguments, *_PATH), "edited", replacements)])


def patch(arguments: Arguments) -> Action:
    return Edit(edits_in_patch(text(arguments, "input", "patch", "patchText")))


def search(arguments: Arguments) -> Action:
    return Search(text(arguments, "pattern", "query"), text(arguments, *_PATH, *_FOLDER))


def web(arguments: Arguments) -> Action:
    return Web(text(arguments, "url", "query", "prompt", "input"))


def delegate(arguments: Arguments) -> Action:
    task = text(arguments, "prompt", "message", "objective", "request")
    return Delegate(task, text(arguments, "description", "task_name"))


def todo(item: Arguments, id: str = "") -> Todo:
    status = _STATUSES.get(text(item, "status"), "pending")
    return Todo(text(item, "content", "step", "subject", "description"), status, id)


def todos(arguments: Arguments) -> Action:
    listed = arguments.get("todos", arguments.get("plan"))
    return Todos(list(map(todo, objects(listed)))) if isinstance(listed, list) else Other()


def plan(arguments: Arguments) -> Action:
    return Plan(text(arguments, "plan"))


def ask(arguments: Arguments) -> Action:
    return Ask([text(each, "question", "title") for each in objects(arguments.get("questions")) or [arguments]])
