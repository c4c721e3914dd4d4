"""Run a command, and turn its errors into a message and an exit code."""

import gc
import os
import sys
from collections.abc import Mapping
from typing import Any

import click

from mmwd.cli.output import safe
from mmwd.errors import MmwdError
from mmwd.launch.errors import StartError
from mmwd.texts import language, speak_to, tr, translatable


class Program(click.Group):
    """Its help lists the commands under headings, each with the whole of its first sentence."""

    def __init__(self, sections: Mapping[str, list[click.Command]] | None = None, **options: Any) -> None:
        self._sections = sections or {}
        super().__init__(commands=[each for some in self._sections.values() for each in some], **options)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = self._sections or {translatable("Commands"): list(self.commands.values())}
        width = max(map(len, self.commands))
        for heading, commands in sections.items():
            with formatter.section(tr(heading)):
                formatter.write_dl([(f"{each.name:{width}}", each.get_short_help_str(1000)) for each in commands])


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
