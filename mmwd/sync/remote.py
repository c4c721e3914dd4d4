"""A hub, as the sync code sees it, and the way to reach one."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Protocol, TypeVar

import anyio
import msgspec

from mmwd.settings import Config
from mmwd.sync import wire
from mmwd.sync.endpoint import Endpoint
from mmwd.sync.failures import UnreachableError
from mmwd.texts import tr

T = TypeVar("T")
_CHECK_S = 5


class Remote(Protocol):
    async def call(self, name: str, request: msgspec.Struct, answer: type[T]) -> T: ...


@asynccontextmanager
async def connect(endpoint: Endpoint, config: Config) -> AsyncIterator[Remote]:
    from mmwd.sync.transport import HubClient  # A daemon with no hub never pays for httpx.

    hub = HubClient(endpoint, config)
    try:
        yield hub
    finally:
        await hub.close()


async def ask_quickly(hub: Remote, name: str, call: msgspec.Struct, answer: type[T], patience_s: int = _CHECK_S) -> T:
    """Someone is waiting for this answer, so it gives up early."""
    with anyio.move_on_after(patience_s):
        return await hub.call(name, call, answer)
    raise UnreachableError(tr("no answer within {check_s} s. Check the address and the network.", check_s=patience_s))


async def ask_account(hub: Remote, call: wire.AccountCall) -> wire.Account:
    return await ask_quickly(hub, "account", call, wire.Account)


def ask_account_once(endpoint: Endpoint, config: Config, call: wire.AccountCall) -> wire.Account:
    async def ask() -> wire.Account:
        async with connect(endpoint, config) as hub:
            return await ask_account(hub, call)

    return anyio.run(ask)
