"""Help, and click's own words, in the language in force."""

import inspect
import re
from collections.abc import Callable

import click

from mmwd.texts import tr

_SPEAKING_MODULES = ("core", "decorators", "exceptions", "formatting", "parser", "termui", "types")


def _paragraph(text: str, translate: Callable[[str], str]) -> str:
    if text.startswith("\b"):  # Examples: only the remark after each is translated.
        return re.sub(r"(?<=  )\S.*", lambda remark: translate(remark[0]), text)
    return translate(" ".join(text.split()))


def translate_help(command: click.Command, translate: Callable[[str], str] = tr) -> None:
    if command.help:
        paragraphs = inspect.cleandoc(command.help).split("\n\n")
        command.help = "\n\n".join(_paragraph(each, translate) for each in paragraphs)
    command.epilog = command.epilog and translate(command.epilog)
    for option in command.params:
        if isinstance(option, click.Option) and option.help:
            option.help = translate(option.help)
    for each in command.commands.values() if isinstance(command, click.Group) else ():
        translate_help(each, translate)


def translate_click() -> None:
    """click asks gettext, which reads only compiled catalogs and goes by the locale, not by MMW_LANG."""
    for name in _SPEAKING_MODULES:
        vars(getattr(click, name)).update(_=tr, ngettext=lambda one, many, count: tr(one if count == 1 else many))
