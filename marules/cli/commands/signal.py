"""`marules signal`: the position to hold now."""

from typing import Any

from marules.cli.options import define_command, resolve_arguments, sources_argument
from marules.config.command import Command
lazy from marules.api import operations
lazy from marules.api.terminal_output import build_signal_output
lazy from marules.cli.progress import monitor_computation
lazy from marules.cli.terminal import exit_on_failures, print_blocks, print_json


@define_command(Command.SIGNAL, "The position to hold now, and since when.")
@sources_argument
def run_signal(**arguments: Any) -> None:
    """Print the target for the next bar, as a fraction of equity: the last row of the same backtest.

    \b
    Example:
      marules signal sample:sp500 --strategy 'sma(50,200)' --json
    """
    values = resolve_arguments(Command.SIGNAL, arguments)
    with monitor_computation() as progress:
        report = operations.compute_signals(values, progress)
    if values.get("json"):
        print_json(report)
    else:
        print_blocks(build_signal_output(report))
    exit_on_failures(report["failures"])
