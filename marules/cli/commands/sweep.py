"""`marules sweep`: every rule of a grid."""

from typing import Any

from marules.cli.options import define_command, sources_argument
from marules.config.command import Command
lazy from marules.cli.run_output import run_study_command


@define_command(Command.SWEEP, "Every rule of a grid, ranked.")
@sources_argument
def run_sweep(**arguments: Any) -> None:
    """Backtest every rule of a grid, rank the rules, and test the best one for data snooping.

    A SOURCE is a file, a directory, a Yahoo symbol, sample:NAME or a study file; the default is sample:nasdaq.

    \b
    Example:
      marules sweep sample:sp500 --rules 'ema(5:50:5,100:300:20,band=0|0.01)'
    """
    run_study_command(Command.SWEEP, arguments)
