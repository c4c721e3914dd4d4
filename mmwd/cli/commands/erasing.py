"""Commands that take things back."""

import sys

import click

from mmwd.cli.client import ask
from mmwd.cli.commands.finding import echo_recalled
from mmwd.cli.output import Json, json_option, local_time, print_json, print_table, require_terminal, safe, say, warn
from mmwd.errors import MmwdError
from mmwd.texts import plural, tr


def _say_spread(answer: Json) -> None:
    if answer["hub"] == "confirmed":
        say(tr("The hub has done the same."))
    elif answer["hub"] == "erasing":
        say(tr("The hub has hidden it, and is still erasing its bytes."))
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
    if kept := answer["devices_out_of_reach"]:
        warn(tr("These devices are revoked or logged out, and keep their copies: {devices}.", devices=", ".join(kept)))
    say(tr("The clients' own files are not changed."))


def _list(answer: Json) -> None:
    listed = answer["listed"]
    parts = (
        ("", [*listed["sessions"], *listed["notes"]]),
        (tr("These forks lose what they copied:"), listed["blanked"]),
        (tr("These hold some of the same messages, may have had them first, and keep them:"), listed["other_holders"]),
    )
    for heading, rows in (each for each in parts if each[1]):
        lines = [
            "  ".join(["", each["id"], local_time(each["when"]), each["project"], " ".join(each["title"].split())])
            + "".join(f"\n    {name}" for name in each["files"])
            for each in rows
        ]
        echo_recalled(safe("\n".join([*filter(None, [heading]), *lines])))
    if not answer["hub_was_asked"]:
        warn(tr("The hub could not be asked, so what only it holds of these is not listed."))


@click.command()
@click.argument("ids", nargs=-1)
@click.option(
    "--project", default="", help="Every session and note of a project or a folder, as `exclude` covers them."
)
@click.option("--before", default="", help="Every session that ended before this day.")
@click.option("--dry-run", is_flag=True, help="List everything that would go, and erase nothing.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@json_option
def forget(ids: tuple[str, ...], project: str, before: str, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Erase sessions or notes for good: here, on the hub and on every device.

    \b
    mmwctl forget 9855c958 n-3f9a1c
    mmwctl forget --project shop --before 2026-01-01 --dry-run
    """
    named = [each.strip() for each in ids if each.strip()]
    if bool(named) == bool(project.strip() or before.strip()):
        raise click.UsageError(tr("Give either ids, or --project, --before or both."))
    which: Json = {"ids": named, "project": project.strip(), "before": before.strip()}
    if dry_run or not yes:
        doomed = ask("forget", **which, is_confirmed=False)
        if dry_run and as_json:
            print_json(doomed)
            return
        if not dry_run:
            require_terminal(tr("Forgetting cannot be undone, so it asks first. Run it in a terminal, or add --yes."))
        say(tr("This erases {amount}, for good.", amount=_amount(doomed)))
        _list(doomed)
        if not named:
            say(tr("Other devices also erase any like them that they have yet to upload."))
        if dry_run:
            say(tr("This was a dry run, so nothing was changed."))
            return
        if not click.confirm(tr("Go on?")):
            raise MmwdError(tr("Nothing was forgotten."))
        which["agreed"] = {name: doomed[name] for name in ("sessions", "notes", "issued")}
    answer = ask("forget", **which, is_confirmed=True)
    if as_json:
        print_json(answer)
        return
    say(tr("Erased {amount}.", amount=_amount(answer)))
    if yes:
        _list(answer)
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


@click.command()
@click.option("--project", default="", help="A project's name, or its folder.")
@json_option
def secrets(project: str, as_json: bool) -> None:
    """List the secrets that were masked, so that you can rotate them. It never shows a value.

    \b
    mmwctl secrets
    mmwctl show m412.7    the place of one
    """
    answer = ask("secrets", project=project.strip())
    if as_json:
        print_json(answer)
        return
    rows = [
        (
            each["kind"],
            local_time(each["last"]),
            str(each["times"]),
            each["places"][0]["id"],
            ", ".join(each["projects"]),
        )
        for each in answer["secrets"]
    ]
    if rows:
        print_table((tr("KIND"), tr("LAST SEEN"), tr("TIMES"), tr("PLACE"), tr("PROJECT")), rows)
        say(
            tr(
                "The model's provider and the clients' own files have these, so rotate them. `mmwctl show PLACE` "
                "opens one."
            )
        )
    else:
        say(tr("No secrets were found."))
    if remark := answer.get("incomplete"):
        warn(remark)


COMMANDS = [forget, redact, secrets]
