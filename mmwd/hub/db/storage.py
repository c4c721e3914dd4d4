"""The hub's database, and the folder that holds its caches."""

import os
import shutil
from functools import lru_cache
from pathlib import Path
from typing import IO, TYPE_CHECKING

from mmwd.errors import DamagedError, MmwdError, UsageError
from mmwd.files import private_folder, try_lock
from mmwd.hub.accounts.accounts import Access, Account, Accounts
from mmwd.hub.accounts.audit import Audit
from mmwd.hub.accounts.end_users import EndUsers
from mmwd.hub.db.schema import HUB
from mmwd.hub.db.signin_schema import SIGN_IN
from mmwd.hub.db.work import Work
from mmwd.hub.refusals import RefusalError
from mmwd.hub.team.shares import Shares
from mmwd.memory.repair.rebuilding import incident, open_sound
from mmwd.memory.store.sql.database import Database, Schemas
from mmwd.memory.store.sql.guarded import GuardedSqlite
from mmwd.memory.store.sql.schema import ARCHIVE, ITEMS
from mmwd.memory.store.store import Store
from mmwd.texts import tr

if TYPE_CHECKING:
    from mmwd.hub.db.postgres import Postgres

DEFAULT_RESERVE_BYTES = 256 << 20
SCHEMAS: Schemas = {"archive": ARCHIVE, "items": ITEMS, "hub": HUB, "sign_in": SIGN_IN}
SQLITE_FILE = "hub.db"
LINEAGE_FILE = "postgres"  # In a replica's folder: the database that its indexes were made from.
_OPEN_STORES = 4096
USED_BYTES = """
    SELECT coalesce(sum(size), 0) FROM memories
    WHERE memory IN (SELECT ? UNION ALL SELECT memory FROM end_users WHERE account = ?)
"""


def data_folder() -> Path:
    return Path(os.environ.get("MMW_HUB_DATA", "").strip() or "~/.mmw-hub").expanduser().absolute()


def database_url() -> str:
    return os.environ.get("MMW_HUB_DATABASE_URL", "").strip()


def open_postgres() -> "Postgres":
    try:
        from mmwd.hub.db.postgres import Postgres
    except ModuleNotFoundError as error:
        raise UsageError(tr("PostgreSQL needs an extra. Install mmwd[postgres] in place of mmwd.")) from error
    return Postgres(database_url(), SCHEMAS)


def require_one_database(folder: Path) -> None:
    """A setting that is missing in one shell must not quietly open another, empty hub."""
    if database_url() and (folder / SQLITE_FILE).exists():
        raise UsageError(
            tr(
                "MMW_HUB_DATABASE_URL is set, but {folder} holds a hub on SQLite. Run `mmw-hub migrate` to move it, "
                "or choose another MMW_HUB_DATA.",
                folder=folder,
            )
        )
    if not database_url() and (folder / LINEAGE_FILE).exists():
        raise UsageError(
            tr(
                "{folder} belongs to a hub on PostgreSQL. Set MMW_HUB_DATABASE_URL, or choose another MMW_HUB_DATA.",
                folder=folder,
            )
        )


class Storage:
    def __init__(self, folder: Path, reserve_bytes: int = DEFAULT_RESERVE_BYTES, *, is_owner: bool = False) -> None:
        """Only the process that has locked the folder may rebuild a damaged database."""
        self.folder, self._reserve_bytes = private_folder(folder), reserve_bytes
        require_one_database(folder)
        self.postgres = open_postgres() if database_url() else None
        self.file, self.indexes, self.exports = folder / SQLITE_FILE, folder / "index", folder / "exports"
        self.db: Database = self.postgres or self._open_file(is_owner)
        self.accounts = Accounts(self.db)
        self.audit = Audit(self.db)
        self.shares = Shares(self.db)
        self.work = Work(self.db)
        self.end_users = EndUsers(self.db)
        self.store = lru_cache(_OPEN_STORES)(lambda memory: Store(self.db, memory))

    def _open_file(self, is_owner: bool) -> Database:
        try:
            return open_sound(self.file, SCHEMAS, self.indexes) if is_owner else GuardedSqlite(self.file, SCHEMAS)
        except DamagedError as error:
            raise MmwdError(tr("{path} is damaged. Run `mmw-hub verify --repair`.", path=self.file)) from error

    def is_damaged(self) -> bool:
        return bool(incident(self.file) or self.work.count("new_holes"))

    def change_account(self, name: str, **columns: object) -> Account:
        """Whoever leaves an organisation shares nothing with the next, nor with it if they come back."""
        account = self.accounts.named(name)
        with self.db.transaction(account.id):
            if columns.get("org", account.org) != account.org:
                self.shares.end(account.id)
            return self.accounts.change(name, **columns)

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
        return int(self.db.value(USED_BYTES, account, account))


def lock_folder(folder: Path) -> IO[bytes]:
    if lock := try_lock(private_folder(folder) / "hub.lock"):
        return lock
    raise MmwdError(tr("A hub is running on {folder}. Stop it first.", folder=folder))
