"""What every group of commands needs. A public method is a command, and its parameters are the request."""

import os
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from mmwd.capture.projects import project_names
from mmwd.daemon.core import Daemon
from mmwd.daemon.ingest.scheduler import Progress
from mmwd.daemon.tools import incomplete_remark

Json = dict[str, Any]


class Commands:
    def __init__(self, daemon: Daemon, caller: Mapping[str, str], send: Callable[[Json], Awaitable[None]]) -> None:
        self._daemon, self._caller, self._send = daemon, caller, send
        self._memory, self._store = daemon.memory, daemon.store

    async def _show(self, progress: Progress) -> None:
        await self._send({"progress": progress})

    async def _settle(self, *, thorough: bool = False) -> None:
        await self._daemon.ingest.settle(self._show, thorough=thorough)

    async def _freshen(self) -> Json:
        return {} if await self._daemon.ingest.freshen() else {"incomplete": incomplete_remark(self._daemon)}

    def _project_names(self, given: str) -> list[str]:
        """A project may be given as a folder too."""
        if not given.startswith(("/", ".", "~")):
            return [given] if given else []
        folder = os.path.realpath(os.path.join(self._caller.get("PWD", "/"), os.path.expanduser(given)))
        names = [*project_names(folder), given]
        known = set(self._memory.archive.projects())
        return [name for name in names if name in known] or names
