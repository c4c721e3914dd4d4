"""JSON-RPC for both eras of MCP: with an `initialize` handshake, and with the version in every request."""

from collections.abc import Sequence
from typing import Any, Protocol

import msgspec

from mmwd import __version__
from mmwd.clients.lines import well_formed
from mmwd.errors import MmwdError
from mmwd.logs import describe, log

LEGACY_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
MODERN_VERSIONS = ("2026-07-28",)
META = "io.modelcontextprotocol/"
MAX_MESSAGE_BYTES = 4 << 20
MAX_BATCH = 100
PARSE_ERROR, INVALID_REQUEST, UNKNOWN_METHOD, INVALID_PARAMS, INTERNAL_ERROR = (-32700, -32600, -32601, -32602, -32603)
UNSUPPORTED_VERSION = -32022
_LIST_TTL_MS = 60_000

Json = dict[str, Any]


class RpcError(Exception):
    def __init__(self, code: int, message: str, data: object = None) -> None:
        super().__init__(message)
        self.code, self.data = code, data


class ArgumentError(MmwdError):
    """A call's arguments do not fit its tool."""


class Toolbox(Protocol):
    name: str
    instructions: str

    async def listed(self) -> Sequence[Json]: ...

    async def call(self, name: str, arguments: Json, meta: Json) -> Json:
        """Raises RpcError for an unknown tool, and MmwdError for a failure that the model should read."""


def text_result(text: str, *, is_error: bool = False) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": is_error}


def error_reply(request_id: object, error: RpcError) -> Json:
    detail = {"code": error.code, "message": str(error)} | ({} if error.data is None else {"data": error.data})
    return {"jsonrpc": "2.0", "id": request_id, "error": detail}


def decode(line: bytes) -> Any:
    try:
        try:
            return msgspec.json.decode(line)
        except ValueError:
            return msgspec.json.decode(well_formed(line))
    except (ValueError, RecursionError) as error:
        raise RpcError(PARSE_ERROR, "Parse error: that is not JSON, or it is nested too deeply.") from error


def id_of(message: Any) -> object:
    request_id = message.get("id") if isinstance(message, dict) else None
    return request_id if type(request_id) in (int, str, float) else None


def stated_version(meta: Json) -> Any:
    """The version of a modern request."""
    version = meta.get(f"{META}protocolVersion")
    if version is None or f"{META}clientCapabilities" not in meta:
        raise RpcError(INVALID_PARAMS, f"_meta needs {META}protocolVersion and {META}clientCapabilities.")
    return version


class Conversation:
    """One client's requests. Only a legacy client has any state: its version and its name."""

    def __init__(self, toolbox: Toolbox, version: str = LEGACY_VERSIONS[0]) -> None:
        self._toolbox, self._version = toolbox, version
        self._client: object = None

    async def answer(self, message: Any) -> Json | list[Json] | None:
        if not isinstance(message, list):
            return await self._answer_one(message)
        if not 0 < len(message) <= MAX_BATCH:
            return error_reply(None, RpcError(INVALID_REQUEST, f"A batch holds 1 to {MAX_BATCH} requests."))
        return [reply for each in message if (reply := await self._answer_one(each))] or None

    async def _answer_one(self, message: Any) -> Json | None:
        request_id = id_of(message)
        try:
            if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
                raise RpcError(INVALID_REQUEST, "Invalid request: that is not a JSON-RPC 2.0 message.")
            method, params = message.get("method"), message.get("params")
            if method is None and ("result" in message or "error" in message):
                return None
            if not isinstance(method, str) or (request_id is None and "id" in message):
                raise RpcError(INVALID_REQUEST, "Invalid request: it needs a method, and a string or number as id.")
            if request_id is None:
                return None
            if not isinstance(params, dict | None):
                raise RpcError(INVALID_PARAMS, "params must be an object.")
            return {"jsonrpc": "2.0", "id": request_id, "result": await self._result(method, params or {})}
        except RpcError as error:
            return error_reply(request_id, error)
        except Exception as error:
            log("request_failed", "error", error=describe(error))
            return error_reply(request_id, RpcError(INTERNAL_ERROR, f"{message['method']} failed: {describe(error)}"))

    async def _result(self, method: str, params: Json) -> Json:
        meta = params["_meta"] if isinstance(params.get("_meta"), dict) else {}
        if f"{META}protocolVersion" in meta or method == "server/discover":
            return await self._modern(method, params, meta)
        match method:
            case "initialize":
                asked = params.get("protocolVersion")
                self._version = asked if asked in LEGACY_VERSIONS else LEGACY_VERSIONS[0]
                self._client = params.get("clientInfo")
                return {"protocolVersion": self._version, "serverInfo": self._about(), **self._offer()}
            case "ping":
                return {}
            case "tools/list":
                return {"tools": await self._toolbox.listed()}
            case "tools/call":
                return await self._call(params, {f"{META}clientInfo": self._client, **meta}, self._version)
        raise RpcError(UNKNOWN_METHOD, f"Method not found: {method[:100]}")

    async def _modern(self, method: str, params: Json, meta: Json) -> Json:
        version = stated_version(meta)
        if version not in MODERN_VERSIONS:
            known = {"supported": [*MODERN_VERSIONS, *LEGACY_VERSIONS], "requested": version}
            raise RpcError(UNSUPPORTED_VERSION, "Unsupported protocol version", known)
        cache = {"ttlMs": _LIST_TTL_MS, "cacheScope": "private"}
        result: Json
        match method:
            case "server/discover":
                result = {"supportedVersions": [*MODERN_VERSIONS, *LEGACY_VERSIONS], **self._offer(), **cache}
            case "tools/list":
                result = {"tools": await self._toolbox.listed(), **cache}
            case "tools/call":
                result = await self._call(params, meta, version)
            case _:
                raise RpcError(UNKNOWN_METHOD, f"Method not found: {method[:100]}")
        return {"resultType": "complete", **result, "_meta": {f"{META}serverInfo": self._about()}}

    def _about(self) -> Json:
        return {"name": self._toolbox.name, "version": __version__}

    def _offer(self) -> Json:
        return {"capabilities": {"tools": {}}, "instructions": self._toolbox.instructions}

    async def _call(self, params: Json, meta: Json, version: str) -> Json:
        name, arguments = params.get("name"), params.get("arguments")
        if not isinstance(name, str) or not isinstance(arguments, dict | None):
            raise RpcError(INVALID_PARAMS, "tools/call needs a name, and arguments that are an object.")
        try:
            return await self._toolbox.call(name, arguments or {}, meta)
        except MmwdError as error:
            if isinstance(error, ArgumentError) and version < "2025-11-25":
                raise RpcError(INVALID_PARAMS, str(error)) from error
            return text_result(str(error), is_error=True)
