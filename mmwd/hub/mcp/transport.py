"""MCP's Streamable HTTP, in both eras: one POST a message, answered with JSON, with no session."""

import base64
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any, Protocol

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mmwd.hub.accounts.accounts import Access, KeyKind
from mmwd.hub.http.bodies import read_json
from mmwd.hub.hub import Hub
from mmwd.hub.refusals import RefusalError
from mmwd.mcp import protocol
from mmwd.mcp.protocol import LEGACY_VERSIONS, META, MODERN_VERSIONS, Conversation, Json, RpcError, Toolbox

HEADER_MISMATCH = -32020
_UNSTATED_VERSION = "2025-03-26"
_MODERN_STATUS = {protocol.UNKNOWN_METHOD: 404, protocol.INTERNAL_ERROR: 200}


class HubTools(Toolbox, Protocol):
    """The tools of one request."""

    def check(self, tool: str) -> None:
        """Raises the refusals that have an HTTP status, before any tool runs."""

    def in_progress(self) -> AbstractContextManager[None]:
        """Counts the request against its caller's share while it lasts."""


def json_response(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


def _part(message: Any, name: str) -> Json:
    part = message.get(name) if isinstance(message, dict) else None
    return part if isinstance(part, dict) else {}


def _header_text(value: str | None) -> str | None:
    if value and value.startswith("=?base64?") and value.endswith("?="):
        with suppress(ValueError):
            return base64.b64decode(value[9:-2], validate=True).decode()
    return value


def _check_modern(request: Request, message: Any) -> None:
    """Proxies route by these headers, so they must say what the body says."""
    if not isinstance(message, dict):
        raise RpcError(protocol.INVALID_REQUEST, "Invalid request: this version takes one JSON-RPC message a POST.")
    if "id" not in message or not isinstance(message.get("method"), str):
        return
    params = _part(message, "params")
    expected = {
        "MCP-Protocol-Version": protocol.stated_version(_part(params, "_meta")),
        "Mcp-Method": message["method"],
    }
    if message["method"] == "tools/call":
        expected["Mcp-Name"] = params.get("name")
    for header, value in expected.items():
        given = request.headers.get(header, "").strip() or None
        if (_header_text(given) if header == "Mcp-Name" else given) != value:
            raise RpcError(HEADER_MISMATCH, f"The {header} header is missing, or differs from the body.")


async def _answer(request: Request, tools: HubTools) -> Response:
    version, message = request.headers.get("mcp-protocol-version", _UNSTATED_VERSION).strip(), None
    try:
        message = await read_json(request)
        is_modern = version in MODERN_VERSIONS or f"{META}protocolVersion" in _part(_part(message, "params"), "_meta")
        if is_modern:
            _check_modern(request, message)
        elif version not in LEGACY_VERSIONS:
            raise RefusalError(400, f"MCP-Protocol-Version '{version[:40]}' is not spoken here")
    except RpcError as error:
        return json_response(protocol.error_reply(protocol.id_of(message), error), 400)
    for each in message[: protocol.MAX_BATCH] if isinstance(message, list) else [message]:
        if isinstance(tool := _part(each, "params").get("name"), str) and each.get("method") == "tools/call":
            tools.check(tool)
    reply = await Conversation(tools, version).answer(message)
    if reply is None:
        return Response(status_code=202)
    code = _part(reply, "error").get("code")
    if code and is_modern:
        return json_response(reply, _MODERN_STATUS.get(code, 400))
    return json_response(reply, 400 if code == protocol.INVALID_REQUEST else 200)


def mcp_route(hub: Hub, path: str, kind: KeyKind, tools_for: Callable[[Hub, Request, Access], HubTools]) -> Route:
    async def answer(request: Request) -> Response:
        tools = tools_for(hub, request, await hub.auth.admit(request, kind))
        with tools.in_progress():
            return await _answer(request, tools)

    return Route(path, answer, methods=["POST"])
