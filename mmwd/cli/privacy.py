"""Commands that leave things out, and take things back."""

import shlex
import sys

import click

from mmwd.cli.account import OFFER_FORGET
from mmwd.cli.client import ask, reload_daemon
from mmwd.cli.output import Json, counted, json_option, print_json, print_table, require_terminal, say
from mmwd.errors import MmwdError


@click.command()
@click.argument("path", required=False, type=click.Path(file_okay=False, resolve_path=True))
@click.option("--local", is_flag=True, help="Keep and search it here, but never upload it.")
@click.option("--undo", is_flag=True, help="Take it in again.")
@json_option
def exclude(path: str | None, local: bool, undo: bool, as_json: bool) -> None:
    """Leave out the sessions that work in a folder or below it. With no folder, list such folders."""
    from mmwd.capture.exclusion import load_exclusions, set_exclusion
    from mmwd.paths import StateFolder

    file = StateFolder().exclusions
    if path is None:
        listed = load_exclusions(file)
        (
            print_json({"folders": listed})
            if as_json
            else print_table(("HOW", "FOLDER"), [(how, each) for each, how in listed.items()])
        )
        return
    set_exclusion(file, path, None if undo else "local" if local else "excluded")
    reload_daemon()
    if undo:
        say(f"{path} is taken in again.")
    else:
        say(
            f"From now on, sessions in {path} are "
            f"{'kept here but not uploaded' if local else 'neither kept nor uploaded'}."
        )
        say(f"{OFFER_FORGET} For this project: mmwctl forget --project {shlex.quote(path)}")


def _say_spread(answer: Json) -> None:
    if answer["hub"] == "confirmed":
        say("The hub has done the same.")
    elif answer["hub"] == "pending":
        say("The hub has not confirmed yet; it is told on the next contact.")
    if answer["devices_to_confirm"]:
        say(f"Yet to confirm: {', '.join(answer['devices_to_confirm'])}. `mmwctl devices` shows when they have.")
    say("The clients' own files are not changed.")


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
        raise click.UsageError("Give either an id, or --project, --before or both.")
    which: Json = {"id": id.strip(), "project": project.strip(), "before": before.strip()}
    if not yes:
        doomed = ask("forget", **which, is_confirmed=False)
        require_terminal("Forgetting cannot be undone, so it asks first. Run it in a terminal, or add --yes.")
        say(f"This erases {_amount(doomed)}{'' if id else ', and any like them on other devices'}, for good.")
        for session, title in zip(doomed["sessions"], doomed["titles"], strict=False):
            say(f"  {session}  {title}")
        if not click.confirm("Go on?"):
            raise MmwdError("Nothing was forgotten.")
    answer = ask("forget", **which, is_confirmed=True)
    if as_json:
        print_json(answer)
    else:
        say(f"Erased {_amount(answer)}.")
        _say_spread(answer)


def _amount(answer: Json) -> str:
    where = f" of {answer['project']}" if answer["project"] else ""
    return f"{counted(len(answer['sessions']), 'session')} and {counted(len(answer['notes']), 'note')}{where}"


@click.command()
@json_option
def redact(as_json: bool) -> None:
    """Mask a secret that was missed, in every copy and from now on.

    It is read from a prompt or from stdin, so that it stays out of your shell's history.
    """
    if sys.stdin.isatty():
        secret = click.prompt("The secret", hide_input=True)
    else:
        secret = sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    answer = ask("redact", secret=secret)
    if as_json:
        print_json(answer)
    else:
        say(f"Masked it in {counted(answer['places'], 'place')}, and will from now on. Rotate it all the same.")
        _say_spread(answer)


COMMANDS = [exclude, forget, redact]
