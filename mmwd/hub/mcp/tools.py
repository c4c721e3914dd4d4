"""The tools at /mcp: the daemon's own, over the hub's copy of a person's memory."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from msgspec.structs import replace
from starlette.requests import Request

from mmwd.clients import client_behind
from mmwd.hub.accounts.accounts import Access
from mmwd.hub.hub import Hub
from mmwd.hub.refusals import RefusalError
from mmwd.hub.team.colleagues import limits_of, team_of
from mmwd.hub.team.limited import folder_for_notes, narrowed
from mmwd.mcp.protocol import INVALID_PARAMS, META, Json, RpcError, text_result
from mmwd.mcp.tools import INSTRUCTIONS, TOOLS, Context, Tool
from mmwd.memory.memory import Memory
from mmwd.memory.store.notes import Provenance
from mmwd.memory.store.projects.scope import Scope, Within
from mmwd.memory.team.team import Team

_INCOMPLETE = "This answer is incomplete: the hub is still indexing this memory. Ask again shortly."


class PersonTools:
    name = "mmw-hub"
    instructions = INSTRUCTIONS
    tools = TOOLS

    def __init__(self, hub: Hub, request: Request, access: Access) -> None:
        self._hub, self._request, self._access = hub, request, access

    def in_progress(self) -> AbstractContextManager[None]:
        return self._hub.limits.people.joined(self._access.account.id)

    async def listed(self) -> Sequence[Json]:
        return [tool.listing for tool in self.tools.values() if self._access.may_write or not tool.writes]

    def check(self, tool: str) -> None:
        if tool in self.tools:
            self._request.scope["tool"] = tool
            if self.tools[tool].writes:
                self._hub.auth.require_writing(self._request, self._access)

    async def call(self, name: str, arguments: Json, meta: Json) -> Json:
        if (tool := self.tools.get(name)) is None:
            raise RpcError(INVALID_PARAMS, f"Unknown tool: {name[:128]}")
        given, by = tool.parse(arguments), self._provenance(meta)
        run = partial(self._write if tool.writes else self._read, tool, given, by)
        return await self._hub.limits.run(self._access.account.id, run)

    def _result(self, answer: str, remarks: list[str]) -> Json:
        return text_result("\n".join([answer, *remarks]))

    def _provenance(self, meta: Json) -> Provenance:
        """With no session, a legacy client's name is known only from its User-Agent."""
        about = meta.get(f"{META}clientInfo")
        name = str(about.get("name", "") if isinstance(about, dict) else self._request.headers.get("user-agent", ""))
        client = client_behind(name) or name.partition("/")[0][:64]
        return Provenance(device="hub", client=client, session=str(meta.get("threadId") or "")[:200])

    def _context(self, memory: Memory, by: Provenance, team: Team) -> Context:
        scope: Scope = None if self._access.reads_transcripts else Within()
        if limits := limits_of(self._access):
            shown = self._hub.showing.shown(memory, limits, self._hub.storage.shares.of(self._access.account).held)
            by = replace(by, folder=folder_for_notes(memory.store.projects(), limits[0].extent))
            memory, scope = narrowed(memory, shown.only.notes_of), shown.scope
        return Context(memory, scope, frozenset(), by, team=team)

    def _write(self, tool: Tool[Any], given: object, by: Provenance) -> Json:
        hub, access = self._hub, self._access
        if tool.name != "forget":  # Forgetting passes in every state of a plan.
            hub.storage.require_room(access)
        with hub.indexes.writing(access.account.id) as memory:
            answer = tool.run(self._context(memory, by, team_of(hub, access)), given)
        hub.changed(access.account.id)
        return self._result(answer, [])

    def _read(self, tool: Tool[Any], given: object, by: Provenance) -> Json:
        if not self._access.reads:
            raise RefusalError(402, self._access.account.notice)
        indexes, memory_id = self._hub.indexes, self._access.account.id
        team = team_of(self._hub, self._access, partial(indexes.aside, memory_id))
        with indexes.reading(memory_id) as reading:
            answer = tool.run(self._context(reading.memory, by, team), given)
        if self._access.is_grant or self._access.projects:  # These are in other hands than the owner's.
            access, projects = self._access, ", ".join(each.name for each in self._access.projects)
            name = access.account.name
            self._hub.storage.audit.record_reads(name, access.credential, tool.name, [(name, projects, "")])
        warning = "" if reading.is_complete else _INCOMPLETE
        return self._result(answer, list(filter(None, [*team.remarks, warning, self._access.account.notice])))
