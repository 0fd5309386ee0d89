"""`marules runs`: the saved runs."""

from pathlib import Path
from typing import Any

import click

from marules.cli.options import define_command
from marules.config.command import Command
from marules.config.options import DEFAULT_RUNS_DIRECTORY
lazy from marules.api.saved_runs import list_saved_runs
lazy from marules.api.terminal_output import build_runs_output
lazy from marules.cli.terminal import exit_on_failures, get_terminal_width, print_blocks, print_json


@define_command(Command.RUNS, "List the saved runs.")
@click.argument("directory", metavar="[DIR]", default=DEFAULT_RUNS_DIRECTORY, type=click.Path(path_type=Path))
def list_runs(directory: Path, **arguments: Any) -> None:
    """List the runs in DIR, by default reports, with the date, source, strategy, Sharpe ratio and verdict of each.

    \b
    Example:
      marules runs reports
    """
    listing = list_saved_runs(directory)
    if arguments["json"]:
        print_json(listing)
    else:
        print_blocks(build_runs_output(listing, directory, get_terminal_width()))
    exit_on_failures(listing["failures"])
