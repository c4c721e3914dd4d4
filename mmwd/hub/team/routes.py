"""What a device asks about its team, beside the calls of sync."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mmwd.hub.accounts.accounts import Access
from mmwd.hub.accounts.trail import trail
from mmwd.hub.http.bodies import MAX_JSON_BYTES, decoded, read_body
from mmwd.hub.hub import Hub
from mmwd.hub.refusals import RefusalError
from mmwd.hub.team.colleagues import Inquiry
from mmwd.hub.team.granting import Owner
from mmwd.memory.team.questions import Ask
from mmwd.sync import wire


def _ask(hub: Hub, access: Access, ask: Ask) -> object:
    if not access.reads:
        raise RefusalError(402, access.account.notice)
    return Inquiry(hub, access, ask).reply()


def _share(hub: Hub, access: Access, call: wire.ShareCall) -> wire.Sharing:
    owner = Owner(hub, access)
    if call.changed:
        owner.end_if_older(call.changed)
        return wire.Sharing(access.account.org or "")
    held, released = list(map(owner.whole_id, call.hold)), list(map(owner.whole_id, call.release))
    if call.is_preview or call == wire.ShareCall():
        return owner.overview(call.share, held)
    if not access.may_write:
        raise RefusalError(403, "this key is read-only")
    if held:  # First, so that they are never shown.
        owner.hold(held)
    released = released and owner.release(released)
    if call.share:
        owner.grant(call.share, call.org)
    undo = call.undo
    ended = owner.undo(undo.name, undo.extent, only_sessions=undo.only_sessions) if undo else []
    return wire.Sharing(access.account.org or "", held=[*held, *released], ended=ended)


def _audit(hub: Hub, access: Access, call: wire.AuditCall) -> wire.Trail:
    return wire.Trail(trail(hub.storage, access.account, call.limit))


_CALLS: dict[str, tuple[type[msgspec.Struct], Callable[[Hub, Access, Any], object]]] = {
    "ask": (Ask, _ask),
    "share": (wire.ShareCall, _share),
    "audit": (wire.AuditCall, _audit),
}


def team_routes(hub: Hub) -> list[Route]:
    async def answer(name: str, request: Request) -> Response:
        access, (kind, perform) = await hub.auth.admit(request, "person"), _CALLS[name]
        with hub.limits.people.joined(access.account.id):
            call = decoded(await read_body(request, MAX_JSON_BYTES), kind)
            body = await hub.limits.run(access.account.id, lambda: msgspec.msgpack.encode(perform(hub, access, call)))
        return Response(body, media_type=wire.MEDIA_TYPE)

    return [Route(wire.PREFIX + name, partial(answer, name), methods=["POST"]) for name in _CALLS]
