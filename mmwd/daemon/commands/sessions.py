"""Commands that find and read sessions."""

import base64
from collections.abc import Iterator
from functools import partial

import msgspec
from anyio import to_thread

from mmwd.capture.checkout import path_from
from mmwd.clients import Stream
from mmwd.daemon.commands.base import Commands, Json
from mmwd.daemon.here import checkouts_at
from mmwd.errors import NotFoundError
from mmwd.memory.browse.filters import Filters
from mmwd.memory.browse.sessions import Folded, find_session, iterate_sessions, short_ids
from mmwd.memory.browse.views import Hit, Viewer, message_id
from mmwd.memory.browse.work.namesakes import distinctions
from mmwd.memory.browse.work.versions import version_numbered
from mmwd.memory.search.answer.filling import by_session
from mmwd.memory.team.questions import split_id
from mmwd.memory.team.team import Team
from mmwd.texts import tr

_PAGE = 200


class Sessions(Commands):
    def _filters(self, given: Json) -> Filters:
        filters = msgspec.convert(given, Filters)
        filters.project = self._project_name(filters.project)
        filters.file = path_from(filters.file, self._caller.get("PWD", ""))
        return filters

    async def search(self, query: str, limit: int, filters: Json) -> Json:
        remark = await self._freshen()
        search = partial(self._search, query, limit, filters)
        return await to_thread.run_sync(self._daemon.with_team, self._caller, search, abandon_on_cancel=True) | remark

    def _search(self, query: str, limit: int, filters: Json, team: Team) -> Json:
        asker = self._caller.get("CLAUDE_CODE_SESSION_ID", "")
        here = checkouts_at(self._daemon, self._caller)
        hits = team.search(self._memory, query, self._filters(filters), limit, asker=asker, here=here)
        groups = [[hit.id for hit in group] for group in by_session(hits)]
        return {"hits": hits, "groups": groups, "is_outside_shares": team.is_elsewhere and not filters.get("project")}

    async def sessions(self, limit: int | None, filters: Json, folds: bool = False) -> Json:
        remark = await self._freshen()
        listing = partial(self._sessions, limit, filters, folds)
        return await to_thread.run_sync(self._daemon.with_team, self._caller, listing, abandon_on_cancel=True) | remark

    def _sessions(self, limit: int | None, given: Json, folds: bool, team: Team) -> Json:
        filters, viewer = self._filters(given), Viewer(self._memory)
        found = iterate_sessions(self._memory, filters, in_batches_of=50 if limit else 500)
        folded = Folded(found)
        listed = team.with_sessions(folded if folds else found, viewer.projects, filters, limit, folds=folds)
        short = short_ids(self._memory.archive, [each.session for each in listed])
        apart = distinctions(viewer, [each for each in listed if not each.author])
        rows = [
            msgspec.structs.asdict(each) | {"short_id": short[each.session], "distinction": apart.get(each.session, "")}
            for each in listed
        ]
        return {"sessions": rows, **({"folded": folded.count} if folds else {})}

    def _versions(self, id: str, team: Team) -> list[Hit]:
        viewer = Viewer(self._memory)
        if not (note := viewer.notes.find(id)):
            return team.versions(id)
        rivals = team.rivals(viewer.projects, note)
        return [*(team.marked(viewer.note(each)) for each in viewer.notes.versions(note)), *rivals]

    async def show(self, id: str, branch: int, around: int, last: int = 0, with_output: bool = True) -> Json:
        """Sends the messages page by page."""
        remark = await self._freshen()
        team = await to_thread.run_sync(self._daemon.team, self._caller, abandon_on_cancel=True)
        if notes := await to_thread.run_sync(self._versions, id, team):
            return {"notes": notes}
        if message_id(id) is None and remark:
            await self._settle()
        is_hit = message_id(split_id(id)[1]) is not None
        before, after = (0, last - 1) if last else (around, around) if is_hit else (0, _PAGE)

        def read(wanted: str) -> Json:
            page = team.page(
                Viewer(self._memory),
                wanted,
                before=before,
                after=after,
                version=branch,
                from_end=bool(last),
                with_output=with_output,
            )
            return {name: getattr(page, name) for name in (*page.__struct_fields__, "messages") if name != "shown"}

        while True:
            await self._send({"part": (page := await to_thread.run_sync(read, id))})
            if is_hit or not (id := page["later"]):
                return {}

    async def export(self, id: str, branch: int, file: str) -> Json:
        if await self._freshen():
            await self._settle()
        chunks = await to_thread.run_sync(self._chunks, id, branch, file)
        while chunk := await to_thread.run_sync(next, chunks, b""):
            await self._send({"part": base64.b64encode(chunk).decode()})
        return {}

    def _chunks(self, id: str, branch: int, file: str) -> Iterator[bytes]:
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
        return archive.chunks(tree.path(version_numbered(tree.leaves(), branch).id))
