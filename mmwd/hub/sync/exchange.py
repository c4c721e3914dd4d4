"""The hub's half of sync, for one admitted caller. Nothing here knows of HTTP but its status numbers."""

import secrets
from typing import NamedTuple

import msgspec

from mmwd import clock
from mmwd.errors import DiskFullError, MmwdError, NotFoundError
from mmwd.hub.accounts.accounts import Access
from mmwd.hub.db.storage import USED_BYTES, Storage
from mmwd.hub.refusals import RefusalError
from mmwd.hub.sync.devices import Devices
from mmwd.memory.store.entries import ERASURE_KINDS, Entry, ForgetRule, Note, kind_of
from mmwd.memory.store.frames import BadFrameError, Block
from mmwd.memory.store.graft import GapError
from mmwd.memory.store.ledger import Stored
from mmwd.memory.store.model import Position, RemoteBranch, Witness
from mmwd.memory.store.sql.database import placeholders
from mmwd.memory.store.store import ForgottenError
from mmwd.sync import wire
from mmwd.sync.pieces import Budget, Unpacker, read_piece, store_piece

_ENTRIES_PER_PAGE, _BRANCHES_PER_PAGE = 200, 2000
_HISTORY_SLACK_MS = 600_000  # The limit moves on while a batch travels.
_MARK = "SELECT id FROM witnesses WHERE witnesses.memory = memories.memory AND number"
_GLANCE = f"""
    SELECT seq, ({_MARK} = seq), ({_MARK} = ?), ({USED_BYTES}), erasures, flushed FROM memories WHERE memory = ?
"""
_WITNESS = (
    "INSERT INTO witnesses VALUES (?, ?, ?) ON CONFLICT (memory, number) DO UPDATE SET id = witnesses.id RETURNING id"
)


class _Glance(NamedTuple):
    """What nearly every call needs, in one round trip."""

    seq: int
    mark: str | None  # The latest change's random id, once a device has been told of that change.
    asked_mark: str | None
    used_bytes: int
    erasures: int
    flushed: int


class Exchange:
    def __init__(self, storage: Storage, access: Access) -> None:
        self._storage, self._access, self._db = storage, access, storage.db
        self._memory = access.account.id
        self._store = storage.store(self._memory)
        self._archive = self._store.archive
        self._devices = Devices(storage.db, self._memory)

    @property
    def _oldest(self) -> int:
        days = self._access.account.history_days
        return 0 if days is None else max(0, clock.now() - days * clock.DAY)

    def _standing(self, now: _Glance) -> wire.Standing:
        account = self._access.account
        return wire.Standing(
            account=account.id,
            used_bytes=int(now.used_bytes),
            max_bytes=account.max_bytes,
            oldest=self._oldest,
            notice=account.notice,
            reads=self._access.reads,
            writes=self._access.writes,
        )

    def _audit(self, action: str, **detail: object) -> None:
        self._storage.audit.record(self._access.account.name, action, self._access.credential, **detail)

    def _glance(self, number: int = 0) -> _Glance:
        return _Glance(*self._db.row(_GLANCE, number, self._memory, self._memory, self._memory))

    def _witness(self, now: _Glance) -> Witness:
        if now.mark or not now.seq:
            return Witness(now.seq, now.mark or "")
        with self._archive.transaction():
            return Witness(now.seq, self._db.value(_WITNESS, self._memory, now.seq, secrets.token_hex(8)))

    def _admit(self, caller: wire.Caller, heard: int = 0) -> _Glance:
        now = self._glance(caller.witness.number)
        if caller.witness.number and now.asked_mark != caller.witness.id:
            raise RefusalError(409, "the hub does not know that change; compare everything again")
        self._devices.admit(caller, self._access.credential, heard)
        return now

    def account(self, call: wire.AccountCall) -> wire.Account:
        if call.caller:
            self._devices.admit(call.caller, self._access.credential)
            if call.leave:
                self._devices.remove(call.caller.device)
        if call.revoke:
            self._require_writing_key()
            self._audit("device_revoked", device=self._devices.revoke(call.revoke))
        return wire.Account(self._access.account.name, self._standing(self._glance()), self._devices.all())

    def latest(self, call: wire.ChangesCall) -> int:
        return self._admit(call.caller, call.since).seq

    def changes(self, call: wire.ChangesCall) -> wire.Changes:
        now = self._admit(call.caller, call.since)
        standing, witness, ledger = self._standing(now), self._witness(now), self._store.ledger
        if call.since == witness.number:
            return wire.Changes(standing, witness, call.since)
        if not self._access.reads:  # Erasures pass in every state. The cursor stays, so nothing is skipped.
            erasures = ledger.select(f"seq > ? AND kind IN {ERASURE_KINDS} ORDER BY seq", call.since)
            return wire.Changes(standing, witness, call.since, entries=[each.entry for each in erasures])
        upto, budget = witness.number, Budget()
        entries: list[Stored] = []
        for stored in ledger.select(
            "seq > ? AND seq <= ? ORDER BY seq LIMIT ?", call.since, upto, _ENTRIES_PER_PAGE + 1
        ):
            if len(entries) == _ENTRIES_PER_PAGE or budget.is_spent or not budget.take(stored.size, 0):
                upto = stored.seq - 1
                break
            entries.append(stored)
        branches = self._archive.branches(
            "seq > ? AND seq <= ? ORDER BY seq LIMIT ?", call.since, upto, _BRANCHES_PER_PAGE
        )
        if len(branches) == _BRANCHES_PER_PAGE:
            upto = branches[-1].seq
        ids = list({branch.session for branch in branches})
        sessions = self._archive.sessions(f"session IN ({placeholders(ids)})", *ids) if ids else []
        projects = {(each.client, each.session): each.project for each in sessions}
        remote = [
            RemoteBranch(
                id=b.id,
                client=b.client,
                session=b.session,
                name=b.name,
                project=projects[b.client, b.session],
                parent=b.parent,
                fork=b.fork,
                length=b.length,
                crc=b.crc,
                updated=b.updated,
            )
            for b in branches
            if (b.client, b.session) in projects
        ]
        authors = {b.device for b in branches} | {s.entry.device for s in entries if isinstance(s.entry, Note)}
        known = self._archive.device_names() if authors - {call.caller.device} else {}
        names = {device: name for device, name in known.items() if device in authors}
        page = [stored.entry for stored in entries if stored.seq <= upto]
        return wire.Changes(
            standing=standing,
            witness=witness,
            upto=upto,
            more=upto < witness.number,
            entries=page,
            branches=remote,
            names=names,
        )

    def fetch(self, call: wire.FetchCall) -> wire.Fetched:
        self._admit(call.caller)
        if not self._access.reads:
            raise RefusalError(402, self._access.account.notice)
        budget, names = Budget(), self._archive.device_names()
        pieces: list[wire.Piece] = []
        for answered, (branch_id, start) in enumerate(call.starts):
            for branch in self._archive.branches("id = ?", branch_id):
                session = self._archive.session(branch.client, branch.session)
                if session is None or not branch.fork <= start < branch.length:
                    continue
                try:
                    read = read_piece(
                        self._archive, session, branch, Position(branch_id, start), branch.length, names, budget
                    )
                except NotFoundError:
                    continue
                if read is None:
                    return wire.Fetched(pieces, answered)
                pieces.append(read[0])
            if budget.is_spent:
                return wire.Fetched(pieces, answered + 1)
        return wire.Fetched(pieces, len(call.starts))

    def _require_writing_key(self) -> None:
        if not self._access.may_write:
            raise RefusalError(403, "this key is read-only")

    def push(self, call: wire.PushCall) -> tuple[wire.Pushed, bool]:
        """The answer, and whether the push did no more than append."""
        self._admit(call.caller)
        self._require_writing_key()
        erasures = sum(kind_of(entry) in ERASURE_KINDS for entry in call.entries)
        if call.pieces or any(kind_of(entry) not in ERASURE_KINDS for entry in call.entries):
            self._storage.require_room(self._access)
        unpacker = Unpacker()
        unpacked = [_unpacked(unpacker, piece) for piece in call.pieces]
        with self._archive.transaction():
            self._archive.name_device(call.caller.device, call.caller.name)
            self._store.add_all(map(_bounded, call.entries))
            acks = [self._take(piece, blocks) for piece, blocks in zip(call.pieces, unpacked, strict=True)]
            now = self._glance()
            witness = self._witness(now)
            if erasures:
                self._audit("erased", device=call.caller.device, orders=erasures)
        if now.erasures:
            self._store.sweep()
            self._archive.flush_erasures()
        return wire.Pushed(self._standing(now), witness, acks), now.flushed == now.erasures and not call.entries

    def _take(self, piece: wire.Piece, blocks: list[Block] | None) -> wire.Ack:
        account = self._access.account
        if blocks is None:
            return wire.Ack(refusal="invalid", reason="A frame arrived damaged. Run `mmwctl verify`.")
        if piece.updated < self._oldest - _HISTORY_SLACK_MS:
            return wire.Ack(refusal="history")
        size = sum(len(block.data) for block in blocks)
        if account.max_bytes is not None and self._storage.used_bytes(account.id) + size > account.max_bytes:
            return wire.Ack(refusal="quota")
        try:
            return wire.Ack(*store_piece(self._store, piece, blocks, Position(piece.branch, piece.offset), ""))
        except GapError as gap:
            return wire.Ack(piece.branch if gap.expected else 0, gap.expected, "gap", str(gap))
        except ForgottenError:
            return wire.Ack(refusal="forgotten")
        except (DiskFullError, NotFoundError, BadFrameError, RefusalError):
            raise  # These may come after a write, so the whole batch is undone.
        except MmwdError as error:
            return wire.Ack(refusal="invalid", reason=str(error))


def _unpacked(unpacker: Unpacker, piece: wire.Piece) -> list[Block] | None:
    try:
        return unpacker.blocks(piece)
    except BadFrameError:
        return None


def _bounded(entry: Entry) -> Entry:
    """A device whose clock runs ahead must not forget sessions that have yet to begin."""
    if isinstance(entry, ForgetRule):
        return msgspec.structs.replace(entry, issued=min(entry.issued, clock.now()))
    return entry
