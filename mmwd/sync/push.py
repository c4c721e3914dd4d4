"""Decide what may leave this device, and cut it into batches."""

import time
from collections import Counter, deque
from collections.abc import Callable
from typing import Literal, NamedTuple, Protocol

from mmwd.errors import NotFoundError
from mmwd.memory.store.device.agreement import Agreement
from mmwd.memory.store.entries import ERASURE_KINDS, Entry
from mmwd.memory.store.frames import BadFrameError
from mmwd.memory.store.model import Branch, Position, Session
from mmwd.memory.store.store import Store
from mmwd.sync.failures import OddAnswerError
from mmwd.sync.link import Link, Receipt, pulled_from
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

    def is_cleared(self, branch: Branch) -> bool: ...


class Sending(NamedTuple):
    goal: Branch  # The branch that this brings nearer to the hub.
    part: Branch  # It, or the ancestor whose bytes these are.
    piece: Piece
    end: int


class Pusher:
    def __init__(self, store: Store, link: Link, permission: Callable[[], Permission]) -> None:
        self._store, self._archive, self._permission = store, store.archive, permission
        self._agreement = Agreement(store)
        self._account = pulled_from(link.account)
        self._held: dict[int, tuple[Hold, int]] = {}  # With the branch's change number at the time.
        self._considered = time.monotonic()
        self.parked: dict[str, str] = {}

    def holds(self) -> Counter[Hold]:
        return Counter(hold for hold, _ in tuple(self._held.values()))

    def reconsider(self) -> None:
        self._held, self.parked, self._considered = {}, {}, time.monotonic()

    def entries(self, budget: Budget, *, only_erasures: bool) -> list[Entry]:
        kinds = f"kind {'' if only_erasures else 'NOT '}IN {ERASURE_KINDS}"
        where = f"shared = 0 AND source IN ('', ?) AND {kinds} ORDER BY seq LIMIT {MAX_PIECES // 5}"
        batch = []
        for stored in self._store.ledger.select(where, self._account):
            if budget.is_spent or not budget.take(stored.size, stored.size):
                break
            batch.append(stored.entry)
        return batch

    def unshared_entries(self) -> int:
        sql = "SELECT count(*) FROM entries WHERE memory = ? AND shared = 0 AND source IN ('', ?)"
        return int(self._store.db.value(sql, self._archive.memory, self._account))

    def unshared(self) -> list[Branch]:
        return self._archive.branches("shared < length")

    def is_held_back(self, branch: Branch) -> bool:
        """As opposed to waiting its turn, or waiting for room."""
        hold, seq = self._held.get(branch.id, (None, 0))
        return hold in _LASTING and seq == branch.seq

    def is_due(self) -> bool:
        """Whether something that was held may be free now, though the archive has not changed."""
        holds = self.holds()
        is_stale = time.monotonic() - self._considered > _RECONSIDER_S
        return bool(holds["erasing"] or (holds and is_stale))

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
        if goal.source.startswith(pulled_from("")) and goal.source != self._account:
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
        if part.source.startswith(pulled_from("")) and part.source != self._account:
            return "other_account"
        if not permission.is_cleared(part):
            return "erasing"
        if standing.max_bytes is not None and standing.used_bytes >= standing.max_bytes:
            return "quota"
        read = read_piece(self._archive, session, part, Position(remote, offset), end, names, budget)
        if read is None:
            return None
        read[0].updated = max(read[0].updated, standing.oldest)  # An old beginning goes with its recent end.
        return Sending(goal, part, *read)

    def take_acks(self, batch: list[Sending], acks: list[Ack], queue: deque[Branch]) -> int:
        """Gives the bytes that the hub confirmed. Unfinished branches go back to the front of the queue."""
        if len(acks) != len(batch):
            raise OddAnswerError
        size = 0
        with self._store.db.transaction():
            for (goal, part, piece, end), ack in zip(batch, acks, strict=True):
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
                    self._agreement.agree(tree, Position(part.id, end), ack.branch)
                    size += end - piece.offset
                    if end < goal.length:
                        queue.appendleft(goal)
        return size

    def _park(self, branch: Branch, reason: str) -> None:
        self._held[branch.id] = "parked", branch.seq
        self.parked[branch.session] = reason
