"""mmwd: the daemon, in the foreground."""

import click

from mmwd import __version__
from mmwd.cli.running import run_command


@click.command()
@click.version_option(__version__)
def command() -> None:
    """Run the mmwd daemon in the foreground.

    It keeps its state in MMW_AGENT_HOME (default ~/.mmw). `mmwctl logs` shows its log.
    """
    from mmwd.daemon.startup import run

    run()


def main() -> None:
    run_command(command)
