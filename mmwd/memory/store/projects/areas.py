"""Whether a session or a note worked in a folder or a project. Leaving out and forgetting both ask here.

An area is a set of keys, a recorded folder gives the keys of everything that it lies in, and the two meet or do not.
A key is a hash, so a rule can travel without naming what it forgets.
"""

import hashlib
import posixpath
from collections.abc import Collection, Iterable
from functools import lru_cache

from mmwd.memory.store.model import Folder
from mmwd.memory.store.projects.grouping import Project, Projects
from mmwd.memory.store.projects.paths import and_above, below, comparable

Area = frozenset[int]


def key_of(*parts: object) -> int:
    text = "\0".join(map(str, parts)).encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest()) >> 4


def _paths(folder: Folder) -> set[str]:
    return {comparable(path) for path in (folder.path, folder.real) if path}


def area_of_folder(folder: Folder, *, on_any_device: bool) -> Area:
    """The folder and all below it, under any name; and the same part of the project in its other checkouts."""
    checkout = folder.checkout
    # Elsewhere, a repository's path may hold another project. There it is known by its remote.
    place = "" if on_any_device or not (checkout.is_repository and checkout.identity) else checkout.device
    keys = {key_of("path", place, path) for path in _paths(folder)} | set(filter(None, folder.lineage[:1]))
    is_worktree = (folder.real or folder.path) != posixpath.join(checkout.root, folder.inside).removesuffix("/")
    if not is_worktree:
        keys |= {key_of("part", name, folder.inside) for name in (checkout.identity, checkout.remote) if name}
        keys.add(key_of("worktree", posixpath.basename(checkout.root), folder.inside))
    return frozenset(keys)


def area_of_project(project: Project) -> Area:
    return frozenset(key_of("part", name, "") for name in (*_strong_names(project), *project.checkouts))


def area_of_label(label: str) -> Area:
    """A remote, or else a path."""
    return frozenset([key_of("path", "", comparable(label)) if label.startswith("/") else key_of("part", label, "")])


def _strong_names(project: Project) -> set[object]:
    return {*project.remotes, *(each.identity for each in project.checkouts.values() if each.identity)}


class Coverage:
    """It holds for the projects as they are when it is made."""

    def __init__(self, projects: Projects) -> None:
        self.projects = projects
        self._keys = lru_cache(4096)(self._keys_of)

    def covers(self, area: Collection[int], folders: Iterable[Folder]) -> bool:
        return any(not self._keys(folder).isdisjoint(area) for folder in folders)

    def _keys_of(self, folder: Folder) -> frozenset[int]:
        checkout, inside = folder.checkout, folder.inside
        projects = self.projects.including(checkout)
        host = projects.hosts.get(checkout, checkout)
        if host != checkout:
            inside = posixpath.join(below(checkout.root, host.root) or "", inside).removesuffix("/")
        paths = _paths(folder) | {comparable(posixpath.join(host.root, inside).removesuffix("/"))}
        keys = set(folder.lineage)
        for path in {above for each in paths for above in and_above(each)}:
            keys |= {key_of("path", "", path), key_of("path", checkout.device, path)}
        names = {checkout.id, *_strong_names(projects.of(checkout))}
        for part in and_above(inside):
            keys |= {key_of("part", name, part) for name in names}
            if "/" not in host.root:
                keys.add(key_of("worktree", host.root, part))
        return frozenset(keys)
