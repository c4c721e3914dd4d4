"""The command that opens the local page."""

import click

COMMANDS: list[click.Command] = []
