"""Keys and apps that reach only some projects."""

import copy
from collections.abc import Iterable

from mmwd.errors import UsageError
from mmwd.hub.accounts.accounts import Account
from mmwd.hub.db.storage import Storage
from mmwd.memory.browse.projects import labels, one_project
from mmwd.memory.memory import Memory
from mmwd.memory.store.entries import Sighting
from mmwd.memory.store.model import Checkout, Folder
from mmwd.memory.store.projects.extent import Extent, called
from mmwd.memory.store.projects.grouping import Projects
from mmwd.memory.store.projects.paths import folder_at
from mmwd.memory.store.store import Store
from mmwd.texts import tr

MAX_PROJECTS = 50


def _offered(storage: Storage, account: Account) -> list[Extent]:
    return [share.extent for offer in storage.shares.offered_to(account) for share in offer.shares]


def choices(storage: Storage, account: Account) -> list[str]:
    return sorted({*labels(storage.store(account.id)), *(each.names[0] for each in _offered(storage, account))})


def limits_named(storage: Storage, account: Account, given: Iterable[str]) -> tuple[Extent, ...]:
    """Each is the account's own project, a colleague's, or else one that is yet to come."""
    projects, offered = storage.store(account.id).projects(), _offered(storage, account)

    def extent(name: str) -> Extent:
        if not (0 < len(name) <= 1000 and name.isprintable()):
            raise UsageError(tr("Give a project by its remote or its name, such as github.com/acme/shop."))
        if projects.named(name, exact=True):
            return Extent.of(projects, one_project(projects, name))
        known = {each for extent in offered for each in extent.names}
        found = called(known, name) or {each.names[0] for each in offered if each.name.casefold() == name.casefold()}
        if len(found) > 1:
            matches = ", ".join(sorted(found)[:5])
            raise UsageError(
                tr(
                    "That names {count} projects: {matches}. Give one in full, or its id.",
                    count=len(found),
                    matches=matches,
                )
            )
        whole = next(iter(found), name.removesuffix("/").removesuffix(".git").casefold())
        return Extent(whole, (whole,))

    if len(names := list(dict.fromkeys(each.strip() for each in given))) > MAX_PROJECTS:
        raise UsageError(tr("A key or an app may be limited to {most} projects.", most=MAX_PROJECTS))
    return tuple(dict.fromkeys(map(extent, names)))


def folder_for_notes(projects: Projects, extent: Extent) -> Folder:
    """A note of no project would be shown in all of them, and not to the key that saved it."""
    covered = extent.covered(projects)
    if known := [each for each in (*extent.checkouts, *sorted(covered)) if each in covered]:
        return folder_at(projects.checkouts[known[0]])
    remote = extent.names[0] if "/" in extent.names[0] else ""
    return folder_at(Checkout("hub", f"/{extent.names[0]}", remote, is_repository=True))


class _NarrowStore(Store):
    def __init__(self, store: Store, checkouts: frozenset[str]) -> None:
        super().__init__(store.db, store.archive.memory)
        self._narrow = Projects([each for each in self.ledger.of_kind(Sighting) if each.checkout.id in checkouts], [])

    def projects(self, here: Checkout | None = None) -> Projects:
        return self._narrow.including(here) if here else self._narrow


def narrowed(memory: Memory, checkouts: frozenset[str]) -> Memory:
    """For one request, it knows of no other project, whose name one of these may have taken in a merge."""
    view = copy.copy(memory)
    view.store = _NarrowStore(memory.store, checkouts)
    return view
