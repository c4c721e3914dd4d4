"""The hub's data folder: opening it, backing it up, and putting a backup back."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO

from mmwd.errors import MmwdError
from mmwd.files import private_folder, try_lock
from mmwd.hub.accounts import Access, Accounts
from mmwd.hub.audit import Audit
from mmwd.hub.end_users import EndUsers
from mmwd.hub.refusals import RefusalError
from mmwd.hub.schema import HUB
from mmwd.hub.signin.schema import SIGN_IN
from mmwd.memory.database import copy_tables
from mmwd.memory.schema import ARCHIVE, ITEMS
from mmwd.memory.sqlite import Sqlite
from mmwd.memory.store import Store

DEFAULT_RESERVE_BYTES = 256 << 20
_OPEN_STORES = 1024
SCHEMAS = {"archive": ARCHIVE, "items": ITEMS, "hub": HUB, "sign_in": SIGN_IN}


def data_folder() -> Path:
    return Path(os.environ.get("MMW_HUB_DATA", "").strip() or "~/.mmw-hub").expanduser().absolute()


class Storage:
    def __init__(self, folder: Path, reserve_bytes: int = DEFAULT_RESERVE_BYTES) -> None:
        self.folder, self._reserve_bytes = private_folder(folder), reserve_bytes
        self.db = Sqlite(folder / "hub.db", SCHEMAS)
        self.accounts = Accounts(self.db)
        self.audit = Audit(self.db)
        self.end_users = EndUsers(self.db)
        self.indexes, self.exports = folder / "index", folder / "exports"
        self.store = lru_cache(_OPEN_STORES)(lambda memory: Store(self.db, memory))

    def is_low_on_disk(self) -> bool:
        """The reserve keeps room for tombstones, which must get through."""
        return shutil.disk_usage(self.folder).free < self._reserve_bytes

    def require_room(self, access: Access) -> None:
        """For whatever adds to a memory. Erasures do not ask."""
        if not access.writes:
            raise RefusalError(402, access.account.notice)
        if self.is_low_on_disk():
            raise RefusalError(507, "The hub is low on disk, and took nothing. Its operator must free space.")

    def used_bytes(self, account: str) -> int:
        """Its own memory and its end users' together."""
        owned = "SELECT ? UNION SELECT memory FROM end_users WHERE account = ?"
        sql = f"SELECT sum(size) FROM memories WHERE memory IN ({owned})"
        return int(self.db.value(sql, account, account) or 0)

    def back_up(self, target: Path) -> None:
        with new_private_file(target) as partial, closing(Sqlite(partial, SCHEMAS, durable=False)) as copy:
            copy_tables(self.db, copy, copy.tables())


@contextmanager
def new_private_file(target: Path) -> Iterator[Path]:
    """Gives a path to write to, which takes the target's name only once it is whole."""
    if target.exists():
        raise MmwdError(f"{target} exists already. Give a new name.")
    partial = target.with_name(f"{target.name}.partial")
    try:
        partial.touch(0o600)
        yield partial
        partial.rename(target)
    finally:
        partial.unlink(missing_ok=True)


def lock_folder(folder: Path) -> IO[bytes]:
    if lock := try_lock(private_folder(folder) / "hub.lock"):
        return lock
    raise MmwdError(f"A hub is running on {folder}. Stop it first.")


def restore_backup(backup: Path, folder: Path) -> None:
    with lock_folder(folder):
        staged = folder / "restoring.db"
        try:
            staged.touch(0o600)
            shutil.copyfile(backup, staged)
            with closing(sqlite3.connect(staged)) as copy:
                copy.execute("SELECT count(*) FROM accounts")
                if copy.execute("PRAGMA quick_check").fetchone() != ("ok",):
                    raise sqlite3.DatabaseError("it is damaged")
            for leftover in ("hub.db-wal", "hub.db-shm"):
                (folder / leftover).unlink(missing_ok=True)
            shutil.rmtree(folder / "index", ignore_errors=True)
            staged.replace(folder / "hub.db")
        except sqlite3.DatabaseError as error:
            raise MmwdError(f"{backup} is not a whole backup of a hub ({error}). Nothing was changed.") from error
        finally:
            staged.unlink(missing_ok=True)
