"""Commands about the daemon and its work."""

import os
from collections import Counter

import anyio
from anyio import to_thread

from mmwd.capture.exclusion import Exclusions, Treatment
from mmwd.capture.roots import find_roots
from mmwd.clients import CLIENTS
from mmwd.daemon.commands.base import Commands, Json
from mmwd.daemon.ingest.scheduler import Progress
from mmwd.daemon.status.report import Status, gather
from mmwd.errors import DamagedError, MmwdError
from mmwd.memory.store.device.cursors import Cursors
from mmwd.texts import tr

_CYCLES = 3


class Running(Commands):
    async def status(self) -> Status:
        await self._daemon.ingest.freshen()
        if self._daemon.stopping.is_set() and self._daemon.ingest.has_met_damage.is_set():
            raise DamagedError(str(self._daemon.state.archive))  # The next daemon will know what is left.
        return await gather(self._daemon, self._caller)

    async def sync(self) -> Status:
        await self._settle(thorough=True)
        for _ in range(_CYCLES):  # Erasing what was pulled may leave more to send, and is confirmed to the hub.
            before = await to_thread.run_sync(self._memory.archive.counters)
            await self._cycle()
            await self._settle()
            syncer, after = self._daemon.syncing.syncer, await to_thread.run_sync(self._memory.archive.counters)
            if not (syncer and self._daemon.syncing.state.follows_changes):
                break
            if before.erasures == after.erasures and not (
                syncer.pusher.holds()["erasing"] or syncer.has_unconfirmed_erasure
            ):
                break
        return await gather(
            self._daemon, self._caller, patience_s=5 if self._daemon.syncing.state.phase == "error" else 0
        )

    async def await_embedding(self) -> Json:
        await self._settle()
        semantic = self._daemon.semantic
        while not await semantic.is_current():
            if problems := [each for each in self._daemon.supervisor.problems() if "semantic" in each]:
                raise MmwdError(problems[0])
            await self._show(Progress(tr("embedding, {left:,} messages left", left=semantic.left or 0), 0, 0))
            await anyio.sleep(0.1)
        return {"is_on": semantic.is_on()}

    async def reload(self) -> Json:
        await self._daemon.reload()
        return {}

    async def stop(self) -> Json:
        self._daemon.stopping.set()
        return {"pid": os.getpid()}

    async def consent_summary(self) -> Json:
        await self._settle(thorough=True)
        return await to_thread.run_sync(self._summarise_sources)

    def _summarise_sources(self) -> Json:
        archive, exclusions = self._memory.archive, Exclusions(self._daemon.state.exclusions, self._store)
        sessions = {(each.client, each.session): each for each in archive.sessions()}
        kept = self._daemon.syncing.sources()
        present = {folder: Cursors(archive.db).sessions_under(folder) for _, folder in kept}
        listed: dict[tuple[str, str], set[str]] = {source: set() for source in kept}
        projects, known = Counter[str](), self._store.projects()
        told = self._memory.index.catalog.with_messages()
        for branch in archive.branches():
            session = sessions.get((branch.client, branch.session))
            homes = [
                (c, f) for c, f in kept if c == branch.client and (f == branch.source or branch.session in present[f])
            ]
            if session and homes and exclusions.of_session(session) == Treatment.SYNCED:
                projects[known.label_of(session)] += branch.size
                listed[homes[0]] |= {branch.session} if branch.id in told else set()
        sources = [
            {"client": c, "title": CLIENTS[c].title, "folder": f, "sessions": len(listed[c, f])} for c, f in kept
        ]
        looked_in = [tree.folder for tree in self._daemon.ingest.trees]
        # For each client with no sessions yet, the folder in which it would keep them.
        roots = {root.client: root.folder for root in reversed(find_roots(self._caller, self._daemon.config))}
        unused = [
            {"client": c, "title": CLIENTS[c].title, "folder": f, "sessions": 0}
            for c, f in sorted(roots.items())
            if (c, f) not in kept
        ]
        return {"sources": sources, "unused": unused, "projects": dict(projects.most_common()), "looked_in": looked_in}
