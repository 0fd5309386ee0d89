"""`marules compare`: every combiner against the benchmark."""

from typing import Any

from marules.cli.options import define_command, sources_argument
from marules.config.command import Command
lazy from marules.cli.run_output import run_study_command


@define_command(Command.COMPARE, "Every combiner against buy-and-hold, with a verdict.")
@sources_argument
def run_compare(**arguments: Any) -> None:
    """Run every combiner walk-forward, rank it with buy-and-hold and the rules, and test the best for data snooping.

    A SOURCE is a file, a directory, a Yahoo symbol, sample:NAME or a study file; the default is sample:nasdaq.

    \b
    Example:
      marules compare sample:sp500 --combiners committee,adaboost --cost 5bp
    """
    run_study_command(Command.COMPARE, arguments)
