"""Login, consent and their undoing. These alone write the link and the receipt."""

import contextlib
from collections.abc import Mapping

from mmwd import clock
from mmwd.errors import MmwdError
from mmwd.paths import StateFolder
from mmwd.settings import load_config, save_json
from mmwd.sync import wire
from mmwd.sync.endpoint import Endpoint, given_endpoint
from mmwd.sync.failures import HubError
from mmwd.sync.link import Link, Receipt, identity, load_link, load_receipt, rename_device
from mmwd.sync.remote import ask_account_once, connect
from mmwd.sync.report import Check, check
from mmwd.texts import tr


def current_endpoint(state: StateFolder, environment: Mapping[str, str]) -> Endpoint | None:
    """The variables win over the link. The stored key goes to the stored endpoint only."""
    link = load_link(state)
    url = environment.get("MMW_ENDPOINT", "").strip().rstrip("/").removesuffix("/mcp")
    if link and url == link.endpoint.base and "MMW_API_KEY" not in environment:
        return link.endpoint
    return given_endpoint(environment, load_config(state.config)) or (link.endpoint if link else None)


def require_link(state: StateFolder) -> Link:
    if link := load_link(state):
        return link
    raise MmwdError(tr("This computer is not linked to a hub. Run `mmwctl login`."))


def check_key(state: StateFolder, endpoint: Endpoint) -> wire.Account:
    return ask_account_once(endpoint, load_config(state.config), wire.AccountCall())


def tell_hub(state: StateFolder, link: Link, *, revoke: str = "", leave: bool = False) -> wire.Account:
    """Register this device as it now is."""
    device = identity(state)
    caller = wire.Caller(device.id, device.name, uploads=load_receipt(state, link) is not None)
    return ask_account_once(link.endpoint, load_config(state.config), wire.AccountCall(caller, revoke, leave))


def login(
    state: StateFolder, endpoint: Endpoint, account: wire.Account, download: tuple[str, ...] = (), name: str = ""
) -> Link:
    old, device = load_link(state), identity(state)
    download = tuple(each.strip().lower() for each in download if each.strip())
    download = ("all",) if "all" in download else tuple(each for each in download if each != "notes") or download[:1]
    if not download:
        download = old.download if old and old.account == account.standing.account else ("all",)
    if (
        any(known.id == device.id and known.revoked for known in account.devices)
        and old
        and old.endpoint.key != endpoint.key
    ):
        state.device.unlink()  # With a new key, a revoked computer may start again as a new device.
        name, device = name or device.name, identity(state)
    if name:
        rename_device(state, name)
    link = Link(endpoint, account.standing.account, account.name, download)
    tell_hub(state, link)
    save_json(state.link, link)
    return link


def give_consent(state: StateFolder, link: Link, sources: list[tuple[str, str]]) -> None:
    """Only for a person's typed `yes`."""
    save_json(state.receipt, Receipt(link.account, identity(state).id, tuple(sources), clock.to_iso(clock.now())))


def withdraw_consent(state: StateFolder) -> bool:
    """False if there was none. Every call to the hub says whether this device uploads, so it will hear."""
    had_consent = state.receipt.exists()
    state.receipt.unlink(missing_ok=True)
    return had_consent


def unlink(state: StateFolder) -> Link | None:
    link = load_link(state)
    withdraw_consent(state)
    state.link.unlink(missing_ok=True)
    return link


def notify(state: StateFolder, link: Link, *, leave: bool = False) -> bool:
    """Whether the hub heard."""
    with contextlib.suppress(HubError):
        tell_hub(state, link, leave=leave)
        return True
    return False


async def check_endpoint(state: StateFolder, endpoint: Endpoint) -> tuple[Check, wire.Account | None]:
    async with connect(endpoint, load_config(state.config)) as hub:
        return await check(hub, endpoint.base)
