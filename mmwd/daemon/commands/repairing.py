"""Commands that check and mend the archive."""

from itertools import chain

from anyio import from_thread, to_thread

from mmwd.capture import exclusion
from mmwd.daemon.commands.base import Commands, Json
from mmwd.daemon.ingest.scheduler import Progress
from mmwd.errors import DamagedError
from mmwd.memory.repair.losses import Loss, losses
from mmwd.memory.repair.rebuilding import close_incident, incident
from mmwd.memory.repair.scrub import check_frames
from mmwd.memory.store.device.agreement import Agreement
from mmwd.memory.store.device.cursors import Cursors
from mmwd.texts import tr, translatable

_SHOWN_BYTES = 16 << 20


class Repairing(Commands):
    def _check(self) -> list[Loss]:
        archive, done = self._memory.archive, 0
        sum(chain(archive.db.check(), self._memory.check_index()))
        total = archive.counters().size
        for size in check_frames(archive):
            if (done := done + size) % _SHOWN_BYTES < size:
                from_thread.run(self._show, Progress(translatable("verifying"), min(done, total), total))
        return losses(self._store)

    def _summary(self, found: list[Loss]) -> Json:
        archive, event = self._memory.archive, incident(self._daemon.state.archive)
        faults = [{"session": "", "file": self._daemon.state.archive.name, "fault": event}] * bool(event)
        for each in (each for each in found if each.is_new):
            fault = tr("{size:,} bytes at offset {start:,} are damaged or missing", size=each.size, start=each.start)
            faults.append({"session": each.session, "file": each.file, "fault": fault})
        lost = [each for each in found if not each.is_new]
        return {"files": len(archive.branch_ids()), "bytes": archive.counters().size, "faults": faults, "lost": lost}

    async def verify(self, repair: bool) -> Json:
        report = await self._verify(repair)
        if await to_thread.run_sync(self._store.db.is_suspect):
            await self._daemon.ingest.examine()
            if self._daemon.stopping.is_set():  # The next daemon rebuilds the file, and the caller asks it.
                raise DamagedError(str(self._daemon.state.archive))
        return report

    async def _verify(self, repair: bool) -> Json:
        await self._settle(is_for_erasure=True)
        found = await to_thread.run_sync(self._check)
        report = await to_thread.run_sync(self._summary, found)
        if not repair:
            return report
        await to_thread.run_sync(self._ask_again)
        await self._settle(thorough=True)
        await self._cycle()
        await self._settle()  # No worker may be writing to the index that goes.
        await to_thread.run_sync(self._memory.start_over)  # Not all damage to an index shows.
        await self._settle()
        return await to_thread.run_sync(self._conclude, found, self._daemon.syncing.error) | {"found": report["faults"]}

    def _ask_again(self) -> None:
        """Whatever then comes from the source files or the hub goes through the graft, which fills holes."""
        cursors, agreement = Cursors(self._store.db), Agreement(self._store)
        exclusion.take_over(self._daemon.state.exclusions, {})
        with self._memory.archive.transaction():
            for stream in self._memory.archive.lost_by_stream():
                cursors.drop(
                    [path for path, each in cursors.of_session(stream.session).items() if each.stream == stream]
                )
                agreement.exchange_again(stream)

    def _conclude(self, before: list[Loss], hub_error: str) -> Json:
        """What the hub may still have is not given up."""
        left = losses(self._store)
        if not (left and hub_error):
            self._memory.archive.accept_holes()
        close_incident(self._daemon.state.archive)
        mended = sum(each.size for each in before) - sum(each.size for each in left)
        return self._summary(losses(self._store)) | {
            "mended_bytes": max(0, mended),
            "hub_error": hub_error if left else "",
        }
