"""Read an editor's SQLite database without ever making the editor wait.

With a write-ahead log, a reader stops no writer, and holds back a checkpoint only while one statement runs. With a
rollback journal any reader's lock would stop a commit. So no lock is taken there, and an answer counts only if the
file did not change meanwhile.
"""

import os
import sqlite3
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from mmwd.errors import MmwdError
from mmwd.texts import tr

_PATIENCE_S = 1
_PAUSE_S = 0.01
_LOGGED, _MID_WRITE = "logged", "mid-write"


def write_times(database: str) -> tuple[int, ...]:
    """In nanoseconds, of it and of its log, after a 0."""
    times = [0]
    with suppress(OSError):
        for file in (database, f"{database}-wal"):
            times.append(os.stat(file).st_mtime_ns)
    return tuple(times)


class EditorDatabase:
    def __init__(self, path: str) -> None:
        self._path = os.path.realpath(path)
        self._db: sqlite3.Connection | None = None
        self._opened: object = None

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = self._opened = None

    def _state(self) -> object:
        if os.access(f"{self._path}-wal", os.F_OK):
            return _LOGGED
        with suppress(FileNotFoundError):
            if os.stat(f"{self._path}-journal").st_size:
                return _MID_WRITE
        found = os.stat(self._path)
        return found.st_ino, found.st_size, found.st_mtime_ns

    def _connection(self, state: object) -> sqlite3.Connection:
        if not self._db or state != self._opened:
            self.close()
            address = f"{Path(self._path).as_uri()}?mode=ro&immutable={state != _LOGGED:d}"
            self._db, self._opened = (
                sqlite3.connect(address, uri=True, timeout=_PATIENCE_S, isolation_level=None),
                state,
            )
            self._db.text_factory = bytes
        return self._db

    def rows(self, sql: str, *arguments: object) -> list[Any]:
        """Texts come as bytes."""
        deadline = time.monotonic() + _PATIENCE_S
        while True:
            if (state := self._state()) != _MID_WRITE:
                try:
                    rows = self._connection(state).execute(sql, arguments).fetchall()
                    if state == _LOGGED or self._state() == state:
                        return rows
                except sqlite3.Error as error:
                    if self._state() == state:
                        reason = tr(
                            "SQLite cannot read it ({error}). If the editor itself can, upgrade mmwd.", error=error
                        )
                        raise MmwdError(reason) from error
            if time.monotonic() > deadline:
                raise MmwdError(tr("The editor is writing to it, or stopped in the middle. It will be read again."))
            time.sleep(_PAUSE_S)
