"""Read what is new in a branch into all that the index keeps of it. It writes nothing, so any process may do it."""

from collections.abc import Iterable, Iterator

import msgspec

from mmwd.errors import NotFoundError
from mmwd.memory.index.catalog import ORDINAL_BITS, Place, Reading
from mmwd.memory.index.documents import Searched, searched
from mmwd.memory.index.parsing import origin_of, parse_branch
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.frames import BadFrameError
from mmwd.memory.store.model import Branch

EXTRACT_BYTES = 2 << 20  # Of a transcript, at one go.


class Task(msgspec.Struct, array_like=True):
    branch: Branch
    reading: Reading


class Extract(msgspec.Struct, array_like=True):
    """The next stretch of a branch, and the reading as it stands after it."""

    branch: Branch
    reading: Reading
    size: int = 0
    has_new_parent: bool = False
    places: list[Place] = []
    texts: list[Searched] = []  # One for each place.

    @property
    def rest(self) -> Task | None:
        return Task(self.branch, self.reading) if self.reading.seen < self.branch.length else None


def extract(archive: Archive, task: Task) -> Extract:
    made, outline = Extract(task.branch, task.reading), task.reading.outline
    parent, is_finished = outline.parent, True
    try:
        is_finished = _fill(made, archive)
    except (NotFoundError, BadFrameError):  # Forgotten meanwhile, or damaged: the others go on.
        outline.damaged += 1
    made.reading.seen = task.branch.length if is_finished else made.reading.parsed
    made.has_new_parent = outline.parent != parent
    return made


def extract_all(archive: Archive, tasks: Iterable[Task]) -> Iterator[Extract]:
    for first in tasks:
        task: Task | None = first
        while task:
            yield (made := extract(archive, task))
            task = made.rest


def _fill(made: Extract, archive: Archive) -> bool:
    """Gives whether it came to the end.

    A new branch is parsed from the stream's start, for the parser's state; only its own part is added.
    """
    branch, reading, outline = made.branch, made.reading, made.reading.outline
    for line, _, _, messages in parse_branch(archive, branch, outline, reading.parsed):
        size = line.end - line.offset
        reading.parsed = line.end
        made.size += size
        if line.end <= branch.fork:
            outline.damaged = outline.unknown = outline.oversized = 0  # They were counted on the parent branch.
            continue
        for part, when, message in messages:
            if not message.text.strip("*\n"):  # It was blanked.
                continue
            message_id, when = (branch.id << ORDINAL_BITS) + reading.count, when or branch.updated
            reading.count += 1
            origin = origin_of(message)
            key = origin and origin ^ message.variant
            is_minor = message.is_copy or outline.is_agent or outline.is_headless
            made.texts.append(searched(message.role, message.text, is_minor=is_minor))
            made.places.append(
                Place(message_id, line.offset, size, part, message.role, when, key, origin, message.is_copy)
            )
        if made.size >= EXTRACT_BYTES:
            return False
    return True
