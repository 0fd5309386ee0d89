"""`marules forecast`: the future price, with intervals and their calibration."""

from functools import partial
from typing import Any

import click

from marules.cli.options import define_command, resolve_arguments
from marules.config.command import Command
lazy from marules.api import operations
lazy from marules.cli.run_output import save_and_print_run
lazy from marules.config.groups import assemble_runtime_options


@define_command(Command.FORECAST, "A Gaussian-process forecast with intervals.")
@click.argument("sources", required=False, metavar="[SOURCE]", type=click.Path(readable=False))
def run_forecast(**arguments: Any) -> None:
    """Forecast the price with 50%, 80% and 95% intervals, and show their out-of-sample coverage on this series.

    \b
    Example:
      marules forecast sample:sp500 --horizon 20
    """
    values = resolve_arguments(Command.FORECAST, arguments)
    save_and_print_run(partial(operations.forecast_prices, values), assemble_runtime_options(values))
