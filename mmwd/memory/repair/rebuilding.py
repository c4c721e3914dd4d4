"""Put a sound database in the place of a damaged one, and remember that it happened until a person has been told."""

import shutil
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from mmwd.errors import DamagedError, DiskFullError
from mmwd.files import write_atomically
from mmwd.logs import log
from mmwd.memory.store.sql.database import Schemas
from mmwd.memory.store.sql.guarded import GuardedSqlite, suspect_mark
from mmwd.memory.store.sql.salvage import Salvaged, drop_garbled, salvage
from mmwd.memory.store.sql.spare import remove_database
from mmwd.memory.store.sql.sqlite import Sqlite
from mmwd.memory.store.store import Store
from mmwd.texts import tr


def _beside(path: Path, name: str) -> Path:
    return path.with_name(f"{path.stem}-{name}")


def rescued_file(path: Path) -> Path:
    return _beside(path, "rescued.db")


def make_sound(source: Path, target: Path, schemas: Schemas, also: Sequence[Path] = ()) -> Salvaged:
    """Holes stand for what is lost, and nothing that was erased is back."""
    remove_database(target)
    found = salvage(source, target, schemas, also)
    with closing(Sqlite(target, schemas, durable=False)) as db:
        for memory in drop_garbled(db):
            store = Store(db, memory)
            for branch in store.archive.branches():
                store.archive.set_damage_aside(branch.id)
            store.erase_again()
    return found


def _rebuild(path: Path, schemas: Schemas, indexes: Path) -> None:
    fresh = _beside(path, "new.db")
    try:
        is_complete = make_sound(path, fresh, schemas, [rescued_file(path)]).is_complete
        shutil.rmtree(indexes, ignore_errors=True)
        with suppress(FileNotFoundError):
            if not is_complete:  # Another tool may get more out of it.
                path.replace(_beside(path, "damaged.db"))
        write_atomically(_beside(path, "rebuilt"), [])
        for leftover in (f"{path}-wal", f"{path}-shm", rescued_file(path)):
            Path(leftover).unlink(missing_ok=True)
        fresh.replace(path)
    finally:
        remove_database(fresh)
    suspect_mark(path).unlink(missing_ok=True)
    log("database_rebuilt", "error", path=str(path), is_complete=is_complete)


def open_sound(path: Path, schemas: Schemas, indexes: Path) -> GuardedSqlite:
    """Only for the one process that owns the file."""
    with suppress(DamagedError):
        if not suspect_mark(path).exists():
            return GuardedSqlite(path, schemas)
    with suppress(DiskFullError):  # It stays suspect, and serves what it can until there is room.
        _rebuild(path, schemas, indexes)
    return GuardedSqlite(path, schemas)


def incident(path: Path) -> str:
    """What happened to the file, if nobody has been told yet."""
    if suspect_mark(path).exists():
        return tr("{path} is damaged, and rebuilding it takes as much free space as it does.", path=path)
    if not _beside(path, "rebuilt").exists():
        return ""
    if (kept := _beside(path, "damaged.db")).exists():
        return tr(
            "{path} was damaged, and so was its spare, so some of what it held may be gone with no trace. The old file "
            "is {kept}. Delete it when you no longer need it, since forgetting does not reach it.",
            path=path,
            kept=kept,
        )
    return tr("{path} was damaged or missing, and has been rebuilt from what was sound.", path=path)


def close_incident(path: Path) -> None:
    _beside(path, "rebuilt").unlink(missing_ok=True)
