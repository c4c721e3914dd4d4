"""What a memory needs of a database. Queries are written once, with `?` parameters, for every kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from mmwd.errors import MmwdError
from mmwd.texts import tr

Migration = str | Callable[["Database"], None]
Schemas = Mapping[str, Sequence[Migration]]  # Each part's migrations, in order.
Table = tuple[str, Iterator[list[Any]]]  # Its name, and its rows a page at a time.


class Database(ABC):
    place: str  # For messages, so it holds no password.

    @abstractmethod
    def transaction(self, scope: str = "") -> AbstractContextManager[None]:
        """Transactions of one scope, such as a memory, run one at a time. A nested one is part of the outer one."""

    @abstractmethod
    def run(self, sql: str, *arguments: object) -> int: ...

    @abstractmethod
    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None: ...

    @abstractmethod
    def rows(self, sql: str, *arguments: object) -> list[Any]: ...

    @abstractmethod
    def dump(self, tables: Sequence[str]) -> Iterator[Table]:
        """As they were at one moment, while others go on writing."""

    @abstractmethod
    def close(self) -> None: ...

    def row(self, sql: str, *arguments: object) -> Any:
        rows = self.rows(sql, *arguments)
        return rows[0] if rows else None

    def value(self, sql: str, *arguments: object) -> Any:
        rows = self.rows(sql, *arguments)
        return rows[0][0] if rows else None

    def check(self) -> Iterator[int]:
        """Look for damage, a step at a time. Gives the cost of each step in bytes, and raises DamagedError."""
        return iter(())

    def is_suspect(self) -> bool:
        """Whether damage has been met, so that the file should be opened anew."""
        return False

    def drop_cache(self) -> None:  # noqa: B027
        """Give back the memory that holds pages."""

    def drop_log(self) -> bool:
        """Empty a log of our own that may hold erased bytes. False if a reader was in the way."""
        return True

    def announce(self, message: str) -> None:  # noqa: B027
        """Tell any replicas, once the transaction commits."""

    def alone(self, work: str) -> AbstractContextManager[bool]:
        """Whether this process may do some background work, which no replica then does meanwhile."""
        return nullcontext(True)

    def _define(self, statement: str) -> None:
        self.run(statement)

    def _apply(self, migration: Migration) -> None:
        if callable(migration):
            migration(self)
        else:
            for statement in filter(str.strip, migration.split(";")):
                self._define(statement)

    def _migrate(self, schemas: Schemas) -> None:
        """All or nothing, and by one process at a time."""
        with self.transaction("formats"):
            self._define("CREATE TABLE IF NOT EXISTS formats (part TEXT PRIMARY KEY, version INTEGER NOT NULL)")
            versions = dict(self.rows("SELECT part, version FROM formats"))
            for part, migrations in schemas.items():
                version = versions.get(part, 0)
                if version > len(migrations):
                    raise MmwdError(
                        tr(
                            "{path} was written by a newer mmwd (format {version}). Upgrade mmwd.",
                            path=self.place,
                            version=version,
                        )
                    )
                if version < len(migrations):
                    for migration in migrations[version:]:
                        self._apply(migration)
                    sql = (
                        "INSERT INTO formats VALUES (?, ?) ON CONFLICT (part) DO UPDATE SET version = excluded.version"
                    )
                    self.run(sql, part, len(migrations))


def placeholders(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))
