"""mmw-hub's commands for keys, accounts, organisations and the audit trail."""

import json
from collections.abc import Callable
from pathlib import Path

import click

from mmwd.cli.hub.values import iso, read_bytes, read_days, read_moment
from mmwd.cli.output import json_option, local_time, print_json, print_table, safe, say
from mmwd.errors import UsageError
from mmwd.hub.accounts.accounts import Account, checked_name
from mmwd.hub.accounts.export_delete import delete, export
from mmwd.hub.db.storage import Storage, data_folder
from mmwd.hub.team.limited import limits_named
from mmwd.texts import size, tr


@click.group()
def key() -> None:
    """Make, list and revoke keys."""


@key.command("add")
@click.argument("account")
@click.option("--read-only", is_flag=True)
@click.option("--expires", default="never", help="A day, a time, or a span such as 90d.")
@click.option("--service", is_flag=True, help="A key for an app, which reaches its end users' memories.")
@click.option(
    "--project",
    multiple=True,
    metavar="NAME",
    help="A key for /mcp that reaches only this project; repeat it for more.",
)
@json_option
def add_key(
    account: str, read_only: bool, expires: str, service: bool, project: tuple[str, ...], as_json: bool
) -> None:
    """Make a key, and the account if it is new. The key is shown only this once.

    \b
    mmw-hub key add me
    mmw-hub key add me --read-only --expires 90d
    mmw-hub key add me --read-only --project github.com/acme/shop
    mmw-hub key add shop --service --json
    """
    if service and project:
        raise UsageError(tr("A service key reaches end users, who have no projects. Leave out --service or --project."))
    storage, until = Storage(data_folder()), read_moment(expires)
    accounts = storage.accounts
    limits = limits_named(storage, accounts.ensure(account), project) if project else ()
    made, secret = accounts.add_key(
        account, kind="service" if service else "person", writes=not read_only, expires=until, projects=limits
    )
    for each in limits:
        click.echo(safe(tr("It reaches {names}.", names=", ".join(each.names))), err=True)
    if as_json:
        print_json({"key": secret, "id": made.id, "account": accounts.named(account).name})
    else:
        click.echo(
            tr("Key {id} for {name}. It is not shown again:", id=made.id, name=accounts.named(account).name), err=True
        )
        say(secret)


@key.command("list")
@click.argument("account", required=False)
@json_option
def list_keys(account: str | None, as_json: bool) -> None:
    """List keys, without their secrets.

    \b
    mmw-hub key list
    mmw-hub key list me
    """
    accounts = Storage(data_folder()).accounts
    names = {each.id: each.name for each in ([accounts.named(account)] if account else accounts.all())}
    keys = [each for each in accounts.keys() if each.account in names]  # noqa: SIM118
    if as_json:
        listed = [
            {"id": k.id, "account": names[k.account], "kind": k.kind, "writes": k.writes}
            | {"created": iso(k.created), "expires": iso(k.expires), "revoked": iso(k.revoked)}
            | {"projects": [each.name for each in k.projects]}
            for k in keys
        ]
        print_json({"keys": listed})
        return
    rows = [
        (
            k.id,
            names[k.account],
            k.kind,
            tr("revoked") if k.revoked else tr("read, write") if k.writes else tr("read"),
            local_time(iso(k.expires)),
            ", ".join(each.name for each in k.projects) or tr("all"),
        )
        for k in keys
    ]
    print_table(("ID", tr("ACCOUNT"), tr("KIND"), tr("MAY"), tr("EXPIRES"), tr("PROJECTS")), rows)


@key.command("revoke")
@click.argument("id")
def revoke_key(id: str) -> None:
    """Revoke a key at once, by its id or by the key itself.

    \b
    mmw-hub key revoke ID    `mmw-hub key list` shows ids
    """
    say(tr("Revoked {id}.", id=Storage(data_folder()).accounts.revoke_key(id).id))


@click.group()
def account() -> None:
    """List accounts and set their plans."""


def _print_accounts(storage: Storage, accounts: list[Account], as_json: bool) -> None:
    used = {each.id: storage.used_bytes(each.id) for each in accounts}
    if as_json:
        listed = [
            {"name": a.name, "subscription": a.subscription, "used_bytes": used[a.id], "max_bytes": a.max_bytes}
            | {"history_days": a.history_days, "org": a.org, "access_until": iso(a.access_until)}
            | {"paid_until": iso(a.paid_until), "grace_days": a.grace_days}
            for a in accounts
        ]
        print_json({"accounts": listed})
        return
    rows = [
        (
            a.name,
            a.subscription,
            local_time(iso(a.paid_until)) if a.paid_until is not None else tr("no end"),
            size(used[a.id]),
            tr("none") if a.max_bytes is None else size(a.max_bytes),
            tr("all") if a.history_days is None else tr("{history_days} days", history_days=a.history_days),
            a.org or "",
            local_time(iso(a.access_until)),
        )
        for a in accounts
    ]
    print_table(
        (
            tr("NAME"),
            tr("SUBSCRIPTION"),
            tr("PAID UNTIL"),
            tr("USED"),
            tr("LIMIT"),
            tr("HISTORY"),
            tr("ORG"),
            tr("ACCESS ENDS"),
        ),
        rows,
    )


@account.command("set")
@click.argument("name", metavar="ACCOUNT")
@click.option("--max-bytes", help="The plan's volume, before compression: 5GB, or none.")
@click.option("--history-days", help="Sessions that ended longer ago are not uploaded; or none.")
@click.option("--subscription", type=click.Choice(["active", "none", "grace", "suspended"], case_sensitive=False))
@click.option("--paid-until", help="When the subscription runs out and its grace period begins; or never.")
@click.option("--grace-days", help="How long it is then read-only before it is suspended (at first 14).")
@click.option("--org", help="The organisation that it belongs to; or none.")
@click.option("--access-until", help="When its keys stop working; or never.")
@json_option
def set_account(name: str, as_json: bool, **given: str | None) -> None:
    """Change an account's plan. It holds at once.

    \b
    mmw-hub account set me --max-bytes 5GB --history-days 365
    mmw-hub account set me --subscription grace
    """
    readers: dict[str, Callable[[str], object]] = {
        "max_bytes": read_bytes,
        "history_days": read_days,
        "subscription": str.lower,
        "paid_until": read_moment,
        "grace_days": lambda text: read_days(text) or 0,
        "org": lambda text: None if text.strip().lower() in ("", "none") else checked_name(text),
        "access_until": read_moment,
    }
    columns = {option: readers[option](text) for option, text in given.items() if text is not None}
    storage = Storage(data_folder())
    _print_accounts(storage, [storage.change_account(name, **columns)], as_json)


@account.command("list")
@json_option
def list_accounts(as_json: bool) -> None:
    """List accounts, with their plans and usage."""
    storage = Storage(data_folder())
    _print_accounts(storage, storage.accounts.all(), as_json)


_end_user = click.option("--end-user", help="Only this end user of the account's app.")


@account.command("export")
@click.argument("name", metavar="ACCOUNT")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@_end_user
def export_account(name: str, file: Path, end_user: str | None) -> None:
    """Write all that an account holds to a zip file.

    \b
    mmw-hub account export me me.zip
    """
    export(Storage(data_folder()), name, end_user, file)
    say(tr("Wrote {file} ({size}). Keep it private.", file=file, size=size(file.stat().st_size)))


@account.command("delete")
@click.argument("name", metavar="ACCOUNT")
@_end_user
@click.option("--yes", is_flag=True, help="Erase without asking.")
def delete_account(name: str, end_user: str | None, yes: bool) -> None:
    """Erase an account for good, with its keys and memories.

    \b
    mmw-hub account delete me
    mmw-hub account delete shop --end-user 1042
    """
    storage = Storage(data_folder())
    name = storage.accounts.named(name).name
    if not yes:
        whole = tr("Erase the account {name} and all that it holds?", name=name)
        click.confirm(
            whole
            if end_user is None
            else tr("Erase the memory of {name}'s end user {end_user}?", name=name, end_user=end_user),
            abort=True,
        )
    delete(storage, name, end_user)
    say(tr("Erased. Backups, and the copies on people's own machines, still hold what they held."))


@click.group()
def org() -> None:
    """List organisations, and end their members' access."""


def _print_orgs(storage: Storage, as_json: bool) -> None:
    members = {name: [each.name for each in storage.accounts.members(name)] for name in storage.accounts.orgs()}
    orgs = [(name, members[name], iso(until)) for name, until in storage.accounts.orgs().items()]
    if as_json:
        print_json({"orgs": [dict(zip(("name", "members", "access_until"), each, strict=True)) for each in orgs]})
    else:
        rows = [(name, ", ".join(names), local_time(until)) for name, names, until in orgs]
        print_table((tr("NAME"), tr("MEMBERS"), tr("ACCESS ENDS")), rows)


@org.command("list")
@json_option
def list_orgs(as_json: bool) -> None:
    """List organisations and their members."""
    _print_orgs(Storage(data_folder()), as_json)


@org.command("set")
@click.argument("name", metavar="ORG")
@click.option("--access-until", required=True, help="When all its members' keys stop working; or never.")
@json_option
def set_org(name: str, access_until: str, as_json: bool) -> None:
    """End the access of all its members, or give it back.

    \b
    mmw-hub org set sales --access-until now
    mmw-hub org set sales --access-until never
    """
    storage = Storage(data_folder())
    storage.accounts.end_org_access(name, read_moment(access_until))
    _print_orgs(storage, as_json)


@click.command()
@click.argument("account", required=False)
@click.option("--limit", default=100, type=click.IntRange(1, 10**9), show_default=True)
@json_option
def audit(account: str | None, limit: int, as_json: bool) -> None:
    """Show the latest changes to keys and plans, and erasures, exports and deletions.

    \b
    mmw-hub audit
    mmw-hub audit me --limit 20
    """
    events = Storage(data_folder()).audit.latest(account, limit)
    if as_json:
        print_json({"events": events})
    else:
        rows = [(local_time(e["at"]), e["account"], e["actor"], e["action"], json.dumps(e["detail"])) for e in events]
        print_table((tr("WHEN"), tr("ACCOUNT"), tr("BY"), tr("ACTION"), tr("DETAIL")), rows)
