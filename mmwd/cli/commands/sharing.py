"""Commands that share a project with the team."""

import click

COMMANDS: list[click.Command] = []
