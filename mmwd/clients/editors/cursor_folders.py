"""Find the folders of a chat in Cursor's database.

Each version has kept that elsewhere, and old chats stay as they were.
"""

import os
from collections.abc import Callable
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from mmwd.clients.base import is_folder
from mmwd.clients.chats import parsed, texts_under
from mmwd.clients.editors.database import EditorDatabase, write_times
from mmwd.clients.editors.workspaces import folders_of_file, folders_of_storage, path_of
from mmwd.clients.work.records import fields, objects, string
from mmwd.errors import MmwdError

Json = dict[str, Any]


@lru_cache(4096)
def _chats_of_window(database: str, _written: object) -> frozenset[str]:
    with suppress(MmwdError, OSError), closing(EditorDatabase(database)) as db:
        for (value,) in db.rows("SELECT value FROM ItemTable WHERE key = 'composer.composerData'"):
            return frozenset(texts_under(parsed(value), frozenset({"composerId", "selectedComposerIds"})))
    return frozenset()


@lru_cache(2)
def _windows_in_sidebar(database: str, _written: object) -> Json:
    with suppress(MmwdError, OSError), closing(EditorDatabase(database)) as db:
        for (value,) in db.rows("SELECT value FROM ItemTable WHERE key = 'composer.composerHeaders'"):
            listed = objects(fields(parsed(value)).get("allComposers"))
            return {string(each.get("composerId")): each.get("workspaceIdentifier") for each in listed}
    return {}


class ChatFolders:
    def __init__(self, path: Path, db: EditorDatabase, value: Callable[[str], Json]) -> None:
        """`value` gives a row of `cursorDiskKV` by its key."""
        self._path, self._db, self._value = str(path), db, value
        self._storage = path.parent.parent / "workspaceStorage"

    def of(self, session: str, chat: Json) -> list[str]:
        if not chat:
            return []
        if window := fields(chat.get("workspaceIdentifier") or self._window_in_sidebar(session)):
            return self._of_window(window) or self._when_asked(session, chat)
        return self._of_window_that_lists(session) or self._when_asked(session, chat)

    def _window_in_sidebar(self, session: str) -> Any:
        if self._db.rows("SELECT 1 FROM sqlite_master WHERE name = 'composerHeaders'"):
            for (value,) in self._db.rows("SELECT value FROM composerHeaders WHERE composerId = ?", session):
                return fields(parsed(value)).get("workspaceIdentifier")
        return _windows_in_sidebar(self._path, write_times(self._path)).get(session)

    def _of_window(self, window: Json) -> list[str]:
        if folder := path_of(window.get("uri")):
            return [folder]
        if file := path_of(window.get("configPath")):
            return folders_of_file(file)
        name = string(window.get("id"))
        return folders_of_storage(self._storage / name) if name.isalnum() and len(name) < 100 else []

    def _of_window_that_lists(self, session: str) -> list[str]:
        for name in sorted(os.listdir(self._storage)) if self._storage.is_dir() else ():
            database = f"{self._storage}/{name}/state.vscdb"
            if session in _chats_of_window(database, write_times(database)):
                return folders_of_storage(self._storage / name)
        return []

    def _when_asked(self, session: str, chat: Json) -> list[str]:
        """What was sent with the first prompt. A window lists a new chat only a while later."""
        first = string(next(iter(objects(chat.get("fullConversationHeadersOnly"))), {}).get("bubbleId"))
        named = texts_under(self._value(f"bubbleId:{session}:{first}"), frozenset({"workspaceUris"}))
        layouts = texts_under(self._value(f"messageRequestContext:{session}:{first}"), frozenset({"projectLayouts"}))
        trees = (fields(fields(parsed(each)).get("listDirV2Result")).get("directoryTreeRoot") for each in layouts)
        return list(filter(is_folder, [*map(path_of, named), *(string(fields(each).get("absPath")) for each in trees)]))
