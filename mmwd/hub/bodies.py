"""Read a request's body, up to a limit."""

from codecs import BOM_UTF8
from typing import Any

from starlette.requests import Request

from mmwd.hub.refusals import RefusalError
from mmwd.mcp.protocol import decode

MAX_JSON_BYTES = 1 << 20


async def read_body(request: Request, limit: int) -> bytes:
    too_large = RefusalError(413, f"A request may have {limit:,} bytes. Send less at a time.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    chunks, size = [], 0
    async for chunk in request.stream():
        chunks.append(chunk)
        size += len(chunk)
        if size > limit:
            raise too_large
    return b"".join(chunks)


async def read_json(request: Request) -> Any:
    """An empty body is an empty object. Raises RpcError for what is not JSON."""
    return decode((await read_body(request, MAX_JSON_BYTES)).removeprefix(BOM_UTF8) or b"{}")
