"""Decide what may leave this device, and cut it into batches."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from functools import cache
from typing import Literal, NamedTuple, Protocol

import msgspec

from mmwd.errors import NotFoundError
from mmwd.memory.store.device.agreement import Agreement
from mmwd.memory.store.entries import Entry, Note, NoteMark, NoteRedaction, Redaction, Regrouping, Sighting
from mmwd.memory.store.frames import BadFrameError
from mmwd.memory.store.ledger import Stored
from mmwd.memory.store.model import Branch, Folder, Position, Session, is_pulled, pulled_from
from mmwd.memory.store.projects.paths import folder_at
from mmwd.memory.store.store import Store
from mmwd.sync.failures import OddAnswerError
from mmwd.sync.link import Link, Receipt
from mmwd.sync.pieces import Budget, read_piece
from mmwd.sync.wire import MAX_PIECES, Ack, Piece, Standing
from mmwd.texts import tr

Hold = Literal["consent", "excluded", "other_account", "history", "quota", "erasing", "parked"]
_LASTING: tuple[Hold, ...] = ("consent", "excluded", "other_account", "history", "parked")
_RECONSIDER_S = 300


class Permission(Protocol):
    """What the person allows at this moment. It is read again for every batch."""

    receipt: Receipt | None

    def is_private(self, session: Session) -> bool: ...

    def is_private_at(self, subject: str, folder: Folder) -> bool: ...

    def is_cleared(self, branch: Branch) -> bool: ...

    def keeps_session(self, session: Session) -> bool: ...

    def keeps_note(self, note: Note) -> bool: ...


class Sending(NamedTuple):
    goal: Branch  # The branch that this brings nearer to the hub.
    part: Branch  # It, or the ancestor whose bytes these are.
    piece: Piece
    end: int
    folders: int


class Pusher:
    def __init__(self, store: Store, link: Link, permission: Callable[[], Permission]) -> None:
        self._store, self._archive, self._permission = store, store.archive, permission
        self._agreement = Agreement(store)
        self._account = pulled_from(link.account)
        self._held: dict[int, tuple[Hold, int]] = {}  # With the branch's change number at the time.
        self._held_entries: set[str] = set()
        self._told: dict[tuple[str, str], int] = {}  # How many of a session's folders the hub has confirmed.
        self._considered = time.monotonic()
        self.parked: dict[str, str] = {}

    def holds(self) -> Counter[Hold]:
        return Counter(hold for hold, _ in tuple(self._held.values()))

    def reconsider(self) -> None:
        self._held, self.parked, self._considered = {}, {}, time.monotonic()
        self._held_entries, self._told = set(), {}

    def _entries(self, *, erasures: bool) -> Iterator[Stored]:
        permission, shared, after = cache(self._permission), cache(self._shared_checkouts), 0
        while page := self._store.ledger.unshared(self._account, after, MAX_PIECES // 5, erasures=erasures):
            after = page[-1].seq
            for stored in (each for each in page if each.entry.id not in self._held_entries):
                if self._may_leave(stored.entry, permission, shared):
                    yield stored
                else:
                    self._held_entries.add(stored.entry.id)

    def _shared_checkouts(self) -> set[str]:
        folders = (note.folder for note in self._store.ledger.shared_notes())
        return self._agreement.shared_checkouts() | {each.checkout.id for each in folders if each}

    def _may_leave(self, entry: Entry, permission: Callable[[], Permission], shared: Callable[[], set[str]]) -> bool:
        """What tells of something that stays here stays too. A project's names follow its first session or note."""
        ledger = self._store.ledger
        match entry:
            case Note():
                return not permission().keeps_note(entry)
            case NoteMark() | NoteRedaction():
                return not any(map(permission().keeps_note, ledger.notes_named([entry.note])))
            case Redaction():
                session = self._archive.session(entry.stream.client, entry.stream.session)
                is_shared = any(each.shared for each in self._archive.tree(entry.stream).branches.values())
                return not session or is_shared or not permission().keeps_session(session)
            case Sighting() | Regrouping():
                projects = self._store.projects()
                ids = [entry.checkout.id] if isinstance(entry, Sighting) else entry.checkouts
                checkouts = [projects.checkouts[each] for each in ids if each in projects.checkouts]
                is_private = any(permission().is_private_at(each.id, folder_at(each)) for each in checkouts)
                return not is_private and all(not shared().isdisjoint(projects.of(c).checkouts) for c in checkouts)
        return True

    def entries(self, budget: Budget, *, only_erasures: bool) -> list[Entry]:
        batch: list[Entry] = []
        for stored in self._entries(erasures=only_erasures):
            if len(batch) == MAX_PIECES // 5 or budget.is_spent or not budget.take(stored.size, stored.size):
                break
            batch.append(stored.entry)
        return batch

    def unshared_entries(self) -> int:
        waiting = (each.entry for erasures in (True, False) for each in self._entries(erasures=erasures))
        return sum(not isinstance(each, Sighting) for each in waiting)

    def unshared(self) -> list[Branch]:
        return self._archive.unshared_branches()

    def waiting(self) -> list[Branch]:
        return [branch for branch in self.unshared() if not self.is_held_back(branch)]

    def is_held_back(self, branch: Branch) -> bool:
        """As opposed to waiting its turn, or waiting for room."""
        hold, seq = self._held.get(branch.id, (None, 0))
        return hold in _LASTING and seq == branch.seq

    def is_due(self) -> bool:
        """Whether something that was held may be free now, though the archive has not changed."""
        holds = self.holds()
        is_stale = time.monotonic() - self._considered > _RECONSIDER_S
        return bool(holds["erasing"] or ((holds or self._held_entries) and is_stale))

    def plan(self) -> deque[Branch]:
        if time.monotonic() - self._considered > _RECONSIDER_S:
            self.reconsider()
        unshared = self.unshared()
        self._held = {branch.id: self._held[branch.id] for branch in unshared if self.is_held_back(branch)}
        waiting = [branch for branch in unshared if branch.id not in self._held]
        return deque(sorted(waiting, key=lambda branch: (-branch.updated, branch.id)))

    def batch(self, queue: deque[Branch], standing: Standing, budget: Budget) -> list[Sending]:
        """Take branches off the queue until the budget is spent. A stream has one piece in a batch."""
        permission, names = self._permission(), self._archive.device_names()
        room = None if standing.max_bytes is None else standing.max_bytes - standing.used_bytes
        batch: list[Sending] = []
        streams, later = set(), []
        while queue and not budget.is_spent and len(batch) < MAX_PIECES:
            goal = queue.popleft()
            if goal.stream in streams:
                later.append(goal)
                continue
            try:
                sending = self._next_piece(goal, permission, standing, names, budget)
            except (NotFoundError, BadFrameError) as error:
                self._park(goal, str(error))
                continue
            if isinstance(sending, str):
                self._held[goal.id] = sending, goal.seq
            elif sending and room is not None and sending.end - sending.piece.offset > room:
                self._held[goal.id] = "quota", goal.seq
            elif sending:
                room = room and room - (sending.end - sending.piece.offset)
                streams.add(goal.stream)
                batch.append(sending)
            elif budget.is_spent:
                later.append(goal)
        queue.extendleft(reversed(later))
        return batch

    def _next_piece(
        self, goal: Branch, permission: Permission, standing: Standing, names: dict[str, str], budget: Budget
    ) -> Sending | Hold | None:
        receipt = permission.receipt
        if is_pulled(goal.source) and goal.source != self._account:
            return "other_account"
        if receipt is None or (goal.source != self._account and (goal.client, goal.source) not in receipt.sources):
            return "consent"
        tree, session = self._archive.tree(goal.stream), self._archive.session(goal.client, goal.session)
        if session is None or goal.id not in tree.branches:
            return None
        if permission.is_private(session):
            return "excluded"
        if goal.updated < standing.oldest:
            return "history"
        path = tree.path(goal.id)
        offset, remote = max((min(branch.shared, end), branch.remote) for branch, end in path)
        part, end = next(((branch, end) for branch, end in path if end > offset), path[-1])
        if offset >= end:
            return None
        if is_pulled(part.source) and part.source != self._account:
            return "other_account"
        if not permission.is_cleared(part):
            return "erasing"
        if standing.max_bytes is not None and standing.used_bytes >= standing.max_bytes:
            return "quota"
        untold = msgspec.structs.replace(
            session, folders=session.folders[self._told.get(session.key, 0) if offset else 0 :]
        )
        read = read_piece(self._store, untold, part, Position(remote, offset), end, names, budget)
        if read is None:
            return None
        read[0].updated = max(read[0].updated, standing.oldest)  # An old beginning goes with its recent end.
        return Sending(goal, part, *read, len(session.folders))

    def take_acks(self, batch: list[Sending], acks: list[Ack], queue: deque[Branch]) -> int:
        """Gives the bytes that the hub confirmed. Unfinished branches go back to the front of the queue."""
        if len(acks) != len(batch):
            raise OddAnswerError
        size = 0
        with self._store.db.transaction():
            for (goal, part, piece, end, folders), ack in zip(batch, acks, strict=True):
                tree = self._archive.tree(goal.stream)
                if part.id not in tree.branches:
                    continue
                if ack.refusal in ("quota", "history"):
                    self._held[goal.id] = ack.refusal, goal.seq
                elif ack.refusal == "forgotten":
                    self._held[goal.id] = "erasing", goal.seq
                elif ack.refusal == "gap" and ack.offset < piece.offset:
                    for branch, _ in tree.path(goal.id):  # The receiver owns the position.
                        self._archive.set_branch(branch.id, shared=min(branch.shared, ack.offset), remote=ack.branch)
                    queue.appendleft(goal)
                elif ack.refusal or ack.offset != end:
                    self._park(goal, ack.reason or tr("The hub confirmed other bytes than were sent."))
                else:
                    self._agreement.agree(tree, Position(part.id, end), ack.branch, was_sent=True)
                    size += end - piece.offset
                    self._told[piece.session.key] = folders
                    if piece.session.folders:  # Their names may follow now.
                        self._held_entries = set()
                    if end < goal.length:
                        queue.appendleft(goal)
        return size

    def _park(self, branch: Branch, reason: str) -> None:
        self._held[branch.id] = "parked", branch.seq
        self.parked[branch.session] = reason
