"""The sessions and notes that were left out: where they worked, and which verdicts have caught them."""

from typing import NamedTuple

import msgspec

from mmwd.memory.store.model import Folder
from mmwd.memory.store.projects.paths import unseen_folder
from mmwd.memory.store.sql.database import Database, Migration


class LeftOut(NamedTuple):
    folders: tuple[Folder, ...] = ()
    verdicts: tuple[str, ...] = ()


def _upgrade_from_format_1(db: Database) -> None:
    """It kept an excluded session's folders with its cursor, and took no Windows path for a folder."""
    for (body,) in db.rows("SELECT body FROM cursors WHERE state = 'excluded'"):
        cursor = msgspec.msgpack.decode(body)
        folders = tuple(unseen_folder(path, "") for path in cursor["folders"])
        LeftOuts(db).put("/".join(cursor["stream"][:2]), LeftOut(folders))
    unplaced = "SELECT session FROM sessions WHERE session NOT IN (SELECT session FROM session_checkouts)"
    db.run(f"DELETE FROM cursors WHERE session IN ({unplaced})")
    db.run("INSERT INTO unlocated SELECT client, session FROM sessions")


SCHEMA: list[Migration] = [
    """
    CREATE TABLE left_out (subject TEXT PRIMARY KEY, body BLOB NOT NULL);
    CREATE TABLE unlocated (client TEXT NOT NULL, session TEXT NOT NULL);
    """,
    _upgrade_from_format_1,
]

_decode = msgspec.msgpack.Decoder(LeftOut).decode


class LeftOuts:
    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, subject: str) -> LeftOut:
        body = self._db.value("SELECT body FROM left_out WHERE subject = ?", subject)
        return _decode(body) if body else LeftOut()

    def all(self) -> dict[str, LeftOut]:
        return {subject: _decode(body) for subject, body in self._db.rows("SELECT subject, body FROM left_out")}

    def put(self, subject: str, left_out: LeftOut) -> None:
        self._db.run("INSERT OR REPLACE INTO left_out VALUES (?, ?)", subject, msgspec.msgpack.encode(left_out))

    def unlocated(self) -> list[tuple[str, str]]:
        """Sessions from format 1, whose folders have yet to be looked for on the disk."""
        return self._db.rows("SELECT client, session FROM unlocated")

    def mark_located(self) -> None:
        self._db.run("DELETE FROM unlocated")
