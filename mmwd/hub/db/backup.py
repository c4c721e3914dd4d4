"""A whole hub, copied: to a backup, back from one, and from SQLite to PostgreSQL. A backup is always a SQLite file."""

import shutil
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from mmwd.errors import MmwdError, UsageError
from mmwd.files import new_private_file
from mmwd.hub.db.carrying_over import carry_over
from mmwd.hub.db.checking import check_everything
from mmwd.hub.db.storage import (
    LINEAGE_FILE,
    SCHEMAS,
    SQLITE_FILE,
    Storage,
    database_url,
    lock_folder,
    open_postgres,
    require_one_database,
)
from mmwd.hub.team.shares import Shares
from mmwd.memory.repair.rebuilding import close_incident
from mmwd.memory.store.sql.database import Database, placeholders
from mmwd.memory.store.sql.guarded import suspect_mark
from mmwd.memory.store.sql.spare import remove_database, spare_path
from mmwd.memory.store.sql.sqlite import Sqlite
from mmwd.texts import tr


def _copy(source: Database, target: Database, tables: Sequence[str]) -> None:
    for table, pages in source.dump(tables):
        for page in pages:
            target.run_many(f"INSERT INTO {table} VALUES ({placeholders(page[0])})", page)


def back_up(storage: Storage, target: Path) -> None:
    sum(check_everything(storage))  # A backup must not hide damage.
    with new_private_file(target) as partial, closing(Sqlite(partial, SCHEMAS, durable=False)) as copy:
        _copy(storage.db, copy, copy.tables())


def _load_into_postgres(file: Path, *, replaces: bool) -> str:
    """All or nothing. Gives the database's lineage."""
    with closing(open_postgres()) as target, closing(Sqlite(file, SCHEMAS)) as source, target.transaction():
        target.shut_out_replicas()
        if not replaces and target.row("SELECT 1 FROM accounts LIMIT 1"):
            raise MmwdError(tr("{place} holds accounts already. Give an empty database.", place=target.place))
        target.run(f"TRUNCATE {', '.join(source.tables())}")
        _copy(source, target, source.tables())
        target.run(f"ANALYZE {', '.join(source.tables())}")
        return target.lineage()


def restore(backup: Path, folder: Path) -> None:
    with lock_folder(folder):
        require_one_database(folder)
        staged = folder / "restoring.db"
        try:
            staged.touch(0o600)
            shutil.copyfile(backup, staged)
            with closing(sqlite3.connect(staged)) as copy:
                copy.execute("SELECT count(*) FROM accounts")
                if (fault := copy.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
                    raise sqlite3.DatabaseError(fault[:100])
            with closing(Sqlite(staged, SCHEMAS, durable=False)) as restored:
                restored.run("PRAGMA user_version=0")  # Even a copy of the hub's own file is to be a new database.
                Shares(restored).end_all()  # Only the present database knows which of them still stand.
                if database_url() or (folder / SQLITE_FILE).exists() or spare_path(folder / SQLITE_FILE).exists():
                    with closing(Storage(folder, is_owner=True).db) as present:
                        carry_over(present, restored)
            if database_url():
                _load_into_postgres(staged, replaces=True)
                return
            for leftover in ("-wal", "-shm"):
                (folder / f"{SQLITE_FILE}{leftover}").unlink(missing_ok=True)
            shutil.rmtree(folder / "index", ignore_errors=True)
            staged.replace(folder / SQLITE_FILE)
            suspect_mark(folder / SQLITE_FILE).unlink(missing_ok=True)
            close_incident(folder / SQLITE_FILE)
        except sqlite3.DatabaseError as error:
            raise MmwdError(
                tr(
                    "{backup} is not a whole backup of a hub ({error}). Nothing was changed.",
                    backup=backup,
                    error=error,
                )
            ) from error
        finally:
            remove_database(staged)


def migrate(folder: Path) -> Path:
    """Ids and change numbers stay, so devices go on where they were. Gives the SQLite file's new name."""
    if not database_url():
        raise UsageError(tr("Set MMW_HUB_DATABASE_URL to the PostgreSQL database that the hub should move to."))
    if not (file := folder / SQLITE_FILE).exists():
        raise UsageError(tr("There is no hub in {data_folder}. Set MMW_HUB_DATA to its folder.", data_folder=folder))
    with lock_folder(folder):
        (folder / LINEAGE_FILE).write_text(_load_into_postgres(file, replaces=False))
        remove_database(spare_path(file))
        return file.rename(folder / "before-postgres.db")
