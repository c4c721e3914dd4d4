"""The tools as one shim's client sees them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import anyio
import msgspec
from anyio import to_thread

from mmwd.capture.checkout import on_disk
from mmwd.clients import client_behind
from mmwd.daemon.core import Daemon
from mmwd.daemon.status.report import Status, gather
from mmwd.daemon.workspace import ROOTS, Workspace
from mmwd.mcp.protocol import INVALID_PARAMS, META, Json, RpcError, text_result
from mmwd.mcp.tools import INSTRUCTIONS, TOOLS, Context, Tool
from mmwd.memory.browse.recent import asking_session
from mmwd.texts import tr

_HUB_PATIENCE_S = 2
STATUS_TOOL: Json = {
    "name": "mmw_sync_status",
    "description": "Whether the memory is up to date and in sync. Call it when something seems to be missing.",
    "inputSchema": {"type": "object", "properties": {}},
    "annotations": {"readOnlyHint": True},
}
LISTED = [*(tool.listing for tool in TOOLS.values()), STATUS_TOOL]


def incomplete_remark(daemon: Daemon) -> str:
    progress = daemon.ingest.progress()
    if daemon.ingest.error:
        return tr("This answer is incomplete: {error}", error=daemon.ingest.error)
    if progress is None:
        return tr("This answer is incomplete: mmwd is still catching up.")
    percent = 100 * progress.done // max(1, progress.total)
    return tr(
        "This answer is incomplete: mmwd is still {task}, {percent}% done.", task=tr(progress.task), percent=percent
    )


def server_name(*, is_offline: bool) -> str:
    return "MMW (offline, local agent)" if is_offline else "mmwd"


class LocalTools:
    instructions = INSTRUCTIONS

    def __init__(self, daemon: Daemon, caller: Mapping[str, str]) -> None:
        self._daemon, self._caller = daemon, caller
        self.name = server_name(is_offline=daemon.syncing.state.phase == "offline")
        self._workspace: Workspace | None = None

    async def listed(self) -> Sequence[Json]:
        return LISTED

    async def _locate(self, roots: Sequence[str]) -> Workspace:
        """Once for these roots, and in a thread that no other caller needs: a folder may keep a reader waiting."""
        if not self._workspace or self._workspace.roots != roots:
            self._workspace = await to_thread.run_sync(
                Workspace.locate, self._daemon, self._caller, roots, abandon_on_cancel=True
            )
        return self._workspace

    def _run(self, tool: Tool[Any], given: object, meta: Json, workspace: Workspace) -> str:
        context = self._context_for(meta, workspace)
        return "\n".join([tool.run(context, given), *context.team.remarks])

    def _context_for(self, meta: Json, workspace: Workspace) -> Context:
        context = workspace.context(self._daemon, self._caller)
        about = meta.get(f"{META}clientInfo")
        name = str(about.get("name", ""))[:64] if isinstance(about, dict) else ""
        client = client_behind(name) or name
        session = str(meta.get("threadId") or self._caller.get("CLAUDE_CODE_SESSION_ID", ""))[:200]
        device, folder = self._daemon.device.id, workspace.path
        if session and not meta.get("threadId"):  # That variable was set when the client started.
            session = asking_session(context.memory, session, device)
        by = msgspec.structs.replace(context.by, client=client, session=session)
        return replace(context, by=by, on_disk=partial(on_disk, folder=folder, device=device))

    async def call(self, name: str, arguments: Json, meta: Json) -> Json:
        daemon = self._daemon
        if name == STATUS_TOOL["name"]:
            await daemon.ingest.freshen()
            report = await gather(daemon, self._caller, patience_s=_HUB_PATIENCE_S)
            return text_result(msgspec.json.encode(await to_thread.run_sync(self._within_scope, report)).decode())
        if (tool := TOOLS.get(name)) is None:
            raise RpcError(INVALID_PARAMS, f"Unknown tool: {name[:128]}")
        given = tool.parse(arguments)
        if name == "remember":
            daemon.require_writable()
            self._workspace = None  # It may have a new remote or a .mmwignore by now.
        workspace = await self._locate(meta[ROOTS])
        is_complete = tool.writes or await daemon.ingest.freshen()
        run = partial(to_thread.run_sync, self._run, tool, given, meta, workspace, limiter=daemon.tool_threads)
        try:
            lines = [await run()]
        except anyio.get_cancelled_exc_class():
            raise
        except BaseException as error:  # A panic in tantivy is no Exception.
            if not await daemon.mend_after(error) or tool.writes:
                raise
            is_complete = await daemon.ingest.freshen()
            lines = [await run()]
        if tool.writes:
            daemon.announce_write()
        if not is_complete:
            lines.append(incomplete_remark(daemon))
        if daemon.syncing.state.phase in ("offline", "error") and daemon.syncing.error not in lines[0]:
            lines.append(daemon.syncing.error)
        return text_result("\n".join(lines))

    def _within_scope(self, report: Status) -> Status:
        """The paths of other projects' files are not this model's business."""
        if self._daemon.context(self._caller, None).scope is not None:
            report.unread.files = {}
        return report
