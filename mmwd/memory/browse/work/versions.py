"""Put a session's branches and files together into the conversations that a person had.

Most sessions are one file with one branch. Copies that went their own ways are versions. A client may also go on in a
further file, a sequel, which names the place that it goes on from: all that lies after that place was undone.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from mmwd.clients.work.records import Overview
from mmwd.errors import NotFoundError
from mmwd.memory.index.work.rows import Turn
from mmwd.memory.store.model import Branch, Segment, Tree
from mmwd.texts import tr

V = TypeVar("V")


class Part(NamedTuple):
    """One file of a conversation."""

    path: list[Segment]
    overview: Overview
    stands_until: int

    @property
    def leaf(self) -> Branch:
        return self.path[-1].branch

    def settled(self, turn: Turn) -> Turn:
        """With what only later lines and files have told."""
        turn.is_undone = turn.start >= self.stands_until or turn.number in self.overview.undone
        turn.is_copy |= turn.start < self.overview.copied_until
        return turn


Version = list[Part]  # In the order of time.


def file_key(overview: Overview) -> int:
    """Equal for all copies of one file of a session, and lower for an earlier file."""
    return overview.opened if overview.is_sequel else -1


def versions_of(branches: list[Branch], overviews: Mapping[int, Overview], name: str = "") -> list[Version]:
    """Of a session's main conversation, or of one of its sub-agents or side files. The latest comes first."""
    streams: dict[str, list[Branch]] = defaultdict(list)
    for branch in branches:
        if branch.name == name or (not name and branch.id in overviews and overviews[branch.id].is_sequel):
            streams[branch.name].append(branch)
    files: dict[int, list[Part]] = defaultdict(list)
    for tree in map(Tree, streams.values()):
        for leaf in tree.leaves():
            overview = overviews.get(leaf.id) or Overview()
            files[file_key(overview)].append(Part(tree.path(leaf.id), overview, leaf.length))
    choices = [_of_one_stream(files[opened]) for opened in sorted(files)]
    latest = [each[0] for each in choices]
    others = [[*latest[:at], other, *latest[at + 1 :]] for at, each in enumerate(choices) for other in each[1:]]
    return [_chained(parts) for parts in (latest, *others) if parts]


def _of_one_stream(parts: list[Part]) -> list[Part]:
    """A sequel that came without its name is a branch of the main stream, and may be held under its name as well."""
    fullest = max(parts, key=lambda part: (part.leaf.length, part.leaf.name))
    return [part for part in parts if part.leaf.name == fullest.leaf.name]


def base_among(parts: list[Part], overview: Overview) -> int | None:
    """Which of these files a transcript goes on from."""
    if not (overview.base and parts):
        return None
    return next((at for at, part in enumerate(parts) if part.overview.opened >= overview.base.begun), len(parts) - 1)


def _chained(parts: list[Part]) -> Version:
    ends = {(at := len(parts) - 1): parts[-1].stands_until}
    while (base := parts[at].overview.base) and (before := base_among(parts[:at], parts[at].overview)) is not None:
        ends[at := before] = base.offset
    return [part._replace(stands_until=ends.get(at, 0)) for at, part in enumerate(parts)]


def version_numbered(versions: list[V], number: int) -> V:
    if not 1 <= number <= len(versions):
        raise NotFoundError(
            tr("There is no branch {number}: this transcript has {count}.", number=number, count=len(versions))
        )
    return versions[number - 1]
