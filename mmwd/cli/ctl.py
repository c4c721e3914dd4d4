"""mmwctl. Heavy modules are imported inside the commands that need them, so that it starts quickly."""

import click

from mmwd import __version__
from mmwd.cli.commands import (
    account,
    erasing,
    excluding,
    exporting,
    finding,
    importing,
    notes,
    projects,
    resuming,
    sharing,
    work,
)
from mmwd.cli.commands.machine import repairing, service, setup, ui
from mmwd.cli.running import Program, run_command
from mmwd.texts import translatable


@click.group(
    cls=Program,
    sections={
        translatable("Find and read"): [*finding.COMMANDS, *work.COMMANDS, *ui.COMMANDS, *projects.COMMANDS],
        translatable("Notes"): notes.COMMANDS,
        translatable("Go on elsewhere"): [*resuming.COMMANDS, *exporting.COMMANDS, *importing.COMMANDS],
        translatable("Machines and teams"): [*account.COMMANDS, *sharing.COMMANDS],
        translatable("Privacy"): [*excluding.COMMANDS, *erasing.COMMANDS],
        translatable("Set up and look after"): [*setup.COMMANDS, *service.COMMANDS, *repairing.COMMANDS],
    },
    epilog="Exit codes: 0 done, 1 failed, 2 usage, 3 daemon not running.",
)
@click.version_option(__version__)
def mmwctl() -> None:
    """Search, read and look after the memory of your coding sessions.

    \b
    mmwctl sync                       read everything new
    mmwctl search why did CI fail     ask in plain words
    mmwctl show 9855c958              read a session
    """


def main() -> None:
    run_command(mmwctl)
