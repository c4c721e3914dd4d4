"""One sync cycle with a linked hub: erasures, then notes, then transcripts both ways."""

import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Literal

from anyio import to_thread
from msgspec.structs import replace

from mmwd import clock
from mmwd.endpoint import BrokenOffError
from mmwd.memory.store.device.agreement import Agreement
from mmwd.memory.store.model import Branch
from mmwd.memory.store.store import Store
from mmwd.sync import wire
from mmwd.sync.failures import (
    BodyTooLargeError,
    BusyError,
    HistoryChangedError,
    HubError,
    NoticeError,
    UnreachableError,
)
from mmwd.sync.link import Identity, Link
from mmwd.sync.pieces import BATCH_BYTES, Budget
from mmwd.sync.pull import Puller, Wanted
from mmwd.sync.push import Permission, Pusher
from mmwd.sync.remote import Remote
from mmwd.texts import tr

_SLOW_LINK_BATCH = 256 << 10
_SMALLEST_BATCH = 4 << 10
_REPLAN_S = 1.0  # A long transfer looks this often for something newer to put first.
_FETCH_AT_ONCE = 200


class Syncer:
    def __init__(
        self,
        store: Store,
        hub: Remote,
        link: Link,
        device: Identity,
        permission: Callable[[], Permission],
        on_pull: Callable[[], None] = lambda: None,
    ) -> None:
        self._store, self.hub, self.link, self._device = store, hub, link, device
        self._permission, self._on_pull = permission, on_pull
        self.agreement = Agreement(store)
        self.pusher, self.puller = Pusher(store, link, permission), Puller(store, link)
        self.standing = wire.Standing(link.account)
        self.uploaded = self.downloaded = 0
        self._batch_bytes = BATCH_BYTES
        self._uploads = self._is_waiting = False
        self._heard = 0.0
        self._report: wire.Report | None = None
        self._settled: tuple[object, ...] = ()

    def caller(self) -> wire.Caller:
        witness = self.agreement.progress().witness
        return wire.Caller(self._device.id, self._device.name, self._uploads, witness, self._report)

    async def run(self, *, thorough: bool = False) -> None:
        """Raises a HubError if the cycle could not be completed."""
        self.uploaded = self.downloaded = 0
        self._uploads = self._permission().receipt is not None
        if thorough:
            self.pusher.reconsider()
            self.puller.parked.clear()
        if self.agreement.progress().account != self.link.account:
            await to_thread.run_sync(self.agreement.reset, self.link.account)
        try:
            await self._compare(thorough)
        except UnreachableError:  # By the time that the hub could be told, it would be over.
            raise
        except HubError as error:
            state: Literal["server_busy", "error"] = "server_busy" if isinstance(error, BusyError) else "error"
            self._report = replace(await to_thread.run_sync(self._backlog), state=state)
            raise
        is_full = self.pusher.holds()["quota"]
        self._report = wire.Report("quota_exceeded" if is_full else "ok" if self._uploads else "consent_required")

    def _backlog(self) -> wire.Report:
        """Counted only when a cycle runs long or fails, so an ordinary one pays nothing for it."""
        waiting = (branch for branch in self.pusher.unshared() if not self.pusher.is_held_back(branch))
        return wire.Report(
            "syncing",
            sum(branch.length - max(branch.shared, branch.fork) for branch in waiting),
            sum(remote.length - start for remote, start in self.puller.plan()),
        )

    async def _compare(self, thorough: bool) -> None:
        try:
            await self._exchange(thorough)
        except HistoryChangedError:
            await to_thread.run_sync(self.agreement.reset, self.link.account)
            self.pusher.reconsider()
            await self._exchange(thorough=True)

    async def wait_for_changes(self) -> bool:
        """The hub holds this call open until it has something, or for most of a minute."""
        call = wire.ChangesCall(self.caller(), self.agreement.progress().since)
        self._is_waiting = True
        try:
            return await self.hub.call("wait", call, int) > self.agreement.progress().since
        finally:
            self._is_waiting = False

    async def _exchange(self, thorough: bool) -> None:
        while True:
            # While the hub holds a call open it has no news, so an append costs one request.
            if thorough or not self._is_waiting or time.monotonic() > self._heard + wire.LONGEST_WAIT_S:
                await self._hear()
                self._heard = time.monotonic()
            await self._push_entries(only_erasures=True)
            if not self.standing.reads:
                raise NoticeError(self.standing.notice)
            progress = self.agreement.progress()
            situation = (
                self._store.archive.counters().seq,
                progress.since,
                self.standing.max_bytes,
                self.standing.writes,
            )
            is_idle = situation == self._settled and not (thorough or self.pusher.is_due())
            self._settled = ()
            if is_idle or await self._transfer():
                self._settled = situation
                break
            self._report = await to_thread.run_sync(self._backlog)
        if self.standing.notice:
            raise NoticeError(self.standing.notice)
        self.agreement.succeeded(clock.now())

    async def _hear(self) -> None:
        while True:
            call = wire.ChangesCall(self.caller(), self.agreement.progress().since)
            changes = await self.hub.call("changes", call, wire.Changes)
            self._accept(changes.standing)
            await to_thread.run_sync(self.puller.take_changes, changes, self._device.id)
            if changes.entries:
                self._on_pull()
            if not changes.more:
                return

    def _accept(self, standing: wire.Standing) -> None:
        if standing.account != self.link.account:
            raise HubError(
                tr(
                    "{base} now gives this key another account than the linked one. Run `mmwctl login` to link to it.",
                    base=self.link.endpoint.base,
                )
            )
        self.standing = standing

    async def _push(self, call: wire.PushCall) -> list[wire.Ack] | None:
        """None if a proxy found it too large; batches are then smaller from here on."""
        try:
            pushed = await self.hub.call("push", call, wire.Pushed)
        except BodyTooLargeError:
            if self._batch_bytes <= _SMALLEST_BATCH:
                self._batch_bytes = BATCH_BYTES
                raise
            self._batch_bytes //= 2
            return None
        except BrokenOffError:  # On a slow link, a full batch would time out in every cycle.
            if self._batch_bytes > _SLOW_LINK_BATCH:
                self._batch_bytes //= 2
            raise
        self._accept(pushed.standing)
        await to_thread.run_sync(self.agreement.advance, pushed.witness)
        return pushed.acks

    async def _push_entries(self, *, only_erasures: bool) -> None:
        while self.standing.writes or (only_erasures and self.standing.notice):
            entries = self.pusher.entries(Budget(self._batch_bytes), only_erasures=only_erasures)
            if not entries:
                return
            if await self._push(wire.PushCall(self.caller(), entries)) is not None:
                await to_thread.run_sync(self._store.ledger.mark_shared, [entry.id for entry in entries])

    async def _transfer(self) -> bool:
        """Go on for a while. True when nothing is left to do. A hub that takes nothing may still give."""
        deadline = time.monotonic() + _REPLAN_S
        wanted = await to_thread.run_sync(self.puller.plan)
        queue: deque[Branch] = deque()
        refusal = None
        is_first = True
        while is_first or ((queue or wanted) and time.monotonic() < deadline):
            try:
                if is_first and self.standing.writes:
                    await self._push_entries(only_erasures=False)
                    queue = await to_thread.run_sync(self.pusher.plan)
                if queue:
                    await self._upload(queue)
            except BusyError as error:
                refusal, queue = error, deque()
            if wanted:
                wanted = await self._download(wanted)
            is_first = False
        if refusal and not wanted:
            raise refusal
        return not (queue or wanted)

    async def _upload(self, queue: deque[Branch]) -> None:
        batch = await to_thread.run_sync(partial(self.pusher.batch, queue, self.standing, Budget(self._batch_bytes)))
        if not batch:
            return
        acks = await self._push(wire.PushCall(self.caller(), pieces=[sending.piece for sending in batch]))
        if acks is None:
            queue.extendleft(sending.goal for sending in reversed(batch))
        else:
            self.uploaded += await to_thread.run_sync(self.pusher.take_acks, batch, acks, queue)

    async def _download(self, wanted: list[Wanted]) -> list[Wanted]:
        asked = wanted[:_FETCH_AT_ONCE]
        call = wire.FetchCall(self.caller(), [(remote.id, start) for remote, start in asked])
        fetched = await self.hub.call("fetch", call, wire.Fetched)
        unfinished, size = await to_thread.run_sync(self.puller.take_pieces, asked, fetched)
        self.downloaded += size
        self._on_pull()
        return unfinished + wanted[max(1, fetched.answered) :]
