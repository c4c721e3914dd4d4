"""Build a sound database from what is left of a damaged one, its spare, or a backup."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from mmwd.errors import DamagedError
from mmwd.memory.store.entries import Entry
from mmwd.memory.store.frames import Span, well_placed
from mmwd.memory.store.model import Folder
from mmwd.memory.store.sql.carving import carve
from mmwd.memory.store.sql.database import Schemas, placeholders
from mmwd.memory.store.sql.spare import Sealed, Spare, spare_path, unseal
from mmwd.memory.store.sql.sqlite import Sqlite

# They say what a file or the other side holds, and are worked out again.
_CACHES = ("formats", "changes", "frames", "cursors", "cursor_rows", "hub", "hub_branches", "witnesses")
_PROBES = 200
_NUMBERS = ("id", "parent", "fork", "length", "crc", "updated", "written", "seq", "shared", "remote")
# For rows that had no seal to vouch for them.
_UNUSABLE = (
    "DELETE FROM branches WHERE NOT (json_valid(masked) AND fork BETWEEN 0 AND length AND parent < id AND length < "
    "1e11 "
    f"AND {' AND '.join(f'typeof({name}) = typeof(0)' for name in _NUMBERS)})",
    "INSERT OR IGNORE INTO memories (memory) SELECT memory FROM branches UNION SELECT memory FROM entries",
    "UPDATE memories SET seq = max(seq, (SELECT coalesce(max(seq), 0) FROM branches WHERE memory = memories.memory), "
    "(SELECT coalesce(max(seq), 0) FROM entries WHERE memory = memories.memory))",
)
_ORPHANS = "DELETE FROM branches WHERE parent != 0 AND (memory, parent) NOT IN (SELECT memory, id FROM branches)"


class Salvaged(NamedTuple):
    is_complete: bool  # Every row but the frames is known to be there, so whatever is lost can be named.
    manifest: Sequence[Any] = ()  # A backup's.


class _Reader:
    """Whatever SQLite itself can still read."""

    def __init__(self, path: Path) -> None:
        mode = "mode=ro" if Path(f"{path}-wal").exists() and path.exists() and path.stat().st_size else "immutable=1"
        self._uri = f"{path.absolute().as_uri()}?{mode}" if path.exists() else "file::memory:"
        self.has_failed = False

    def rows(self, sql: str, *arguments: object) -> Iterator[list[object]]:
        try:
            with closing(sqlite3.connect(self._uri, uri=True)) as connection:
                connection.execute("PRAGMA writable_schema=ON")  # Or a file that was cut short is refused whole.
                yield from map(list, connection.execute(sql, arguments))
        except (sqlite3.DatabaseError, UnicodeDecodeError):
            self.has_failed = True

    def table(self, name: str) -> Iterator[Sealed]:
        """It goes on past a bad page, with ever longer steps."""
        low, step = 0, 1
        for _ in range(_PROBES):
            had_failed, self.has_failed = self.has_failed, False
            for row_id, *values in self.rows(f"SELECT rowid, * FROM {name} WHERE rowid > ? ORDER BY rowid", low):
                assert isinstance(row_id, int)
                low, step = max(low, row_id), 1
                yield Sealed(name, row_id, values)
            is_done, self.has_failed = not self.has_failed, self.has_failed or had_failed
            if is_done or low > 1 << 40:
                return
            low, step = low + step, step + step // 2 + 1


def _spare_is_whole(source: Path) -> int | None:
    """The last change that it holds, if so."""
    with suppress(DamagedError, sqlite3.DatabaseError):
        if spare_path(source).exists():
            with closing(Spare(source)) as spare:
                for _ in chain(spare.check(), spare.everything()):
                    pass
                return stamp.through if (stamp := spare.stamp()) else None
    return None


def _sealed(path: Path) -> Iterator[Sealed]:
    return filter(None, map(unseal, carve(path)))


def _rows(source: Path, through: int | None, reader: _Reader, tables: Sequence[str]) -> Iterator[Sealed]:
    """The most trustworthy first."""
    if through is None:
        yield from chain(_sealed(spare_path(source)), _sealed(source), *map(reader.table, tables))
        return
    newer = set()
    for name, row_id in reader.rows("SELECT DISTINCT name, id FROM changes WHERE number > ?", through):
        if name in tables and isinstance(row_id, int):
            reader.has_failed = False
            found = list(reader.rows(f"SELECT * FROM {name} WHERE rowid = ?", row_id))
            newer |= set() if reader.has_failed else {(name, row_id)}
            yield from (Sealed(str(name), row_id, values) for values in found)
    yield from (each for each in _sealed(spare_path(source)) if each[:2] not in newer)


def salvage(source: Path, target: Path, schemas: Schemas, also: Sequence[Path] = ()) -> Salvaged:
    """`target` gets the format that the source had. `also` are other files that may hold its frames."""
    reader, through = _Reader(source), _spare_is_whole(source)
    sealed = _sealed(spare_path(source)) if through is not None else chain(_sealed(spare_path(source)), _sealed(source))
    heads = [each for each in sealed if each.table in ("formats", "manifest")]
    manifest = next((each.values for each in heads if each.table == "manifest"), ())
    formats = {each.values[0]: each.values[1] for each in [*reader.table("formats"), *heads] if each.table == "formats"}
    known = {part: steps[: formats[part]] for part, steps in schemas.items() if isinstance(formats.get(part), int)}
    with closing(Sqlite(target, known if "archive" in known else schemas, durable=False)) as db:
        tables = [name for name in db.tables() if name not in _CACHES]
        with db.transaction():
            for part, version in formats.items():  # So that a newer format is refused.
                db.run("UPDATE formats SET version = max(version, ?) WHERE part = ?", version, part)
            for name, _, values in _rows(source, through, reader, () if manifest else tables):
                if name in tables:
                    with suppress(sqlite3.OperationalError):  # It has the wrong number of values.
                        db.run(f"INSERT OR IGNORE INTO {name} VALUES ({placeholders(values)})", *values)
        rows = sum(db.value(f"SELECT count(*) FROM {name}") for name in tables if name != "salt")
        for statement in _UNUSABLE:
            db.run(statement)
        while db.run(_ORPHANS):
            pass
        _take_frames(db, [source, *also])
    is_complete = rows >= manifest[0] if manifest else through is not None or not reader.has_failed
    return Salvaged(is_complete, manifest)


def _frames(files: Sequence[Path]) -> Iterator[tuple[tuple[str, int], Span, Sequence[object]]]:
    for number, row in enumerate(chain.from_iterable(map(carve, files))):
        match row:
            case [str(memory), int(branch), int(start), int(size), int(), bytes()]:
                yield (memory, branch), Span(start, size, number), row


def _take_frames(db: Sqlite, files: Sequence[Path]) -> None:
    """A frame with a garbled key must not take the place of the one that belongs there."""
    spans = defaultdict(list)
    for key, span, _ in _frames(files):
        spans[key].append(span)
    branches = db.rows("SELECT memory, id, fork, length FROM branches")
    chosen = {each.key for memory, id, fork, end in branches for each in well_placed(spans[memory, id], fork, end)}
    for _, span, row in _frames(files):
        if span.key in chosen:
            db.run("INSERT INTO frames VALUES (?, ?, ?, ?, ?, ?)", *row)


def drop_garbled(db: Sqlite) -> list[str]:
    """Of a database in today's format. Gives its memories."""
    for table, column, kind in (("entries", "body", Entry), ("sessions", "folders", tuple[Folder, ...])):
        for row_id, body in db.rows(f"SELECT rowid, {column} FROM {table}"):
            try:
                msgspec.msgpack.decode(body, type=kind)
            except (ValueError, TypeError):
                db.run(f"DELETE FROM {table} WHERE rowid = ?", row_id)
    db.run(
        "INSERT OR IGNORE INTO sessions (memory, client, session, folders, device, started) "
        "SELECT memory, client, session, ?, device, updated FROM branches",
        msgspec.msgpack.encode(()),
    )
    return [memory for (memory,) in db.rows("SELECT memory FROM memories")]
