"""Commands about the hub: linking, consent and devices."""

import os
import sys
from typing import TYPE_CHECKING

import click

from mmwd.cli.client import ask, reload_daemon
from mmwd.cli.output import Json, json_option, local_time, print_json, print_table, require_terminal, say, warn
from mmwd.errors import MmwdError
from mmwd.texts import plural, size, tr, translatable

if TYPE_CHECKING:
    from mmwd.paths import StateFolder
    from mmwd.sync import wire
    from mmwd.sync.endpoint import Endpoint

OFFER_FORGET = translatable(
    "What the hub and other devices already hold stays there; `mmwctl forget` erases it everywhere."
)
_LISTED_PROJECTS = 30


def _state() -> "StateFolder":
    from mmwd.paths import StateFolder

    return StateFolder()


def _endpoint(state: "StateFolder", *, is_new: bool) -> "Endpoint":
    """From the variables; else the stored one, unless a new one is wanted; else by asking."""
    from mmwd.sync.linking import current_endpoint

    given = dict(os.environ)
    is_stored = state.link.exists() and not (is_new and sys.stdin.isatty())
    if not given.get("MMW_ENDPOINT", "").strip() and not is_stored and sys.stdin.isatty():
        given["MMW_ENDPOINT"] = click.prompt(tr("The hub's address"))
    if given.get("MMW_ENDPOINT") and "MMW_API_KEY" not in given and not is_stored and sys.stdin.isatty():
        given["MMW_API_KEY"] = click.prompt(tr("Your key"), hide_input=True)
    if endpoint := current_endpoint(state, given):
        return endpoint
    raise MmwdError(tr("There is no hub to link to. Set MMW_ENDPOINT and MMW_API_KEY, or run this in a terminal."))


@click.command()
@click.option("--download", multiple=True, metavar="all|notes|PROJECT", help="What to fetch; repeat it for projects.")
@click.option("--name", default="", help="What to call this device. Default: its host name.")
def login(download: tuple[str, ...], name: str) -> None:
    """Link this computer to an account on a hub. No transcript is uploaded before `consent`.

    \b
    MMW_ENDPOINT=https://hub.example.com MMW_API_KEY=mmw_... mmwctl login --download all
    """
    from mmwd.sync import linking
    from mmwd.sync.link import load_receipt

    state = _state()
    endpoint = _endpoint(state, is_new=True)
    account = linking.check_key(state, endpoint, download)
    if account.unknown:
        warn(tr("{fault} One of that name is downloaded once it is there.", fault=_unknown_text(account)))
    if not download and sys.stdin.isatty():
        say(
            tr(
                "Account {name} holds {used_bytes} of sessions.",
                name=account.name,
                used_bytes=size(account.standing.used_bytes),
            )
        )
        download = _ask_download(state, endpoint)
    link = linking.login(state, endpoint, account, download, name)
    reload_daemon()
    say(
        tr(
            "Linked to account {account_name} at {base}. Downloading: {download}.",
            account_name=link.account_name,
            base=endpoint.base,
            download=", ".join(link.download),
        )
    )
    if account.standing.notice:
        warn(tr(account.standing.notice))
    if not account.standing.writes:
        say(tr("This key may only read: notes and sessions come from the hub, and nothing goes to it."))
    elif load_receipt(state, link):
        say(tr("Notes and sessions sync both ways."))
    elif sys.stdin.isatty() and sys.stdout.isatty() and _sources(summary := ask("consent_summary")):
        say(tr("Notes sync both ways. Sessions are uploaded only with your consent.\n"))
        if not _ask_consent(state, link.endpoint, summary):
            say(tr("No session is uploaded. `mmwctl consent` asks again."))
    else:
        say(tr("Notes sync both ways. To upload this computer's sessions too, run `mmwctl consent`."))


def _ask_download(state: "StateFolder", endpoint: "Endpoint") -> tuple[str, ...]:
    from mmwd.sync.linking import check_key

    while True:
        chosen = tuple(
            click.prompt(tr("Download all, notes, or which projects (with commas)"), default="all").split(",")
        )
        if not (account := check_key(state, endpoint, chosen)).unknown:
            return chosen
        warn(_unknown_text(account))


def _unknown_text(account: "wire.Account") -> str:
    return tr(
        "The hub has no project called {unknown}. Its projects: {projects}.",
        unknown=", ".join(account.unknown),
        projects=", ".join(account.projects[:_LISTED_PROJECTS]) or tr("none yet"),
    )


def _sources(summary: Json) -> list[Json]:
    """The folders that hold sessions, and those of clients that are installed but have not been used yet."""
    from mmwd.install.hosts import all_hosts

    present = {host.name for host in all_hosts() if host.is_present()}
    installed = (each for each in summary["unused"] if os.path.isdir(each["folder"]) or each["client"] in present)
    return [*summary["sources"], *installed]


@click.command()
def consent() -> None:
    """Allow this computer's sessions to be uploaded. Only a person in a terminal can.

    \b
    mmwctl exclude ~/work/private    first leave out what must stay here
    mmwctl consent
    """
    require_terminal(tr("Consent must be given by a person in an interactive terminal. Run `mmwctl consent` in one."))
    state, summary = _state(), ask("consent_summary")
    if not summary["sources"]:
        places = "\n  ".join(summary["looked_in"])
        remark = tr("No Claude Code or Codex sessions found on this computer. Looked in:\n  {places}", places=places)
        if not _sources(summary):
            raise MmwdError(remark)
        say(remark)
    if not _ask_consent(state, _endpoint(state, is_new=False), summary):
        raise MmwdError(tr("No consent was given, and nothing was changed."))


def _ask_consent(state: "StateFolder", endpoint: "Endpoint", summary: Json) -> bool:
    from mmwd.sync import linking
    from mmwd.sync.link import identity

    account = linking.check_key(state, endpoint)
    say(
        tr(
            "This uploads your sessions, with secrets masked, to account {name} at {base}.\n\nClients:",
            name=account.name,
            base=endpoint.base,
        )
    )
    for source in (sources := _sources(summary)):
        say(
            tr(
                "  {title}: {sessions} in {folder}",
                title=source["title"],
                sessions=plural("session|sessions", source["sessions"]),
                folder=source["folder"],
            )
        )
    projects = list(summary["projects"].items())
    say(tr("Projects ({size} in all; `mmwctl exclude` leaves one out):", size=size(sum(summary["projects"].values()))))
    for project, project_size in projects[:_LISTED_PROJECTS]:
        say(f"  {size(project_size):>10}  {project or tr('(no folder)')}")
    if projects[_LISTED_PROJECTS:]:
        say(tr("  and {count} smaller ones, which `mmwctl sessions` shows", count=len(projects) - _LISTED_PROJECTS))
    others = [device.name for device in account.devices if device.id != identity(state).id and not device.revoked]
    say(
        tr(
            "Devices that receive them: {others}. Whoever runs the hub can read them too.",
            others=", ".join(others) or tr("none yet"),
        )
    )
    say(tr("New sessions and projects of these clients follow by themselves, until you run `mmwctl revoke`.\n"))
    if click.prompt(tr("Type yes to agree"), default="", show_default=False).strip().lower() != "yes":
        return False
    linking.give_consent(
        state, linking.login(state, endpoint, account), [(each["client"], each["folder"]) for each in sources]
    )
    reload_daemon()
    standing = account.standing
    if not standing.writes:
        say(
            tr(
                "Consent saved, but nothing is uploaded: {cause}",
                cause=tr(standing.notice) or tr("this key may only read."),
            )
        )
    elif (
        standing.max_bytes is not None and standing.used_bytes + sum(summary["projects"].values()) > standing.max_bytes
    ):
        free = size(max(0, standing.max_bytes - standing.used_bytes))
        say(
            tr(
                "Consent saved. The plan has {free} free, so what does not fit waits here. `mmwctl status` shows how "
                "much.",
                free=free,
            )
        )
    elif summary["projects"]:
        say(tr("Consent saved, and the upload has begun. `mmwctl status` shows how far it is."))
    else:
        say(tr("Consent saved. Sessions are uploaded as they are written."))
    return True


@click.command()
def revoke() -> None:
    """Withdraw consent: no more transcripts are uploaded. Works offline."""
    from mmwd.sync import linking
    from mmwd.sync.link import load_link

    state = _state()
    had_consent = linking.withdraw_consent(state)
    reload_daemon()
    if not had_consent:
        say(tr("There was no consent to withdraw. No transcripts are uploaded."))
        return
    link = load_link(state)
    if link and linking.notify(state, link):
        say(tr("Consent removed, and the hub knows. No more transcripts are uploaded."))
    else:
        say(
            tr(
                "Local consent removed; server not notified. Uploads have stopped; the hub hears of it on the "
                "next contact."
            )
        )
    say(tr("Notes and downloads go on until `mmwctl logout`. {offer_forget}", offer_forget=tr(OFFER_FORGET)))


@click.command()
def logout() -> None:
    """Remove the link, the key and consent. This computer keeps its copy."""
    from mmwd.sync import linking

    state = _state()
    link = linking.unlink(state)
    reload_daemon()
    if link is None:
        say(tr("This computer is not linked to a hub."))
        return
    if linking.notify(state, link, leave=True):
        say(tr("Logged out. Nothing more is sent or fetched."))
    else:
        say(tr("Logged out. Nothing more is sent or fetched. The hub was not notified, and still lists this device."))
    say(tr("{offer_forget} That needs a login.", offer_forget=tr(OFFER_FORGET)))


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def devices(context: click.Context, as_json: bool) -> None:
    """List the account's devices; or revoke one, or rename this one.

    \b
    mmwctl devices
    mmwctl devices rename work-laptop
    """
    if context.invoked_subcommand:
        return
    import msgspec

    from mmwd.sync import linking
    from mmwd.sync.link import identity

    state = _state()
    listed, own = linking.tell_hub(state, linking.require_link(state)).devices, identity(state).id
    if as_json:
        print_json({"devices": [msgspec.to_builtins(each) | {"is_this": each.id == own} for each in listed]})
        return
    rows = [
        (
            each.id,
            tr("{name} (this one)", name=each.name) if each.id == own else each.name,
            local_time(each.last_seen),
            each.key,
            (tr("revoked") if each.revoked else tr("uploads") if each.uploads else tr("receives only"))
            + tr(", has yet to erase what was forgotten") * (not each.has_erased)
            + tr(", keeps {count} forgotten that it holds only locally", count=each.spared) * bool(each.spared),
        )
        for each in listed
    ]
    print_table(("ID", tr("NAME"), tr("LAST SEEN"), tr("KEY"), tr("STATE")), rows)


@devices.command("revoke")
@click.argument("device")
def revoke_device(device: str) -> None:
    """Cut a device off from sync, by its name or id.

    \b
    mmwctl devices revoke old-laptop
    """
    from mmwd.sync import linking

    state = _state()
    linking.tell_hub(state, linking.require_link(state), revoke=device)
    say(
        tr(
            "Revoked. Its credential has ended, and it keeps its copy. If the account's key is written down there "
            "too, as in a client's config, revoke that with `mmw-hub key revoke`."
        )
    )


@devices.command()
@click.argument("name")
def rename(name: str) -> None:
    """Give this device another name.

    \b
    mmwctl devices rename work-laptop
    """
    from mmwd.sync.link import rename_device

    rename_device(_state(), name)
    reload_daemon()
    say(tr("This device is now {name}.", name=name.strip()))


COMMANDS = [login, consent, revoke, logout, devices]
