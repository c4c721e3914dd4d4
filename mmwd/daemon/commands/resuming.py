"""Commands for going on with earlier work."""

import os
from dataclasses import replace

import msgspec
from anyio import to_thread

from mmwd.capture.projects import locate
from mmwd.capture.restore import Restored, Restorer
from mmwd.capture.roots import Root, find_roots
from mmwd.clients import CLIENTS
from mmwd.daemon.commands.base import Commands, Json
from mmwd.errors import MmwdError
from mmwd.mcp.brief import brief
from mmwd.memory.browse.sessions import find_session
from mmwd.memory.store.model import Session
from mmwd.sync.link import load_link, load_receipt, uncovered
from mmwd.texts import tr


class Resuming(Commands):
    async def restore(self, id: str, folder: str, branch: int | None) -> Restored:
        await self._settle(thorough=True)
        root, restored = await to_thread.run_sync(self._restore, id, folder, branch)
        self._daemon.ingest.add_roots([root])
        await self._settle(thorough=True)
        return restored

    def _restore(self, id: str, folder: str, branch: int | None) -> tuple[Root, Restored]:
        session = find_session(self._memory.archive, id)
        if session.client not in CLIENTS:
            raise MmwdError(tr("This mmwd does not know the client {client}. Upgrade it.", client=session.client))
        root = next(each for each in find_roots(self._caller, self._daemon.config) if each.client == session.client)
        restored = Restorer(self._memory, root, folder or self._folder_for(session)).restore(session, branch)
        link = load_link(self._daemon.state)
        if link and uncovered(load_receipt(self._daemon.state, link), [root]):
            restored.remarks.append(
                tr(
                    "No consent covers {folder}, so what you add to this session stays on this computer. Run `mmwctl "
                    "consent`.",
                    folder=root.folder,
                )
            )
        return root, restored

    def _folder_for(self, session: Session) -> str:
        """The checkout that the caller is in, if it is the session's project; else one where it ran."""
        here, main = self._caller.get("PWD", "/"), session.main_folder
        known = [each.path for each in (main, *session.folders) if each and os.path.isdir(each.path)]
        if here in known or not (main and known):
            return here
        project = self._store.projects().of(locate(here, self._daemon.device.id).checkout)
        return here if main.path not in known and main.checkout.id in project.checkouts else known[0]

    async def brief(self, folder: str, session: str, tokens: int) -> Json:
        await self._freshen()
        return {"text": await to_thread.run_sync(self._brief, folder, session, tokens)}

    def _brief(self, folder: str, session: str, tokens: int) -> str:
        context = self._daemon.context(
            self._caller, self._daemon.folder_of({"PWD": folder} if folder else self._caller)
        )
        return brief(replace(context, by=msgspec.structs.replace(context.by, session=session)), tokens)
