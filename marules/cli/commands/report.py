"""`marules report`: the reports of a saved run, drawn again."""

from pathlib import Path

import click

from marules.cli.options import define_command
from marules.config.command import Command
lazy from marules.api import operations
lazy from marules.cli.terminal import print_saved_paths


@define_command(Command.REPORT, "Redraw the reports of a saved run.")
@click.argument("run_directory", metavar="RUN_DIR", type=click.Path(path_type=Path))
@click.option("--pdf/--no-pdf", default=True, help="Whether to write report.pdf too.  [default: yes]")
def redraw_run(run_directory: Path, pdf: bool) -> None:
    """Rewrite report.html and report.pdf in a run directory. It needs no prices and no network.

    \b
    Example:
      marules report reports/nasdaq-compare-0123456789
    """
    print_saved_paths(operations.redraw_reports(run_directory, pdf))
