"""Commands for going on with earlier work. What they need is imported on first use, to keep the daemon small."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import anyio
import msgspec
from anyio import to_thread

from mmwd.capture.restore import Restored
from mmwd.capture.roots import find_roots
from mmwd.clients import client_named
from mmwd.daemon.commands.base import Commands, Json
from mmwd.errors import NotFoundError
from mmwd.mcp.brief import brief
from mmwd.mcp.tools import Context
from mmwd.memory.browse.filters import Filters
from mmwd.memory.browse.reading import locate
from mmwd.memory.browse.sessions import Summary, find_session, short_ids
from mmwd.memory.browse.views import Viewer, message_id
from mmwd.memory.store.model import Session
from mmwd.memory.store.projects.scope import Within
from mmwd.memory.team.team import Team
from mmwd.sync.link import Link, load_link, load_receipt, uncovered
from mmwd.sync.linking import check_endpoint
from mmwd.texts import tr

if TYPE_CHECKING:
    from mmwd.handoff.resumption import Ready

_CYCLE_S, _ACCOUNT_S = 8, 2
_ID = re.compile(r"(?=.*[\d_:])[\w.:@-]{4,}|[a-f-]{8,}", re.IGNORECASE)  # Not a word, such as "face".
_HITS = 50


class Resuming(Commands):
    async def resumable(self, words: str, folder: str, client: str) -> Json:
        """The session with that id, those that the words find, or with no words this project's latest."""
        if client:
            client_named(client)  # A slip is better met before the choice than after it.
        with anyio.move_on_after(_CYCLE_S):
            await self._cycle()
        await self._settle()
        return await to_thread.run_sync(self._resumable, words.strip(), folder)

    def _resumable(self, words: str, path: str) -> Json:
        from mmwd.handoff import choices

        viewer, folder = Viewer(self._memory), self._daemon.folder_of({"PWD": path} if path else self._caller)
        here = Within(frozenset(viewer.projects.of(folder.checkout).checkouts if folder else ()))
        team = self._daemon.team(self._caller)
        with suppress(NotFoundError):
            if _ID.fullmatch(words):
                return self._offer([team.outline(viewer, words, count=0).about], team, is_certain=True)
        is_in_project = folder and folder.checkout.is_repository
        for scope in (here, None) if words or not is_in_project else (here,):
            if words:
                found = choices.behind(viewer, team, team.search(self._memory, words, Filters(), _HITS, scope))
            else:
                found = choices.latest(self._memory, scope, team)
            if found:
                is_sole = len(found) == 1 and scope is here and not found[0].author
                return self._offer(found, team, is_certain=bool(words) and is_sole)
        if words:
            raise NotFoundError(tr("No session has that id or those words. `mmwctl resume` alone offers the latest."))
        raise NotFoundError(tr("This project has no sessions. `mmwctl sessions` lists those of all projects."))

    def _offer(self, found: list[Summary], team: Team, *, is_certain: bool) -> Json:
        short = short_ids(self._memory.archive, [each.session for each in found])
        rows = [msgspec.structs.asdict(each) | {"short_id": short[each.session]} for each in found]
        return {"sessions": rows, "is_certain": is_certain, "remarks": team.remarks}

    def _session(self, id: str) -> Session:
        if message_id(id) is None:
            return find_session(self._memory.archive, id)
        return locate(Viewer(self._memory), id).conversation.session

    async def restore(self, id: str, folder: str, branch: int | None, client: str = "") -> Restored:
        await self._settle(thorough=True)
        restored, root, written_on = await to_thread.run_sync(self._make_ready, id, folder, branch, client)
        self._daemon.ingest.add_roots([root])
        await self._settle(thorough=True)
        if link := load_link(self._daemon.state):
            if written_on not in ("", self._daemon.device.id):
                restored.remarks += filter(None, [await self._unsent_lines(link, written_on, restored.device)])
            if uncovered(load_receipt(self._daemon.state, link), [root]):
                restored.remarks.append(
                    tr(
                        "No consent covers {folder}, so what you add to this session stays on this computer. Run "
                        "`mmwctl consent`.",
                        folder=root.folder,
                    )
                )
        return restored

    def _make_ready(self, id: str, folder: str, branch: int | None, client: str) -> "Ready":
        from mmwd.handoff.resumption import Held, Request, make_ready

        roots = find_roots(self._caller, self._daemon.config)
        request = Request(client, folder, branch, self._caller.get("PWD", "/"), self._daemon.device.id, roots)
        try:
            held = Held(self._memory, self._session(id))
        except NotFoundError:
            if not (borrowed := self._daemon.team(self._caller).borrow(id)):
                raise
            held = Held(*borrowed)
        return make_ready(self._memory, held, request)

    async def _unsent_lines(self, link: Link, device: str, name: str) -> str:
        from mmwd.handoff.backlog import unsent_lines

        with anyio.move_on_after(_ACCOUNT_S):
            if account := (await check_endpoint(self._daemon.state, link.endpoint))[1]:
                return next((unsent_lines(each) for each in account.devices if each.id == device), "")
        return tr("The hub does not answer, so this session's latest lines on {device} may be missing.", device=name)

    async def lost(self, id: str) -> Json:
        """The damaged parts of a session. A note has none."""
        from mmwd.handoff.resumption import losses_of

        with suppress(NotFoundError):
            return {"losses": await to_thread.run_sync(lambda: losses_of(self._memory, self._session(id)))}
        return {"losses": []}

    async def hook(self, client: str, event: str) -> Json:
        """Gives what the client's hook is to print. `event` is what the hook was given, in hex."""
        from mmwd.hooks import answers, events

        if not (heard := events.read(client, bytes.fromhex(event))):
            return {}
        if heard.kind != "failure":  # Only earlier sessions matter to that, and they are indexed.
            await self._freshen()
        text = await to_thread.run_sync(lambda: answers.answer(self._context(heard.folder, heard.session), heard))
        return events.reply(heard, text)

    async def brief(self, folder: str, session: str, tokens: int) -> Json:
        await self._freshen()
        return {"text": await to_thread.run_sync(lambda: brief(self._context(folder, session), tokens))}

    def _context(self, folder: str, session: str) -> Context:
        context = self._daemon.context(
            self._caller, self._daemon.folder_of({"PWD": folder} if folder else self._caller)
        )
        return replace(context, by=msgspec.structs.replace(context.by, session=session))
