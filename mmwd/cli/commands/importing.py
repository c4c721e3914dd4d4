"""The command that takes in sessions from an old machine, a backup or a data export."""

import os

import click

from mmwd.cli.client import ask
from mmwd.cli.output import json_option, print_json, say, say_losses, warn
from mmwd.errors import MmwdError, UsageError
from mmwd.texts import plural, tr


def _is_backup(path: str) -> bool:
    """A database begins with a NUL among its first bytes, also when they have been wiped."""
    if not os.path.isfile(path) or path.lower().endswith((".jsonl", ".json", ".zst", ".zip", ".vscdb")):
        return False
    with open(path, "rb") as file:
        head = file.read(100)
    return b"\0" in head and not head.startswith(b"PK")


@click.command("import")
@click.argument("path", type=click.Path(exists=True))
@click.option("--client", default="", help="Whose folder it is, if its name does not say.")
@json_option
def import_sessions(path: str, client: str, as_json: bool) -> None:
    """Read sessions once from a home folder, a client's folder, a transcript, a data export or a backup.

    \b
    mmwctl import /mnt/old-laptop/home/me
    mmwctl import claude-backup --client claude
    mmwctl import session.jsonl
    mmwctl import ~/Downloads/chatgpt-export.zip
    mmwctl import mmwd-monday.db
    """
    if click.format_filename(real := os.path.realpath(path)) != real:
        raise UsageError(tr("That path is not UTF-8. Rename it, or move it elsewhere."))
    if _is_backup(path):
        report = ask("import_backup", path=real)
    else:
        report = ask("import_sessions", path=os.path.abspath(path), client=client.strip())
    if as_json:
        print_json(report)
    else:
        say(tr("The memory now holds {sessions} from there.", sessions=plural("session|sessions", report["sessions"])))
        if report.get("notes"):
            say(tr("It also holds {notes} from there.", notes=plural("note|notes", report["notes"])))
        say_losses(report.get("lost", []))
        if report["excluded"] or report["forgotten"]:
            say(
                tr(
                    "Left out: {excluded} in excluded projects, {forgotten} forgotten.",
                    excluded=report["excluded"],
                    forgotten=report["forgotten"],
                )
            )
        if report["needs_consent"]:
            say(tr("They stay on this computer until you run `mmwctl consent`."))
        for file, reason in report["unreadable"].items():
            warn(tr("Cannot read {path}: {reason}", path=file, reason=reason))
    if report["unreadable"]:
        raise MmwdError(tr("Not everything could be done. Mend what is named above, and run this again."))


COMMANDS = [import_sessions]
