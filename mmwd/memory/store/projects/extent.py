"""A project as it was when someone was let into it. Merging and renaming afterwards add nothing to it."""

import posixpath
from collections.abc import Iterable
from typing import Annotated

import msgspec

from mmwd.memory.store.model import Checkout, Key, Label
from mmwd.memory.store.projects.grouping import Project, Projects

MAX_NAMES, MAX_CHECKOUTS = 50, 1000


def _common_name(checkout: Checkout) -> str:
    return checkout.remote or posixpath.basename(checkout.root).casefold()


def common_names(projects: Projects, project: Project) -> frozenset[str]:
    """What colleagues know it by: its remotes, or with none the name of its folder."""
    roots = (projects.hosts.get(each, each) for each in project.checkouts.values())
    return frozenset(project.remotes or filter(None, map(_common_name, roots)))


def called(names: Iterable[str], wanted: str) -> frozenset[str]:
    """Those that are this name, or else end in it."""
    names, wanted = frozenset(names), wanted.strip().removesuffix("/").removesuffix(".git").casefold()
    return names & {wanted} or frozenset(each for each in names if each.endswith(f"/{wanted}"))


class Extent(msgspec.Struct, frozen=True):
    name: Label
    names: Annotated[tuple[Label, ...], msgspec.Meta(min_length=1, max_length=MAX_NAMES)]
    # The first is the one that it stays with when it is split. With none, it is known only by name.
    checkouts: Annotated[tuple[Key, ...], msgspec.Meta(max_length=MAX_CHECKOUTS)] = ()

    @classmethod
    def of(cls, projects: Projects, project: Project) -> "Extent":
        def telling(each: Checkout) -> tuple[bool, ...]:
            return project.label in (each.remote, each.root), bool(each.remote), bool(each.identity)

        names = sorted(common_names(projects, project))[:MAX_NAMES] or [project.label]
        checkouts = sorted(project.checkouts.values(), key=telling, reverse=True)[:MAX_CHECKOUTS]
        name = posixpath.basename(project.label) if project.label.startswith("/") else project.label
        return cls(name or project.label, tuple(names), tuple(each.id for each in checkouts))

    def among(self, names: Iterable[str]) -> frozenset[str]:
        """Which of these common names are its own."""
        names = frozenset(names)
        if self.checkouts:
            return names.intersection(self.names)
        return frozenset(found for each in self.names for found in called(names, each))

    def overlaps(self, other: "Extent") -> bool:
        """For two of one person, who may have several folders of one name."""
        remotes = {each for each in self.names if "/" in each}
        return bool(remotes.intersection(other.names) or set(self.checkouts).intersection(other.checkouts))

    def covered(self, projects: Projects) -> frozenset[str]:
        """The checkouts that it had, the same folders under new names, and other checkouts of its remotes."""
        every = projects.checkouts
        known = [every[each] for each in self.checkouts if each in every]
        if self.checkouts:
            disks = {(each.identity, each.remote) for each in known if each.identity}
            found = {c for c in every.values() if c.remote in self.names or (c.identity, c.remote) in disks} | {*known}
        else:
            roots = [each for each in every.values() if each not in projects.hosts]
            names = self.among(map(_common_name, roots))
            found = {each for each in roots if _common_name(each) in names}
        found |= {each for each, host in projects.hosts.items() if host in found}
        ids = frozenset(each.id for each in found)
        return ids.intersection(projects.of(known[0]).checkouts) if known else ids
