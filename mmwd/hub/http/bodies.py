"""Read a request's body, up to a limit."""

from codecs import BOM_UTF8
from typing import Any

import msgspec
from starlette.requests import Request

from mmwd.hub.refusals import RefusalError
from mmwd.mcp.protocol import decode
from mmwd.web.bodies import read_up_to

MAX_JSON_BYTES = 1 << 20


def _too_large(limit: int) -> RefusalError:
    return RefusalError(413, f"A request may have {limit:,} bytes. Send less at a time.")


def declared_size(request: Request, limit: int) -> int:
    """A body that does not say how long it is may be as long as the limit."""
    if (size := int(request.headers.get("content-length", limit))) > limit:
        raise _too_large(limit)
    return size


async def read_body(request: Request, limit: int) -> bytes:
    declared_size(request, limit)
    if len(body := await read_up_to(request, limit)) > limit:
        raise _too_large(limit)
    return body


async def read_json(request: Request) -> Any:
    """An empty body is an empty object. Raises RpcError for what is not JSON."""
    return decode((await read_body(request, MAX_JSON_BYTES)).removeprefix(BOM_UTF8) or b"{}")


def decoded(body: bytes, kind: type[msgspec.Struct]) -> Any:
    """A device's call."""
    try:
        return msgspec.msgpack.decode(body, type=kind)
    except (ValueError, RecursionError) as error:
        raise RefusalError(422, "The request is not understood. Upgrade mmwd on both sides.") from error
