"""Cursor's state.vscdb, which may have many gigabytes. `ItemTable` in it holds the sign-in, and is never copied.

`cursorDiskKV` has a row composerData:<chat> that lists a chat's messages, and bubbleId:<chat>:<message> for each. Rows
have no times, but one that is replaced gets a new rowid, and the index on the keys gives those without reading any
value. Only the latest rows, which may also be changed in place, are judged by what they hold.
"""

import zlib
from collections import defaultdict
from pathlib import Path
from typing import Any

from mmwd import clock
from mmwd.clients.chats import ChatLine, ChatTable, heading, moment, parsed
from mmwd.clients.editors.cursor_bubbles import is_newer, line_of
from mmwd.clients.editors.cursor_folders import ChatFolders
from mmwd.clients.editors.database import EditorDatabase, write_times
from mmwd.clients.rows import Listed, Row
from mmwd.clients.work.messages import flatten
from mmwd.clients.work.records import count, fields, objects, string

_LATEST_VERSION = 18
_LATEST_ROWS, _LATEST_BUBBLES = 64, 8
_SETTLED_MS = 60_000
_CHAT, _BUBBLE = "composerData", "bubbleId"
_KEYS = "SELECT key, rowid FROM cursorDiskKV WHERE key > ?1 || ':' AND key < ?1 || ';'"
_LATEST = f"""
SELECT key, rowid, length(CAST(value AS BLOB)) FROM cursorDiskKV
WHERE rowid IN (SELECT rowid FROM cursorDiskKV ORDER BY rowid DESC LIMIT {_LATEST_ROWS})
  AND (+key GLOB '{_BUBBLE}:*' OR +key GLOB '{_CHAT}:*')
"""


def _name(key: Any) -> str:
    return key.decode(errors="replace") if isinstance(key, bytes) else ""


class CursorDatabase(ChatTable):
    def __init__(self, path: str) -> None:
        self._path, self._db = Path(path), EditorDatabase(path)
        self._lines: dict[str, ChatLine] = {}  # Of the chat whose versions were last asked for.
        self._model, self._places = "", ChatFolders(self._path, self._db, self._value)

    def close(self) -> None:
        self._db.close()

    def _raw(self, key: str) -> Any:
        rows = self._db.rows("SELECT value FROM cursorDiskKV WHERE key = ?", key.encode(errors="replace").decode())
        return rows[0][0] if rows else None

    def _value(self, key: str) -> dict[str, Any]:
        return fields(parsed(self._raw(key)))

    def _rowids(self, prefix: str) -> dict[str, int]:
        return {_name(key)[len(prefix) + 1 :]: rowid for key, rowid in self._db.rows(_KEYS, prefix)}

    def _latest(self) -> dict[str, int]:
        """For each chat that has some of the latest rows, a hash of their places and sizes, and of its own size."""
        facts = defaultdict(list)
        for key, *about in self._db.rows(_LATEST):
            facts[_name(key).split(":")[1]].append(about)
        sql = "SELECT rowid, length(CAST(value AS BLOB)) FROM cursorDiskKV WHERE key = ?"
        return {
            name: zlib.crc32(repr([rows, self._db.rows(sql, f"{_CHAT}:{name}")]).encode())
            for name, rows in facts.items()
        }

    def summary(self) -> object:
        return self._db.rows("SELECT max(rowid) FROM cursorDiskKV"), self._latest()

    def sessions(self) -> list[Listed]:
        latest, rowids = self._latest(), self._rowids(_CHAT)
        written = max(write_times(str(self._path))) // 10**6
        newest_first = sorted(filter(None, rowids), key=rowids.__getitem__, reverse=True)
        return [Listed(each, latest.get(each, rowids[each]), written) for each in newest_first]

    def holds(self, session: str) -> bool:
        chat = self._value(f"{_CHAT}:{session}")
        return bool(chat.get("conversation") or (chat.get("fullConversationHeadersOnly") and self.count(session)))

    def count(self, session: str) -> int:
        return len(self._db.rows(_KEYS, f"{_BUBBLE}:{session}"))

    def versions(self, session: str) -> dict[str, int]:
        raw = self._raw(f"{_CHAT}:{session}")
        chat, stored = fields(parsed(raw)), self._rowids(f"{_BUBBLE}:{session}")
        self._model = string(fields(chat.get("modelConfig")).get("modelName"))
        inline = {
            string(each.get("bubbleId")) or str(at): each for at, each in enumerate(objects(chat.get("conversation")))
        }
        listed = [string(each.get("bubbleId")) for each in objects(chat.get("fullConversationHeadersOnly"))]
        names = [name for name in listed if name in stored or name in inline] or list(inline)
        latest = {
            name: self._value(f"{_BUBBLE}:{session}:{name}") for name in names[-_LATEST_BUBBLES:] if name in stored
        }
        bubbles = self._with_old_calls(chat, inline) | {name: each for name, each in latest.items() if each}
        lines = {name: line_of(name, bubbles[name], self._model) for name in names if name in bubbles}
        unfinished = {
            *flatten(chat.get("generatingBubbleIds")).split(),
            *names[-1:] * (chat.get("status") == "generating"),
        }
        lines |= {name: lines[name].still_written() for name in unfinished & lines.keys()}
        has_other_form = not ("conversation" in chat or "fullConversationHeadersOnly" in chat)
        is_unread = bool(raw) and raw != b"null" and has_other_form and (bool(stored) or not chat)
        is_unread |= bool(listed) and not names and moment(chat.get("lastUpdatedAt")) < clock.now() - _SETTLED_MS
        if is_unread or (names and (count(chat.get("_v")) > _LATEST_VERSION or any(map(is_newer, latest.values())))):
            names, lines["format"] = [*names, "format"], ChatLine("unknown", "format")
        if not names:
            return {}
        parent = string(fields(chat.get("subagentInfo")).get("parentComposerId"))
        folders = self._places.of(session, chat) or self._places.of(parent, self._value(f"{_CHAT}:{parent}"))
        first = heading("cursor", session, moment(chat.get("createdAt")), string(chat.get("name")), folders, parent)
        self._lines = {line.id: line for line in first} | lines
        order = [*(line.id for line in first), *names]
        return {name: self._lines[name].version() if name in self._lines else stored[name] for name in order}

    def _with_old_calls(self, chat: dict[str, Any], inline: dict[str, Any]) -> dict[str, Any]:
        """While messages stood inside their chat, their calls stood apart."""
        for capability in objects(chat.get("capabilities")) if inline else ():
            calls = fields(parsed(fields(capability.get("data")).get("bubbleDataMap")))
            inline = inline | {name: {"toolFormerData": calls[name]} | inline[name] for name in calls.keys() & inline}
        return inline

    def row(self, session: str, row: str, *, is_update: bool) -> Row | None:
        if row in self._lines:
            return Row(self._lines[row].record())
        raw = self._raw(f"{_BUBBLE}:{session}:{row}")
        return Row(line_of(row, fields(parsed(raw)), self._model).record()) if raw and raw != b"null" else None

    def folders(self, session: str) -> list[str]:
        return self._lines[session].folders if session in self._lines else []
