"""Commands about notes."""

import sys

import click

from mmwd.cli.client import ask
from mmwd.cli.commands.finding import echo_recalled, hit_text
from mmwd.cli.output import json_option, print_json, say
from mmwd.texts import plural, tr


@click.command()
@click.argument("text", nargs=-1, required=True)
@click.option("--workspace", default="default", help="A label for the note.")
@click.option("--fact-key", default="", help="Notes that share this and differ are a conflict.")
@click.option("--source-id", default="", help="Where it comes from, such as a file.")
@click.option("--source-hash", default="", help="That source's hash, for `validate`.")
@json_option
def remember(text: tuple[str, ...], as_json: bool, **fields: str) -> None:
    """Save a note; `-` reads it from stdin.

    \b
    mmwctl remember --fact-key db.engine We use PostgreSQL 16
    """
    content = sys.stdin.buffer.read().decode("utf-8-sig", "replace") if text == ("-",) else " ".join(text)
    saved = ask("remember", draft={"content": content, **fields})
    if as_json:
        print_json(saved)
        return
    say(tr("Saved note {id}.", id=saved["id"]))
    if saved["conflicts"]:
        say(tr("It is in conflict with these. `mmwctl notes settle ID` lets one stand.\n"))
        echo_recalled("\n\n".join(map(hit_text, saved["conflicts"])))


@click.group(invoke_without_command=True)
@click.option("--workspace", default="")
@click.option("--conflicts", is_flag=True, help="Only notes that disagree.")
@click.option("--all", "everything", is_flag=True, help="Hidden and overruled notes too.")
@json_option
@click.pass_context
def notes(context: click.Context, workspace: str, conflicts: bool, everything: bool, as_json: bool) -> None:
    """List notes, the newest first; or settle, hide or bring back one.

    \b
    mmwctl notes --conflicts
    mmwctl notes --all --workspace billing
    """
    if context.invoked_subcommand is None:
        answer = ask("notes", workspace=workspace, only_conflicts=conflicts, everything=everything)
        if as_json:
            print_json(answer)
        else:
            echo_recalled("\n\n".join(map(hit_text, answer["notes"])) or tr("No notes."))


@notes.command()
@click.argument("id")
def settle(id: str) -> None:
    """Let this note stand for its fact. The others are kept as earlier versions.

    \b
    mmwctl notes settle n-3f9a1c
    """
    say(
        tr(
            "It stands, over {notes}.",
            notes=plural("other note|other notes", len(ask("settle_note", id=id)["overruled"])),
        )
    )


@notes.command()
@click.argument("id", default="")
@click.option("--source-id", default="", help="Hide every note from this source.")
def hide(id: str, source_id: str) -> None:
    """Hide a note, as a model's `forget` does. It is erased after 30 days.

    \b
    mmwctl notes hide n-3f9a1c
    mmwctl notes hide --source-id docs/db.md
    """
    if bool(id) == bool(source_id):
        raise click.UsageError(tr("Give either a note's id or --source-id."))
    say(
        tr(
            "Hid {notes}.",
            notes=plural("note|notes", len(ask("hide_note", id=id, source_id=source_id, hidden=True)["notes"])),
        )
    )


@notes.command()
@click.argument("id")
def unhide(id: str) -> None:
    """Bring back a hidden note. `mmwctl notes --all` lists them.

    \b
    mmwctl notes unhide n-3f9a1c
    """
    say(tr("Note {notes} is back.", notes=ask("hide_note", id=id, source_id="", hidden=False)["notes"][0]))


@click.command()
@click.argument("source_id")
@click.argument("current_hash")
@json_option
def validate(source_id: str, current_hash: str, as_json: bool) -> None:
    """Mark the notes from a source stale if its hash has changed.

    \b
    mmwctl validate docs/db.md "$(git hash-object docs/db.md)"
    """
    counts = ask("validate", source_id=source_id, current_hash=current_hash)
    if as_json:
        print_json(counts)
    else:
        say(
            tr(
                "Checked {notes}: {stale} stale, {conflicts} in conflict.",
                notes=plural("note|notes", counts["checked"]),
                stale=counts["stale"],
                conflicts=counts["conflicts"],
            )
        )


COMMANDS = [remember, notes, validate]
