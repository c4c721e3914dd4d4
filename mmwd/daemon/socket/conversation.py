"""A conversation through a shim. Unlike over plain HTTP, its client can be told of changes and asked for roots."""

import contextlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

import anyio

from mmwd.daemon.bridge.pool import BridgePool
from mmwd.daemon.bridge.tools import BridgedTools
from mmwd.daemon.core import Daemon
from mmwd.daemon.socket.roots import LegacyRoots, answered_in, question_for
from mmwd.daemon.tools import LocalTools
from mmwd.daemon.workspace import ROOTS
from mmwd.errors import MmwdError
from mmwd.mcp.protocol import INTERNAL_ERROR, INVALID_REQUEST, META, MODERN_VERSIONS, Conversation, Json, RpcError
from mmwd.settings import load_config
from mmwd.sync.endpoint import given_endpoint

_LISTEN = "subscriptions/listen"
_MAX_SUBSCRIPTIONS = 16


def _notification(method: str, subscription: object = None, **params: object) -> Json:
    tag = {} if subscription is None else {"_meta": {f"{META}subscriptionId": subscription}}
    return {"jsonrpc": "2.0", "method": f"notifications/{method}", "params": {**params, **tag}}


def _for_legacy(method: str, result: Json) -> Json:
    """Before 2026-07-28, structured output had to be an object."""
    if method == "tools/list":
        return {"tools": [_without_odd_schema(tool) for tool in result["tools"]]}
    return {name: value for name, value in result.items() if name != "structuredContent" or isinstance(value, dict)}


def _without_odd_schema(tool: Json) -> Json:
    is_object = isinstance(schema := tool.get("outputSchema"), dict) and schema.get("type") == "object"
    return tool if is_object else {name: value for name, value in tool.items() if name != "outputSchema"}


class ShimConversation(Conversation):
    def __init__(
        self, daemon: Daemon, bridges: BridgePool, caller: Mapping[str, str], send: Callable[[Json], Awaitable[None]]
    ) -> None:
        self._roots = LegacyRoots(send)
        self._bridged: BridgedTools | None = None
        self._bad_setting = ""
        try:
            if caller.get("MMW_ENDPOINT") and (endpoint := given_endpoint(caller, load_config(daemon.state.config))):
                self._bridged = BridgedTools(daemon, bridges, caller, endpoint)
        except MmwdError as error:
            self._bad_setting = str(error)
        super().__init__(self._bridged or LocalTools(daemon, caller))
        self._is_initialized = False
        self._subscriptions: list[object] = []
        self._shown: Sequence[Json] | None = None

    def close(self) -> None:
        if self._bridged:
            self._bridged.close()

    def outlasts_restart(self, message: Json) -> bool:
        """Whether the next daemon needs to hear this message too."""
        method = message.get("method")
        return method == "initialize" or (method == _LISTEN and bool(self._bridged)) or self._ends_listening(message)

    def _ends_listening(self, message: Json) -> bool:
        params = message.get("params")
        is_cancel = message.get("method") == "notifications/cancelled"
        return is_cancel and isinstance(params, dict) and params.get("requestId") in self._subscriptions

    async def answer(self, message: Any) -> Json | list[Json] | None:
        for each in message if isinstance(message, list) else [message]:
            if isinstance(each, dict):
                self._roots.hear(each)
        if isinstance(message, dict) and self._ends_listening(message):
            self._subscriptions.remove(message["params"]["requestId"])
        reply = await super().answer(message)
        if not (isinstance(reply, dict) and "result" in reply and message["method"] == _LISTEN):
            return reply
        # A subscription stays open, so it is acknowledged instead of answered.
        if reply["result"]:
            self._subscriptions.append(reply["id"])
        return _notification("subscriptions/acknowledged", reply["id"], notifications=reply["result"])

    async def _result(self, method: str, params: Json) -> Json:
        if self._bad_setting:
            raise RpcError(INTERNAL_ERROR, self._bad_setting)
        if self._bridged is None:
            return await super()._result(method, params)
        if method == "server/discover":
            await self._bridged.greet()
        result = await super()._result(method, params)
        if method == "initialize":  # Its version holds at once, for calls that do not wait for the reply.
            self._is_initialized = True
            await self._bridged.greet()
            return {**result, "serverInfo": self._about(), **self._offer()}
        if method == "tools/list":
            self._shown = result["tools"]
        return result if "resultType" in result or method == _LISTEN else _for_legacy(method, result)

    async def _modern(self, method: str, params: Json, meta: Json) -> Json:
        if method != _LISTEN or self._bridged is None:
            return await super()._modern(method, params, meta)
        await super()._modern("server/discover", params, meta)  # It checks the version.
        if len(self._subscriptions) >= _MAX_SUBSCRIPTIONS:
            raise RpcError(INVALID_REQUEST, f"A client may have {_MAX_SUBSCRIPTIONS} subscriptions. Cancel one.")
        asked = params.get("notifications")
        return {"toolsListChanged": True} if isinstance(asked, dict) and asked.get("toolsListChanged") is True else {}

    async def _call(self, params: Json, meta: Json, version: str) -> Json:
        is_modern = version in MODERN_VERSIONS
        if is_modern and (question := question_for(params, meta)):
            return question
        roots = answered_in(params) if is_modern else await self._roots.current()
        return await super()._call(params, {**meta, ROOTS: roots}, version)

    def _offer(self) -> Json:
        return super()._offer() | ({"capabilities": {"tools": {"listChanged": True}}} if self._bridged else {})

    async def next_notifications(self) -> list[Json]:
        """Wait until the tools differ from those that the client has."""
        while self._bridged:
            with contextlib.suppress(MmwdError):  # A link that cannot be read is reported to each request.
                listeners = [None] * self._is_initialized + self._subscriptions
                tools = self._bridged.listed_now()
                # After a restart the client is taken to have the last known list.
                self._shown = tools if self._shown is None else self._shown
                if listeners and tools != self._shown:
                    self._shown = tools
                    return [_notification("tools/list_changed", each) for each in listeners]
            await self._bridged.possible_change()
        await anyio.sleep_forever()
        return []
