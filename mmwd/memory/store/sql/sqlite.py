"""SQLite, with one writer and any number of readers."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from mmwd.errors import DiskFullError, MmwdError
from mmwd.memory.store.sql.database import Database, Schemas, Table
from mmwd.texts import tr

_BUSY_TIMEOUT_S = 60
_IDLE_READERS = 4
_PAGE_BYTES = 8192
_CHECKPOINT_BYTES = 4 << 20
_KEPT_LOG_BYTES = 6 << 20  # More than a checkpoint's worth, or the log would be cut and grown again each time.
_DUMP_PAGE = 100


class Sqlite(Database):
    def __init__(self, path: Path | None, schemas: Schemas, *, durable: bool = True) -> None:
        """With no path it is in RAM. `durable=False` may lose the last commits to a power cut, but never to a crash."""
        self._is_in_ram, self.place = path is None, str(path or ":memory:")
        self._lock = threading.RLock()
        self._owner: int | None = None
        self._readers: list[sqlite3.Connection] = []
        if path:
            path.touch(0o600)
        with self._explained():
            self._writer = self._connect()
            self._writer.executescript(
                f"PRAGMA page_size={_PAGE_BYTES}; PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON;"
                f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'};"
                f"PRAGMA journal_size_limit={_KEPT_LOG_BYTES};"
                f"PRAGMA wal_autocheckpoint={_CHECKPOINT_BYTES // _PAGE_BYTES};"
            )
        self._migrate(schemas)

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self.place, _BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorname", "")
            if code in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE"):
                raise DiskFullError(self.place) from error
            if code in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                raise MmwdError(
                    tr("{path} is damaged. Put a backup in its place, or move it away to start again.", path=self.place)
                ) from error
            raise

    @contextmanager
    def transaction(self, scope: str = "") -> Iterator[None]:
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
        if self._is_in_ram or self._owner == threading.get_ident():
            with self._lock:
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

    def drop_log(self) -> bool:
        with self._lock, self._explained():
            return not self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def fault(self) -> str:
        """What SQLite finds wrong with the file, if anything."""
        return "" if (found := self.value("PRAGMA quick_check")) == "ok" else str(found)[:200]

    def tables(self) -> list[str]:
        return [
            row[0] for row in self.rows("SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'formats'")
        ]

    def dump(self, tables: Sequence[str]) -> Iterator[Table]:
        with self._explained(), closing(self._connect()) as reader:
            reader.execute("BEGIN")
            for table in tables:
                yield table, iter(partial(reader.execute(f"SELECT * FROM {table}").fetchmany, _DUMP_PAGE), [])

    def close(self) -> None:
        with self._lock:
            for connection in (*self._readers, self._writer):
                connection.close()
            self._readers.clear()
