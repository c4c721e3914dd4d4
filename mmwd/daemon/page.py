"""The daemon's memory and status, as the pages want them."""

import contextlib
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from functools import cache, partial

import anyio
from anyio import from_thread, to_thread

from mmwd.daemon.core import Daemon
from mmwd.daemon.here import checkouts_at
from mmwd.daemon.status.report import Status, gather
from mmwd.memory.store.notes import Provenance
from mmwd.sync import wire
from mmwd.sync.failures import HubError
from mmwd.sync.linking import current_endpoint
from mmwd.sync.remote import ask_account
from mmwd.texts import default_language
from mmwd.web.local import Links, serve_locally
from mmwd.web.pages.forgetting import Forget
from mmwd.web.visitor import DeviceFacts, SyncFacts, Visitor

_HUB_PATIENCE_S = 2


async def _registered(daemon: Daemon) -> list[wire.Device]:
    with anyio.move_on_after(_HUB_PATIENCE_S), contextlib.suppress(HubError):  # The sync state says what is wrong.
        return (await ask_account(syncer.hub, wire.AccountCall())).devices if (syncer := daemon.syncing.syncer) else []
    return []


def _devices(daemon: Daemon, status: Status) -> dict[str, DeviceFacts]:
    """This one as it is now, and the others as they last told the hub."""
    syncer = daemon.syncing.syncer
    here = DeviceFacts(status.device, is_here=True)
    if syncer:
        here.to_upload, here.to_download = status.backlog.upload_bytes, status.backlog.download_bytes
    devices = {daemon.device.id: here}
    for known in () if status.last_cycle.state == "offline" else from_thread.run(_registered, daemon):
        device = devices.setdefault(known.id, DeviceFacts.registered(known))
        device.last_seen, device.is_revoked, device.has_erased = known.last_seen, known.revoked, known.has_erased
    return devices


def _sync_facts(daemon: Daemon) -> SyncFacts:
    status = from_thread.run(lambda: gather(daemon, {}, patience_s=_HUB_PATIENCE_S))
    cycle, backlog = status.last_cycle, status.backlog
    return SyncFacts(
        state=cycle.state if status.hub else "local",
        hub=status.hub.endpoint if status.hub else "",
        last_success=cycle.last_success or "",
        next_try=cycle.next_try or "",
        to_index=backlog.read_bytes + backlog.index_bytes,
        notes_to_upload=backlog.upload_notes,
        held_back=status.held_back,
        is_erasing=status.erasure_pending,
        problems=[
            *filter(None, [cycle.error]),
            *status.problems,
            *(f"{name}: {reason}" for name, reason in (status.parked | status.unread.files).items()),
        ],
        devices=_devices(daemon, status),
    )


def local_page(
    daemon: Daemon, caller: Mapping[str, str], forget: Forget, port: int
) -> AbstractAsyncContextManager[Links]:
    endpoint = current_endpoint(daemon.state, caller)
    language = default_language(caller.get("MMW_LANG", ""), endpoint.url if endpoint else "")

    here = cache(partial(checkouts_at, daemon, caller))

    async def visitor(prefix: str, csrf: str) -> Visitor:
        return Visitor(
            prefix=prefix,
            csrf=csrf,
            language=language,
            memory=daemon.memory,
            is_complete=await daemon.ingest.freshen(),
            may_write=not daemon.syncing.error.startswith(wire.NOTICE),
            author=Provenance(daemon.device.id, "page"),
            announce_write=lambda: from_thread.run_sync(daemon.announce_write),
            sync_facts=lambda: _sync_facts(daemon),
            here=here,
            team=await to_thread.run_sync(daemon.team, caller, abandon_on_cancel=True),
        )

    return serve_locally(visitor, forget, port)
