"""The hub's half of sync, for one admitted caller. Nothing here knows of HTTP but its status numbers."""

from collections import Counter
from typing import TypeVar

from msgspec.structs import replace

from mmwd import clock
from mmwd.errors import DiskFullError, MmwdError, NotFoundError
from mmwd.hub.accounts.accounts import Access
from mmwd.hub.db.storage import Storage
from mmwd.hub.refusals import RefusalError
from mmwd.hub.sync.devices import Admitted, Devices
from mmwd.hub.sync.witnesses import Glance, Witnesses
from mmwd.memory.browse.projects import list_projects
from mmwd.memory.erasure import rules
from mmwd.memory.erasure.forgetting import Doomed
from mmwd.memory.store.entries import ERASURE_KINDS, Entry, ForgetPast, Rule, kind_of
from mmwd.memory.store.frames import BadFrameError, Block
from mmwd.memory.store.graft import GapError
from mmwd.memory.store.ledger import Stored
from mmwd.memory.store.model import Position, RemoteBranch
from mmwd.memory.store.store import ForgottenError
from mmwd.sync import wire
from mmwd.sync.pieces import Budget, Unpacker, read_piece, store_piece

_ENTRIES_PER_PAGE, _BRANCHES_PER_PAGE = 200, 2000
_HISTORY_SLACK_MS = 600_000  # The limit moves on while a batch travels.
E = TypeVar("E", bound=Entry)


class Exchange:
    def __init__(self, storage: Storage, access: Access) -> None:
        self._storage, self._access = storage, access
        self._memory = access.account.id
        self._store = storage.store(self._memory)
        self._archive = self._store.archive
        self._devices, self._witnesses = Devices(storage.db, self._memory), Witnesses(storage.db, self._memory)

    @property
    def _oldest(self) -> int:
        days = self._access.account.history_days
        return 0 if days is None else max(0, clock.now() - days * clock.DAY)

    def _standing(self, now: Glance) -> wire.Standing:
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

    def _admit(self, caller: wire.Caller) -> tuple[Glance, Admitted]:
        now = self._witnesses.glance(caller.witness.number)
        if caller.witness.number and now.asked_mark != caller.witness.id:
            raise RefusalError(409, "the hub does not know that change; compare everything again")
        return now, self._devices.admit(caller, self._access)

    def enrol(self, call: wire.EnrolCall) -> wire.Enrolled:
        credential = self._devices.enrol(call, self._access)
        self._audit("device_linked", device=call.caller.device)
        return wire.Enrolled(credential)

    def account(self, call: wire.AccountCall) -> wire.Account:
        restriction = ""
        if call.caller:
            restriction = self._admit(call.caller)[1].restriction
            restriction = self._devices.restrict(call.caller.device, restriction, call.restrictions or [])
            if call.leave:
                self._devices.remove(call.caller.device)
        if call.revoke:
            self._require_writing_key()
            self._audit("device_revoked", device=self._devices.revoke(call.revoke))
        standing, devices = self._standing(self._witnesses.glance()), self._devices
        is_erasing = self._storage.work.is_uncleared(self._memory)
        account, team = self._access.account, self._storage.shares.news_for(self._access.account)
        answer = wire.Account(account.name, standing, devices.all(), devices.gone(), is_erasing, restriction, team)
        if call.projects and self._access.reads:
            projects = self._store.projects()
            answer.unknown = [name for name in call.projects if not projects.named(name, exact=True)]
            answer.projects = [each.project for each in list_projects(self._store)] if answer.unknown else []
        return answer

    def latest(self, call: wire.ChangesCall) -> int:
        return self._admit(call.caller)[0].seq

    def doomed(self, call: wire.PreviewCall) -> Doomed:
        """What a rule would take here."""
        self._admit(call.caller)
        rule = _in_hub_time(call.rule, call.caller)
        return Doomed(rule, [], *rules.covered(self._store, rule, rule.issued))

    def changes(self, call: wire.ChangesCall) -> wire.Changes:
        now, admitted = self._admit(call.caller)
        team = self._storage.shares.news_for(self._access.account)
        return replace(self._changes(call, now), restriction=admitted.restriction, now=clock.now(), team=team)

    def _changes(self, call: wire.ChangesCall, now: Glance) -> wire.Changes:
        standing, witness, ledger = self._standing(now), self._witnesses.of(now), self._store.ledger
        if call.since == witness.number:
            return wire.Changes(standing, witness, call.since)
        if not self._access.reads:  # Erasures pass in every state. The cursor stays, so nothing is skipped.
            erasures = ledger.between(call.since, witness.number, ERASURE_KINDS)
            return wire.Changes(standing, witness, call.since, entries=[each.entry for each in erasures])
        upto, budget = witness.number, Budget()
        entries: list[Stored] = []
        for stored in ledger.between(call.since, upto, limit=_ENTRIES_PER_PAGE + 1):
            if len(entries) == _ENTRIES_PER_PAGE or budget.is_spent or not budget.take(stored.size, 0):
                upto = stored.seq - 1
                break
            entries.append(stored)
        branches = self._archive.changed_branches(call.since, upto, _BRANCHES_PER_PAGE)
        if len(branches) == _BRANCHES_PER_PAGE:
            upto = branches[-1].seq
        sessions = self._archive.sessions_named(branch.session for branch in branches)
        lost = self._archive.lost_by_stream() if branches else Counter()
        remote = [
            RemoteBranch(
                id=b.id,
                client=b.client,
                session=b.session,
                name=b.name,
                checkouts=tuple(sessions[b.client, b.session].checkouts),
                parent=b.parent,
                fork=b.fork,
                length=b.length,
                crc=b.crc,
                updated=b.updated,
                lost=lost[b.stream],
            )
            for b in branches
            if (b.client, b.session) in sessions
        ]
        authors = {b.device for b in branches} | {getattr(each.entry, "device", "") for each in entries} - {""}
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
        fetched = self._fetch(call)
        access, labels = self._access, set(map(self._store.projects().label_of, (p.session for p in fetched.pieces)))
        self._storage.audit.record_downloads(access.account.name, access.credential, access.device, labels)
        return fetched

    def _fetch(self, call: wire.FetchCall) -> wire.Fetched:
        budget, names = Budget(), self._archive.device_names()
        pieces: list[wire.Piece] = []
        for answered, (branch_id, start) in enumerate(call.starts):
            if branch := self._archive.branch(branch_id):
                session = self._archive.session(branch.client, branch.session)
                if session is None or not branch.fork <= start < branch.length:
                    continue
                try:
                    read = read_piece(
                        self._store, session, branch, Position(branch_id, start), branch.length, names, budget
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
        self._require_writing_key()
        erasures = sum(kind_of(entry) in ERASURE_KINDS for entry in call.entries)
        if adds := bool(call.pieces) or erasures < len(call.entries):
            self._storage.require_room(self._access)
        unpacker = Unpacker()
        unpacked = [_unpacked(unpacker, piece) for piece in call.pieces]
        with self._archive.transaction():
            if self._admit(call.caller)[1].is_behind and adds:
                raise RefusalError(412, "something was forgotten meanwhile; hear of it first")
            self._archive.name_device(call.caller.device, call.caller.name)
            self._store.add_all(_in_hub_time(each, call.caller) for each in call.entries)
            if erasures:
                rules.judge_heard(self._store)
                self._store.publish_secrets()
                self._archive.count_erasure([])  # Forks may hold a session that the hub itself never did.
            acks = [self._take(piece, blocks) for piece, blocks in zip(call.pieces, unpacked, strict=True)]
            now = self._witnesses.glance()
            witness = self._witnesses.of(now)
            if erasures:
                self._audit("erased", device=call.caller.device, orders=erasures)
        if now.flushed < now.erasures:
            self._store.publish_secrets()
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


def _in_hub_time(entry: E, caller: wire.Caller) -> E:
    """A clock that runs ahead must not put a rule's issue after what other devices wrote later."""
    if not isinstance(entry, Rule | ForgetPast):
        return entry
    now = clock.now()
    shift = min(0, now - caller.now) if entry.device == caller.device and caller.now else 0
    if isinstance(entry, Rule):
        return replace(entry, issued=max(0, min(now, entry.issued + shift)))
    return (
        replace(entry, window=(entry.window[0], max(0, min(now, entry.window[1] + shift))))
        if entry.window[0]
        else entry
    )
