"""Group checkouts into projects. Every copy that has the same entries finds the same projects.

Joining widens what a model may read, so it takes strong evidence:

- one folder on a disk, under whatever names and remotes;
- one remote, unless checkouts have left it for different ones, as they do a template;
- one path on several devices, with no remote, where no device has used that path twice;
- for a folder that was gone at capture, the one project known at that path or in a repository above it;
- a person's word, which also splits.
"""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from typing import NamedTuple

from mmwd.memory.store.entries import Regrouping, Sighting
from mmwd.memory.store.model import Checkout, Folder, Session, content_id
from mmwd.memory.store.projects.paths import and_above, comparable, is_home

_ID_CHARACTERS = 8


def sighting_of(checkout: Checkout, *, is_former: bool = False) -> Sighting:
    return Sighting(content_id("left", checkout) if is_former else checkout.id, checkout, is_former)


class Project(NamedTuple):
    id: str
    label: str
    checkouts: dict[str, Checkout]  # By id, in the order in which they were seen.
    remotes: list[str]  # Those that are its own: not a template's.

    @property
    def names(self) -> list[str]:
        every = (name for each in self.checkouts.values() for name in (each.remote, each.root))
        return list(dict.fromkeys(filter(None, [self.label, *every])))


def _by(key: Callable[[Checkout], Hashable], checkouts: Iterable[Checkout]) -> dict[Hashable, list[Checkout]]:
    groups = defaultdict(list)
    for each in checkouts:
        groups[key(each)].append(each)
    return groups


class _Groups:
    """Disjoint sets of checkouts."""

    def __init__(self) -> None:
        self._leaders: dict[Checkout, Checkout] = {}

    def leader(self, checkout: Checkout) -> Checkout:
        while (above := self._leaders.get(checkout, checkout)) != checkout:
            self._leaders[checkout] = checkout = self._leaders.get(above, above)
        return checkout

    def leaders(self, checkouts: Iterable[Checkout]) -> set[Checkout]:
        return set(map(self.leader, checkouts))

    def join(self, checkouts: Iterable[Checkout]) -> None:
        leaders = list(self.leaders(checkouts))
        self._leaders |= dict.fromkeys(leaders[1:], *leaders[:1])


class Projects:
    def __init__(self, sightings: list[Sighting], regroupings: list[Regrouping]) -> None:
        self._sightings, self.regroupings = sightings, sorted(regroupings, key=lambda each: (each.turn, each.id))
        self.checkouts = {each.checkout.id: each.checkout for each in sightings}
        self._former = {each.checkout for each in sightings if each.is_former}
        self.hosts: dict[Checkout, Checkout] = {}  # For a folder that was gone, the checkout that it is taken to be in.
        self._templates: set[Checkout] = set()
        self._groups = _Groups()
        self._join_by_evidence(list(self.checkouts.values()))
        labels = self._obey()
        self.all = [self._project(each, labels) for each in _by(self._groups.leader, self.checkouts.values()).values()]
        self._by_checkout = {checkout: project for project in self.all for checkout in project.checkouts}
        self.including = lru_cache(16)(self._including)

    def _including(self, checkout: Checkout) -> "Projects":
        if checkout.id in self.checkouts:
            return self
        return Projects([*self._sightings, sighting_of(checkout)], self.regroupings)

    def _join_by_evidence(self, checkouts: list[Checkout]) -> None:
        groups, seen = self._groups, [each for each in checkouts if each.identity]
        for same in _by(lambda each: each.identity, seen).values():
            groups.join(same)
        current = [each for each in checkouts if each.remote and each not in self._former]
        by_remote = _by(lambda each: each.remote, current)
        for same in by_remote.values():
            groups.join(same)
        left = _by(lambda each: each.remote, self._former)
        # Twice, since a remote that was renamed two times joins in two steps.
        for remote, leavers in [*sorted(left.items(), key=str)] * 2:
            if len(groups.leaders(leavers)) == 1:
                groups.join([*leavers, *by_remote.get(remote, ())])
        self._templates = {each for leavers in left.values() if len(groups.leaders(leavers)) > 1 for each in leavers}
        with_remote = groups.leaders(current)
        for same in _by(lambda each: comparable(each.root), (each for each in seen if not each.remote)).values():
            is_reused = len({each.identity for each in same}) > len({each.device for each in same})
            if not is_reused and len(groups.leaders(same) & with_remote) < 2:
                groups.join(same)
        self._join_unseen(checkouts)

    def _join_unseen(self, checkouts: list[Checkout]) -> None:
        known = _by(lambda each: comparable(each.root), (c for c in checkouts if c.identity or c.is_repository))
        unseen = [each for each in checkouts if not (each.identity or each.remote)]
        orphans = []
        for checkout in sorted(unseen, key=lambda each: (len(each.root), each.id)):
            if host := "/" in checkout.root and self._host(checkout, self._nearest(checkout, known)):
                self.hosts[checkout] = self.hosts.get(host, host)
                self._groups.join([checkout, host])
            else:
                orphans.append(checkout)
        for same in _by(lambda each: comparable(each.root), orphans).values():
            self._groups.join(same)
        named = _by(lambda each: posixpath.basename(each.root), (each for each in checkouts if "/" in each.root))
        for checkout in (each for each in orphans if "/" not in each.root):
            if host := self._host(checkout, named.get(checkout.root, [])):
                self.hosts[checkout] = host
                self._groups.join([checkout, host])

    @staticmethod
    def _nearest(checkout: Checkout, known: dict[Hashable, list[Checkout]]) -> list[Checkout]:
        root = comparable(checkout.root)
        if at_root := [each for each in known.get(root, ()) if each.identity or each.remote]:
            return at_root
        for folder in list(and_above(root))[1:]:
            if not is_home(folder) and (found := [each for each in known.get(folder, ()) if each.is_repository]):
                return found
        return []

    def _host(self, checkout: Checkout, candidates: list[Checkout]) -> Checkout | None:
        """Of several projects, the one on the same device; and then the one that was gone from the disk as well."""
        candidates = [each for each in candidates if each.device == checkout.device] or candidates
        for among in (candidates, [each for each in candidates if not each.identity]):
            if len(self._groups.leaders(among)) == 1:
                return min(among, key=lambda each: each.id)
        return None

    def _obey(self) -> dict[Checkout, str]:
        """Gives the names that people chose, the latest last."""
        labels: dict[Checkout, str] = {}
        for order in self.regroupings:
            named = [self.checkouts[each] for each in order.checkouts if each in self.checkouts]
            if order.action == "merge":
                self._groups.join(named)
            elif order.action == "rename" and named:
                labels.pop(named[0], None)
                labels[named[0]] = order.name
            elif named:
                self._split(self._groups.leader(named[0]), order.name)
        return labels

    def has_name(self, checkout: Checkout, name: str) -> bool:
        host = self.hosts.get(checkout, checkout)
        return name in (checkout.remote, checkout.root, host.remote, host.root)

    def _split(self, leader: Checkout, name: str) -> None:
        before, self._groups = self._groups, _Groups()

        def side(checkout: Checkout) -> tuple[Checkout, bool]:
            return before.leader(checkout), self.has_name(checkout, name) and before.leader(checkout) == leader

        for same in _by(side, self.checkouts.values()).values():
            self._groups.join(same)

    def _project(self, checkouts: list[Checkout], labels: dict[Checkout, str]) -> Project:
        leader = self._groups.leader(checkouts[0])
        chosen = [label for checkout, label in labels.items() if self._groups.leader(checkout) == leader]

        def telling(each: Checkout) -> tuple[bool, ...]:
            has_remote = bool(each.remote)
            return has_remote and each not in self._former, has_remote, bool(each.identity), each not in self.hosts

        best = max(reversed(checkouts), key=telling)
        by_id = {each.id: each for each in checkouts}
        remotes = [each.remote for each in checkouts if each.remote and each not in self._templates]
        label = chosen[-1] if chosen else best.remote or best.root
        return Project(f"p-{min(by_id)[:_ID_CHARACTERS]}", label, by_id, list(dict.fromkeys(remotes)))

    def of(self, checkout: Checkout) -> Project:
        return self._by_checkout.get(checkout.id) or self.including(checkout).of(checkout)

    def label(self, folder: Folder | None) -> str:
        return self.of(folder.checkout).label if folder else ""

    def label_of(self, session: Session) -> str:
        return self.label(session.main_folder)

    def named(self, wanted: str, *, exact: bool = False) -> list[Project]:
        """By its id, by any of its names or their last parts, or, unless `exact`, by any piece of a name."""
        name = comparable(wanted.strip().removesuffix("/")).casefold()
        if name.startswith("p-") and len(name) >= 2 + _ID_CHARACTERS:
            return [project for project in self.all if any(each.startswith(name[2:]) for each in project.checkouts)]
        tests: list[Callable[[str], bool]] = [name.__eq__, lambda each: each.endswith(f"/{name}")]
        tests += [] if exact else [lambda each: name in each]
        labels = [(project, [comparable(project.label).casefold()]) for project in self.all]
        names = [(project, [comparable(each).casefold() for each in self.names_of(project)]) for project in self.all]
        for test in tests if name else ():
            for among in (labels, names):
                if found := [project for project, known in among if any(map(test, known))]:
                    return found
        return []

    def names_of(self, project: Project) -> list[str]:
        """Not its subfolders', which would make `core` or `src` a name of many projects."""
        hosted = {each.root for each in project.checkouts.values() if self.hosts.get(each, each).root != each.root}
        return [name for name in project.names if name not in hosted]
