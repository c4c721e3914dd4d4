"""mmw-hub's commands for people who sign in, and the apps that they have connected."""

from urllib.parse import urlsplit

import click

from mmwd import clock
from mmwd.cli.hub.values import iso, read_moment
from mmwd.cli.output import json_option, local_time, print_json, print_table, say
from mmwd.errors import NotFoundError, UsageError
from mmwd.hub.accounts.audit import OPERATOR
from mmwd.hub.db.storage import Storage, data_folder
from mmwd.hub.options import Options
from mmwd.hub.signin.oauth.apps import Apps, is_safe_address
from mmwd.hub.signin.oauth.grants import Grants
from mmwd.hub.signin.people import People
from mmwd.texts import tr


@click.command()
@click.argument("account")
@click.option("--expires", default="7d", show_default=True, help="A day, a time, or a span such as 2h.")
@click.option(
    "--public-url",
    default="http://127.0.0.1:8377",
    envvar="MMW_HUB_PUBLIC_URL",
    show_default=True,
    show_envvar=True,
    help="The address that people use.",
)
@json_option
def invite(account: str, expires: str, public_url: str, as_json: bool) -> None:
    """Make a one-time link at which a person sets a password, and the account if it is new.

    \b
    mmw-hub invite me --public-url https://memory.example.com
    mmw-hub invite me --expires 2h
    """
    url, until = Options(public_url=public_url).url, read_moment(expires) or clock.LATEST
    if not is_safe_address(f"{url}/"):
        raise UsageError(tr("Sign-in needs HTTPS. Give a public URL like https://memory.example.com."))
    if until <= clock.now():
        raise UsageError(tr("That invitation would have expired already. Give --expires a later time, such as 7d."))
    link = url + People(Storage(data_folder())).invite(account, until)
    if as_json:
        print_json({"link": link, "expires": iso(until)})
    else:
        click.echo(tr("Whoever opens this link sets the account's password. It works once:"), err=True)
        say(link)


@click.command("lock-out")
@click.argument("name", metavar="ACCOUNT")
def lock_out(name: str) -> None:
    """Remove an account's password and invitation, sign its browsers out, and revoke its apps.

    \b
    mmw-hub lock-out me
    """
    storage = Storage(data_folder())
    account, grants = storage.accounts.named(name), Grants(storage)
    with storage.db.transaction():
        People(storage).lock_out(account)
        for grant in grants.of(account):
            grants.revoke(grant, OPERATOR)
        storage.audit.record(account.name, "locked_out")
    say(tr("Locked out until the next invitation. Its keys still work: `mmw-hub key list` shows them."))


@click.group()
def app() -> None:
    """List and revoke the apps that people have connected."""


@app.command("list")
@click.argument("account")
@json_option
def list_apps(account: str, as_json: bool) -> None:
    """List an account's connected apps.

    \b
    mmw-hub app list me
    """
    storage = Storage(data_folder())
    listed = [
        {"id": grant.id, "name": known.name, "host": urlsplit(grant.redirect).netloc}
        | {"writes": bool(grant.writes), "transcripts": bool(grant.transcripts), "created": iso(grant.created)}
        for grant in Grants(storage).of(storage.accounts.named(account))
        if (known := Apps(storage.db).get(grant.app))
    ]
    if as_json:
        print_json({"apps": listed})
        return
    rows = [
        (
            *(str(each[name]) for name in ("id", "name", "host")),
            tr("read, write") if each["writes"] else tr("read"),
            tr("yes") if each["transcripts"] else tr("no"),
            local_time(str(each["created"])),
        )
        for each in listed
    ]
    print_table(("ID", tr("NAME"), tr("HOST"), tr("MAY"), tr("TRANSCRIPTS"), tr("CONNECTED")), rows)


@app.command("revoke")
@click.argument("account")
@click.argument("id")
def revoke_app(account: str, id: str) -> None:
    """Cut a connected app off at once.

    \b
    mmw-hub app revoke me ID    `mmw-hub app list` shows ids
    """
    storage = Storage(data_folder())
    grants = Grants(storage)
    for grant in grants.of(storage.accounts.named(account)):
        if grant.id == id.strip().lower():
            grants.revoke(grant, OPERATOR)
            say(tr("Revoked {id}.", id=grant.id))
            return
    raise NotFoundError(tr("There is no such app. `mmw-hub app list ACCOUNT` shows their ids."))
