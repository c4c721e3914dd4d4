"""Sync over HTTP."""

from collections.abc import Callable
from typing import Any

import anyio
import msgspec
from anyio import to_thread
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mmwd.hub.bodies import read_body
from mmwd.hub.exchange import Exchange
from mmwd.hub.news import News
from mmwd.hub.refusals import RefusalError
from mmwd.hub.storage import Storage
from mmwd.sync import wire

_CALLS: dict[str, tuple[type[msgspec.Struct], Callable[[Exchange, Any], object]]] = {
    "account": (wire.AccountCall, Exchange.account),
    "changes": (wire.ChangesCall, Exchange.changes),
    "wait": (wire.ChangesCall, Exchange.latest),
    "fetch": (wire.FetchCall, Exchange.fetch),
    "push": (wire.PushCall, Exchange.push),
}


def sync_routes(storage: Storage, news: News) -> list[Route]:
    async def answer(request: Request) -> Response:
        name = request.url.path.rpartition("/")[2]
        kind, handle = _CALLS[name]
        access = storage.accounts.admit(request.headers.get("authorization", ""), "person")
        try:
            call = msgspec.msgpack.decode(await read_body(request, wire.MAX_BODY_BYTES), type=kind)
        except (ValueError, RecursionError) as error:
            raise RefusalError(422, "The request is not understood. Upgrade mmwd on both sides.") from error

        def run() -> object:
            return handle(Exchange(storage, access), call)

        with news.listening(access.account.id) as heard:
            result = await to_thread.run_sync(run)
            if name == "wait" and isinstance(call, wire.ChangesCall) and result == call.since:
                with anyio.move_on_after(wire.LONGEST_WAIT_S):
                    await heard.wait()
                result = storage.store(access.account.id).archive.counters().seq
        if name == "push":
            news.announce(access.account.id)
        return Response(msgspec.msgpack.encode(result), media_type=wire.MEDIA_TYPE)

    return [Route(wire.PREFIX + name, answer, methods=["POST"]) for name in _CALLS]
