"""Commands that set mmwd up, and find what is wrong."""

import click

COMMANDS: list[click.Command] = []
