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
from mmwd.cli.running import run_command


@click.group(
    commands=[
        *finding.COMMANDS,
        *work.COMMANDS,
        *resuming.COMMANDS,
        *exporting.COMMANDS,
        *importing.COMMANDS,
        *notes.COMMANDS,
        *projects.COMMANDS,
        *account.COMMANDS,
        *sharing.COMMANDS,
        *excluding.COMMANDS,
        *erasing.COMMANDS,
        *service.COMMANDS,
        *repairing.COMMANDS,
        *setup.COMMANDS,
        *ui.COMMANDS,
    ],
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
