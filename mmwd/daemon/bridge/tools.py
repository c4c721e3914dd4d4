"""The tools of a shim that names an endpoint: that server's, the local ones, or both."""

import math
from collections.abc import Mapping, Sequence

import anyio
import msgspec

from mmwd.daemon.bridge.pool import Bridge, BridgePool
from mmwd.daemon.core import Daemon
from mmwd.daemon.status.endpoint import check_server
from mmwd.daemon.tools import LISTED, STATUS_TOOL, LocalTools, server_name
from mmwd.endpoint import Endpoint
from mmwd.errors import MmwdError
from mmwd.mcp.protocol import Json, text_result
from mmwd.mcp.tools import INSTRUCTIONS
from mmwd.sync.link import load_link
from mmwd.sync.report import unlinked_cycle
from mmwd.texts import tr

_CALL_TIMEOUT_S = 120
_GREETING_WAIT_S = 0.4  # Codex gives up on a server after about a second.
_FIRST_LIST_WAIT_S = 3  # Only for a server never seen before: some clients list just once.
_LINK_CHECK_S = 2


def call_timeout(caller: Mapping[str, str]) -> float:
    try:
        seconds = float(caller.get("MMW_CALL_TIMEOUT", "").strip() or _CALL_TIMEOUT_S)
    except ValueError:
        seconds = 0
    if not 0 < seconds < math.inf:
        raise MmwdError(tr("MMW_CALL_TIMEOUT is not a time. Set it to a number of seconds above 0."))
    return seconds


class BridgedTools:
    """The link is read for each request, so a login or logout takes effect in open clients."""

    def __init__(self, daemon: Daemon, bridges: BridgePool, caller: Mapping[str, str], endpoint: Endpoint) -> None:
        self._daemon, self._bridges, self._endpoint = daemon, bridges, endpoint
        self._local, self._timeout_s = LocalTools(daemon, caller), call_timeout(caller)
        self._bridge: Bridge | None = None
        self.name, self.instructions = server_name(is_offline=False), INSTRUCTIONS

    def close(self) -> None:
        if self._bridge:
            self._bridge.leave()
            self._bridge = None

    def _route(self) -> tuple[Bridge | None, bool]:
        """The bridge, unless the endpoint is the linked account; and whether the local memory may be seen."""
        link = load_link(self._daemon.state)
        if link and link.is_for(self._endpoint):
            self.close()
            return None, True
        bridge = self._bridge = self._bridge or self._bridges.join(self._endpoint)
        if link is None:
            return bridge, True
        bridge.identify_soon()
        return (None, True) if bridge.known.account == link.account else (bridge, False)

    async def _settled_route(self) -> tuple[Bridge | None, bool]:
        bridge, _ = route = self._route()
        if bridge is None or bridge.known.tools is not None:
            return route
        await bridge.first_try(_FIRST_LIST_WAIT_S)
        return self._route()

    async def greet(self) -> None:
        """Bring the name and the instructions up to date."""
        if bridge := self._route()[0]:
            await bridge.first_try(_GREETING_WAIT_S)
        bridge, sees_local = self._route()
        is_offline = bridge.is_offline if bridge else self._daemon.syncing.state.phase == "offline"
        self.name = server_name(is_offline=is_offline)
        parts = [bridge.known.instructions if bridge else "", INSTRUCTIONS if sees_local else ""]
        self.instructions = "\n\n".join(dict.fromkeys(filter(None, parts)))

    @staticmethod
    def _local_names(bridge: Bridge, sees_local: bool) -> dict[str, Json]:
        named = {}
        for tool in LISTED if sees_local else [STATUS_TOOL]:
            name = tool["name"]
            while name in (bridge.known.tools or ()):
                name = f"local_{name}"
            named[name] = tool
        return named

    def listed_now(self) -> Sequence[Json]:
        bridge, sees_local = self._route()
        if bridge is None:
            return LISTED
        local = [{**tool, "name": name} for name, tool in self._local_names(bridge, sees_local).items()]
        return [*(bridge.known.tools or {}).values(), *local]

    async def listed(self) -> Sequence[Json]:
        await self._settled_route()
        return self.listed_now()

    async def possible_change(self) -> None:
        with anyio.move_on_after(_LINK_CHECK_S):
            await (self._bridge.changed.wait() if self._bridge else anyio.sleep_forever())

    async def call(self, name: str, arguments: Json, meta: Json) -> Json:
        bridge, sees_local = await self._settled_route()
        if bridge is None:  # A client that never lists again may still know the prefix.
            return await self._local.call(name.removeprefix("local_"), arguments, meta)
        local = {} if name in (bridge.known.tools or ()) else self._local_names(bridge, sees_local)
        if not (tool := local.get(name) or local.get(name.removeprefix("local_"))):
            return await bridge.call(name, arguments, self._timeout_s)
        if sees_local:
            return await self._local.call(tool["name"], arguments, meta)
        checked, _ = await check_server(self._daemon.state, self._endpoint)
        remark = tr("This computer is linked to another account, so its memory is not shown here.")
        report = {"hub": checked, "last_cycle": unlinked_cycle(checked, []), "problems": [remark]}
        return text_result(msgspec.json.encode(report).decode())
