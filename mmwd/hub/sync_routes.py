"""Sync over HTTP."""

from collections.abc import Callable
from typing import Any

import anyio
import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mmwd.hub.bodies import read_body
from mmwd.hub.exchange import Exchange
from mmwd.hub.hub import Hub
from mmwd.hub.refusals import RefusalError
from mmwd.sync import wire

_CALLS: dict[str, tuple[type[msgspec.Struct], Callable[[Exchange, Any], object]]] = {
    "account": (wire.AccountCall, Exchange.account),
    "changes": (wire.ChangesCall, Exchange.changes),
    "wait": (wire.ChangesCall, Exchange.latest),
    "fetch": (wire.FetchCall, Exchange.fetch),
    "push": (wire.PushCall, Exchange.push),
}


def sync_routes(hub: Hub) -> list[Route]:
    storage, news = hub.storage, hub.news

    async def answer(request: Request) -> Response:
        name = request.url.path.rpartition("/")[2]
        kind, handle = _CALLS[name]
        access = hub.gate.admit(request, "person")
        try:
            call = msgspec.msgpack.decode(await read_body(request, wire.MAX_BODY_BYTES), type=kind)
        except (ValueError, RecursionError) as error:
            raise RefusalError(422, "The request is not understood. Upgrade mmwd on both sides.") from error

        def run() -> object:
            return handle(Exchange(storage, access), call)

        with news.listening(access.account.id) as heard:
            result = await hub.fairness.run(access.account.id, run)
            if name == "wait" and isinstance(call, wire.ChangesCall) and result == call.since:
                with anyio.move_on_after(wire.LONGEST_WAIT_S):
                    await heard.wait()
                result = storage.store(access.account.id).archive.counters().seq
        if name == "push":
            hub.changed(access.account.id)
        return Response(msgspec.msgpack.encode(result), media_type=wire.MEDIA_TYPE)

    return [Route(wire.PREFIX + name, answer, methods=["POST"]) for name in _CALLS]
