"""Read a session in order: a page of it, or the messages around one."""

from collections.abc import Iterator
from itertools import islice

import msgspec

from mmwd.clients import Stream
from mmwd.errors import NotFoundError
from mmwd.memory.browse.sessions import Summary, describe, find_session, version_of
from mmwd.memory.browse.views import Hit, Viewer, hit_id, message_id
from mmwd.memory.index.catalog import Place, id_range
from mmwd.memory.memory import Memory
from mmwd.memory.store.model import Branch, Segment, Session, Tree
from mmwd.memory.store.projects.scope import Scope, shows_session
from mmwd.texts import tr

_READ_AHEAD = 1 << 20
_STEP = 50
_LOOK_BACK = 1000


class Page(msgspec.Struct):
    about: Summary
    messages: list[Hit]
    focus: str = ""
    earlier: str = ""  # The ids of the messages just outside the page, if there are any.
    later: str = ""
    forks: list[str] = []  # The messages on this page after which another branch goes its own way.
    files: list[tuple[str, str]] = []  # Sub-agents and side files, with the id of each one's first message.
    file: str = ""  # The sub-agent or side file that these messages are from.
    version: int = 1  # The branch that they are from, and how many that transcript has.
    versions: int = 1
    has_oversized: bool = False  # Some version has a record that is too long to show.


def _fork_offsets(tree: Tree, leaf: Branch) -> set[int]:
    mine = {branch.id: end for branch, end in tree.path(leaf.id)}
    return {
        max((min(end, mine[branch.id]) for branch, end in tree.path(other.id) if branch.id in mine), default=0)
        for other in tree.leaves()
        if other.id != leaf.id
    }


class Reader:
    def __init__(self, memory: Memory, scope: Scope = None, viewer: Viewer | None = None) -> None:
        self._memory, self._scope = memory, scope
        self._viewer = viewer or Viewer(memory, scope)
        self._catalog = self._viewer.index.catalog

    def _walk(self, path: list[Segment], origin: int, *, backwards: bool = False) -> Iterator[Place]:
        """From the message `origin` on. Ids grow along a path, as a branch is younger than its parent."""
        for branch, end in reversed(path) if backwards else path:
            low, high = id_range(branch.id)
            low, high = (low, min(high, origin)) if backwards else (max(low, origin), high)
            while places := self._catalog.span(low, high, end, _STEP, backwards=backwards):
                yield from places
                low, high = (low, places[-1].id - 1) if backwards else (places[-1].id + 1, high)

    def _take(self, places: Iterator[Place], count: int) -> tuple[list[Place], Place | None]:
        taken: list[Place] = []
        for place in places:
            if len(taken) == count:
                return taken, place
            if not self._viewer.is_forgotten(place):
                taken.append(place)
        return taken, None

    def _locate(self, wanted: str, version: int) -> tuple[Session, Branch, int | None]:
        archive = self._memory.archive
        if (focus := message_id(wanted)) is None:
            session = find_session(archive, wanted, self._scope)
            tree = archive.tree(Stream(session.client, session.session))
            if not tree.branches:  # Only its sub-agents or side files are left.
                tree = archive.tree(archive.branches_of(session)[0].stream)
            return session, version_of(tree, version), None
        places = self._catalog.places([focus])
        source = self._viewer.source(places[0].branch) if places else None
        if not source or not shows_session(self._scope, source[1]):
            raise NotFoundError(tr("There is no message {wanted!r}. Search again for a fresh id.", wanted=wanted))
        tree, place = archive.tree(source[0].stream), places[0]
        leaves = [
            leaf
            for leaf in tree.leaves()
            if any(branch.id == place.branch and end >= place.start + place.size for branch, end in tree.path(leaf.id))
        ]
        asked = [leaf for leaf in tree.leaves()[version - 1 : version] if leaf in leaves]
        return source[1], asked[0] if asked else leaves[min(version, len(leaves)) - 1], focus

    def last_message(self, wanted: str, version: int = 1) -> str:
        """The id of the message that ends a session, or the transcript that a message is in."""
        last, _ = self._take(self._from_end(self._locate(wanted, version)[1]), 1)
        return hit_id(last[0].id) if last else wanted

    def _from_end(self, leaf: Branch) -> Iterator[Place]:
        return self._walk(self._memory.archive.path(leaf), id_range(leaf.id)[1], backwards=True)

    def page(self, wanted: str, *, before: int, after: int, version: int = 1, with_files: bool = False) -> Page:
        """Around a message's id; for a session's id, as many messages from its start."""
        session, leaf, focus = self._locate(wanted, version)
        path = self._memory.archive.path(leaf)
        origin = focus or 0
        head, earlier = self._take(self._walk(path, origin - 1, backwards=True), before)
        tail, later = self._take(self._walk(path, origin), after + 1 + (before if focus is None else 0))
        places = [*reversed(head), *tail]
        ahead = min(_READ_AHEAD, places[-1].start + places[-1].size - places[0].start) if places else 0
        shown = [(place, hit) for place in places if (hit := self._viewer.message(place, read_ahead=ahead))]
        tree, forks = self._memory.archive.tree(leaf.stream), []
        for offset in _fork_offsets(tree, leaf):
            following = [*(place for place, _ in shown[1:]), later]
            for (place, hit), then in zip(shown, following, strict=False):
                if place.start < offset and (then is None or then.start >= offset):
                    forks.append(hit.id)
        versions = [each.id for each in tree.leaves()]
        return Page(
            about=describe(self._memory, session),
            messages=[hit for _, hit in shown],
            focus=wanted.strip().lower() if focus is not None else "",
            earlier=hit_id(earlier.id) if earlier else "",
            later=hit_id(later.id) if later else "",
            forks=forks,
            files=self._files(session) if focus is None or with_files else [],
            file=leaf.name,
            version=versions.index(leaf.id) + 1 if leaf.id in versions else version,
            versions=len(versions),
            has_oversized=any(each.oversized for each in self._catalog.outlines([*tree.branches]).values()),
        )

    def last_words(self, session: str) -> list[Hit]:
        """The person's last message, and the assistant's."""
        walk = self._from_end(self._locate(session, 1)[1])
        last: dict[str, Place] = {}
        for place in islice(walk, _LOOK_BACK):
            if place.role in ("user", "assistant"):
                last.setdefault(place.role, place)
            if len(last) == 2:
                break
        return [hit for place in sorted(last.values()) if (hit := self._viewer.message(place))]

    def _files(self, session: Session) -> list[tuple[str, str]]:
        latest = {branch.name: branch for branch in self._memory.archive.branches_of(session) if branch.name}
        firsts = ((name, next(self._walk(self._memory.archive.path(b), 0), None)) for name, b in latest.items())
        return [(name, hit_id(place.id)) for name, place in sorted(firsts, key=lambda each: each[0]) if place]
