"""Commands for going on with earlier work."""

import json
import sys

import click

from mmwd.cli.client import ask
from mmwd.cli.commands.finding import branch_option
from mmwd.cli.output import json_option, print_json, say, warn
from mmwd.texts import plural, tr


@click.command()
@click.argument("id")
@click.option(
    "--cwd", type=click.Path(exists=True, file_okay=False, resolve_path=True), help="The checkout to resume in."
)
@branch_option
@json_option
def restore(id: str, cwd: str | None, branch: int | None, as_json: bool) -> None:
    """Put a session where its client looks for it, and print the command that resumes it.

    \b
    mmwctl restore 9855c958
    mmwctl restore 9855c958 --cwd ~/work/shop    in another checkout
    """
    restored = ask("restore", id=id, folder=cwd or "", branch=branch)
    if as_json:
        print_json(restored)
        return
    say(
        tr(
            "Restored {files} of session {session}, from {device}.",
            files=plural("file|files", len(restored["files"])),
            session=restored["session"],
            device=restored["device"],
        )
    )
    for remark in restored["remarks"]:
        warn(remark)
    say(tr("Resume it with:\n\n  {command}", command=restored["command"]))


@click.command()
@click.option("--tokens", default=500, type=click.IntRange(100, 5000), show_default=True)
@click.option("--hook", "as_hook", is_flag=True, help="Speak a client's SessionStart hook protocol.")
@json_option
def brief(tokens: int, as_hook: bool, as_json: bool) -> None:
    """Print what a new session in this project is told: its notes and its latest work.

    \b
    mmwctl brief --tokens 1000
    """
    try:
        event = dict(json.load(sys.stdin.buffer)) if as_hook else {}
    except (ValueError, TypeError) as error:
        raise click.UsageError(tr("--hook wants the client's event, as a JSON object on stdin.")) from error
    answer = ask("brief", folder=str(event.get("cwd", "")), session=str(event.get("session_id", "")), tokens=tokens)
    if as_hook:
        context = {"hookEventName": "SessionStart", "additionalContext": answer["text"]}
        print_json({"hookSpecificOutput": context} if answer["text"] else {})
    elif as_json:
        print_json(answer)
    else:
        say(answer["text"] or tr("Nothing is known of this project yet."))


@click.command()
@click.argument("switch", type=click.Choice(["on", "off"], case_sensitive=False))
def hook(switch: str) -> None:
    """Have each new session begin with `mmwctl brief`, or stop that.

    \b
    mmwctl hook on
    """
    from mmwd.install.hooks import set_hooks

    for remark in set_hooks(is_on=switch == "on"):
        say(remark)


COMMANDS = [restore, brief, hook]
