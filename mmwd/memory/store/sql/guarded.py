"""SQLite for what must not be lost: it keeps a spare, and notices when it no longer agrees with it.

Triggers of this connection log which rows change, and after each commit those rows are copied to the spare. A change
that anything else makes to the file is therefore damage.
"""

import fcntl
import secrets
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from mmwd.errors import DamagedError, DiskFullError
from mmwd.memory.store.sql.database import Schemas
from mmwd.memory.store.sql.spare import Sealed, Spare, Stamp, remove_database, spare_path
from mmwd.memory.store.sql.sqlite import PAGE_BYTES, Sqlite

T = TypeVar("T")
# Frames have checksums of their own, and nothing is lost with the others.
UNSPARED = ("frames", "cursor_rows", "witnesses", "attempts")
_LOG = {"changes": ["CREATE TABLE changes (number INTEGER PRIMARY KEY, name TEXT NOT NULL, id INTEGER NOT NULL)"]}
_EVENTS = {"INSERT": "NEW", "UPDATE": "NEW", "DELETE": "OLD"}
_KEPT_CHANGES = 500
_ROWS_AT_ONCE, _ROW_COST = 200, 5000
_LAST_ID = (1 << 63) - 1


def suspect_mark(path: Path) -> Path:
    return Path(f"{path}-suspect")


class GuardedSqlite(Sqlite):
    def __init__(self, path: Path, schemas: Schemas, *, durable: bool = True) -> None:
        """Commits that are not durable reach the spare later, since it must never be ahead."""
        self.path, self.place, self._is_durable = path, str(path), durable
        self._turn, self._turns_taken = Path(f"{path}-lock").open("ab"), 0  # noqa: SIM115
        self._spare: Spare | None = None
        self._stamp: Stamp | None = None
        try:
            if not (path.exists() and path.stat().st_size) and spare_path(path).exists() and self._known():
                raise self._damaged()  # Opening it would delete its log, which may hold the latest frames.
            super().__init__(path, {**schemas, **_LOG}, durable=durable)
        except BaseException:
            self.close()
            raise
        self._file = path.stat().st_ino

    def _damaged(self) -> DamagedError:
        with suppress(OSError):
            suspect_mark(self.path).touch(0o600)
        return super()._damaged()

    def is_suspect(self) -> bool:
        return suspect_mark(self.path).exists()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Before 3.51.3, SQLite can lose a commit if another process writes while it checkpoints."""
        with self._lock:
            if not self._turns_taken:
                fcntl.flock(self._turn, fcntl.LOCK_EX)
            self._turns_taken += 1
            try:
                yield
            finally:
                self._turns_taken -= 1
                if not self._turns_taken:
                    fcntl.flock(self._turn, fcntl.LOCK_UN)

    @contextmanager
    def transaction(self, scope: str = "") -> Iterator[None]:
        with self._alone():
            is_outermost, before = self._owner is None, self._writer.total_changes
            with super().transaction(scope):
                yield
            if is_outermost and self._is_durable and self._stamp and self._writer.total_changes != before:
                with suppress(DiskFullError):  # It catches up when there is room.
                    self._with_spare(self._catch_up)

    def _with_spare(self, work: Callable[[Spare], T]) -> T:
        """A spare that is damaged or gone is made again."""
        try:
            if not (self._spare and self._spare.is_in_place()):
                self._close_spare()
                self._spare = Spare(self.path)
            return work(self._spare)
        except (DamagedError, sqlite3.DatabaseError) as error:
            if self.is_suspect() or getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                raise
        self._close_spare()
        remove_database(spare_path(self.path))
        self._spare = Spare(self.path)
        return work(self._spare)

    def _close_spare(self) -> None:
        if self._spare:
            self._spare.close()
            self._spare = None

    def _known(self) -> Stamp | None:
        return self._with_spare(Spare.stamp)

    def _own_stamp(self) -> Stamp:
        schema = self.rows("SELECT name, sql FROM sqlite_master WHERE name != 'sqlite_stat1' ORDER BY name")
        names = {name for name, _ in schema}
        formats = self.rows("SELECT * FROM formats ORDER BY part") if "formats" in names else []
        through = self.value("SELECT max(number) FROM changes") if "changes" in names else 0
        return Stamp(self.value("PRAGMA user_version"), zlib.crc32(repr((schema, formats)).encode()), through or 0)

    def _migrate(self, schemas: Schemas) -> None:
        with self._alone(), self._explained():
            known, found = self._known(), self._own_stamp()
            is_same = known and known.lineage == found.lineage
            if known and is_same and (known.schema != found.schema or known.through > found.through):
                raise self._damaged()
            super()._migrate(schemas)
            if not self._pragma("auto_vacuum"):  # Format 1 could not give space back.
                with suppress(DiskFullError), self._explained():
                    self._writer.executescript("PRAGMA auto_vacuum=INCREMENTAL; VACUUM; PRAGMA user_version=0")
                    self._checkpoint()
            if not self._pragma("user_version"):
                self.run(f"PRAGMA user_version={secrets.randbits(30) + 1}")
            self._writer.executescript("PRAGMA temp_store=MEMORY; PRAGMA recursive_triggers=ON")
            for table in self._spared():
                for event, row in _EVENTS.items():
                    logging = f"INSERT INTO changes (name, id) VALUES ('{table}', {row}.rowid)"
                    self._writer.execute(
                        f"CREATE TEMP TRIGGER {table}_{event} AFTER {event} ON {table} BEGIN {logging}; END"
                    )
            self._stamp = self._own_stamp()
            with suppress(DiskFullError):
                if self._is_durable:
                    self._with_spare(self._catch_up)

    def _spared(self) -> list[str]:
        return ["formats", *(table for table in self.tables() if table not in UNSPARED)]

    def _between(self, table: str, low: int, high: int = _LAST_ID) -> list[Sealed]:
        sql = f"SELECT rowid, * FROM {table} WHERE rowid BETWEEN ? AND ? ORDER BY rowid LIMIT {_ROWS_AT_ONCE}"
        with self._explained():
            return [Sealed(table, row[0], list(row[1:])) for row in self._writer.execute(sql, (low, high))]

    def _everything(self) -> Iterator[Sealed]:
        for table in self._spared():
            page = self._between(table, -_LAST_ID)
            while page:
                yield from page
                page = self._between(table, page[-1].id + 1)

    def _catch_up(self, spare: Spare) -> None:
        assert self._stamp
        known = spare.stamp()
        with self._explained():
            sql = "SELECT (SELECT min(number) FROM changes), (SELECT max(number) FROM changes)"
            first, last = self._writer.execute(sql).fetchall()[0]
            sql = "SELECT DISTINCT name, id FROM changes WHERE number > ?"
            changed = self._writer.execute(sql, [known.through if known else _LAST_ID]).fetchall()
        stamp = self._stamp._replace(through=last or 0)
        if not known or known[:2] != stamp[:2] or known.through < (first or 0) - 1:
            spare.put(stamp, self._everything(), replaces_all=True)
        elif known.through > stamp.through:
            raise self._damaged()
        elif changed:
            spare.put(stamp, ((self._between(name, id, id) or [Sealed(name, id, ())])[0] for name, id in changed))
        if first and last - first > 2 * _KEPT_CHANGES:  # Some stay, in case a power cut takes the spare's last commits.
            with super().transaction(), self._explained():
                self._writer.execute("DELETE FROM changes WHERE number < ?", [last - _KEPT_CHANGES])

    def drop_log(self) -> bool:
        with self._alone():
            if not super().drop_log():
                return False
            self._with_spare(self._catch_up)
            return self._with_spare(Spare.drop_log)

    def _compare(self, table: str, low: int, spare: Spare) -> list[Sealed]:
        self._catch_up(spare)
        own = self._between(table, low)
        copies = spare.between(table, low, own[-1].id if len(own) == _ROWS_AT_ONCE else _LAST_ID)
        if own != copies:
            list(spare.check())
            raise self._damaged()
        return own

    def check(self) -> Iterator[int]:
        if not self.path.exists() or self.path.stat().st_ino != self._file or self.path.stat().st_size % PAGE_BYTES:
            raise self._damaged()
        self.drop_cache()  # Or a page would be read from memory, as it was before it was damaged.
        for table in self._spared():
            low, page = -_LAST_ID, None
            while page is None or len(page) == _ROWS_AT_ONCE:
                with self._alone():
                    page = self._with_spare(partial(self._compare, table, low))
                low = page[-1].id + 1 if page else low
                yield len(page) * _ROW_COST
        yield from super().check()

    def rescue(self, target: Path) -> None:
        """A file that was deleted can still be read through the connection that holds it open."""
        if not self.path.exists():
            with self._lock, suppress(sqlite3.DatabaseError):
                self._writer.execute("VACUUM INTO ?", [str(target)])

    def close(self) -> None:
        self._close_spare()
        if hasattr(self, "_writer"):
            super().close()
        self._turn.close()
