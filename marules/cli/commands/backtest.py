"""`marules backtest`: one strategy in depth."""

from typing import Any

from marules.cli.options import define_command, sources_argument
from marules.config.command import Command
lazy from marules.cli.run_output import run_study_command


@define_command(Command.BACKTEST, "One strategy in depth, with its trades.")
@sources_argument
def run_backtest(**arguments: Any) -> None:
    """Backtest one strategy, and test it among the --rules that it could have been selected from.

    A SOURCE is a file, a directory, a Yahoo symbol, sample:NAME or a study file; the default is sample:nasdaq.

    \b
    Example:
      marules backtest sample:sp500 --strategy 'sma(50,200)' --stop-loss 10%
    """
    run_study_command(Command.BACKTEST, arguments)
