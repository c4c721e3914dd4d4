"""Commands about the hub: linking, consent and devices."""

import os
import sys
from typing import TYPE_CHECKING

import click

from mmwd.cli.client import ask, reload_daemon
from mmwd.cli.output import counted, json_option, local_time, print_json, print_table, require_terminal, say, size, warn
from mmwd.errors import MmwdError

if TYPE_CHECKING:
    from mmwd.paths import StateFolder
    from mmwd.sync.endpoint import Endpoint

OFFER_FORGET = "What the hub and other devices already hold stays there; `mmwctl forget` erases it everywhere."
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
        given["MMW_ENDPOINT"] = click.prompt("The hub's address")
    if given.get("MMW_ENDPOINT") and "MMW_API_KEY" not in given and not is_stored and sys.stdin.isatty():
        given["MMW_API_KEY"] = click.prompt("Your key", hide_input=True)
    if endpoint := current_endpoint(state, given):
        return endpoint
    raise MmwdError("There is no hub to link to. Set MMW_ENDPOINT and MMW_API_KEY, or run this in a terminal.")


@click.command()
@click.option("--download", multiple=True, metavar="all|notes|PROJECT", help="What to fetch; repeat it for projects.")
@click.option("--name", default="", help="What to call this device. Default: its host name.")
def login(download: tuple[str, ...], name: str) -> None:
    """Link this computer to an account on a hub. No transcript is uploaded before `consent`.

    \b
    MMW_ENDPOINT=https://hub.example.com MMW_API_KEY=mmw_... mmwctl login --download all
    """
    from mmwd.sync import linking

    state = _state()
    endpoint = _endpoint(state, is_new=True)
    account = linking.check_key(state, endpoint)
    if not download and sys.stdin.isatty():
        say(f"Account {account.name} holds {size(account.standing.used_bytes)} of sessions.")
        download = tuple(click.prompt("Download all, notes, or which projects (with commas)", default="all").split(","))
    link = linking.login(state, endpoint, account, download, name)
    reload_daemon()
    say(f"Linked to account {link.account_name} at {endpoint.base}. Downloading: {', '.join(link.download)}.")
    if account.standing.notice:
        warn(account.standing.notice)
    say("Notes sync both ways. To upload this computer's sessions too, run `mmwctl consent`.")


@click.command()
def consent() -> None:
    """Allow this computer's sessions to be uploaded. Only a person in a terminal can."""
    require_terminal("Consent must be given by a person in an interactive terminal. Run `mmwctl consent` in one.")
    from mmwd.sync import linking
    from mmwd.sync.link import identity

    state, summary = _state(), ask("consent_summary")
    if not summary["sources"]:
        places = "\n  ".join(summary["looked_in"])
        raise MmwdError(f"No Claude Code or Codex sessions found on this computer. Looked in:\n  {places}")
    endpoint = _endpoint(state, is_new=False)
    account = linking.check_key(state, endpoint)
    say(f"This uploads your sessions, with secrets masked, to account {account.name} at {endpoint.base}.\n\nClients:")
    for source in summary["sources"]:
        say(f"  {source['title']}: {counted(source['sessions'], 'session')} in {source['folder']}")
    projects = list(summary["projects"].items())
    say(f"Projects ({size(sum(summary['projects'].values()))} in all; `mmwctl exclude` leaves one out):")
    for project, project_size in projects[:_LISTED_PROJECTS]:
        say(f"  {size(project_size):>10}  {project or '(no folder)'}")
    if projects[_LISTED_PROJECTS:]:
        say(f"  and {len(projects) - _LISTED_PROJECTS} smaller ones, which `mmwctl sessions` shows")
    others = [device.name for device in account.devices if device.id != identity(state).id and not device.revoked]
    say(f"Devices that receive them: {', '.join(others) or 'none yet'}. Whoever runs the hub can read them too.")
    say("New sessions and projects of these clients follow by themselves, until you run `mmwctl revoke`.\n")
    if click.prompt("Type yes to agree", default="", show_default=False).strip().lower() != "yes":
        raise MmwdError("No consent was given, and nothing was changed.")
    link = linking.login(state, endpoint, account)
    linking.give_consent(state, link, [(source["client"], source["folder"]) for source in summary["sources"]])
    reload_daemon()
    say("Consent saved, and the upload has begun. `mmwctl status` shows how far it is.")


@click.command()
def revoke() -> None:
    """Withdraw consent: no more transcripts are uploaded. Works offline."""
    from mmwd.sync import linking
    from mmwd.sync.link import load_link

    state = _state()
    had_consent = linking.withdraw_consent(state)
    reload_daemon()
    if not had_consent:
        say("There was no consent to withdraw. No transcripts are uploaded.")
        return
    link = load_link(state)
    if link and linking.notify(state, link):
        say("Consent removed, and the hub knows. No more transcripts are uploaded.")
    else:
        say(
            "Local consent removed; server not notified. Uploads have stopped; the hub hears of it on the next contact."
        )
    say(f"Notes and downloads go on until `mmwctl logout`. {OFFER_FORGET}")


@click.command()
def logout() -> None:
    """Remove the link, the key and consent. This computer keeps its copy."""
    from mmwd.sync import linking

    state = _state()
    link = linking.unlink(state)
    reload_daemon()
    if link is None:
        say("This computer is not linked to a hub.")
        return
    heard = "" if linking.notify(state, link, leave=True) else " The hub was not notified, and still lists this device."
    say(f"Logged out. Nothing more is sent or fetched.{heard}\n{OFFER_FORGET} That needs a login.")


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def devices(context: click.Context, as_json: bool) -> None:
    """List the account's devices; or revoke one, or rename this one."""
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
            each.name + " (this one)" * (each.id == own),
            local_time(each.last_seen),
            each.key,
            ("revoked" if each.revoked else "uploads" if each.uploads else "receives only")
            + ", has erasures to hear of" * (not each.has_erased),
        )
        for each in listed
    ]
    print_table(("ID", "NAME", "LAST SEEN", "KEY", "STATE"), rows)


@devices.command("revoke")
@click.argument("device")
def revoke_device(device: str) -> None:
    """Cut a device off from sync, by its name or id."""
    from mmwd.sync import linking

    state = _state()
    linking.tell_hub(state, linking.require_link(state), revoke=device)
    say("Revoked. It keeps its copy and its key: if it was lost, revoke the key too, with `mmw-hub key revoke`.")


@devices.command()
@click.argument("name")
def rename(name: str) -> None:
    """Give this device another name."""
    from mmwd.sync.link import rename_device

    rename_device(_state(), name)
    reload_daemon()
    say(f"This device is now {name.strip()}.")


COMMANDS = [login, consent, revoke, logout, devices]
