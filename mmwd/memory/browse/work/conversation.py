"""One version of a transcript, as turns and steps."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice, takewhile

import msgspec

from mmwd.clients.work.actions import Todo
from mmwd.clients.work.messages import Message, Result, Role
from mmwd.memory.browse.views import Viewer
from mmwd.memory.browse.work.versions import Part, Version, version_numbered, versions_of
from mmwd.memory.index.catalog import ORDINAL_BITS, Place, id_range
from mmwd.memory.index.work.rows import Turn
from mmwd.memory.store.model import Segment, Session

_AT_ONCE = 50
_EARLIEST_RESULT = 1000  # Messages before its call.


class Step(msgspec.Struct):
    """A message. A call has its result with it, wherever that was written."""

    place: Place
    message: Message
    returned: "Step | None" = None

    @property
    def result(self) -> Result | None:
        return self.returned.message if self.returned and isinstance(self.returned.message, Result) else None


class Conversation:
    def __init__(self, viewer: Viewer, session: Session, versions: list[Version], number: int = 1) -> None:
        self.viewer, self.session, self.versions, self.number = viewer, session, versions, number
        self.parts = version_numbered(versions, number)
        self._catalog = viewer.index.catalog
        self._segments = [segment for part in self.parts for segment in part.path]

    @classmethod
    def of(cls, viewer: Viewer, session: Session, number: int = 1) -> "Conversation":
        """The main one, unless only sub-agents or side files are left."""
        branches, overviews = viewer.files_of(session)
        versions = versions_of(branches, overviews) or versions_of(
            branches, overviews, branches[0].name if branches else ""
        )
        return cls(viewer, session, versions, number)

    @classmethod
    def through(cls, viewer: Viewer, branch: int, offset: int, number: int = 1) -> "Conversation | None":
        """That version if it has a branch up to an offset, or else one that has. None for what may not be shown."""
        if not (source := viewer.source(branch)):
            return None
        versions = versions_of(
            *viewer.files_of(source.session), "" if source.overview.is_sequel else source.branch.name
        )
        holding = [
            at
            for at, parts in enumerate(versions, 1)
            if any(each.id == branch and end >= offset for part in parts for each, end in part.path)
        ]
        if not holding:  # A second copy of a sequel.
            return cls(
                viewer,
                source.session,
                [[Part(viewer.archive.path(source.branch), source.overview, source.branch.length)]],
            )
        return cls(
            viewer, source.session, versions, number if number in holding else holding[min(number, len(holding)) - 1]
        )

    @property
    def file(self) -> str:
        """The name of the sub-agent or side file that it is; empty for the main one."""
        return "" if self.parts[0].overview.is_sequel else self.parts[0].leaf.name

    @cached_property
    def turns(self) -> list[Turn]:
        """All of them, also those that were undone or copied, and any with no prompt."""
        held = self._catalog.work.turns(part.leaf.id for part in self.parts)
        return [part.settled(turn) for part in self.parts for turn in held[part.leaf.id]]

    @property
    def todos(self) -> list[Todo]:
        return next((turn.todos for turn in reversed(self.turns) if turn.todos is not None and not turn.is_undone), [])

    def turn_of(self, message: int) -> Turn | None:
        at = bisect_right(self.turns, self._position(message), key=lambda turn: self._position(turn.first))
        return self.turns[at - 1] if at else None

    def turn_at(self, when: int) -> Turn | None:
        """The one with a prompt that began last before that time."""
        return next((turn for turn in reversed(self.turns) if turn.prompt and turn.began <= when), None)

    def is_undone(self, message: int) -> bool:
        may_be = len(self.parts) > 1 or self.parts[0].overview.undone
        return bool(may_be and (turn := self.turn_of(message)) and turn.is_undone)

    def steps_of(self, turn: Turn) -> list[Step]:
        return self.steps(self.places_of(turn))

    def places_of(self, turn: Turn, *, backwards: bool = False) -> Iterator[Place]:
        first, last = self._position(turn.first), self._position(turn.last)
        places = self.walk(turn.last if backwards else turn.first, backwards=backwards)
        return takewhile(lambda place: first <= self._position(place.id) <= last, places)

    def latest(self, role: Role, count: int) -> list[Place]:
        """The places of so many of its last messages in that role, the latest first."""
        held = (
            place
            for branch, end in reversed(self._segments)
            for place in self._catalog.latest_in(branch.id, end, role, count)
        )
        return [place for place in islice(held, count) if not (place.is_replaced or self.viewer.is_forgotten(place))]

    def _position(self, message: int) -> tuple[int, int]:
        """Ids grow within a branch, but a later file may have been stored first."""
        return next(
            (at for at, each in enumerate(self._segments) if each.branch.id == message >> ORDINAL_BITS), 0
        ), message

    def walk(self, origin: int | None = None, *, backwards: bool = False) -> Iterator[Place]:
        """The places of its steps, from the message `origin` on, or from one end."""
        segments = self._segments[self._position(origin)[0] :] if origin and not backwards else self._segments
        if backwards:
            segments = segments[self._position(origin)[0] if origin else None :: -1]
        for segment in segments:
            for place in self._places(segment, origin, backwards):
                if not (place.call or place.is_replaced or self.viewer.is_forgotten(place)):
                    yield place

    def _places(self, segment: Segment, origin: int | None, backwards: bool) -> Iterator[Place]:
        low, high = id_range(segment.branch.id)
        if origin and low <= origin <= high:
            low, high = (low, origin) if backwards else (origin, high)
        while places := self._catalog.span(low, high, segment.end, _AT_ONCE, backwards=backwards):
            yield from places
            low, high = (low, places[-1].id - 1) if backwards else (places[-1].id + 1, high)

    def steps(self, places: Iterable[Place]) -> list[Step]:
        """Reads those messages, which are in order, and their results."""
        places = list(places)
        results = self._results([place.id for place in places if place.role == "tool_input"])
        messages = self.viewer.read([*places, *results.values()])
        returned = {call: Step(place, messages[place.id]) for call, place in results.items() if place.id in messages}
        return [Step(place, messages[place.id], returned.get(place.id)) for place in places if place.id in messages]

    def _results(self, calls: list[int]) -> dict[int, Place]:
        """The last of each."""
        wanted, found = set(calls), dict[int, Place]()
        for branch, end in self._segments[self._position(calls[0])[0] :] if calls else ():
            low, high = id_range(branch.id)
            places = self._catalog.results(max(low, min(calls) - _EARLIEST_RESULT), high, end, min(calls), max(calls))
            found |= {place.call: place for place in places if place.call in wanted}
        return found


def undone_among(viewer: Viewer, places: list[Place]) -> set[int]:
    """The ids of those that lie in turns which were taken back."""
    sources = {place: source for place in places if (source := viewer.source(place.branch))}
    viewer.look_up_files(each.session for each in sources.values())
    known: dict[tuple[int, ...], Conversation] = {}  # So that a version's turns are read once.
    return {
        place.id
        for place, source in sources.items()
        if any(each.undone or each.is_sequel for each in viewer.files_of(source.session).overviews.values())
        and (found := Conversation.through(viewer, place.branch, place.start + place.size))
        and known.setdefault(tuple(part.leaf.id for part in found.parts), found).is_undone(place.id)
    }
