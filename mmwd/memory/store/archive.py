"""One memory's sessions, branches and frames, as rows."""

import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple

import msgspec

from mmwd import clock
from mmwd.clients import Stream
from mmwd.errors import NotFoundError
from mmwd.memory.store.frames import BLOCK_BYTES, SMALL_BLOCK_BYTES, Block, unpack
from mmwd.memory.store.model import Branch, Position, Segment, Session, Tree, Writer
from mmwd.memory.store.sql.database import Database
from mmwd.texts import tr

_BRANCH_COLUMNS = ", ".join(Branch.__struct_fields__)
_decode_folders = msgspec.msgpack.Decoder(tuple[str, ...]).decode
_FRAMES = """
    SELECT start, size, crc, data FROM frames WHERE memory = ? AND branch = ?
    AND start >= (SELECT max(start) FROM frames WHERE memory = ? AND branch = ? AND start <= ?) AND start < ?
    ORDER BY start
"""


class Counters(NamedTuple):
    seq: int
    size: int
    erasures: int
    flushed: int


class Frame(NamedTuple):
    start: int
    size: int
    crc: int  # Of the stream up to this frame's end.
    packed: bytes


class Archive:
    def __init__(self, db: Database, memory: str) -> None:
        self.db = db
        self.memory = memory
        if not db.row("SELECT 1 FROM memories WHERE memory = ?", memory):
            db.run("INSERT INTO memories (memory) VALUES (?) ON CONFLICT DO NOTHING", memory)

    def transaction(self) -> AbstractContextManager[None]:
        """Every change to a memory is made inside one, so that a memory has one writer at a time."""
        return self.db.transaction(self.memory)

    def counters(self) -> Counters:
        sql = "SELECT seq, size, erasures, flushed FROM memories WHERE memory = ?"
        return Counters(*self.db.row(sql, self.memory))

    def tick(self, *, grown: int = 0, erased: bool = False) -> int:
        """Number a change. Call it inside the change's transaction."""
        if erased:
            self.db.announce(self.memory)
        return int(
            self.db.value(
                "UPDATE memories SET seq = seq + 1, size = size + ?, erasures = erasures + ? "
                "WHERE memory = ? RETURNING seq",
                grown,
                int(erased),
                self.memory,
            )
        )

    def flush_erasures(self) -> None:
        counters = self.counters()
        if counters.flushed < counters.erasures and self.db.drop_log():
            self.db.run("UPDATE memories SET flushed = ? WHERE memory = ?", counters.erasures, self.memory)

    def device_names(self) -> dict[str, str]:
        return dict(self.db.rows("SELECT id, name FROM devices WHERE memory = ?", self.memory))

    def name_device(self, device: str, name: str) -> None:
        if name == self.db.value("SELECT name FROM devices WHERE memory = ? AND id = ?", self.memory, device):
            return
        self.db.run(
            "INSERT INTO devices VALUES (?, ?, ?) ON CONFLICT (memory, id) DO UPDATE SET name = excluded.name",
            self.memory,
            device,
            name,
        )

    def sessions(self, where: str = "TRUE", *arguments: object) -> list[Session]:
        columns = "client, session, project, folders, device, started"
        rows = self.db.rows(f"SELECT {columns} FROM sessions WHERE memory = ? AND {where}", self.memory, *arguments)
        return [
            Session(
                client=row[0],
                session=row[1],
                project=row[2],
                folders=_decode_folders(row[3]),
                device=row[4],
                started=row[5],
            )
            for row in rows
        ]

    def session(self, client: str, session: str) -> Session | None:
        return next(iter(self.sessions("session = ? AND client = ?", session, client)), None)

    def projects(self) -> list[str]:
        return [row[0] for row in self.db.rows("SELECT DISTINCT project FROM sessions WHERE memory = ?", self.memory)]

    def describe_session(self, given: Session) -> None:
        """Add what is new in `given`. Its project and first device are set once."""
        known = self.session(given.client, given.session)
        if known:
            given = msgspec.structs.replace(
                known,
                project=known.project or given.project,
                folders=tuple(dict.fromkeys(known.folders + given.folders)),
                started=min(known.started, given.started),
            )
            if given == known:
                return
            if given.project != known.project:
                for branch in self.branches_of(given):
                    self.touch(branch)
        self.db.run(
            "INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (memory, session, client) DO UPDATE "
            "SET project = excluded.project, folders = excluded.folders, started = excluded.started",
            self.memory,
            given.client,
            given.session,
            given.project,
            msgspec.msgpack.encode(given.folders),
            given.device,
            given.started,
        )

    def delete_session(self, client: str, session: str) -> None:
        branches = self.branches("session = ? AND client = ?", session, client)
        for branch in branches:
            self.db.run("DELETE FROM frames WHERE memory = ? AND branch = ?", self.memory, branch.id)
        for table in ("branches", "sessions"):
            sql = f"DELETE FROM {table} WHERE memory = ? AND session = ? AND client = ?"
            self.db.run(sql, self.memory, session, client)
        self.tick(grown=-sum(branch.length - branch.fork for branch in branches), erased=True)

    def branches(self, where: str = "TRUE", *arguments: object) -> list[Branch]:
        sql = f"SELECT {_BRANCH_COLUMNS} FROM branches WHERE memory = ? AND {where}"
        return [Branch(*row) for row in self.db.rows(sql, self.memory, *arguments)]

    def branches_of(self, session: Session) -> list[Branch]:
        return self.branches("session = ? AND client = ?", session.session, session.client)

    def tree(self, stream: Stream) -> Tree:
        where = "session = ? AND client = ? AND name = ?"
        return Tree(self.branches(where, stream.session, stream.client, stream.name))

    def path(self, branch: Branch) -> list[Segment]:
        if not branch.parent:
            return [Segment(branch, branch.length)]
        tree = self.tree(branch.stream)
        if branch.id not in tree.branches:
            raise _gone()
        return [*tree.path(branch.id)[:-1], Segment(branch, branch.length)]

    def set_branch(self, branch_id: int, **columns: object) -> None:
        assignments = ", ".join(f"{column} = ?" for column in columns)
        sql = f"UPDATE branches SET {assignments} WHERE memory = ? AND id = ?"
        self.db.run(sql, *columns.values(), self.memory, branch_id)

    def touch(self, branch: Branch, **columns: object) -> None:
        """Change a branch so that the index and other copies hear of it."""
        with self.transaction():
            self.set_branch(branch.id, seq=self.tick(), **columns)

    def start_branch(self, stream: Stream, at: Position, crc: int, writer: Writer) -> Branch:
        number = self.tick()
        branch = Branch(
            id=number,
            client=stream.client,
            session=stream.session,
            name=stream.name,
            parent=at.branch,
            fork=at.offset,
            length=at.offset,
            crc=crc,
            device=writer.device,
            source=writer.source,
            updated=writer.updated,
            written=writer.written,
            seq=number,
            masked="{}",
            shared=0,
            remote=0,
        )
        values = msgspec.structs.astuple(branch)
        sql = f"INSERT INTO branches (memory, {_BRANCH_COLUMNS}) VALUES (?{', ?' * len(values)})"
        self.db.run(sql, self.memory, *values)
        return branch

    def extend(self, branch: Branch, block: Block, writer: Writer) -> None:
        size, crc = len(block.data), zlib.crc32(block.data, branch.crc)
        self._insert_frame(branch.id, Frame(branch.length, size, crc, block.pack()))
        branch.length, branch.crc = branch.length + size, crc
        self.db.run(
            "UPDATE branches SET length = ?, crc = ?, seq = ?, updated = ?, written = ?, touched = ?, "
            "loose = loose + ? WHERE memory = ? AND id = ?",
            branch.length,
            crc,
            self.tick(grown=size),
            max(branch.updated, writer.updated),
            max(branch.written, writer.written),
            clock.now(),
            int(size < SMALL_BLOCK_BYTES),
            self.memory,
            branch.id,
        )

    def put_frame(self, branch_id: int, frame: Frame) -> None:
        """Store a frame in the place of any that it covers."""
        sql = "DELETE FROM frames WHERE memory = ? AND branch = ? AND start >= ? AND start < ?"
        self.db.run(sql, self.memory, branch_id, frame.start, frame.start + frame.size)
        self._insert_frame(branch_id, frame)

    def _insert_frame(self, branch_id: int, frame: Frame) -> None:
        self.db.run("INSERT INTO frames VALUES (?, ?, ?, ?, ?, ?)", self.memory, branch_id, *frame)

    def frame_at(self, branch_id: int, offset: int) -> Frame:
        return next(self.frames(branch_id, offset, offset + 1))

    def frames(self, branch_id: int, start: int, end: int) -> Iterator[Frame]:
        """Looked up a block's worth at a time, so that a merge meanwhile does no harm and memory stays small."""
        while start < end:
            asked, reach = start, min(end, start + BLOCK_BYTES // 2)
            for frame in map(Frame._make, self.db.rows(_FRAMES, *(self.memory, branch_id) * 2, start, reach)):
                if frame.start <= start < frame.start + frame.size:
                    yield frame
                    start = frame.start + frame.size
            if start == asked:
                raise _gone()

    def chunks(self, path: list[Segment], start: int = 0, end: int | None = None) -> Iterator[bytes]:
        for branch, segment_end in path:
            stop = segment_end if end is None else min(end, segment_end)
            for frame in self.frames(branch.id, start, stop):
                wanted = min(stop - frame.start, frame.size)
                yield unpack(frame.packed, wanted if wanted < frame.size else None)[start - frame.start :]
                start = frame.start + wanted

    def read(self, path: list[Segment], start: int, end: int) -> bytes:
        return b"".join(self.chunks(path, start, end))

    def crc_at(self, path: list[Segment], offset: int) -> int:
        """The running hash of a path's first `offset` bytes, at the cost of one frame."""
        if not offset:
            return 0
        branch = next(branch for branch, end in path if end >= offset)
        if offset == branch.length:
            return branch.crc
        frame = self.frame_at(branch.id, offset - 1)
        if frame.start + frame.size == offset:
            return frame.crc
        return zlib.crc32(unpack(frame.packed, offset - frame.start), self.crc_at(path, frame.start))


def _gone() -> NotFoundError:
    return NotFoundError(tr("Part of that session is missing. Unless it was just forgotten, run `mmwctl verify`."))
