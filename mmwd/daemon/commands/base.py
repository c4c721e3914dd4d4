"""What every group of commands needs. A public method is a command, and its parameters are the request."""

import os
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any

import anyio

from mmwd.capture.projects import locate
from mmwd.daemon.core import Daemon
from mmwd.daemon.ingest.scheduler import Progress
from mmwd.daemon.tools import incomplete_remark
from mmwd.memory.store.projects.paths import is_windows, normalised
from mmwd.sync.link import load_link, load_receipt, uncovered
from mmwd.texts import tr

Json = dict[str, Any]


class Commands:
    def __init__(self, daemon: Daemon, caller: Mapping[str, str], send: Callable[[Json], Awaitable[None]]) -> None:
        self._daemon, self._caller, self._send = daemon, caller, send
        self._memory, self._store = daemon.memory, daemon.store

    async def _show(self, progress: Progress) -> None:
        await self._send({"progress": progress})

    async def _settle(self, *, thorough: bool = False, is_for_erasure: bool = False) -> None:
        await self._daemon.ingest.settle(self._show, thorough=thorough, is_for_erasure=is_for_erasure)

    async def _cycle(self) -> None:
        async def report() -> None:
            while True:
                await anyio.sleep(0.25)
                if syncer := self._daemon.syncing.syncer:
                    await self._show(Progress(tr("syncing"), syncer.uploaded + syncer.downloaded, 0))

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(report)
            await self._daemon.syncing.cycle_now()
            tasks.cancel_scope.cancel()

    async def _freshen(self) -> Json:
        return {} if await self._daemon.ingest.freshen() else {"incomplete": incomplete_remark(self._daemon)}

    def _needs_consent(self, read: Collection[tuple[str, str]]) -> bool:
        link, sources = load_link(self._daemon.state), set(self._daemon.syncing.sources()).intersection(read)
        return bool(link and uncovered(load_receipt(self._daemon.state, link), sources))

    def _as_folder(self, given: str) -> str:
        """A project may be given as a folder too. Empty if it is given by name."""
        if not (given.startswith(("/", ".", "~")) or is_windows(given)):
            return ""
        return normalised(
            given if is_windows(given) else os.path.join(self._caller.get("PWD", "/"), os.path.expanduser(given))
        )

    def _project_name(self, given: str) -> str:
        if not (folder := self._as_folder(given)):
            return given
        known = self._store.projects()
        members = known.of(locate(folder, self._daemon.device.id).checkout).checkouts
        return next((known.of(each).id for key, each in members.items() if key in known.checkouts), folder)
