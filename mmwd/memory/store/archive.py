"""One memory's sessions and branches, as rows."""

import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from mmwd import clock
from mmwd.clients import Stream
from mmwd.masking import RULES_VERSION
from mmwd.memory.store.frame_table import Frame, FrameTable, Hole, gone
from mmwd.memory.store.frames import SMALL_BLOCK_BYTES, Block, is_filler
from mmwd.memory.store.model import Branch, Folder, Position, Segment, Session, Tree, Writer
from mmwd.memory.store.sql.database import Database, placeholders

_BRANCH_COLUMNS = ", ".join(Branch.__struct_fields__)
_decode_folders = msgspec.msgpack.Decoder(tuple[Folder, ...]).decode
_PAGE = 500


class Counters(NamedTuple):
    seq: int
    size: int
    erasures: int
    flushed: int


class Archive(FrameTable):
    def __init__(self, db: Database, memory: str) -> None:
        super().__init__(db, memory)
        if not db.row("SELECT 1 FROM memories WHERE memory = ?", memory):
            db.run("INSERT INTO memories (memory, rules) VALUES (?, ?) ON CONFLICT DO NOTHING", memory, RULES_VERSION)

    def counters(self) -> Counters:
        sql = "SELECT seq, size, erasures, flushed FROM memories WHERE memory = ?"
        return Counters(*self.db.row(sql, self.memory))

    def tick(self, *, grown: int = 0) -> int:
        """Number a change. Call it inside the change's transaction."""
        sql = "UPDATE memories SET seq = seq + 1, size = size + ? WHERE memory = ? RETURNING seq"
        return int(self.db.value(sql, grown, self.memory))

    def count_erasure(self, owners: Iterable[int], *, shrunk: int = 0) -> int:
        """Number a change that took bytes from these branches or notes, so that every index takes them out too."""
        self.db.announce(self.memory)
        sql = "UPDATE memories SET erasures = erasures + 1 WHERE memory = ? RETURNING erasures"
        number = self.db.value(sql, self.memory)
        sql = "INSERT INTO erased VALUES (?, ?, ?) ON CONFLICT (memory, owner) DO UPDATE SET number = excluded.number"
        self.db.run_many(sql, [(self.memory, owner, number) for owner in owners])
        return self.tick(grown=-shrunk)

    def erased_since(self, erasures: int) -> list[int]:
        sql = "SELECT owner FROM erased WHERE memory = ? AND number > ?"
        return [row[0] for row in self.db.rows(sql, self.memory, erasures)]

    def flush_erasures(self) -> None:
        counters = self.counters()
        if counters.flushed == counters.erasures:
            return
        erased = self.erased_since(counters.flushed)
        self.delete_frames({*erased} - {branch.id for branch in self.branches_numbered(erased)})
        if self.db.drop_log():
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

    def _sessions(self, where: str, *arguments: object) -> list[Session]:
        sql = f"SELECT client, session, folders, device, started, born FROM sessions WHERE memory = ? AND {where}"
        rows = self.db.rows(sql, self.memory, *arguments)
        return [Session(row[0], row[1], _decode_folders(row[2]), *row[3:]) for row in rows]

    def sessions(self) -> list[Session]:
        return self._sessions("TRUE")

    def session(self, client: str, session: str) -> Session | None:
        return next(iter(self._sessions("session = ? AND client = ?", session, client)), None)

    def sessions_named(self, ids: Iterable[str]) -> dict[tuple[str, str], Session]:
        found = (self._sessions(f"session IN ({placeholders(page)})", *page) for page in _pages(list(set(ids))))
        return {each.key: each for page in found for each in page}

    def sessions_starting(self, prefix: str) -> list[Session]:
        return self._sessions("session >= ? AND session < ?", prefix, f"{prefix}\U0010ffff")

    def session_ids(self) -> list[str]:
        return [row[0] for row in self.db.rows("SELECT session FROM sessions WHERE memory = ?", self.memory)]

    def latest_sessions(self, checkouts: Collection[str] | None) -> list[tuple[str, str]]:
        """The keys of all sessions, or of those that worked in these checkouts; the latest first."""
        is_transcript = "name = '' OR substr(name, length(name) - 5) = '.jsonl'"
        sql = (
            f"SELECT CASE WHEN {is_transcript} THEN updated ELSE 0 END, client, session FROM branches WHERE memory = ?"
        )
        rows = self.db.rows(sql, self.memory) if checkouts is None else []
        for page in _pages(list(checkouts or ())):
            among = (
                f"SELECT session, client FROM session_checkouts WHERE memory = ? AND checkout IN ({placeholders(page)})"
            )
            rows += self.db.rows(f"{sql} AND (session, client) IN ({among})", self.memory, self.memory, *page)
        return list(dict.fromkeys(row[1:] for row in sorted(rows, key=lambda row: (-row[0], row[2]))))

    def checkouts_in_use(self) -> set[str]:
        sql = "SELECT DISTINCT checkout FROM session_checkouts WHERE memory = ?"
        return {row[0] for row in self.db.rows(sql, self.memory)}

    def count_sessions(self, silent: Collection[int], indexed: int) -> int:
        """Those with a branch that is not among `silent`, and is no newer than `indexed`."""
        where = f"memory = ? AND id <= ? AND id NOT IN ({','.join(map(str, [0, *silent]))})"
        told = f"SELECT DISTINCT session, client FROM branches WHERE {where}"
        return int(self.db.value(f"SELECT count(*) FROM ({told}) AS told", self.memory, indexed))

    def describe_session(self, given: Session) -> list[Folder]:
        """Add what is new in `given`, and give the folders that were. Its first device is set once."""
        known = self.session(given.client, given.session)
        new = [folder for folder in dict.fromkeys(given.folders) if not known or folder not in known.folders]
        if known:
            born = min(filter(None, (known.born, given.born)), default=0)
            started = min(known.started, given.started)
            given = msgspec.structs.replace(known, folders=(*known.folders, *new), started=started, born=born)
            if given == known:
                return []
            if given.checkouts != known.checkouts:
                for branch in self.branches_of(given):
                    self.touch(branch)
        self.db.run(
            "INSERT INTO sessions (memory, client, session, folders, device, started, born) VALUES (?, ?, ?, ?, ?, "
            "?, ?) "
            "ON CONFLICT (memory, session, client) DO UPDATE "
            "SET folders = excluded.folders, started = excluded.started, born = excluded.born",
            *(self.memory, *given.key, msgspec.msgpack.encode(given.folders), given.device, given.started, given.born),
        )
        rows = [(self.memory, folder.checkout.id, given.session, given.client) for folder in new]
        self.db.run_many("INSERT INTO session_checkouts VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", rows)
        return new

    def delete_streams(self, session: Session, names: Collection[str] | None = None) -> None:
        """These, or all of them. The session goes with its last stream, and the frames with the next flush."""
        branches = self.branches_of(session)
        doomed = [branch for branch in branches if names is None or branch.name in names]
        keys = [(self.memory, branch.id) for branch in doomed]
        for table in ("holes", "masks"):
            self.db.run_many(f"DELETE FROM {table} WHERE memory = ? AND branch = ?", keys)
        self.db.run_many("DELETE FROM branches WHERE memory = ? AND id = ?", keys)
        for table in ("session_checkouts", "sessions") if len(doomed) == len(branches) else ():
            self.db.run(
                f"DELETE FROM {table} WHERE memory = ? AND client = ? AND session = ?", self.memory, *session.key
            )
        self.count_erasure([branch.id for branch in doomed], shrunk=sum(branch.size for branch in doomed))

    def _branches(self, where: str, *arguments: object) -> list[Branch]:
        sql = f"SELECT {_BRANCH_COLUMNS} FROM branches WHERE memory = ? AND {where}"
        return [Branch(*row) for row in self.db.rows(sql, self.memory, *arguments)]

    def branches(self) -> list[Branch]:
        return self._branches("TRUE")

    def branch_ids(self) -> list[int]:
        return [row[0] for row in self.db.rows("SELECT id FROM branches WHERE memory = ? ORDER BY id", self.memory)]

    def branch(self, branch_id: int) -> Branch | None:
        return next(iter(self._branches("id = ?", branch_id)), None)

    def _forks(self, branch: Branch) -> set[int]:
        return {each.fork for each in self.tree(branch.stream).branches.values() if each.parent == branch.id}

    def announce_holes(self, branch: Branch) -> None:
        """Indexes read the branch again, and other copies hear how much of its stream is lost."""
        self.count_erasure([branch.id])
        for each in self.tree(branch.stream).branches.values():
            self.touch(each)

    def lost_by_stream(self) -> Counter[Stream]:
        holes, lost = self.holes(), Counter[Stream]()
        streams = {each.id: each.stream for each in self.branches_numbered({hole.branch for hole in holes})}
        for hole in (each for each in holes if each.branch in streams):
            lost[streams[hole.branch]] += hole.size
        return lost

    def branches_numbered(self, ids: Iterable[int]) -> list[Branch]:
        return [each for page in _pages(list(ids)) for each in self._branches(f"id IN ({placeholders(page)})", *page)]

    def branches_of(self, session: Session) -> list[Branch]:
        return self._branches("client = ? AND session = ?", *session.key)

    def branches_named(self, sessions: Iterable[str]) -> list[Branch]:
        pages = _pages(list(sessions))
        return [each for page in pages for each in self._branches(f"session IN ({placeholders(page)})", *page)]

    def changed_branches(self, after: int, upto: int = 1 << 60, limit: int = 1 << 60) -> list[Branch]:
        return self._branches("seq > ? AND seq <= ? ORDER BY seq LIMIT ?", after, upto, limit)

    def unshared_branches(self) -> list[Branch]:
        return self._branches("shared < length")

    def masked_branches(self) -> list[Branch]:
        return self._branches("masked != '{}'")

    def loose_branches(self, quiet_since: int, many: int) -> list[Branch]:
        """With small frames to merge: those that have gone quiet, and those with many."""
        return self._branches("loose > 1 AND (touched <= ? OR loose > ?)", quiet_since, many)

    def latest_transcripts(self, device: str, client: str, limit: int) -> list[Branch]:
        return self._branches(
            "device = ? AND client = ? AND name = '' ORDER BY written DESC LIMIT ?", device, client, limit
        )

    def branched_streams(self) -> list[Stream]:
        sql = "SELECT client, session, name FROM branches WHERE memory = ? GROUP BY session, client, name"
        return [Stream(*row) for row in self.db.rows(f"{sql} HAVING count(*) > 1", self.memory)]

    def captured_sources(self) -> list[tuple[str, str]]:
        """Each client, with every folder that it was read from."""
        sql = "SELECT DISTINCT client, source FROM branches WHERE memory = ? AND source >= '/' AND source < '0'"
        return [(client, folder) for client, folder in self.db.rows(sql, self.memory)]

    def has_source(self, client: str, folder: str) -> bool:
        sql = "SELECT 1 FROM branches WHERE memory = ? AND source = ? AND client = ? LIMIT 1"
        return bool(self.db.row(sql, self.memory, folder, client))

    def last_stored(self) -> int:
        return int(self.db.value("SELECT max(touched) FROM branches WHERE memory = ?", self.memory) or 0)

    def tree(self, stream: Stream) -> Tree:
        return Tree(
            self._branches("session = ? AND client = ? AND name = ?", stream.session, stream.client, stream.name)
        )

    def path(self, branch: Branch) -> list[Segment]:
        if not branch.parent:
            return [Segment(branch, branch.length)]
        tree = self.tree(branch.stream)
        if branch.id not in tree.branches:
            raise gone()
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
        if is_filler(block.data):  # Another copy has lost these bytes, and has said so there.
            self._record_hole(Hole(branch.id, branch.length, size, is_accepted=True))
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


def _pages(values: Sequence[object]) -> Iterator[Sequence[object]]:
    """A query takes only so many parameters."""
    return (values[start : start + _PAGE] for start in range(0, len(values), _PAGE))
