"""mmw-hub: run a hub, and look after its accounts and keys."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from mmwd import __version__, clock
from mmwd.cli.output import json_option, local_time, print_json, print_table, say, size
from mmwd.cli.running import run_command
from mmwd.errors import UsageError
from mmwd.hub.accounts import Account
from mmwd.hub.options import Options
from mmwd.hub.storage import DEFAULT_RESERVE_BYTES, Storage, data_folder, lock_folder, restore_backup
from mmwd.logs import start_log

F = TypeVar("F", bound=Callable[..., Any])
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_NO_LIMIT = ("none", "never", "unlimited")


def _bytes(text: str) -> int | None:
    if text.strip().lower() in _NO_LIMIT:
        return None
    if found := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmgt]?)b?", text.strip().lower()):
        return min(int(float(found[1]) * _UNITS[found[2]]), 1 << 62)
    raise UsageError(f"{text!r} is not a size. Write it like 5000000, 500MB or none.")


def _days(text: str) -> int | None:
    if text.strip().lower() in _NO_LIMIT:
        return None
    if re.fullmatch(r"[0-9]{1,5}", text.strip()):
        return int(text)
    raise UsageError(f"{text!r} is not a number of days. Write it like 90 or none.")


def _moment(text: str) -> int | None:
    if text.strip().lower() in _NO_LIMIT:
        return None
    if found := re.fullmatch(r"(\d{1,5})([smhdw])", text.strip().lower()):
        return clock.now() + int(found[1]) * _SECONDS[found[2]] * 1000
    if moment := clock.from_iso(text.strip()):
        return moment
    raise UsageError(f"{text!r} is not a time. Write it like 2027-06-30, 2027-06-30T12:00Z, 90d or never.")


def _iso(when: int | None) -> str | None:
    return clock.to_iso(when) if when else None


def _setting(name: str, default: object, explanation: str, kind: Any = None) -> Callable[[F], F]:
    variable = f"MMW_HUB_{name[2:].upper().replace('-', '_')}"
    return click.option(
        name,
        default=default,
        type=kind,
        help=explanation,
        envvar=variable,
        show_envvar=True,
        show_default=bool(default),
    )


@click.group()
@click.version_option(__version__)
def hub() -> None:
    """The server at which your machines meet. Its data is in MMW_HUB_DATA (default ~/.mmw-hub).

    \b
    mmw-hub key add me
    mmw-hub serve --port 8377
    """


@hub.command()
@click.option("--port", default=8377, type=click.IntRange(0, 65535), show_default=True, help="0 takes any free port.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Put a TLS proxy in front of any other.")
@click.option(
    "--min-free",
    default=str(DEFAULT_RESERVE_BYTES),
    envvar="MMW_HUB_MIN_FREE",
    help="Take no uploads with less free disk.",
)
@_setting("--public-url", "", "The address that people use, such as https://memory.example.com.")
@_setting("--metrics-port", 0, "Serve Prometheus metrics on this port of 127.0.0.1.", click.IntRange(0, 65535))
@_setting("--account-rate", Options.account_rate, "Requests a second for an account; 0 for any.", click.IntRange(0))
@_setting("--user-rate", Options.user_rate, "Reads a second for an app's end user; 0 for any.", click.IntRange(0))
@_setting("--open-indexes", Options.open_indexes, "Memories kept ready for search.", click.IntRange(1))
def serve(min_free: str, **given: Any) -> None:
    """Run the hub."""
    from mmwd.hub.server import serve as run

    start_log(None)
    options = Options(**given)
    with lock_folder(data_folder()):
        storage = Storage(data_folder(), _bytes(min_free) or 0)
        run(storage, options, lambda address: say(f"Listening on {address}"))


@hub.group()
def key() -> None:
    """Make, list and revoke keys."""


@key.command("add")
@click.argument("account")
@click.option("--read-only", is_flag=True)
@click.option("--expires", default="never", help="A day, a time, or a span such as 90d.")
@click.option("--service", is_flag=True, help="A key for an app, which reaches its end users' memories.")
@json_option
def add_key(account: str, read_only: bool, expires: str, service: bool, as_json: bool) -> None:
    """Make a key, and the account if it is new. The key is shown only this once."""
    accounts = Storage(data_folder()).accounts
    made, secret = accounts.add_key(
        account, kind="service" if service else "person", writes=not read_only, expires=_moment(expires)
    )
    if as_json:
        print_json({"key": secret, "id": made.id, "account": accounts.named(account).name})
    else:
        click.echo(f"Key {made.id} for {accounts.named(account).name}. It is not shown again:", err=True)
        say(secret)


@key.command("list")
@click.argument("account", required=False)
@json_option
def list_keys(account: str | None, as_json: bool) -> None:
    """List keys, without their secrets."""
    accounts = Storage(data_folder()).accounts
    names = {each.id: each.name for each in ([accounts.named(account)] if account else accounts.all())}
    keys = [each for each in accounts.keys() if each.account in names]  # noqa: SIM118
    if as_json:
        listed = [
            {"id": k.id, "account": names[k.account], "kind": k.kind, "writes": k.writes}
            | {"created": _iso(k.created), "expires": _iso(k.expires), "revoked": _iso(k.revoked)}
            for k in keys
        ]
        print_json({"keys": listed})
        return
    rows = [
        (
            k.id,
            names[k.account],
            k.kind,
            "revoked" if k.revoked else "read, write" if k.writes else "read",
            local_time(_iso(k.expires)),
        )
        for k in keys
    ]
    print_table(("ID", "ACCOUNT", "KIND", "MAY", "EXPIRES"), rows)


@key.command("revoke")
@click.argument("id")
def revoke_key(id: str) -> None:
    """Revoke a key at once, by its id or by the key itself."""
    say(f"Revoked {Storage(data_folder()).accounts.revoke_key(id).id}.")


@hub.group()
def account() -> None:
    """List accounts and set their plans."""


def _print_accounts(storage: Storage, accounts: list[Account], as_json: bool) -> None:
    used = {each.id: storage.store(each.id).archive.counters().size for each in accounts}
    if as_json:
        listed = [
            {"name": a.name, "subscription": a.subscription, "used_bytes": used[a.id], "max_bytes": a.max_bytes}
            | {"history_days": a.history_days, "org": a.org, "access_until": _iso(a.access_until)}
            for a in accounts
        ]
        print_json({"accounts": listed})
        return
    rows = [
        (
            a.name,
            a.subscription,
            size(used[a.id]),
            "none" if a.max_bytes is None else size(a.max_bytes),
            "all" if a.history_days is None else f"{a.history_days} days",
            a.org or "",
            local_time(_iso(a.access_until)),
        )
        for a in accounts
    ]
    print_table(("NAME", "SUBSCRIPTION", "USED", "LIMIT", "HISTORY", "ORG", "ACCESS ENDS"), rows)


@account.command("set")
@click.argument("name", metavar="ACCOUNT")
@click.option("--max-bytes", help="The plan's volume, before compression: 5GB, or none.")
@click.option("--history-days", help="Sessions that ended longer ago are not uploaded; or none.")
@click.option("--subscription", type=click.Choice(["active", "none", "grace", "suspended"], case_sensitive=False))
@click.option("--org", help="The organisation that it belongs to.")
@click.option("--access-until", help="When its keys stop working; or never.")
@json_option
def set_account(name: str, as_json: bool, **given: str | None) -> None:
    """Change an account's plan. It holds at once."""
    readers = {"max_bytes": _bytes, "history_days": _days, "access_until": _moment}
    columns = {option: readers.get(option, str.strip)(text) for option, text in given.items() if text is not None}
    storage = Storage(data_folder())
    _print_accounts(storage, [storage.accounts.change(name, **columns)], as_json)


@account.command("list")
@json_option
def list_accounts(as_json: bool) -> None:
    """List accounts, with their plans and usage."""
    storage = Storage(data_folder())
    _print_accounts(storage, storage.accounts.all(), as_json)


@hub.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Copy everything to one file. The hub may go on running."""
    if not (data_folder() / "hub.db").exists():
        raise UsageError(f"There is no hub in {data_folder()}. Set MMW_HUB_DATA to its folder.")
    Storage(data_folder()).back_up(file)
    say(f"Wrote {file} ({size(file.stat().st_size)}). It holds all that the hub does, so keep it private.")


@hub.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--yes", is_flag=True, help="Replace the present data without asking.")
def restore(file: Path, yes: bool) -> None:
    """Put a backup in place of the hub's data. Stop the hub first."""
    if (data_folder() / "hub.db").exists() and not yes:
        click.confirm(f"Replace the data in {data_folder()}?", abort=True)
    restore_backup(file, data_folder())
    say(
        "Restored. Devices send what is newer, erasures first. Keys revoked since the backup work again: "
        "revoke them anew."
    )


def main() -> None:
    run_command(hub)
