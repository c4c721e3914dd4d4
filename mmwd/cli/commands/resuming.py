"""Commands for going on with earlier work."""

import os
import sys
import time

import click

from mmwd.cli.client import ask
from mmwd.cli.commands.exporting import warn_of_losses
from mmwd.cli.commands.finding import branch_option
from mmwd.cli.output import (
    Json,
    is_read_by_model,
    json_option,
    local_time,
    print_json,
    print_table,
    recalled,
    say,
    warn,
)
from mmwd.errors import MmwdError, UsageError
from mmwd.texts import plural, tr
from mmwd.work_words import ENDINGS

_READING_S = 3  # A client may clear the screen.

_in_option = click.option("--in", "client", default="", metavar="CLIENT", help="Go on in another client, with a copy.")
_cwd_option = click.option(
    "--cwd", type=click.Path(exists=True, file_okay=False, resolve_path=True), help="The checkout to resume in."
)


def _report(restored: Json) -> None:
    if restored["copy_of"]:
        say(
            tr(
                "Copied session {source}, from {device}, into {client} as session {session}.",
                source=restored["copy_of"],
                device=restored["device"],
                client=restored["client"],
                session=restored["session"],
            )
        )
    else:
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
    warn_of_losses(restored["losses"])


def _say_command(restored: Json) -> None:
    if restored["command"]:
        say(tr("Resume it with:\n\n  {command}", command=restored["command"]))
    else:
        say(tr("Choose it in that client's own list of sessions."))


@click.command()
@click.argument("id")
@_in_option
@_cwd_option
@branch_option
@json_option
def restore(id: str, client: str, cwd: str | None, branch: int | None, as_json: bool) -> None:
    """Put a session where its client looks for it, and print the command that resumes it.

    \b
    mmwctl restore 9855c958
    mmwctl restore 9855c958 --cwd ~/work/shop    in another checkout
    mmwctl restore 9855c958 --in codex           as a new session of another client
    """
    restored = ask("restore", id=id, folder=cwd or "", branch=branch, client=client)
    if as_json:
        print_json(restored)
        return
    _report(restored)
    _say_command(restored)


def _choose(sessions: list[Json]) -> Json:
    rows = [
        (
            number,
            each["short_id"],
            local_time(each["updated"]),
            each["client"],
            each["author"] or each["devices"][-1],
            each["project"].rpartition("/")[2][:20],
            each["git_branch"][:24],
            tr(ENDINGS[each["ending"]]) if each["ending"] else "",
            each["title"],
        )
        for number, each in enumerate(sessions, 1)
    ]
    heads = (
        "#",
        "ID",
        tr("UPDATED"),
        tr("CLIENT"),
        tr("FROM"),
        tr("PROJECT"),
        tr("BRANCH"),
        tr("OUTCOME"),
        tr("TITLE"),
    )
    print_table(heads, rows, lambda text: click.echo(recalled(text)))
    try:
        number: int = click.prompt(tr("Which one?"), type=click.IntRange(1, len(sessions)), default=1)
    except click.Abort:
        if sys.stdin.isatty():
            raise
        raise UsageError(tr("There is no terminal to ask in. Run this again with one of those ids.")) from None
    return sessions[number - 1]


def _start(restored: Json) -> None:
    """The client takes this process's place, and so its terminal and its exit code."""
    import shutil

    from mmwd.clients import CLIENTS

    client, command = CLIENTS[restored["client"]], restored["command"]
    if (program := next((each.program for each in client.setups()), "")) and not shutil.which(program):
        raise MmwdError(
            tr(
                "{program} is not on the PATH. Install it, and then run:\n\n  {command}",
                program=program,
                command=command,
            )
        )
    say(tr("Starting {title} in {folder}.", title=client.title, folder=restored["folder"]))
    if (restored["remarks"] or restored["losses"]) and sys.stdout.isatty():
        time.sleep(_READING_S)
    os.chdir(restored["folder"])
    os.execv("/bin/sh", ["sh", "-c", command])


@click.command()
@click.argument("words", nargs=-1, metavar="[ID|WORDS]")
@_in_option
@_cwd_option
@branch_option
@json_option
def resume(words: tuple[str, ...], client: str, cwd: str | None, branch: int | None, as_json: bool) -> None:
    """Go on with a session from any machine: choose it, restore it, and start its client.

    With --json no client is started: it prints the choices, or what it has restored.

    \b
    mmwctl resume                       choose among this project's latest
    mmwctl resume rounding in the cart  find it by words
    mmwctl resume 9855c958 --in codex   in another client
    """
    offer = ask("resumable", words=" ".join(words), folder=cwd or "", client=client)
    for remark in offer["remarks"]:
        warn(remark)
    if as_json and not offer["is_certain"]:
        print_json({"sessions": offer["sessions"]})
        return
    chosen = offer["sessions"][0] if offer["is_certain"] else _choose(offer["sessions"])
    id = ":".join(filter(None, [chosen["author"], chosen["session"]]))
    restored = ask("restore", id=id, folder=cwd or "", branch=branch, client=client)
    if as_json:
        print_json(restored)
        return
    _report(restored)
    if restored["command"] and not is_read_by_model():
        _start(restored)
    _say_command(restored)


@click.command()
@click.option("--tokens", default=500, type=click.IntRange(100, 5000), show_default=True)
@click.option("--hook", "as_hook", is_flag=True, help="Speak a client's SessionStart hook protocol.")
@json_option
def brief(tokens: int, as_hook: bool, as_json: bool) -> None:
    """Print what a new session in this project is told: its notes and its latest work.

    \b
    mmwctl brief --tokens 1000
    """
    if as_hook:
        from mmwd.hooks import relay

        relay.main(["", "start"])
    answer = ask("brief", folder="", session="", tokens=tokens)
    if as_json:
        print_json(answer)
    else:
        say(answer["text"] or tr("Nothing is known of this project yet."))


@click.command()
@click.argument("switch", type=click.Choice(["on", "off"], case_sensitive=False))
def hook(switch: str) -> None:
    """Have clients tell the model of recent work, lost context and known fixes, or stop that.

    \b
    mmwctl hook on
    """
    from mmwd.install.hooks import set_hooks

    for remark in set_hooks(is_on=switch == "on"):
        say(remark)


COMMANDS = [resume, restore, brief, hook]
