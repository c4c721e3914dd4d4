"""The command behind `mmwctl ui`."""

import anyio
from anyio import from_thread

from mmwd.daemon.commands.base import Commands, Json
from mmwd.daemon.commands.erasing import Erasing
from mmwd.memory.erasure.preview import Preview

_PROBE_S = 0.2


class PageCommands(Commands):
    def _forget(self, id: str, shown: list[str] | None) -> Preview:
        """In a page's thread."""

        async def quietly(_: Json) -> None:
            pass

        agreed = None if shown is None else {"issued": 0, "sessions": shown, "notes": shown}
        erasing = Erasing(self._daemon, self._caller, quietly)
        listed: Preview = from_thread.run(erasing.forget, [id], "", "", shown is not None, agreed)["listed"]
        return listed

    async def ui(self, port: int) -> Json:
        """Serves until the caller goes, or the daemon stops."""
        from mmwd.daemon.page import local_page  # The daemon stays small until someone wants the page.

        async with local_page(self._daemon, self._caller, self._forget, port) as links:
            await self._send({"part": links})
            while not self._daemon.stopping.is_set():
                await anyio.sleep(_PROBE_S)
                await self._send({})  # Fails once the caller has gone.
        return {}
