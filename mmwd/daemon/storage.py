"""Open the state folder's archive, in the daemon or in a worker."""

from mmwd import masking
from mmwd.capture import cursors
from mmwd.files import private_folder
from mmwd.memory.schema import ARCHIVE
from mmwd.memory.sqlite import Sqlite
from mmwd.memory.store import Store
from mmwd.paths import StateFolder
from mmwd.sync import agreement

_MEMORY = "local"


def open_store(state: StateFolder, *, durable: bool = True) -> Store:
    masking.use_cache(private_folder(state.cache))
    schemas = {"archive": ARCHIVE, "cursors": cursors.SCHEMA, "agreement": agreement.SCHEMA}
    return Store(Sqlite(state.archive, schemas, durable=durable), _MEMORY)
