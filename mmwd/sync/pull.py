"""Take in the hub's changes, and plan which of its bytes to fetch."""

from collections import defaultdict

from mmwd.clients import Stream
from mmwd.errors import DiskFullError, MmwdError
from mmwd.memory.store.device.agreement import Agreement
from mmwd.memory.store.entries import Tombstone
from mmwd.memory.store.frames import BadFrameError, Block
from mmwd.memory.store.model import Position, RemoteBranch, pulled_from
from mmwd.memory.store.store import Store
from mmwd.sync.failures import OddAnswerError
from mmwd.sync.link import Link
from mmwd.sync.pieces import TooLargeError, Unpacker, store_piece
from mmwd.sync.wire import Changes, Fetched, Piece

Wanted = tuple[RemoteBranch, int]


class Puller:
    def __init__(self, store: Store, link: Link) -> None:
        self._store, self._link = store, link
        self._agreement = Agreement(store)
        self._source = pulled_from(link.account)
        self.parked: dict[str, str] = {}

    def take_changes(self, changes: Changes, device: str) -> None:
        store, known = self._store, self._agreement.progress()
        if changes.more and changes.upto <= known.since:  # It would be asked the same for ever.
            raise OddAnswerError
        if not changes.entries and (changes.upto, changes.witness) == (known.since, known.witness):
            return
        with store.db.transaction():
            store.add_all(changes.entries, self._source)
            store.ledger.mark_shared([entry.id for entry in changes.entries])
            for entry in changes.entries:
                if isinstance(entry, Tombstone):
                    self._agreement.drop_session(entry.client, entry.session)
            for remote in changes.branches:
                if not store.is_forgotten(remote.client, remote.session):
                    self._agreement.hear_of(remote)
            for other, name in changes.names.items():
                if other != device:
                    store.archive.name_device(other, name)
            self._agreement.advance(changes.witness, changes.upto)

    def plan(self) -> list[Wanted]:
        """The newest streams first; within one, parents before their branches."""
        damaged = {stream.session for stream in self._store.archive.lost_by_stream()}
        if self._link.download == ("notes",) and not damaged:
            return []
        missing = [each for each in self._agreement.missing() if each[0].session not in self.parked]
        if self._link.download != ("all",):
            projects = self._store.projects()
            chosen = {
                key
                for name in self._link.download
                if name != "notes"
                for each in projects.named(name, exact=True)
                for key in each.checkouts
            }
            missing = [each for each in missing if each[0].session in damaged or chosen & {*each[0].checkouts}]
        latest: dict[str, int] = defaultdict(int)
        for remote, _ in missing:
            latest[remote.session] = max(latest[remote.session], remote.updated)
        return sorted(missing, key=lambda each: (-latest[each[0].session], each[0].session, each[0].id))

    def take_pieces(self, asked: list[Wanted], fetched: Fetched) -> tuple[list[Wanted], int]:
        """Gives what is still to fetch of the branches that were answered, and the bytes taken."""
        pieces = self._unpacked(asked, fetched)
        unfinished, size = [], 0
        with self._store.db.transaction():
            for remote, _ in asked[: fetched.answered]:
                if remote.session in self.parked:
                    continue
                if remote.id not in pieces or self._store.is_forgotten(remote.client, remote.session):
                    self._agreement.drop(remote.id)  # Gone from the hub. Only a tombstone removes our copy.
                    continue
                piece, blocks = pieces[remote.id]
                held = max(self._agreement.held(remote.id), self._at_fork(remote), key=lambda each: each.offset)
                if held.offset < piece.offset:
                    continue  # Its parent is not here yet.
                try:
                    end = store_piece(self._store, piece, blocks, Position(held.branch, piece.offset), self._source)
                except DiskFullError:
                    raise
                except MmwdError as error:
                    self.parked[remote.session] = str(error)
                    continue
                tree = self._store.archive.tree(Stream(piece.session.client, piece.session.session, piece.name))
                self._agreement.agree(tree, end, remote.id)
                size += end.offset - piece.offset
                if end.offset < remote.length:
                    unfinished.append((remote, end.offset))
        return unfinished, size

    def _unpacked(self, asked: list[Wanted], fetched: Fetched) -> dict[int, tuple[Piece, list[Block]]]:
        """A session with a damaged frame is parked, so that the others go on."""
        wanted = {(remote.id, start, remote.client, remote.session, remote.name) for remote, start in asked}
        given = {(p.branch, p.offset, p.session.client, p.session.session, p.name) for p in fetched.pieces}
        if fetched.answered < 1 or not given <= wanted:
            raise OddAnswerError
        unpacker, pieces = Unpacker(), {}
        for piece in fetched.pieces:
            try:
                pieces[piece.branch] = piece, unpacker.blocks(piece)
            except BadFrameError as error:
                self.parked[piece.session.session] = str(error)
            except TooLargeError as error:
                raise OddAnswerError from error
        return pieces

    def _at_fork(self, remote: RemoteBranch) -> Position:
        parent = self._agreement.held(remote.parent)
        return Position(parent.branch, min(parent.offset, remote.fork))
