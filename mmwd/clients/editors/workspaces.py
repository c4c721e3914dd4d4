"""The folders that a window of VS Code, or of an editor made from it, has open."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from mmwd.clients.base import head_of, is_folder
from mmwd.clients.chats import parsed
from mmwd.clients.editors.uris import local_path
from mmwd.clients.work.records import fields, string

_REMOTE = re.compile(r"vscode-(?:remote|vfs)://[^/]*(/.*)")
# Such a file may have comments.
_FOLDER_LIST = re.compile(rb'"folders"\s*:\s*\[((?:[^"\]]|"(?:[^"\\]|\\.)*+")*+)')
_FOLDER = re.compile(rb'"(?:path|uri)"\s*:\s*("(?:[^"\\]|\\.)*+")')


def path_of(uri: Any) -> str:
    """Of an address as text or in parts, also on a remote machine. Empty if it names no file."""
    if isinstance(uri, dict):
        path = string(uri.get("fsPath")) or string(uri.get("path"))
    else:
        path = unquote(remote[1]) if (remote := _REMOTE.match(string(uri))) else local_path(string(uri))
    return path if is_folder(path) else ""


def folders_of_file(workspace: str) -> list[str]:
    """Those that a .code-workspace file lists; or, if it is gone, the one that it was in."""
    above, named = os.path.dirname(workspace), []
    with suppress(OSError, ValueError):
        if listed := _FOLDER_LIST.search(head_of(Path(workspace))):
            named = [string(parsed(each)) for each in _FOLDER.findall(listed[1])]
    paths = [path_of(each) or os.path.join(above, each) for each in named if each] or [above]
    return list(filter(is_folder, map(os.path.normpath, paths)))


def folders_of_storage(storage: Path) -> list[str]:
    """`storage` is a window's folder in workspaceStorage."""
    about = fields(parsed(head_of(storage / "workspace.json")))
    if workspace := path_of(about.get("workspace") or about.get("configuration")):
        return folders_of_file(workspace)
    return list(filter(None, [path_of(about.get("folder"))]))
