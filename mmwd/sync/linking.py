"""Login, consent and their undoing. These alone write the link and the receipt."""

import contextlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TypeVar

import anyio
import msgspec
from anyio import to_thread
from msgspec.structs import replace

from mmwd import clock
from mmwd.errors import MmwdError
from mmwd.logs import log
from mmwd.memory.store.model import as_label
from mmwd.paths import StateFolder
from mmwd.restrictions import add_restriction, restrictions
from mmwd.settings import load_config, load_json, save_json
from mmwd.sync import wire
from mmwd.sync.endpoint import Endpoint, given_endpoint
from mmwd.sync.failures import HubError
from mmwd.sync.link import Link, Receipt, hash_of, identity, load_link, load_receipt, rename_device
from mmwd.sync.remote import Remote, ask_account, ask_account_once, ask_quickly, connect
from mmwd.sync.report import Check, check
from mmwd.texts import tr

T = TypeVar("T")
_COMMAND_S = 15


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


class _Heard(msgspec.Struct):
    account: str
    news: wire.TeamNews


def team_news(state: StateFolder) -> wire.TeamNews | None:
    """As the hub last told. None outside an organisation."""
    with contextlib.suppress(MmwdError):  # It is written again at the next contact.
        known = load_json(_team_file(state), _Heard)
        if known and (link := load_link(state)) and link.account == known.account:
            return known.news
    return None


def _team_file(state: StateFolder) -> Path:
    return state.root / "team.json"


def _keep_news(state: StateFolder, link: Link, news: wire.TeamNews | None) -> None:
    if news:
        save_json(_team_file(state), _Heard(link.account, news))
    else:
        _team_file(state).unlink(missing_ok=True)


async def hear_of_team(state: StateFolder, link: Link, hub: Remote, news: wire.TeamNews | None) -> None:
    """A hub that has lost a change to this account's shares may have lost the end of one."""
    if news != (known := team_news(state)):
        if news and known and news.changed < known.changed:
            await hub.call("share", wire.ShareCall(changed=known.changed), wire.Sharing)
        await to_thread.run_sync(_keep_news, state, link, news)


def check_key(state: StateFolder, endpoint: Endpoint, download: tuple[str, ...] = ()) -> wire.Account:
    call = wire.AccountCall(projects=[each for each in _chosen(download) if each not in ("all", "notes")])
    return ask_account_once(endpoint, load_config(state.config), call)


def _chosen(download: tuple[str, ...]) -> tuple[str, ...]:
    download = tuple(as_label(each.strip().lower()) for each in download if each.strip())
    return ("all",) if "all" in download else tuple(each for each in download if each != "notes") or download[:1]


def _caller(state: StateFolder, link: Link) -> wire.Caller:
    device = identity(state)
    return wire.Caller(device.id, device.name, uploads=load_receipt(state, link) is not None)


async def _enrol(state: StateFolder, link: Link, *, is_stored_key: bool) -> Link:
    call = wire.EnrolCall(_caller(state, link), is_stored_key)
    async with connect(link.endpoint, load_config(state.config)) as hub:
        enrolled = await ask_quickly(hub, "enrol", call, wire.Enrolled)
    key_hash = link.key_hash or hash_of(link.endpoint.key)
    return replace(
        link, endpoint=replace(link.endpoint, key=enrolled.credential), device=call.caller.device, key_hash=key_hash
    )


async def enrolled(state: StateFolder, link: Link) -> Link:
    """The link with this device's own credential, in place of the account's key or of a copied folder's."""
    if link.device == identity(state).id:
        return link
    renewed = await _enrol(state, link, is_stored_key=True)
    if load_link(state) == link:  # Unless a person has logged out meanwhile.
        save_json(state.link, renewed)
    return renewed


async def tell(state: StateFolder, link: Link, hub: Remote, *, revoke: str = "", leave: bool = False) -> wire.Account:
    """Register this device as it now is. If it has lost what a person left out, its consent ends."""
    marks = restrictions(state.root)
    account = await ask_account(hub, wire.AccountCall(_caller(state, link), revoke, leave, marks))
    if account.restriction and account.restriction not in restrictions(state.root):
        state.receipt.unlink(missing_ok=True)
        add_restriction(state.root, account.restriction)
        log("consent_lapsed", "warning", cause="the state folder is older than a revocation or an exclusion")
    return account


def tell_hub(state: StateFolder, link: Link, *, revoke: str = "", leave: bool = False) -> wire.Account:
    async def once() -> wire.Account:
        own = await enrolled(state, link)
        async with connect(own.endpoint, load_config(state.config)) as hub:
            return await tell(state, own, hub, revoke=revoke, leave=leave)

    return anyio.run(once)


def call_hub(state: StateFolder, name: str, call: msgspec.Struct, answer: type[T]) -> T:
    """One call from a command, with this device's credential."""

    async def once() -> T:
        link = await enrolled(state, require_link(state))
        async with connect(link.endpoint, load_config(state.config)) as hub:
            return await ask_quickly(hub, name, call, answer, _COMMAND_S)

    return anyio.run(once)


def login(
    state: StateFolder, endpoint: Endpoint, account: wire.Account, download: tuple[str, ...] = (), name: str = ""
) -> Link:
    old, device = load_link(state), identity(state)
    if not (download := _chosen(download)):
        download = old.download if old and old.account == account.standing.account else ("all",)
    is_linked = old is not None and old.is_for(endpoint) and old.account == account.standing.account
    if not is_linked and any(known.id == device.id and known.revoked for known in account.devices):
        state.device.unlink()  # With a new key, a revoked computer may start again as a new device.
        name = name or device.name
    if name:
        rename_device(state, name)
    link = Link(endpoint, account.standing.account, account.name, download)
    if old and endpoint.key == old.endpoint.key and is_linked:
        link = replace(anyio.run(enrolled, state, old), account_name=account.name, download=download)
        link = replace(link, endpoint=replace(endpoint, key=link.endpoint.key))
    else:
        link = anyio.run(partial(_enrol, state, link, is_stored_key=False))
    news = tell_hub(state, link).team
    save_json(state.link, link)
    if not team_news(state):
        _keep_news(state, link, news)
    return link


def give_consent(state: StateFolder, link: Link, sources: list[tuple[str, str]]) -> None:
    """Only for a person's typed `yes`."""
    save_json(state.receipt, Receipt(link.account, identity(state).id, tuple(sources), clock.to_iso(clock.now())))


def withdraw_consent(state: StateFolder) -> bool:
    """False if there was none. Every call to the hub says whether this device uploads, so it will hear."""
    had_consent = state.receipt.exists()
    state.receipt.unlink(missing_ok=True)
    if had_consent:
        add_restriction(state.root)
    return had_consent


def unlink(state: StateFolder) -> Link | None:
    link = load_link(state)
    withdraw_consent(state)
    state.link.unlink(missing_ok=True)
    _team_file(state).unlink(missing_ok=True)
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
