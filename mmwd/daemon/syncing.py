"""Run sync cycles for the linked account: at start, on changes at either end, and on a timer."""

import random
from collections.abc import Callable, Sequence
from functools import cached_property

import anyio

from mmwd import clock
from mmwd.capture.exclusion import Exclusions, Treatment
from mmwd.daemon.wakeups import Bell, Rounds
from mmwd.errors import MmwdError
from mmwd.logs import describe, log
from mmwd.memory.memory import Memory
from mmwd.memory.store.device.cursors import Cursors
from mmwd.memory.store.model import Branch, Session
from mmwd.paths import StateFolder
from mmwd.settings import load_config
from mmwd.sync.cycle import Syncer
from mmwd.sync.failures import HubError
from mmwd.sync.link import Link, identity, lacks_consent, load_link, load_receipt
from mmwd.sync.remote import connect
from mmwd.sync.state import Outcome, SyncState, step
from mmwd.texts import tr

_BETWEEN_WAITS_S = 1  # A proxy that answers at once must not make this a busy loop.
_GATHER_S = 0.15  # Lines that come together go together.


class _Permission:
    def __init__(self, state: StateFolder, link: Link, memory: Memory) -> None:
        self.receipt = load_receipt(state, link)
        self._exclusions, self._memory = Exclusions(state.exclusions), memory

    def is_private(self, session: Session) -> bool:
        if not session.folders:  # It could be from any project, so it stays here if any is left out.
            return self._leaves_any_out
        return self._exclusions.treatment(session.folders) != Treatment.SYNCED

    @cached_property
    def _leaves_any_out(self) -> bool:
        if list(self._exclusions.folders()) or Cursors(self._memory.store.db).in_state("excluded"):
            return True
        folders = {folder for session in self._memory.archive.sessions() for folder in session.folders}
        return self._exclusions.treatment(folders) != Treatment.SYNCED

    def is_cleared(self, branch: Branch) -> bool:
        return self._memory.is_cleared(branch)


class Syncing:
    def __init__(
        self,
        state: StateFolder,
        memory: Memory,
        watched: Callable[[], Sequence[tuple[str, str]]],
        on_pull: Callable[[], None],
    ) -> None:
        self._folder, self._memory, self._watched, self._on_pull = state, memory, watched, on_pull
        self._bell, self._rounds = Bell(), Rounds()
        self._linked = anyio.CancelScope()
        self._is_asked = False
        self._begun: list[anyio.Event] = []
        self._cycled = anyio.Event()
        self.syncer: Syncer | None = None
        self.state = SyncState()
        self.error = ""
        self.ended = self.next_try = self.succeeded = 0

    def sources(self) -> list[tuple[str, str]]:
        """What consent can cover: the watched folders, then those that were imported or are watched no more."""
        sql = "SELECT DISTINCT client, source FROM branches WHERE memory = ? AND source >= '/' AND source < '0'"
        captured = self._memory.store.db.rows(sql, self._memory.archive.memory)
        return list(dict.fromkeys([*self._watched_sources(), *((client, folder) for client, folder in captured)]))

    def _watched_sources(self) -> list[tuple[str, str]]:
        """The clients and folders that are watched now, and that hold sessions or once did."""
        sql = "SELECT 1 FROM branches WHERE memory = ? AND source = ? AND client = ? LIMIT 1"
        db, memory = self._memory.store.db, self._memory.archive.memory
        return [
            (client, folder)
            for client, folder in self._watched()
            if Cursors(db).sessions_under(folder, 1) or db.row(sql, memory, folder, client)
        ]

    def notice_change(self) -> None:
        if self.state.follows_changes:
            self._bell.ring()

    def notice_contact(self) -> None:
        if self.state.phase == "offline":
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
                except MmwdError as error:  # The link, the config or a CA file cannot be used.
                    self._finish("failed", str(error))
                await self._rest()

    async def _stay_linked(self, link: Link) -> None:
        store, device = self._memory.store, identity(self._folder)
        async with connect(link.endpoint, load_config(self._folder.config)) as hub, anyio.create_task_group() as tasks:
            syncer = Syncer(
                store, hub, link, device, lambda: _Permission(self._folder, link, self._memory), self._on_pull
            )
            self.syncer, self._cycled = syncer, anyio.Event()
            tasks.start_soon(self._listen, syncer)
            while load_link(self._folder) == link:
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
        wait = self.state.wait_s * (random.uniform(0.7, 1) if self.state.phase in ("offline", "error") else 1)
        self.next_try = clock.now() + int(wait * 1000)
        await self._bell.sleep(wait)
        if not self._is_asked:
            await anyio.sleep(_GATHER_S)

    async def _cycle(self, syncer: Syncer) -> None:
        self._begin_round()
        thorough, self._is_asked = self._is_asked, False
        try:
            await syncer.run(thorough=thorough)
            receipt = load_receipt(self._folder, syncer.link)
        except Exception as error:
            self._finish(error.outcome if isinstance(error, HubError) else "failed", describe(error))
            return
        if lacks_consent(receipt, self._watched_sources()):
            self._finish("no_consent")
        elif not syncer.standing.writes and (syncer.pusher.unshared() or syncer.pusher.unshared_entries()):
            self._finish("failed", tr("This key is read-only, so nothing is uploaded. Log in with one that may write."))
        else:
            self._finish("over_quota" if syncer.pusher.holds()["quota"] else "completed")
        if syncer.pusher.holds()["erasing"]:
            self._on_pull()

    def _finish(self, outcome: Outcome, error: str = "") -> None:
        state = step(self.state, outcome)
        if (state.phase, error) != (self.state.phase, self.error):
            log("sync_state", state=state.phase, error=error)
        self.state, self.error, self.ended = state, error, clock.now()
        if outcome == "completed":
            self.succeeded = self.ended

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
