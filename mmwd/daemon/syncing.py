"""Run sync cycles for the linked account: at start, on changes at either end, and on a timer."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import anyio
from anyio import to_thread

from mmwd import clock
from mmwd.backoff import jittered
from mmwd.daemon.permission import Permission
from mmwd.daemon.wakeups import Bell, Rounds
from mmwd.errors import MmwdError
from mmwd.logs import describe, log
from mmwd.memory.erasure import driver
from mmwd.memory.memory import Memory
from mmwd.memory.store.device.cursors import Cursors
from mmwd.paths import StateFolder
from mmwd.settings import load_config
from mmwd.sync import linking
from mmwd.sync.cycle import Syncer
from mmwd.sync.failures import HubError
from mmwd.sync.link import Identity, Link, identity, lacks_consent, load_link, load_receipt
from mmwd.sync.remote import connect
from mmwd.sync.state import Outcome, Phase, SyncState, step
from mmwd.texts import tr

_BETWEEN_WAITS_S = 1  # A proxy that answers at once must not make this a busy loop.
_LONG_TRANSFER_S = 1
_GATHER_S = 0.15  # Lines that come together go together.


@dataclass
class _Device:
    state: StateFolder
    identity: Identity
    link: Link
    memory: Memory
    hear_change: Callable[[], None]
    capture_all: Callable[[], Awaitable[None]]

    def permission(self) -> Permission:
        return Permission(self.state, self.link, self.memory)

    def is_erasing(self) -> bool:
        return driver.is_pending(self.memory)


class SyncReport(NamedTuple):
    phase: Phase
    error: str
    ended: int
    succeeded: int
    next_try: int
    is_transferring: bool
    syncer: Syncer | None


class Syncing:
    def __init__(
        self,
        state: StateFolder,
        memory: Memory,
        watched: Callable[[], Sequence[tuple[str, str]]],
        on_pull: Callable[[], None],
        capture_all: Callable[[], Awaitable[None]],
    ) -> None:
        self._folder, self._memory, self._watched, self._on_pull = state, memory, watched, on_pull
        self._capture_all = capture_all
        self._bell, self._rounds = Bell(), Rounds()
        self._linked = anyio.CancelScope()
        self._is_asked = False
        self._silent_at = 0.0
        self._begun: list[anyio.Event] = []
        self._cycled = anyio.Event()
        self.syncer: Syncer | None = None
        self.state = SyncState()
        self.error = ""
        self.ended = self.next_try = self.succeeded = 0

    def sources(self) -> list[tuple[str, str]]:
        """What consent can cover: the watched folders, then those that were imported or are watched no more."""
        return list(dict.fromkeys([*self._watched_sources(), *self._memory.archive.captured_sources()]))

    def _watched_sources(self) -> list[tuple[str, str]]:
        """The clients and folders that are watched now, and that hold sessions or once did."""
        cursors, archive = Cursors(self._memory.store.db), self._memory.archive
        return [each for each in self._watched() if cursors.sessions_under(each[1], 1) or archive.has_source(*each)]

    def report(self) -> SyncReport:
        times = self.ended, self.succeeded, self.next_try
        return SyncReport(self.state.phase, self.error, *times, self._is_transferring(), self.syncer)

    def _is_transferring(self) -> bool:
        """A quick append does not count, or status would flicker."""
        since = self.syncer.transferring_since if self.syncer else 0
        is_answered = self.syncer is not None and self.syncer.answered_at > self._silent_at
        return bool(since) and is_answered and (self.state.phase != "ok" or time.monotonic() - since > _LONG_TRANSFER_S)

    def notice_change(self) -> None:
        if self.state.follows_changes:
            self._bell.ring()

    def notice_contact(self) -> None:
        if self.state.phase == "offline":
            self._bell.ring()

    def notice_silence(self, error: str) -> None:
        """Someone else's call got no answer. A cycle that hangs would say so only after a minute."""
        self._silent_at = time.monotonic()
        if self.state.phase != "offline":
            self._finish("unreachable", error)
            self._is_asked = True
            self._bell.ring()

    def reload(self) -> None:
        """The link, the receipt or the exclusions have changed. A transfer under way is broken off."""
        self._linked.cancel()

    async def cycle_now(self) -> None:
        if self.syncer and self.syncer.link != load_link(self._folder):
            self.reload()
        self._is_asked = True
        self._bell.ring()
        await self._rounds.next().wait()

    async def run(self) -> None:
        while True:
            self.syncer = None
            self._begin_round()
            with anyio.CancelScope() as self._linked:
                try:
                    if link := load_link(self._folder):
                        await self._stay_linked(link)
                        continue
                    self._finish("unlinked")
                except HubError as error:
                    self._finish(error.outcome, str(error))
                except MmwdError as error:  # The link, the config or a CA file cannot be used.
                    self._finish("failed", str(error))
                await self._rest()

    async def _stay_linked(self, link: Link) -> None:
        link = await linking.enrolled(self._folder, link)
        device = _Device(self._folder, identity(self._folder), link, self._memory, self._on_pull, self._capture_all)
        if self.state.phase == "consent_required":  # It may have been given just now.
            self.state = SyncState()
        async with connect(link.endpoint, load_config(self._folder.config)) as hub, anyio.create_task_group() as tasks:
            syncer = Syncer(self._memory.store, hub, link, device)
            self.syncer, self._cycled = syncer, anyio.Event()
            tasks.start_soon(self._listen, syncer)
            while (load_link(self._folder), identity(self._folder).id) == (link, link.device):
                await self._cycle(syncer)
                await self._rest()
            tasks.cancel_scope.cancel()

    def _begin_round(self) -> None:
        """A round that is broken off leaves its callers to the next one."""
        self._begun.append(self._rounds.begin())

    async def _rest(self) -> None:
        for done in (*self._begun, self._cycled):
            done.set()
        self._begun = []
        wait = jittered(self.state.wait_s) if self.state.phase in ("offline", "error") else self.state.wait_s
        self.next_try = clock.now() + int(wait * 1000)
        await self._bell.sleep(wait)
        if not self._is_asked:
            await anyio.sleep(_GATHER_S)

    async def _cycle(self, syncer: Syncer) -> None:
        self._begin_round()
        thorough, self._is_asked = self._is_asked, False
        try:
            await syncer.run(thorough=thorough)
            await syncer.confirm_erasures()
            self._finish(*await to_thread.run_sync(self._outcome, syncer))
        except Exception as error:
            self._finish(error.outcome if isinstance(error, HubError) else "failed", describe(error))
            return
        self.succeeded = self.ended
        if syncer.pusher.holds()["erasing"]:
            self._on_pull()

    def _outcome(self, syncer: Syncer) -> tuple[Outcome, str]:
        if lacks_consent(load_receipt(self._folder, syncer.link), self._watched_sources()):
            return "no_consent", ""
        if not syncer.standing.writes and (syncer.pusher.waiting() or syncer.pusher.unshared_entries()):
            return "failed", tr("This key is read-only, so nothing is uploaded. Log in with one that may write.")
        return "over_quota" if syncer.pusher.holds()["quota"] else "completed", ""

    def _finish(self, outcome: Outcome, error: str = "") -> None:
        state = step(self.state, outcome)
        if (state.phase, error) != (self.state.phase, self.error):
            log("sync_state", state=state.phase, error=error)
        self.state, self.error, self.ended = state, error, clock.now()

    async def _listen(self, syncer: Syncer) -> None:
        """Hold a call open at the hub, so that its changes, and its going away, are noticed at once."""
        while True:
            await self._cycled.wait()
            started = anyio.current_time()
            try:
                while self.state.follows_changes and not await syncer.wait_for_changes():
                    await anyio.sleep_until(started + _BETWEEN_WAITS_S)
                    started = anyio.current_time()
            except HubError:
                await anyio.sleep_until(started + _BETWEEN_WAITS_S)
            self._cycled = anyio.Event()
            self.notice_change()
