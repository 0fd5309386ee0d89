"""`marules evaluate`: the verdict on returns that were made elsewhere, or on several saved runs."""

from functools import partial
from typing import Any

from marules.cli.options import define_command, resolve_arguments, sources_argument
from marules.config.command import Command
lazy from marules.api.evaluate import evaluate_sources
lazy from marules.cli.run_output import save_and_print_run
lazy from marules.config.groups import assemble_runtime_options


@define_command(Command.EVALUATE, "The verdict on returns made elsewhere, or on several saved runs.")
@sources_argument
def run_evaluate(**arguments: Any) -> None:
    """Rank any returns, test the best for data snooping, and write the report.

    A SOURCE is a file with a date column and a column of returns per strategy, or a run directory. Several run
    directories get one verdict over every trial that they made.

    \b
    Examples:
      marules evaluate returns.csv --benchmark sample:sp500 --pdf
      marules evaluate reports/*
    """
    values = resolve_arguments(Command.EVALUATE, arguments)
    save_and_print_run(partial(evaluate_sources, values), assemble_runtime_options(values))
