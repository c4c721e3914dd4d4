"""Commands that tell what was done: outlines, blame and usage."""

from functools import partial

import msgspec
from anyio import to_thread

from mmwd.capture.checkout import on_disk
from mmwd.daemon.commands.base import Commands, Json
from mmwd.memory.browse.filters import Filters
from mmwd.memory.browse.views import Viewer
from mmwd.memory.browse.work import usage
from mmwd.memory.browse.work.blame import Target
from mmwd.memory.team.team import Team


class Work(Commands):
    async def outline(self, id: str, branch: int) -> Json:
        if await self._freshen():
            await self._settle()
        return await to_thread.run_sync(
            self._daemon.with_team,
            self._caller,
            lambda team: msgspec.structs.asdict(team.outline(Viewer(self._memory), id, branch)),
        )

    async def blame(self, target: str, limit: int | None) -> Json:
        remark = await self._freshen()
        return (
            await to_thread.run_sync(self._daemon.with_team, self._caller, partial(self._blame, target, limit)) | remark
        )

    def _blame(self, given: str, limit: int | None, team: Team) -> Json:
        target = on_disk(Target.parse(given), self._caller.get("PWD", ""), self._daemon.device.id)
        return msgspec.structs.asdict(team.blame(Viewer(self._memory), target, limit))

    async def stats(self, by: usage.Dimension, filters: Json) -> Json:
        remark = await self._freshen()
        return await to_thread.run_sync(self._stats, by, msgspec.convert(filters, Filters)) | remark

    def _stats(self, by: usage.Dimension, filters: Filters) -> Json:
        filters.project = self._project_name(filters.project)
        cells = usage.cells(self._memory, filters)
        return {"by": by, "rows": usage.rows_by(cells, by), "total": usage.total(cells)}
