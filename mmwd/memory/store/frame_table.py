"""One memory's frames, as rows.

Every read is checked. A frame that is damaged or missing is set aside on the spot: filler of the same size takes its
place, and the hole is recorded. So offsets hold, no reader has to know of damage, and the graft can mend it later.
"""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from itertools import pairwise
from typing import NamedTuple

from mmwd.errors import NotFoundError
from mmwd.logs import log
from mmwd.memory.store.frames import BLOCK_BYTES, BadFrameError, Block, Span, filler, unpack, well_placed
from mmwd.memory.store.model import Branch, Segment
from mmwd.memory.store.sql.database import Database
from mmwd.texts import tr

_OWN = "FROM frames WHERE memory = ? AND branch = ?"
_FRAMES = f"""
    SELECT start, size, crc, data {_OWN} AND start >= (SELECT max(start) {_OWN} AND start <= ?) AND start < ?
    ORDER BY start
"""
_DELETED_AT_ONCE = 1 << 20  # Deleted pages go through the log, which a full disk has little room for.


class Frame(NamedTuple):
    start: int
    size: int
    crc: int  # Of the stream up to this frame's end.
    packed: bytes


class Hole(NamedTuple):
    branch: int
    start: int
    size: int
    is_accepted: bool = False

    @property
    def end(self) -> int:
        return self.start + self.size


def gone() -> NotFoundError:
    return NotFoundError(tr("Part of that session is missing. Unless it was just forgotten, run `mmwctl verify`."))


def _content(frame: Frame) -> bytes:
    if len(data := unpack(frame.packed)) != frame.size or not isinstance(frame.crc, int):
        raise gone()
    return data


class FrameTable(ABC):
    def __init__(self, db: Database, memory: str) -> None:
        self.db, self.memory = db, memory

    @abstractmethod
    def branch(self, branch_id: int) -> Branch | None: ...

    @abstractmethod
    def _forks(self, branch: Branch) -> set[int]:
        """The offsets at which other branches leave it."""

    @abstractmethod
    def announce_holes(self, branch: Branch) -> None: ...

    def transaction(self) -> AbstractContextManager[None]:
        """Every change to a memory is made inside one, so that a memory has one writer at a time."""
        return self.db.transaction(self.memory)

    def put_frame(self, branch_id: int, frame: Frame) -> None:
        """Store a frame in the place of any that it covers."""
        self.db.run(
            f"DELETE {_OWN} AND start >= ? AND start < ?", self.memory, branch_id, frame.start, frame.start + frame.size
        )
        self._insert_frame(branch_id, frame)

    def _insert_frame(self, branch_id: int, frame: Frame) -> None:
        self.db.run("INSERT INTO frames VALUES (?, ?, ?, ?, ?, ?)", self.memory, branch_id, *frame)

    def delete_frames(self, branches: Iterable[int]) -> None:
        batch, size = [], 0
        for branch in branches:
            for start, packed in self.db.rows(f"SELECT start, length(data) {_OWN}", self.memory, branch):
                batch.append((self.memory, branch, start))
                if (size := size + packed) > _DELETED_AT_ONCE:
                    self.db.run_many(f"DELETE {_OWN} AND start = ?", batch)
                    batch, size = [], 0
        if batch:
            self.db.run_many(f"DELETE {_OWN} AND start = ?", batch)

    def spans(self, branch_id: int) -> list[Span]:
        rows = self.db.rows(f"SELECT start, size {_OWN} ORDER BY start", self.memory, branch_id)
        return [Span(start, size) for start, size in rows if isinstance(start, int) and isinstance(size, int)]

    def _checked(self, branch_id: int, start: int, end: int) -> Iterator[tuple[Frame, bytes]]:
        """Looked up a block's worth at a time, so that a merge meanwhile does no harm and memory stays small."""
        while start < end:
            asked, reach = start, min(end, start + BLOCK_BYTES // 2)
            for frame in map(Frame._make, self.db.rows(_FRAMES, *(self.memory, branch_id) * 2, start, reach)):
                if isinstance(frame.size, int) and frame.start <= start < frame.start + frame.size:
                    yield frame, _content(frame)
                    start = frame.start + frame.size
            if start == asked:
                raise gone()

    def frames(self, branch_id: int, start: int, end: int) -> Iterator[tuple[Frame, bytes]]:
        """Each with its content."""
        with suppress(BadFrameError, NotFoundError):
            for frame, data in self._checked(branch_id, start, end):
                yield frame, data
                start = frame.start + frame.size
            return
        self.set_damage_aside(branch_id)
        yield from self._checked(branch_id, start, end)

    def chunks(self, path: list[Segment], start: int = 0, end: int | None = None) -> Iterator[bytes]:
        for branch, segment_end in path:
            stop = segment_end if end is None else min(end, segment_end)
            for frame, data in self.frames(branch.id, start, stop):
                yield data[start - frame.start : stop - frame.start]
                start = min(stop, frame.start + frame.size)

    def read(self, path: list[Segment], start: int, end: int) -> bytes:
        return b"".join(self.chunks(path, start, end))

    def crc_at(self, path: list[Segment], offset: int) -> int:
        """The running hash of a path's first `offset` bytes, at the cost of a frame or two."""
        if not offset:
            return 0
        branch = next(branch for branch, end in path if end >= offset)
        if offset == branch.length:
            return branch.crc
        sql = f"SELECT start + size, crc {_OWN} AND start < ? ORDER BY start DESC LIMIT 1"
        if (row := self.db.row(sql, self.memory, branch.id, offset)) and row[0] == offset:
            return int(row[1])
        frame, data = next(self.frames(branch.id, offset - 1, offset))
        return zlib.crc32(data[: offset - frame.start], self.crc_at(path, frame.start))

    def set_damage_aside(self, branch_id: int) -> None:
        with self.transaction():
            if not (branch := self.branch(branch_id)):
                raise gone()
            sound, hashes = [], {}
            for span in well_placed(self.spans(branch_id), branch.fork, branch.length):
                row = self.db.row(
                    f"SELECT start, size, crc, data {_OWN} AND start = ?", self.memory, branch_id, span.start
                )
                hashes[span.end] = row[2] if row and isinstance(row[2], int) else 0
                with suppress(BadFrameError, NotFoundError):
                    sound += [span] if row and _content(Frame(*row)) else []
            edges = [branch.fork, *(edge for span in sound for edge in (span.start, span.end)), branch.length]
            gaps = [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]
            for start in {each.start for each in self.spans(branch_id)} - {each.start for each in sound}:
                self.db.run(f"DELETE {_OWN} AND start = ?", self.memory, branch_id, start)
            hashes[branch.length], forks = branch.crc, self._forks(branch)
            for start, end in gaps:
                line_ends = {end, *(fork for fork in forks if start < fork < end)}
                for low, high in pairwise(sorted({*range(start, end, BLOCK_BYTES), *line_ends})):
                    self.put_hole(Hole(branch_id, low, high - low), hashes.get(high, 0), ends_line=high in line_ends)
                log("frames_set_aside", "error", session=branch.session, start=start, end=end)
            if gaps:
                self.announce_holes(branch)

    def holes(self, branches: Collection[int] | None = None) -> list[Hole]:
        sql = "SELECT branch, start, size, is_accepted FROM holes WHERE memory = ?"
        if branches is not None:
            sql += f" AND branch IN ({','.join(map(str, [0, *branches]))})"
        return list(map(Hole._make, self.db.rows(f"{sql} ORDER BY start, branch", self.memory)))

    def has_holes(self) -> bool:
        return bool(self.db.row("SELECT 1 FROM holes WHERE memory = ? LIMIT 1", self.memory))

    def put_hole(self, hole: Hole, crc: int, *, ends_line: bool) -> None:
        """`crc` is that of the lost bytes, if it is known."""
        packed = Block(filler(hole.size, ends_line=ends_line)).pack()
        self.put_frame(hole.branch, Frame(hole.start, hole.size, crc, packed))
        self.drop_hole(hole)
        self._record_hole(hole)

    def _record_hole(self, hole: Hole) -> None:
        self.db.run("INSERT INTO holes VALUES (?, ?, ?, ?, ?)", self.memory, *hole)

    def drop_hole(self, hole: Hole) -> None:
        sql = "DELETE FROM holes WHERE memory = ? AND branch = ? AND start >= ? AND start < ?"
        self.db.run(sql, self.memory, hole.branch, hole.start, hole.end)

    def accept_holes(self) -> None:
        self.db.run("UPDATE holes SET is_accepted = 1 WHERE memory = ? AND is_accepted = 0", self.memory)
