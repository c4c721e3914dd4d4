"""mmwd: the daemon, in the foreground."""

import click

from mmwd import __version__
from mmwd.cli.running import run_command


@click.command()
@click.version_option(__version__)
@click.option("--unless-running", is_flag=True, help="Exit with 0 if a daemon is running already.")
def command(unless_running: bool) -> None:
    """Run the mmwd daemon in the foreground.

    It keeps its state in MMW_AGENT_HOME (default ~/.mmw). `mmwctl logs` shows its log.
    """
    from mmwd.daemon.startup import AlreadyRunningError, run

    try:
        run()
    except AlreadyRunningError:
        if not unless_running:
            raise


def main() -> None:
    run_command(command)
