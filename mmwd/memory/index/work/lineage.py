"""Find the copies in other clients that took text from a session which has since been forgotten."""

from collections.abc import Iterable

from mmwd.memory.index.catalog import Catalog, Reading
from mmwd.memory.store.store import Store


def spoilt_branches(store: Store, catalog: Catalog, unsaved: Iterable[Reading] = ()) -> set[int]:
    """Of those copies, and of all that was forked from them or started by them."""
    if not (forgotten := store.forgotten().origins.keys()):
        return set()
    fresh = {each.id: each.overview for each in unsaved}
    found = {id for id, each in (catalog.copies() | fresh).items() if not forgotten.isdisjoint(each.copied_origins)}
    seen: set[str] = set()
    while sessions := {each.session for each in store.archive.branches_numbered(found)} - seen:
        seen |= sessions
        found.update(each.id for each in store.archive.branches_named(sessions))
        found.update(catalog.children_of(sessions), (id for id, each in fresh.items() if each.parent in sessions))
    return found
