"""Run a command, and turn its errors into a message and an exit code."""

import gc
import os
import sys

import click

from mmwd.cli.output import safe
from mmwd.errors import MmwdError
from mmwd.launch.errors import StartError
from mmwd.texts import language, speak_to


def run_command(command: click.Command) -> None:
    # What has been imported is never garbage, and looking through it at exit would take a tenth of the run.
    gc.freeze()
    speak_to(os.environ)
    if language() != "en":
        from mmwd.cli.help_text import translate_click, translate_help

        translate_click()
        translate_help(command)
    try:
        command.main(help_option_names=["-h", "--help"], max_content_width=100)
    except BrokenPipeError:
        os._exit(0)
    except (MmwdError, StartError, OSError) as error:
        print(safe(str(error)), file=sys.stderr)
        sys.exit(getattr(error, "exit_code", 1))
