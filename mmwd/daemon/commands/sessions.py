"""Commands that find, read and restore sessions."""

import base64
import os
from dataclasses import replace
from functools import partial

import msgspec
from anyio import to_thread

from mmwd.capture.projects import project_names
from mmwd.capture.restore import Restored, Restorer
from mmwd.capture.roots import find_roots
from mmwd.clients import CLIENTS, Stream
from mmwd.daemon.commands.base import Commands, Json
from mmwd.errors import MmwdError, NotFoundError
from mmwd.mcp.brief import brief
from mmwd.memory.browse.filters import Filters
from mmwd.memory.browse.reading import Reader
from mmwd.memory.browse.sessions import find_session, list_sessions, version_of
from mmwd.memory.browse.views import Viewer, message_id
from mmwd.memory.search.search import search
from mmwd.memory.store.model import Session
from mmwd.texts import tr

_PAGE = 200


class Sessions(Commands):
    def _filters(self, given: Json) -> Filters:
        filters = msgspec.convert(given, Filters)
        filters.project = next(iter(self._project_names(filters.project)), "")
        return filters

    async def search(self, query: str, limit: int, filters: Json) -> Json:
        remark = await self._freshen()
        hits = await to_thread.run_sync(search, self._memory, query, self._filters(filters), limit)
        return {"hits": hits, **remark}

    async def sessions(self, limit: int | None, filters: Json) -> Json:
        remark = await self._freshen()
        return {
            "sessions": await to_thread.run_sync(list_sessions, self._memory, self._filters(filters), limit),
            **remark,
        }

    async def show(self, id: str, branch: int, around: int) -> Json:
        """Sends the messages page by page."""
        remark = await self._freshen()
        viewer = Viewer(self._memory)
        if note := viewer.notes.find(id):
            return {"notes": [viewer.note(each) for each in viewer.notes.versions(note)]}
        if message_id(id) is None and remark:
            await self._settle()
        reader, is_hit = Reader(self._memory), message_id(id) is not None
        before, after = (around, around) if is_hit else (0, _PAGE)
        while True:
            page = await to_thread.run_sync(partial(reader.page, id, before=before, after=after, version=branch))
            await self._send({"part": page})
            if is_hit or not (id := page.later):
                return {}

    async def export(self, id: str, branch: int, file: str) -> Json:
        if await self._freshen():
            await self._settle()
        archive = self._memory.archive
        session = find_session(archive, id)
        tree = archive.tree(Stream(session.client, session.session, file))
        if not tree.branches:
            names = ", ".join(sorted({branch.name for branch in archive.branches_of(session) if branch.name}))
            raise NotFoundError(
                tr(
                    "That session has no {file}. Use --file with one of: {names}.",
                    file=file or tr("main transcript"),
                    names=names or tr("none"),
                )
            )
        for chunk in archive.chunks(tree.path(version_of(tree, branch).id)):
            await self._send({"part": base64.b64encode(chunk).decode()})
        return {}

    async def restore(self, id: str, folder: str, branch: int | None) -> Restored:
        await self._settle(thorough=True)
        session = find_session(self._memory.archive, id)
        if session.client not in CLIENTS:
            raise MmwdError(tr("This mmwd does not know the client {client}. Upgrade it.", client=session.client))
        roots = find_roots(self._caller, self._daemon.config)
        root = next(root for root in roots if root.client == session.client)
        self._daemon.ingest.add_roots([root])
        restorer = Restorer(self._memory, root, folder or self._folder_for(session))
        restored = await to_thread.run_sync(restorer.restore, session, branch)
        await self._settle(thorough=True)
        return restored

    def _folder_for(self, session: Session) -> str:
        """The checkout that the caller is in, if it is the session's project; else one where it ran."""
        here = self._caller.get("PWD", "/")
        known = [folder for folder in session.folders if os.path.isdir(folder)]
        if here in known or not known:
            return here
        return here if session.folders[0] not in known and session.project in project_names(here) else known[0]

    async def brief(self, folder: str, session: str, tokens: int) -> Json:
        await self._freshen()
        context = self._daemon.context({**self._caller, **({"PWD": folder} if folder else {})})
        context = replace(context, by=msgspec.structs.replace(context.by, session=session))
        return {"text": await to_thread.run_sync(brief, context, tokens)}
