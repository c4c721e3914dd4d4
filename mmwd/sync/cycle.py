"""One sync cycle with a linked hub: erasures, then notes, then transcripts both ways."""

import time
from collections import deque
from collections.abc import Awaitable
from functools import partial
from typing import Protocol

from anyio import to_thread

from mmwd import clock
from mmwd.endpoint import BrokenOffError
from mmwd.memory.erasure import rules
from mmwd.memory.store.device.agreement import Agreement
from mmwd.memory.store.entries import ERASURE_KINDS, Rule, subject_of
from mmwd.memory.store.ledger import Verdict
from mmwd.memory.store.model import Branch
from mmwd.memory.store.store import Store
from mmwd.paths import StateFolder
from mmwd.restrictions import restrictions
from mmwd.sync import linking, wire
from mmwd.sync.failures import (
    BehindError,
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
from mmwd.sync.remote import Remote, ask_account
from mmwd.texts import tr

_SLOW_LINK_BATCH = 256 << 10
_SMALLEST_BATCH = 4 << 10
_REPLAN_S = 1.0  # A long transfer looks this often for something newer to put first.
_FETCH_AT_ONCE = 200
_MAX_REFUSALS = 20


class Device(Protocol):
    """The device's side of things that a cycle has to ask about."""

    state: StateFolder
    identity: Identity

    def permission(self) -> Permission: ...

    def is_erasing(self) -> bool: ...

    def hear_change(self) -> None:
        """The archive was changed from the hub."""

    def capture_all(self) -> Awaitable[None]: ...


class Syncer:
    def __init__(self, store: Store, hub: Remote, link: Link, device: Device) -> None:
        self._store, self.hub, self.link, self._device = store, hub, link, device
        self.agreement = Agreement(store)
        self.pusher, self.puller = Pusher(store, link, device.permission), Puller(store, link)
        self.standing = wire.Standing(link.account)
        self.uploaded = self.downloaded = 0
        self.transferring_since = self.answered_at = 0.0
        self._batch_bytes = BATCH_BYTES
        self._uploads = self._is_waiting = self.has_heard = False
        self._heard_at = 0.0
        self.behind_ms = self._erased = 0
        self._report: wire.Report | None = None
        self._settled: tuple[object, ...] = ()
        self._confirmed, self.has_unconfirmed_erasure = (0, ""), False

    def _caller(self) -> wire.Caller:
        progress, ledger, own = self.agreement.progress(), self._store.ledger, self._device.identity
        heard = 0 if ledger.has_verdict(Verdict.UNHEARD) else progress.since
        if heard != self._erased and not self._device.is_erasing():
            self._erased = heard
        spared = len({subject_of(each.entry) for each in ledger.with_verdict(Verdict.SPARED)})
        return wire.Caller(
            own.id, own.name, self._uploads, progress.witness, self._report, heard, self._erased, spared, clock.now()
        )

    async def caller(self) -> wire.Caller:
        return await to_thread.run_sync(self._caller)

    def _begin(self, thorough: bool) -> None:
        self._uploads = self._device.permission().receipt is not None
        if thorough:
            self.pusher.reconsider()
            self.puller.parked.clear()
        if self.agreement.progress().account != self.link.account:
            self._start_over()

    def _start_over(self) -> None:
        self.agreement.reset(self.link.account)
        self.pusher.reconsider()
        self._erased = 0

    async def run(self, *, thorough: bool = False) -> None:
        """Raises a HubError if the cycle could not be completed."""
        self.uploaded = self.downloaded = 0
        await to_thread.run_sync(self._begin, thorough)
        try:
            await self._compare(thorough)
        except UnreachableError:  # By the time that the hub could be told, it would be over.
            raise
        except HubError as error:
            self._report = await to_thread.run_sync(
                self._backlog, "server_busy" if isinstance(error, BusyError) else "error"
            )
            raise
        finally:
            self.transferring_since = 0
        if self.pusher.holds()["quota"] or not self.standing.writes:
            self._report = await to_thread.run_sync(
                self._backlog, "quota_exceeded" if self.standing.writes else "read_only"
            )
        else:
            self._report = wire.Report("ok" if self._uploads else "consent_required")

    def _backlog(self, state: wire.ReportedState) -> wire.Report:
        """Counted only when a cycle runs long or falls short, so an ordinary one pays nothing for it."""
        return wire.Report(
            state,
            sum(branch.length - max(branch.shared, branch.fork) for branch in self.pusher.waiting()),
            sum(remote.length - start for remote, start in self.puller.plan()),
        )

    async def _compare(self, thorough: bool) -> None:
        try:
            await self._exchange(thorough)
        except HistoryChangedError:
            await to_thread.run_sync(self._start_over)
            await self._exchange(must_hear=True)

    async def wait_for_changes(self) -> bool:
        """The hub holds this call open until it has something, or for most of a minute."""
        caller = await self.caller()
        self._is_waiting = True
        try:
            latest = await self.hub.call("wait", wire.ChangesCall(caller, caller.heard), int)
        finally:
            self._is_waiting = False
        return latest > (await to_thread.run_sync(self.agreement.progress)).since

    def _situation(self) -> tuple[object, ...]:
        local, remote = self._store.archive.counters().seq, self.agreement.progress().since
        return local, remote, self.standing.max_bytes, self.standing.writes

    async def _exchange(self, must_hear: bool) -> None:
        is_thorough, refusals = must_hear, 0
        while True:
            # While the hub holds a call open it has no news, so an append costs one request.
            if must_hear or not self._is_waiting or time.monotonic() > self._heard_at + wire.LONGEST_WAIT_S:
                await self._hear()
            if await self._push_entries(only_erasures=True):
                await self._hear()  # The hub judges a rule by what it holds too.
            if not self.standing.reads:
                raise NoticeError(self.standing.notice)
            situation = await to_thread.run_sync(self._situation)
            is_idle = situation == self._settled and not (is_thorough or self.pusher.is_due())
            self._settled = ()
            try:
                if is_idle or await self._transfer():
                    self._settled = situation
                    break
                must_hear, refusals = is_thorough, 0
            except BehindError:
                must_hear, refusals = True, refusals + 1
                if refusals > _MAX_REFUSALS:
                    raise
            self._report = await to_thread.run_sync(self._backlog, "syncing")
        if self.standing.notice:
            raise NoticeError(self.standing.notice)
        await to_thread.run_sync(self.agreement.succeeded, clock.now())

    async def confirm_erasures(self) -> None:
        """Tell the hub, if erasures have been finished here since it was last told."""
        caller, latest = await self.caller(), await to_thread.run_sync(self._store.ledger.latest, *ERASURE_KINDS)
        if latest != self._confirmed and caller.erased == caller.heard:
            await ask_account(self.hub, wire.AccountCall(caller))
            self._confirmed = latest
        self.has_unconfirmed_erasure = latest != self._confirmed

    async def _hear(self) -> None:
        while True:
            caller, progress = await self.caller(), await to_thread.run_sync(self.agreement.progress)
            changes = await self.hub.call("changes", wire.ChangesCall(caller, progress.since), wire.Changes)
            self._accept(changes.standing)
            self._heard_at, self.behind_ms = time.monotonic(), changes.now - clock.now()
            await linking.hear_of_team(self._device.state, self.link, self.hub, changes.team)
            self.has_heard = True
            await to_thread.run_sync(self.puller.take_changes, changes, caller.device)
            if changes.entries:
                self._device.hear_change()
            if not changes.more:
                break
        if [changes.restriction] != (restrictions(self._device.state.root)[-1:] or [""]):
            await linking.tell(self._device.state, self.link, self.hub)
            await to_thread.run_sync(self._begin, True)
        if unheard := await to_thread.run_sync(self._store.ledger.with_verdict, Verdict.UNHEARD):
            if any(isinstance(each.entry, Rule) for each in unheard):
                await self._device.capture_all()  # A rule is judged once, so all that was written must be in by then.
            await to_thread.run_sync(self._judge)
            self._device.hear_change()

    def _judge(self) -> None:
        rules.judge_heard(self._store, self._device.permission(), self.behind_ms)
        self.agreement.forget_lost()

    def _accept(self, standing: wire.Standing) -> None:
        if standing.account != self.link.account:
            raise HubError(
                tr(
                    "{base} now gives this key another account than the linked one. Run `mmwctl login` to link to it.",
                    base=self.link.endpoint.base,
                )
            )
        self.standing, self.answered_at = standing, time.monotonic()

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

    async def _push_entries(self, *, only_erasures: bool) -> bool:
        """Gives whether there were any."""
        has_pushed = False
        while self.standing.writes or (only_erasures and self.standing.notice):
            take = partial(self.pusher.entries, Budget(self._batch_bytes), only_erasures=only_erasures)
            if not (entries := await to_thread.run_sync(take)):
                break
            if await self._push(wire.PushCall(await self.caller(), entries)) is not None:
                await to_thread.run_sync(self._store.ledger.mark_shared, [entry.id for entry in entries])
                has_pushed = True
        return has_pushed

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
        if self.uploaded and not (queue or refusal):
            await self._push_entries(only_erasures=False)  # The names of projects that are new to the hub.
        return not (queue or wanted)

    async def _upload(self, queue: deque[Branch]) -> None:
        batch = await to_thread.run_sync(partial(self.pusher.batch, queue, self.standing, Budget(self._batch_bytes)))
        if not batch:
            return
        self.transferring_since = self.transferring_since or time.monotonic()
        acks = await self._push(wire.PushCall(await self.caller(), pieces=[sending.piece for sending in batch]))
        if acks is None:
            queue.extendleft(sending.goal for sending in reversed(batch))
        else:
            self.uploaded += await to_thread.run_sync(self.pusher.take_acks, batch, acks, queue)

    async def _download(self, wanted: list[Wanted]) -> list[Wanted]:
        asked = wanted[:_FETCH_AT_ONCE]
        self.transferring_since = self.transferring_since or time.monotonic()
        call = wire.FetchCall(await self.caller(), [(remote.id, start) for remote, start in asked])
        fetched = await self.hub.call("fetch", call, wire.Fetched)
        unfinished, size = await to_thread.run_sync(self.puller.take_pieces, asked, fetched)
        self.downloaded, self.answered_at = self.downloaded + size, time.monotonic()
        self._device.hear_change()
        return unfinished + wanted[max(1, fetched.answered) :]
