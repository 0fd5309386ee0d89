"""`marules validate`: every error estimate and data-snooping test."""

from typing import Any

from marules.cli.options import define_command, sources_argument
from marules.config.command import Command
lazy from marules.cli.run_output import run_study_command


@define_command(Command.VALIDATE, "Every error estimate and data-snooping test.")
@sources_argument
def run_validate(**arguments: Any) -> None:
    """Compare the combiners, and show every error estimate, confidence interval and data-snooping test.

    A SOURCE is a file, a directory, a Yahoo symbol, sample:NAME or a study file; the default is sample:nasdaq.

    \b
    Example:
      marules validate sample:sp500 --combiners committee,adaboost --select e0
    """
    run_study_command(Command.VALIDATE, arguments)
