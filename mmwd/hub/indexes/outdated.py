"""Get rid of indexes that hold erased words, or whose memory is gone."""

from mmwd.hub.db.storage import LINEAGE_FILE, Storage
from mmwd.hub.indexes.index_cache import IndexCache
from mmwd.memory.index.index import generation_name


def _is_outdated(storage: Storage, memory: str, erasures: int) -> bool:
    return any(each.name != generation_name(erasures) for each in (storage.indexes / memory).glob("*"))


def discard_outdated(storage: Storage, indexes: IndexCache) -> None:
    """For a hub that was away. An index that was made from another database goes too."""
    ids = list({*indexes.open_ids(), *(folder.name for folder in storage.indexes.glob("*"))})
    marker, lineage = storage.folder / LINEAGE_FILE, storage.postgres and storage.postgres.lineage()
    is_foreign = bool(lineage) and not (marker.exists() and marker.read_text() == lineage)
    erasures = {} if is_foreign else storage.erasures(ids)
    for memory in ids:
        if memory not in erasures or _is_outdated(storage, memory, erasures[memory]):
            indexes.discard(memory)
    if lineage and is_foreign:
        storage.store.cache_clear()
        marker.write_text(lineage)


def renew_if_outdated(storage: Storage, indexes: IndexCache, memory: str) -> None:
    erasures = storage.erasures([memory]).get(memory)
    if erasures is None:
        indexes.discard(memory)
    elif _is_outdated(storage, memory, erasures):
        indexes.finish_erasures(memory)
