"""Commands that check, mend and back up the archive."""

import os

import click

from mmwd.cli.client import ask
from mmwd.cli.output import json_option, print_json, say, say_losses
from mmwd.errors import MmwdError
from mmwd.texts import plural, size, tr


@click.command()
@click.option("--repair", is_flag=True, help="Mend what is damaged from the clients' files and the hub.")
@json_option
def verify(repair: bool, as_json: bool) -> None:
    """Check every byte of the archive against its hash.

    \b
    mmwctl verify
    mmwctl verify --repair    mend it, and say what is lost
    """
    report = ask("verify", repair=repair)
    if as_json:
        print_json(report)
    else:
        for fault in report["found" if repair else "faults"]:
            say(": ".join(filter(None, [f"{fault['session']} {fault['file']}".strip(), fault["fault"]])))
        files, faults = (
            plural("file|files", report["files"]),
            plural("fault|faults", len(report["found" if repair else "faults"])),
        )
        say(tr("Checked {files}, {bytes}: {faults}.", files=files, bytes=size(report["bytes"]), faults=faults))
        if repair and report["mended_bytes"]:
            say(tr("Mended {bytes}.", bytes=size(report["mended_bytes"])))
        say_losses(report["lost"])
        if repair and not (report["lost"] or report["faults"]):
            say(tr("Nothing is lost."))
        elif repair and report["lost"]:
            say(tr("If you have a backup, or the files on another disk, `mmwctl import` fills these gaps."))
    if repair and report["hub_error"]:
        raise MmwdError(
            tr(
                "The hub may have the rest, but could not be asked: {error} Then run this again.",
                error=report["hub_error"],
            )
        )
    if report["faults"]:
        raise MmwdError(tr("The archive is damaged. Run `mmwctl verify --repair`."))


@click.command()
@click.argument("file", type=click.Path(dir_okay=False))
@json_option
def backup(file: str, as_json: bool) -> None:
    """Copy the sessions, notes, erasures and exclusions to a new file, which `mmwctl import` reads.

    \b
    mmwctl backup ~/backups/mmwd-monday.db
    """
    report = ask("backup", path=os.path.abspath(file))
    if as_json:
        print_json(report)
        return
    say(
        tr(
            "Wrote {file} ({size}). Keep it private: forgetting does not reach it.",
            file=file,
            size=size(report["bytes"]),
        )
    )
    say_losses(report["lost"])


COMMANDS = [verify, backup]
