"""VS Code's chat, which Copilot uses: one document for each session, or a log of the changes to that document.

The document also holds unsent drafts and the account's name. The editor's state.vscdb is never opened.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmwd.clients.chats import Chat, ChatClient, ChatLine, heading, moment, parsed, read_whole, whole_lines
from mmwd.clients.editors import actions
from mmwd.clients.editors.vscode_requests import lines_of
from mmwd.clients.editors.workspaces import folders_of_storage
from mmwd.clients.rows import Table
from mmwd.clients.setup import APP_DATA, EDITOR_REFERENCE, Setup, app_data, on_each_platform
from mmwd.clients.work import tools
from mmwd.clients.work.records import count, fields, string
from mmwd.errors import MmwdError
from mmwd.texts import tr

_LATEST_VERSION = 3
_USERS = ("Code/User", "Code - Insiders/User", "VSCodium/User")
_WITHOUT_FOLDER = "globalStorage/emptyWindowChatSessions"
_SESSION = re.compile(r"(?:[^/]+/chatSessions/)?[^/]+\.jsonl?")
_SIGNS = (re.compile(rb'"requests"\s*:\s*\['), re.compile(rb'"(?:responderUsername|creationDate)"\s*:'))
_WHOLE, _SET, _PUSH, _DELETE = range(4)


def _apply(document: dict[str, Any], change: dict[str, Any]) -> None:
    *way, last = change["k"]
    holder: Any = document
    for key in way:
        holder = holder.setdefault(key, {}) if isinstance(holder, dict) else holder[key]
    if change["kind"] == _SET:
        holder[last] = change.get("v")
    elif change["kind"] == _DELETE:
        holder[last] = None
    elif change["kind"] == _PUSH:
        items = holder[last] = (holder.get(last) if isinstance(holder, dict) else holder[last]) or []
        items[change.get("i", len(items)) :] = change.get("v") or []
    else:
        raise ValueError


def _replay(data: bytes) -> tuple[dict[str, Any], bool]:
    """The document, and whether every change to it was understood."""
    document: dict[str, Any] = {}
    is_understood = True
    for line in whole_lines(data):
        change = fields(parsed(line))
        if change.get("kind") == _WHOLE:
            document = fields(change.get("v"))
            continue
        try:
            _apply(document, change)
        except (LookupError, TypeError, ValueError):
            is_understood = False
    return document, is_understood


def _read(file: Path) -> list[ChatLine]:
    data = read_whole(file)
    document, is_understood = _replay(data) if file.suffix.lower() == ".jsonl" else (fields(parsed(data)), True)
    requests = document.get("requests", [] if "version" in document else None)
    if not isinstance(requests, list) and (document or not is_understood or file.suffix.lower() != ".jsonl"):
        raise MmwdError(tr("It is cut short, or in a form that this mmwd does not know. If it stays so, upgrade mmwd."))
    requests = list(map(fields, requests or []))
    lines = [line for at, each in enumerate(requests) for line in lines_of(each, at, is_last=each is requests[-1])]
    if not is_understood or count(document.get("version")) > _LATEST_VERSION:
        lines.append(ChatLine("unknown", "format"))
    is_in_window = file.parent.name == "chatSessions"
    # What the command "Export Chat" writes has no id, and is usually named chat.json.
    is_exported = not (is_in_window or file.parent.name == os.path.basename(_WITHOUT_FOLDER))
    session = string(document.get("sessionId")) or (f"chat-{lines[0].id}" if is_exported and lines else file.stem)
    folders = folders_of_storage(file.parent.parent) if is_in_window else []
    title = string(document.get("customTitle")) or string(document.get("computedTitle"))
    return [*heading(VsCode.name, session, moment(document.get("creationDate")), title, folders), *lines]


class VsCode(ChatClient):
    name = "vscode"
    title = "VS Code"
    variable = "VSCODE_PORTABLE"
    below_variable = "user-data/User"
    other_variables = ("VSCODE_APPDATA", "XDG_CONFIG_HOME")
    default_folder = f"{APP_DATA}/{_USERS[0]}"
    other_folders = (*(each for user in _USERS for each in on_each_platform(user)), ".vscode-server/data/User")
    trees = ("workspaceStorage", _WITHOUT_FOLDER)
    actions = {  # noqa: RUF012
        **dict.fromkeys(
            "replace_string_in_file multi_replace_string_in_file insert_edit_into_file".split(), actions.edit
        ),
        **dict.fromkeys(("edit_notebook_file", "editFile"), actions.edit),
        **dict.fromkeys("grep_search file_search semantic_search list_dir".split(), actions.search),
        "run_in_terminal": actions.shell,
        "read_file": actions.read,
        "create_file": actions.write,
        "apply_patch": tools.patch,
        "fetch_webpage": actions.web,
        "manage_todo_list": actions.todos,
        "runSubagent": tools.delegate,
    }

    def setups(self) -> list[Setup]:
        folder = app_data() / _USERS[0]
        return [
            Setup(
                self.name,
                self.title,
                folder,
                folder / "mcp.json",
                "code",
                table="servers",
                kind="stdio",
                reference=EDITOR_REFERENCE,
                project_files=(".vscode/mcp.json",),
            )
        ]

    def named_folders(self, environment: Mapping[str, str]) -> list[str]:
        named = filter(None, (environment.get(name, "").strip() for name in self.other_variables))
        return [*super().named_folders(environment), *(os.path.join(each, user) for each in named for user in _USERS)]

    def enters(self, relative: str) -> bool:
        return relative.split("/")[1:] in ([], ["chatSessions"])

    def watches(self, tree: str, relative: str) -> bool:
        """Extensions keep thousands of folders beside the chats."""
        return relative.endswith("/chatSessions") or (tree == _WITHOUT_FOLDER and not relative)

    def wants(self, relative: str) -> bool:
        return bool(_SESSION.fullmatch(relative))

    def recognises(self, name: str, head: bytes) -> bool:
        return all(sign.search(head) for sign in _SIGNS)

    @contextmanager
    def open_table(self, path: str) -> Iterator[Table]:
        is_superseded = path.endswith(".json") and os.path.exists(f"{path}l")
        yield Chat([ChatLine("session", Path(path).stem)] if is_superseded else _read(Path(path)))
