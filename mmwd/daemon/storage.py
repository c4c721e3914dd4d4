"""Open the state folder's archive, in the daemon or in a worker."""

import os
import shutil
from contextlib import suppress

from mmwd import masking
from mmwd.errors import DamagedError, DiskFullError
from mmwd.files import private_folder
from mmwd.memory.repair.rebuilding import open_sound
from mmwd.memory.store.device import agreement, cursors, left_out
from mmwd.memory.store.sql.database import Schemas
from mmwd.memory.store.sql.guarded import GuardedSqlite
from mmwd.memory.store.sql.schema import ARCHIVE
from mmwd.memory.store.store import Store
from mmwd.paths import StateFolder

MEMORY = "local"
SCHEMAS: Schemas = {
    "archive": ARCHIVE,
    "cursors": cursors.SCHEMA,
    "agreement": agreement.SCHEMA,
    "left_out": left_out.SCHEMA,
}
_LOW_DISK_BYTES = 2 << 30
_RESERVE_BYTES = 8 << 20  # The log's contents must fit into the archive before the log can be used again.


def _store(db: GuardedSqlite) -> Store:
    store = Store(db, MEMORY)
    store.masks.salt = cursors.Cursors(db).salt()
    return store


def open_store(state: StateFolder) -> Store:
    """For the daemon, which alone may rebuild the file."""
    masking.use_cache(private_folder(state.cache))
    shutil.rmtree(state.cache / "import", ignore_errors=True)  # What a crash left there would outlast a forget.
    with suppress(DiskFullError):
        return _sound_store(state)
    give_up_reserve(state)
    return _sound_store(state)


def _sound_store(state: StateFolder) -> Store:
    db = open_sound(state.archive, SCHEMAS, state.index)
    with suppress(DamagedError):
        return _store(db)
    db.close()  # It is marked now, and so is rebuilt.
    return _store(open_sound(state.archive, SCHEMAS, state.index))


def open_for_worker(state: StateFolder) -> Store:
    """After a power cut, the sources are read again."""
    masking.use_cache(state.cache)
    return _store(GuardedSqlite(state.archive, SCHEMAS, durable=False))


def keep_reserve(state: StateFolder) -> None:
    """On a disk that is filling up, hold back the room that forgetting needs."""
    if state.reserve.exists() or (disk := shutil.disk_usage(state.root)).free > _LOW_DISK_BYTES:
        return
    try:
        state.reserve.write_bytes(os.urandom(min(_RESERVE_BYTES, disk.total // 4)))  # Zeros might take no room.
    except OSError as error:
        state.reserve.unlink(missing_ok=True)
        raise DiskFullError(str(state.archive)) from error


def give_up_reserve(state: StateFolder) -> bool:
    had_one = state.reserve.exists()
    state.reserve.unlink(missing_ok=True)
    return had_one
