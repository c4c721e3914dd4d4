"""PostgreSQL, which any number of hub processes may share."""

import atexit
import hashlib
import logging
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, lru_cache, partial
from itertools import count
from typing import Any

import psycopg
from psycopg.adapt import AdaptersMap
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.numeric import Int8BinaryDumper
from psycopg_pool import ConnectionPool, PoolTimeout

from mmwd.errors import DiskFullError, MmwdError, UsageError
from mmwd.hub.refusals import DatabaseDownError, UnstorableError
from mmwd.memory.store.sql.database import Database, Schemas, Table
from mmwd.texts import tr

Connection = psycopg.Connection[Any]
CONNECTIONS = 20
_PATIENCE_S = 3
_DUMP_PAGE = 100
_CHANNEL = "mmw_hub"
# A frozen replica must not hold a memory for ever, and a dead server is noticed in half a minute.
_SESSION = "SET idle_in_transaction_session_timeout = '2min'; SET client_min_messages = warning"
_DEFAULTS = {"connect_timeout": 5, "keepalives_idle": 15, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
_TYPES = {"BLOB": "BYTEA", "TEXT": 'TEXT COLLATE "C"'}  # Text sorts by its bytes, as in SQLite.

logging.getLogger("psycopg").setLevel(logging.CRITICAL)  # Its lines would break the log's format.


@lru_cache(1024)
def _numbered(sql: str) -> bytes:
    numbers = count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql).encode()


def _lock_number(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest()) >> 1


def _locking(scope: str) -> bytes:
    return f"SELECT pg_advisory_xact_lock({_lock_number(scope)})".encode()


@cache
def _adapters() -> AdaptersMap:
    """Flags are stored as numbers, and one size of number lets a prepared query serve every value."""
    adapters = AdaptersMap(psycopg.adapters)
    for kind in (int, bool):
        adapters.register_dumper(kind, Int8BinaryDumper)
    return adapters


def _configure(connection: Connection) -> None:
    connection.execute(_SESSION, prepare=False)


class _Held(threading.local):
    """A thread's transaction."""

    cursor: psycopg.Cursor[Any] | None = None
    scopes: set[str]


class Postgres(Database):
    def __init__(self, url: str, schemas: Schemas) -> None:
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:  # Its message would quote the password.
            raise UsageError(
                tr("MMW_HUB_DATABASE_URL is not understood. Write it like postgresql://user:password@host/database.")
            ) from None
        self.place = f"PostgreSQL ({given.get('host', 'localhost')}/{given.get('dbname', '')})"
        self._settings: dict[str, Any] = {"application_name": "mmw-hub", **_DEFAULTS, **given}
        self._settings |= {"autocommit": True, "client_encoding": "UTF8", "context": _adapters()}
        self._held = _Held()
        self._pool: ConnectionPool[Connection] = ConnectionPool(
            kwargs=self._settings | {"cursor_factory": psycopg.RawCursor, "prepare_threshold": 1},
            configure=_configure,
            min_size=1,
            max_size=CONNECTIONS,
            timeout=_PATIENCE_S,
            reconnect_timeout=1,  # A longer back-off would keep the hub down after the server is back.
            open=False,
        )
        try:
            psycopg.connect(**self._settings).close()  # The pool would not say why it cannot.
            self._pool.open()
            atexit.register(self.close)  # Or its threads hold up the exit.
            self._migrate(schemas)
        except psycopg.Error as error:
            cause = " ".join(str(error).partition("\n")[0].split())
            raise MmwdError(
                tr("Cannot use {place}: {cause}. Check MMW_HUB_DATABASE_URL.", place=self.place, cause=cause)
            ) from error

    def _explain(self, error: psycopg.Error) -> Exception:
        if isinstance(error, psycopg.errors.DiskFull):
            return DiskFullError(self.place)
        if isinstance(error, psycopg.DataError | psycopg.errors.ProgramLimitExceeded):
            return UnstorableError()
        if isinstance(error, psycopg.OperationalError | psycopg.errors.ReadOnlySqlTransaction):
            if not isinstance(error, PoolTimeout):
                self._pool.drain()  # The other connections have most likely gone the same way.
            return DatabaseDownError()
        return error

    @contextmanager
    def _cursor(self) -> Iterator[psycopg.Cursor[Any]]:
        try:
            if self._held.cursor:
                yield self._held.cursor
                return
            connection = self._pool.getconn()
            try:
                yield connection.cursor()
            finally:
                self._pool.putconn(connection)  # It rolls back what was not committed.
        except psycopg.Error as error:
            explained = self._explain(error)
            raise explained from (None if explained is error else error)

    @contextmanager
    def transaction(self, scope: str = "") -> Iterator[None]:
        held = self._held
        if held.cursor:
            if scope not in held.scopes:
                with self._cursor() as cursor:
                    cursor.execute(_locking(scope), prepare=False)
                held.scopes.add(scope)
            yield
            return
        with self._cursor() as cursor:
            cursor.execute(b"BEGIN ISOLATION LEVEL READ COMMITTED; " + _locking(scope), prepare=False)
            held.cursor, held.scopes = cursor, {scope}
            try:
                yield
            finally:
                held.cursor = None
            # After a failed statement, PostgreSQL answers a commit by rolling back, with no error.
            if cursor.execute(b"COMMIT", prepare=False).statusmessage != "COMMIT":
                raise DatabaseDownError

    def run(self, sql: str, *arguments: object) -> int:
        with self._cursor() as cursor:
            return cursor.execute(_numbered(sql), arguments).rowcount

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self._cursor() as cursor:
            cursor.executemany(_numbered(sql), rows)

    def rows(self, sql: str, *arguments: object) -> list[Any]:
        with self._cursor() as cursor:
            return cursor.execute(_numbered(sql), arguments, binary=True).fetchall()

    def _define(self, statement: str) -> None:
        self.run(re.sub(r"\b(BLOB|TEXT)\b", lambda found: _TYPES[found[0]], statement))

    def dump(self, tables: Sequence[str]) -> Iterator[Table]:
        with self._connection() as reader:
            reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
            for table in tables:
                with reader.cursor("dump", binary=True) as cursor:
                    cursor.execute(f"SELECT * FROM {table}".encode())
                    yield table, iter(partial(cursor.fetchmany, _DUMP_PAGE), [])

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        """For what lasts, and so should not take from the pool."""
        try:
            with psycopg.connect(**self._settings) as connection:
                yield connection
        except psycopg.OperationalError as error:
            raise DatabaseDownError from error

    @contextmanager
    def alone(self, work: str) -> Iterator[bool]:
        number = _lock_number(f"work {work}")
        with self._cursor() as cursor:
            is_mine = cursor.execute("SELECT pg_try_advisory_lock($1)", [number]).fetchall()[0][0]
            try:
                yield is_mine
            finally:
                with suppress(psycopg.OperationalError):  # A lost connection has let go of it too.
                    cursor.execute("SELECT pg_advisory_unlock_all()")

    def announce(self, message: str) -> None:
        self.run("SELECT pg_notify(?, ?)", _CHANNEL, message)

    @contextmanager
    def listening(self) -> Iterator[Iterator[str]]:
        """All that is announced from now on. While it lasts, this process counts as a running replica."""
        with self._connection() as listener:
            listener.execute(f"SELECT pg_advisory_lock_shared({_lock_number('replicas')}); LISTEN {_CHANNEL}".encode())
            yield (each.payload for each in listener.notifies())

    def shut_out_replicas(self) -> None:
        """Until the transaction ends."""
        if not self.value("SELECT pg_try_advisory_xact_lock(?)", _lock_number("replicas")):
            raise MmwdError(tr("A hub is running on {folder}. Stop it first.", folder=self.place))

    def lineage(self) -> str:
        """Changes with any restore or failover, after which a change's number may have been used twice."""
        timeline = "left(pg_walfile_name(pg_current_wal_lsn()), 8)"
        sql = f"SELECT concat_ws('-', system_identifier, {timeline}, pg_relation_filenode('memories'))"
        return str(self.value(f"{sql} FROM pg_control_system()"))

    def close(self) -> None:
        self._pool.close()
