"""Commands that leave things out, and take things back."""

import shlex
import sys

import click

from mmwd.cli.client import ask, reload_daemon
from mmwd.cli.commands.account import OFFER_FORGET
from mmwd.cli.output import Json, json_option, print_json, print_table, require_terminal, say
from mmwd.errors import MmwdError
from mmwd.texts import plural, tr


@click.command()
@click.argument("path", required=False, type=click.Path(file_okay=False, resolve_path=True))
@click.option("--local", is_flag=True, help="Keep and search it here, but never upload it.")
@click.option("--undo", is_flag=True, help="Take it in again.")
@json_option
def exclude(path: str | None, local: bool, undo: bool, as_json: bool) -> None:
    """Leave out the sessions that work in a folder or below it. With no folder, list such folders.

    \b
    mmwctl exclude ~/work/private
    mmwctl exclude ~/work/client --local
    mmwctl exclude ~/work/private --undo
    """
    from mmwd.capture.exclusion import load_exclusions, set_exclusion
    from mmwd.paths import StateFolder

    file = StateFolder().exclusions
    if path is None:
        listed = load_exclusions(file)
        (
            print_json({"folders": listed})
            if as_json
            else print_table((tr("HOW"), tr("FOLDER")), [(how, each) for each, how in listed.items()])
        )
        return
    set_exclusion(file, path, None if undo else "local" if local else "excluded")
    reload_daemon()
    if undo:
        say(tr("{path} is taken in again.", path=path))
    else:
        if local:
            say(tr("From now on, sessions in {path} are kept here but not uploaded.", path=path))
        else:
            say(tr("From now on, sessions in {path} are neither kept nor uploaded.", path=path))
        say(
            tr(
                "{offer_forget} For this project: mmwctl forget --project {path}",
                offer_forget=tr(OFFER_FORGET),
                path=shlex.quote(path),
            )
        )


def _say_spread(answer: Json) -> None:
    if answer["hub"] == "confirmed":
        say(tr("The hub has done the same."))
    elif answer["hub"] == "pending":
        say(tr("The hub has not confirmed yet; it is told on the next contact."))
    elif answer["hub"] == "unaware":
        say(
            tr(
                "It is masked only on this device: others learn of a secret from a place that the hub holds too, and "
                "none was found here. Run `mmwctl redact` on each device that may hold it, or fetch every session "
                "with `mmwctl login --download all`."
            )
        )
    if answer["devices_to_confirm"]:
        say(
            tr(
                "Yet to confirm: {devices_to_confirm}. `mmwctl devices` shows when they have.",
                devices_to_confirm=", ".join(answer["devices_to_confirm"]),
            )
        )
    say(tr("The clients' own files are not changed."))


@click.command()
@click.argument("id", default="")
@click.option("--project", default="", help="Every session and note of a project, by its name or folder.")
@click.option("--before", default="", help="Every session that ended before this day.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@json_option
def forget(id: str, project: str, before: str, yes: bool, as_json: bool) -> None:
    """Erase a session or a note for good: here, on the hub and on every device.

    \b
    mmwctl forget 9855c958
    mmwctl forget --project shop --before 2026-01-01
    """
    if bool(id.strip()) == bool(project.strip() or before.strip()):
        raise click.UsageError(tr("Give either an id, or --project, --before or both."))
    which: Json = {"id": id.strip(), "project": project.strip(), "before": before.strip()}
    if not yes:
        doomed = ask("forget", **which, is_confirmed=False)
        require_terminal(tr("Forgetting cannot be undone, so it asks first. Run it in a terminal, or add --yes."))
        if id:
            say(tr("This erases {amount}, for good.", amount=_amount(doomed)))
        else:
            say(tr("This erases {amount}, and any like them on other devices, for good.", amount=_amount(doomed)))
        for session, title in zip(doomed["sessions"], doomed["titles"], strict=False):
            say(f"  {session}  {title}")
        if not click.confirm(tr("Go on?")):
            raise MmwdError(tr("Nothing was forgotten."))
    answer = ask("forget", **which, is_confirmed=True)
    if as_json:
        print_json(answer)
    else:
        say(tr("Erased {amount}.", amount=_amount(answer)))
        _say_spread(answer)


def _amount(answer: Json) -> str:
    sessions, notes = plural("session|sessions", len(answer["sessions"])), plural("note|notes", len(answer["notes"]))
    return (
        tr("{sessions} and {notes} of {project}", sessions=sessions, notes=notes, project=answer["project"])
        if answer["project"]
        else tr("{sessions} and {notes}", sessions=sessions, notes=notes)
    )


@click.command()
@json_option
def redact(as_json: bool) -> None:
    """Mask a secret that was missed, in every copy and from now on.

    It is read from a prompt or from stdin, so that it stays out of your shell's history.

    \b
    mmwctl redact
    mmwctl redact < leaked-token.txt
    """
    if sys.stdin.isatty():
        secret = click.prompt(tr("The secret"), hide_input=True)
    else:
        secret = sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    answer = ask("redact", secret=secret)
    if as_json:
        print_json(answer)
    else:
        say(
            tr(
                "Masked it in {places}, and will from now on. Rotate it all the same.",
                places=plural("place|places", answer["places"]),
            )
        )
        _say_spread(answer)


COMMANDS = [exclude, forget, redact]
