"""SQLite with one writer, any number of readers, and numbered migrations."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from mmwd.errors import DiskFullError, MmwdError
from mmwd.texts import tr

_BUSY_TIMEOUT_S = 60
_IDLE_READERS = 4
_KEPT_LOG_BYTES = 4 << 20


class Database:
    def __init__(self, path: Path, schemas: Mapping[str, Sequence[str]], *, durable: bool = True) -> None:
        """`durable=False` may lose the last commits to a power cut, but never to a crash."""
        self.path = path
        self._lock = threading.RLock()
        self._owner: int | None = None
        self._readers: list[sqlite3.Connection] = []
        path.touch(0o600)
        with self._explained():
            self._writer = self._connect()
            self._writer.executescript(
                "PRAGMA page_size=8192; PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON;"
                f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'};"
                f"PRAGMA journal_size_limit={_KEPT_LOG_BYTES};"
            )
        for part, migrations in schemas.items():
            self._migrate(part, migrations)

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self.path, _BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False)

    def _migrate(self, part: str, migrations: Sequence[str]) -> None:
        self.run("CREATE TABLE IF NOT EXISTS formats (part TEXT PRIMARY KEY, version INTEGER NOT NULL)")
        with self.transaction():
            version = self.value("SELECT version FROM formats WHERE part = ?", part) or 0
            if version > len(migrations):
                raise MmwdError(
                    tr(
                        "{path} was written by a newer mmwd (format {version}). Upgrade mmwd.",
                        path=self.path,
                        version=version,
                    )
                )
            for number, script in enumerate(migrations[version:], version + 1):
                for statement in filter(str.strip, script.split(";")):
                    self.run(statement)
                self.run(
                    "INSERT INTO formats VALUES (?, ?) ON CONFLICT (part) DO UPDATE SET version = ?",
                    part,
                    number,
                    number,
                )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorname", "")
            if code in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE"):
                raise DiskFullError(str(self.path)) from error
            if code in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                raise MmwdError(
                    tr("{path} is damaged. Put a backup in its place, or move it away to start again.", path=self.path)
                ) from error
            raise

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """A nested transaction is part of the outer one."""
        with self._lock:
            if self._owner is not None:
                yield
                return
            with self._explained():
                self._writer.execute("BEGIN IMMEDIATE")
                self._owner = threading.get_ident()
                try:
                    yield
                    self._writer.commit()
                finally:
                    self._owner = None
                    self._writer.rollback()

    def run(self, sql: str, *arguments: object) -> int:
        with self.transaction():
            return self._writer.execute(sql, arguments).rowcount

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self.transaction():
            self._writer.executemany(sql, rows)

    def rows(self, sql: str, *arguments: object) -> list[Any]:
        if self._owner == threading.get_ident():
            return self._writer.execute(sql, arguments).fetchall()
        try:
            reader = self._readers.pop()
        except IndexError:
            reader = self._connect()
        try:
            return reader.execute(sql, arguments).fetchall()
        finally:
            if len(self._readers) < _IDLE_READERS:
                self._readers.append(reader)

    def row(self, sql: str, *arguments: object) -> Any:
        rows = self.rows(sql, *arguments)
        return rows[0] if rows else None

    def value(self, sql: str, *arguments: object) -> Any:
        rows = self.rows(sql, *arguments)
        return rows[0][0] if rows else None

    def drop_log(self) -> bool:
        """Empty the write-ahead log, which may hold erased bytes. False if a reader was in the way."""
        with self._lock, self._explained():
            return not self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def copy_to(self, path: Path) -> None:
        """A consistent copy, made while others go on writing."""
        with self._explained(), closing(self._connect()) as source, closing(sqlite3.connect(path)) as target:
            source.backup(target)

    def close(self) -> None:
        with self._lock:
            for connection in (*self._readers, self._writer):
                connection.close()
            self._readers.clear()


def placeholders(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))
