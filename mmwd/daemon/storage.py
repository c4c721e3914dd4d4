"""Open the state folder's archive, in the daemon or in a worker."""

from mmwd import masking
from mmwd.files import private_folder
from mmwd.memory.store.device import agreement, cursors, left_out
from mmwd.memory.store.sql.database import Schemas
from mmwd.memory.store.sql.schema import ARCHIVE
from mmwd.memory.store.sql.sqlite import Sqlite
from mmwd.memory.store.store import Store
from mmwd.paths import StateFolder

_MEMORY = "local"


def open_store(state: StateFolder, *, durable: bool = True) -> Store:
    masking.use_cache(private_folder(state.cache))
    schemas: Schemas = {
        "archive": ARCHIVE,
        "cursors": cursors.SCHEMA,
        "agreement": agreement.SCHEMA,
        "left_out": left_out.SCHEMA,
    }
    return Store(Sqlite(state.archive, schemas, durable=durable), _MEMORY)
