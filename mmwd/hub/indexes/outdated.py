"""Bring indexes up to date with what was erased or deleted while this hub, or this replica, was not looking."""

from mmwd.hub.db.storage import LINEAGE_FILE, Storage
from mmwd.hub.indexes.index_cache import IndexCache
from mmwd.memory.index.index import purged_count


def find_outdated(storage: Storage, indexes: IndexCache) -> list[str]:
    """Gives those that hold erased words. One whose memory is gone, or that another database made, goes at once."""
    ids = list({*indexes.open_ids(), *(folder.name for folder in storage.indexes.glob("*"))})
    marker, lineage = storage.folder / LINEAGE_FILE, storage.postgres and storage.postgres.lineage()
    is_foreign = bool(lineage) and not (marker.exists() and marker.read_text() == lineage)
    erasures = {} if is_foreign else storage.work.erasures(ids)
    for memory in set(ids) - erasures.keys():
        indexes.discard(memory)
    if lineage and is_foreign:
        storage.store.cache_clear()
        marker.write_text(lineage)
    return [memory for memory, count in erasures.items() if count and purged_count(storage.indexes / memory) != count]
