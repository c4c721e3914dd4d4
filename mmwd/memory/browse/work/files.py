"""Find the changes to a file, which has another path in each checkout and on each machine."""

import posixpath
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from mmwd.memory.browse.views import Viewer
from mmwd.memory.index.work.rows import Change
from mmwd.memory.store.model import Checkout, Folder, Session
from mmwd.memory.store.projects.paths import below, normalised


class InCheckout(NamedTuple):
    checkout: Checkout
    path: str  # Below its root.


def in_checkout(path: str, folders: tuple[Folder, ...]) -> InCheckout | None:
    """In the innermost checkout or worktree that these folders lie in."""
    found = [
        InCheckout(folder.checkout, inside)
        for folder in folders
        for spelling in filter(None, (folder.path, folder.real))
        if (inside := below(path, spelling.removesuffix(f"/{folder.inside}") if folder.inside else spelling))
    ]
    return min(found, key=lambda each: len(each.path), default=None)


def short_path(path: str, session: Session) -> str:
    """Relative to the project, if it lies in the one that the session is of."""
    main = session.main_folder
    found = in_checkout(path, tuple(each for each in session.folders if main and each.checkout == main.checkout))
    return found.path if found else path


def path_shortener(session: Session) -> Callable[[str], str]:
    """As `short_path`, for many paths: each folder is looked at once."""
    start_of = cache(lambda start: short_path(f"{start}x", session)[:-1])

    def shorten(path: str) -> str:
        name = path.rpartition("/")[2]
        return start_of(path.removesuffix(name)) + name

    return shorten


def changes_to(viewer: Viewer, path: str, here: Folder | None = None) -> list[Change]:
    """The latest first. A relative path stands for any that ends so. `here` is a folder of the file's checkout."""
    path = normalised(path.strip())
    changes = _in_scope(viewer, path)
    if not path.startswith("/"):
        return changes

    def placed(change: Change) -> InCheckout | None:
        source = viewer.source(change.branch)
        return in_checkout(change.path, source.session.folders) if source else None

    # The root of a folder that was never seen on a disk is only a guess.
    roots = (Folder(each.root, each) for each in viewer.projects.checkouts.values() if each.identity)
    places = filter(None, [in_checkout(path, (here,) if here else tuple(roots)), *map(placed, changes)])
    if not (own := next((each for each in places if each.checkout.identity), None)):
        return changes
    project = viewer.projects.including(own.checkout).of(own.checkout).checkouts

    def is_same(change: Change) -> bool:
        other = placed(change)
        return change.path == path or bool(other and other.path == own.path and other.checkout.id in project)

    return list(
        filter(is_same, _in_scope(viewer, own.path if path.endswith(f"/{own.path}") else posixpath.basename(path)))
    )


def _in_scope(viewer: Viewer, ending: str) -> list[Change]:
    changes = viewer.index.catalog.work.changes_to(ending)
    viewer.look_up(each.branch for each in changes)
    return [each for each in changes if viewer.source(each.branch)]
