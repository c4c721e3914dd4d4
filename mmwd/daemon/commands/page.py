"""The command behind `mmwctl ui`."""

import anyio

from mmwd.daemon.commands.base import Commands, Json

_PROBE_S = 0.2


class PageCommands(Commands):
    async def ui(self, port: int) -> Json:
        """Serves until the caller goes, or the daemon stops."""
        from mmwd.daemon.page import local_page  # The daemon stays small until someone wants the page.

        async with local_page(self._daemon, self._caller, port) as links:
            await self._send({"part": links})
            while not self._daemon.stopping.is_set():
                await anyio.sleep(_PROBE_S)
                await self._send({})  # Fails once the caller has gone.
        return {}
