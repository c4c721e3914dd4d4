"""Run a command, and turn its errors into a message and an exit code."""

import os
import sys

import click

from mmwd.cli.output import safe
from mmwd.errors import MmwdError
from mmwd.shim import StartError


def run_command(command: click.Command) -> None:
    try:
        command.main(help_option_names=["-h", "--help"], max_content_width=100)
    except BrokenPipeError:
        os._exit(0)
    except (MmwdError, StartError, OSError) as error:
        print(safe(str(error)), file=sys.stderr)
        sys.exit(getattr(error, "exit_code", 1))
