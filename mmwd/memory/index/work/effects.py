"""What calls have done, once their results tell: changed files, commits, pull requests and todos."""

import posixpath
import re

import msgspec

from mmwd.clients.base import is_folder
from mmwd.clients.work import shell
from mmwd.clients.work.actions import ChangeKind, Edit, Shell, Todo, Todos
from mmwd.clients.work.messages import Call, Result, Span
from mmwd.memory.index.work.rows import Change, Commit, Rows, Turn
from mmwd.memory.store.projects.paths import below, normalised

_SCRATCH = re.compile(
    r"\A(?:/private)?(?:/var)?/tmp/|\.(?:log|pid|sock|lock|out|tmp)\Z"
)  # What commands leave in passing.
_MAX_PATH = 4096
_MAX_TODOS = 200
_SUBJECT_CHARACTERS = 200


class Intent(msgspec.Struct, omit_defaults=True, gc=False):
    """What a call will have done if it succeeds."""

    files: dict[str, ChangeKind] = {}
    command: str = ""  # Only one that may make a commit or a pull request.
    todos: list[Todo] = []  # Changes to single items.


def resolved(path: str, *folders: str) -> str:
    """Each folder may be relative to the next."""
    for folder in filter(None, folders):
        path = path if is_folder(path) else posixpath.join(normalised(folder), path)
    return normalised(path)


def intent_of(call: Call, folder: str) -> Intent | None:
    match action := call.action:
        case Edit():
            files, command = action.files, ""
        case Shell():
            files, command = shell.edits_by(action.command), action.command if shell.may_publish(action.command) else ""
        case Todos(is_whole=False):
            return Intent(todos=action.items)
        case _:
            return None
    if not (files or command):
        return None
    paths = {resolved(each.path, action.folder, folder): each.kind for each in files if 0 < len(each.path) < _MAX_PATH}
    if paths and isinstance(action, Shell):
        paths = {path: kind for path, kind in paths.items() if not _SCRATCH.search(below(path, folder) or path)}
    return Intent(paths, command) if paths or command else None


def carry_out(intent: Intent, result: Result, turn: Turn, call: int, when: int, rows: Rows) -> None:
    """A command that fails may still have made its commit, which its output then shows."""
    for path, kind in intent.files.items() if result.outcome == "ok" else ():
        rows.changes.append(Change(turn.branch, turn.number, call, when, path, kind, _spans(path, result)))
    if intent.command:
        noted = [shell.Committed(result.created)] if result.created and result.outcome != "running" else []
        for made in shell.commits_by(intent.command, result.text) or noted:
            subject = made.subject[:_SUBJECT_CHARACTERS]
            rows.commits.append(Commit(turn.branch, turn.number, call, when, made.hash, subject, made.git_branch))
        turn.pull_requests += shell.pull_requests_by(intent.command, result.text)


def _spans(path: str, result: Result) -> list[Span] | None:
    return next((spans for named, spans in (result.spans or {}).items() if path.endswith(named)), None) or None


def with_changes(todos: list[Todo], changes: list[Todo], created: str) -> list[Todo]:
    known = {each.id or str(-number): each for number, each in enumerate(todos)}
    for change in changes:
        id = change.id or created or str(len(known) + 1)
        if text := change.text if not change.id or id not in known else known[id].text:
            known[id] = Todo(text, change.status, id)
    return list(known.values())[-_MAX_TODOS:]
