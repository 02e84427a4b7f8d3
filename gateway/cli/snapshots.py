"""The `snapshot` commands."""

import click

COMMANDS: list[click.Command] = []
