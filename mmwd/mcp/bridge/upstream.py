"""Another server's tools: list them, and call them."""

import re

import anyio
import msgspec

from mmwd.endpoint import BrokenOffError, HubError, UnreachableError
from mmwd.mcp.bridge.headers import argument_headers, has_valid_marks
from mmwd.mcp.bridge.session import Session, UnusableAnswerError
from mmwd.mcp.protocol import META, UNKNOWN_METHOD, Json, RpcError
from mmwd.texts import tr

MAX_TOOLS = 1000
MAX_LIST_BYTES = 4 << 20
_MAX_ROUNDS = 10
_LISTING_S = 30
_NAME = re.compile(r"[^\x00-\x20\x7f]{1,128}")


def _is_usable(tool: object, *, is_modern: bool) -> bool:
    """One malformed tool would make a client refuse the whole list."""
    if not (isinstance(tool, dict) and isinstance(name := tool.get("name"), str) and _NAME.fullmatch(name)):
        return False
    schema = tool.get("inputSchema")
    return isinstance(schema, dict) and schema.get("type") == "object" and (not is_modern or has_valid_marks(schema))


async def list_tools(session: Session) -> dict[str, Json]:
    tools: dict[str, Json] = {}
    params: Json = {}
    size = 0
    with anyio.move_on_after(_LISTING_S):
        for _ in range(MAX_TOOLS):
            try:
                page = await session.request("tools/list", params, is_repeatable=True)
            except RpcError as error:
                if error.code == UNKNOWN_METHOD:
                    return {}
                raise HubError(tr("The server did not list its tools: {error}", error=str(error)[:500])) from error
            is_modern, given = (await session.open()).is_modern, page.get("tools")
            if isinstance(given, list):
                tools |= {tool["name"]: tool for tool in given if _is_usable(tool, is_modern=is_modern)}
            size += len(msgspec.json.encode(given))
            if len(tools) > MAX_TOOLS or size > MAX_LIST_BYTES:
                break
            if not page.get("nextCursor"):
                return tools
            params = {"cursor": page["nextCursor"]}
        raise HubError(
            tr(
                "The server lists more than {max_tools} tools or {max_list_bytes} MiB, which is refused.",
                max_tools=MAX_TOOLS,
                max_list_bytes=MAX_LIST_BYTES >> 20,
            )
        )
    raise UnreachableError(tr("the tools were not listed in {listing_s} s. Check the server.", listing_s=_LISTING_S))


async def call_tool(session: Session, tool: Json, arguments: Json, seconds: float) -> Json:
    """The result, without what belongs to the server's era."""
    hints = tool.get("annotations")
    only_reads = isinstance(hints, dict) and hints.get("readOnlyHint") is True
    is_sent = False
    try:
        with anyio.move_on_after(seconds):
            is_modern = (await session.open()).is_modern
            mirrored = argument_headers(tool["inputSchema"], arguments) if is_modern else None
            params, is_sent = {"name": tool["name"], "arguments": arguments}, True
            for _ in range(_MAX_ROUNDS):
                result = await session.request("tools/call", params, is_repeatable=only_reads, mirrored=mirrored)
                if result.get("resultType", "complete") == "complete":
                    return _without_era(result)
                if result.get("inputRequests") or "requestState" not in result:
                    break
                params = {**params, "requestState": result["requestState"]}
            raise HubError(tr("This tool asks the client for more input, which the mmwd bridge cannot pass on."))
        raise BrokenOffError(tr("no answer in {seconds:g} s. For slow tools, raise MMW_CALL_TIMEOUT.", seconds=seconds))
    except (BrokenOffError, UnusableAnswerError) as error:
        if only_reads or not is_sent:
            raise
        raise UnknownFateError(error) from error


class UnknownFateError(HubError):
    def __init__(self, cause: HubError) -> None:
        super().__init__(
            tr(
                "{cause}\nThe call may or may not have been done, and was not sent again. Check before you repeat it.",
                cause=cause,
            )
        )


def _without_era(result: Json) -> Json:
    plain = {name: value for name, value in result.items() if name not in ("resultType", "_meta")}
    meta = result.get("_meta")
    own = {name: value for name, value in meta.items() if not name.startswith(META)} if isinstance(meta, dict) else {}
    return {"content": [], **plain, **({"_meta": own} if own else {})}
