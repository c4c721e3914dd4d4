"""Sync over HTTP."""

import random
from collections.abc import Callable
from functools import partial
from typing import Any

import anyio
import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mmwd.hub.accounts.accounts import Access
from mmwd.hub.http.bodies import declared_size, decoded, read_body
from mmwd.hub.hub import Hub
from mmwd.hub.refusals import RefusalError
from mmwd.hub.sync.exchange import Exchange
from mmwd.memory.erasure.preview import Preview, preview
from mmwd.memory.store.entries import ERASURE_KINDS, kind_of
from mmwd.sync import wire

_CALLS: dict[str, tuple[type[msgspec.Struct], Callable[[Exchange, Any], Any]]] = {
    "enrol": (wire.EnrolCall, Exchange.enrol),
    "preview": (wire.PreviewCall, Exchange.doomed),
    "account": (wire.AccountCall, Exchange.account),
    "changes": (wire.ChangesCall, Exchange.changes),
    "wait": (wire.ChangesCall, Exchange.latest),
    "fetch": (wire.FetchCall, Exchange.fetch),
    "push": (wire.PushCall, Exchange.push),
}


def _perform(hub: Hub, access: Access, name: str, call: Any) -> object:
    result = _CALLS[name][1](Exchange(hub.storage, access), call)
    if name == "preview" and access.reads:
        with hub.indexes.reading(access.account.id) as (memory, _):
            return preview(memory, result)
    if name == "preview":
        return Preview()
    if name == "push":
        result, has_only_appended = result
        if any(kind_of(entry) in ERASURE_KINDS for entry in call.entries):
            hub.janitor.wake()
        # A device that only appended learns nothing from the change, unless it has a new state to report.
        is_steady = has_only_appended and call.caller.report == wire.Report("ok")
        hub.changed(access.account.id, call.caller.device if is_steady else "")
    return result


async def _wait(hub: Hub, access: Access, call: wire.ChangesCall) -> object:
    memory = access.account.id
    with hub.waiters.listening(memory, call.caller.device) as heard:
        latest = await hub.limits.run(memory, partial(_perform, hub, access, "wait", call), is_sync=True)
        if latest != call.since:
            return latest
        # Devices that came together, as after a restart, would otherwise come back together for ever.
        with anyio.move_on_after(wire.LONGEST_WAIT_S * random.uniform(0.6, 1)):
            await heard.wait()
    return await hub.limits.run(memory, lambda: hub.storage.store(memory).archive.counters().seq, is_sync=True)


def sync_routes(hub: Hub) -> list[Route]:
    async def answer(name: str, request: Request) -> Response:
        access = await hub.auth.admit(request, "person")
        with hub.limits.carrying(access.account.id, declared_size(request, wire.MAX_BODY_BYTES)):
            call = decoded(await read_body(request, wire.MAX_BODY_BYTES), _CALLS[name][0])
            if name == "wait":
                result = await _wait(hub, access, call)
            else:
                work = partial(_perform, hub, access, name, call)
                result = await hub.limits.run(access.account.id, work, is_sync=True)
        return Response(msgspec.msgpack.encode(result), media_type=wire.MEDIA_TYPE)

    async def outdated(request: Request) -> Response:
        await hub.auth.admit(request, "person")
        raise RefusalError(422, "This device's mmwd is older than the hub. Upgrade it; it then sends what it has kept.")

    current = [Route(wire.PREFIX + name, partial(answer, name), methods=["POST"]) for name in _CALLS]
    return [*current, Route("/sync/v1/{call}", outdated, methods=["POST"])]
