"""SQLite, with one writer and any number of readers."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from mmwd.errors import DamagedError, DiskFullError
from mmwd.memory.store.sql.database import Database, Schemas, Table

_BUSY_TIMEOUT_S = 60
_IDLE_READERS = 4
PAGE_BYTES = 8192
_CHECKPOINT_BYTES = 4 << 20
_KEPT_LOG_BYTES = 6 << 20  # More than a checkpoint's worth, or the log would be cut and grown again each time.
_DUMP_PAGE = 100
_VACUUM_PAGES = 128  # Each step goes through the log, which a full disk has little room for.
_CHECKPOINT_WAIT_MS = 200  # A backup reads for long, and writers wait meanwhile.
_DAMAGE_CODES = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_IOERR_SHORT_READ", "SQLITE_IOERR_CORRUPTFS")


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
                f"PRAGMA page_size={PAGE_BYTES}; "
                f"{'' if path and path.stat().st_size else 'PRAGMA auto_vacuum=INCREMENTAL;'}"
                "PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON; PRAGMA fullfsync=ON;"
                f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'};"
                f"PRAGMA journal_size_limit={_KEPT_LOG_BYTES};"
                f"PRAGMA wal_autocheckpoint={_CHECKPOINT_BYTES // PAGE_BYTES};"
            )
        self._migrate(schemas)

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self.place, _BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False)

    def _damaged(self) -> DamagedError:
        return DamagedError(self.place)

    def _explain(self, error: Exception) -> Exception:
        code = getattr(error, "sqlite_errorname", "")
        if code in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE"):
            return DiskFullError(self.place)
        is_garbled = isinstance(error, UnicodeDecodeError) or str(error).startswith(("Could not decode", "unsupported"))
        return self._damaged() if is_garbled or code.startswith(_DAMAGE_CODES) else error

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:  # The last, from a message that quotes the file.
            explained = self._explain(error)
            raise explained from (None if explained is error else error)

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
                with self._explained():
                    self._writer.commit()
            finally:
                self._owner = None
                self._writer.rollback()

    def run(self, sql: str, *arguments: object) -> int:
        with self.transaction(), self._explained():
            return self._writer.execute(sql, arguments).rowcount

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self.transaction(), self._explained():
            self._writer.executemany(sql, rows)

    def rows(self, sql: str, *arguments: object) -> list[Any]:
        if self._is_in_ram or self._owner == threading.get_ident():
            with self._lock, self._explained():
                return self._writer.execute(sql, arguments).fetchall()
        try:
            reader = self._readers.pop()
        except IndexError:
            reader = self._connect()
        try:
            return reader.execute(sql, arguments).fetchall()
        except sqlite3.DatabaseError:
            with self._explained():  # Entered only now, since every question comes this way.
                raise
        finally:
            if len(self._readers) < _IDLE_READERS:
                self._readers.append(reader)
            else:
                reader.close()

    def _close_readers(self) -> None:
        with suppress(IndexError):
            while True:
                self._readers.pop().close()

    def drop_cache(self) -> None:
        """Each connection keeps up to 2 MB of pages."""
        with self._lock:
            self._writer.execute("PRAGMA shrink_memory")
        self._close_readers()

    def drop_log(self) -> bool:
        """It also gives the pages that are free back to the file system."""
        with self._lock, self._explained():
            while self._checkpoint():
                if not (self._pragma("auto_vacuum") and self._pragma("freelist_count")):
                    return True
                self._writer.executescript(f"PRAGMA incremental_vacuum({_VACUUM_PAGES})")
            return False

    def _pragma(self, text: str) -> int:
        return int(self._writer.execute(f"PRAGMA {text}").fetchall()[0][0])

    def _checkpoint(self) -> bool:
        self._pragma(f"busy_timeout={_CHECKPOINT_WAIT_MS}")
        try:
            return not self._pragma("wal_checkpoint(TRUNCATE)")
        finally:
            self._pragma(f"busy_timeout={_BUSY_TIMEOUT_S * 1000}")

    def check(self) -> Iterator[int]:
        if self.value("PRAGMA integrity_check(1)") != "ok":
            raise self._damaged()
        yield self.value("PRAGMA page_count") * PAGE_BYTES

    def tables(self) -> list[str]:
        sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT IN ('formats', 'changes')"
        return [row[0] for row in self.rows(sql)]

    def dump(self, tables: Sequence[str]) -> Iterator[Table]:
        with self._explained(), closing(self._connect()) as reader:
            reader.execute("BEGIN")
            for table in tables:
                yield table, iter(partial(reader.execute(f"SELECT * FROM {table}").fetchmany, _DUMP_PAGE), [])

    def close(self) -> None:
        with self._lock:
            self._close_readers()
            self._writer.close()
