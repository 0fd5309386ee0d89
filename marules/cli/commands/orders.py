"""`marules orders`: what to buy and sell next."""

from typing import Any

import click

from marules.cli.options import define_command, resolve_arguments, sources_argument
from marules.config.command import Command
from marules.errors import OptionError
lazy from marules.api.orders import compute_orders
lazy from marules.api.orders_output import build_orders_output, format_orders_csv
lazy from marules.cli.progress import monitor_computation
lazy from marules.cli.terminal import print_blocks, print_json, print_line


@define_command(Command.ORDERS, "What to buy and sell next.")
@sources_argument
def run_orders(**arguments: Any) -> None:
    """Print the orders that make an account hold what the backtest holds after its next fill. Nothing is sent.

    \b
    Example:
      marules orders sample:sp500 --strategy always-long --capital 100000
    """
    values = resolve_arguments(Command.ORDERS, arguments)
    if values.get("json") and values.get("csv"):
        raise OptionError("--json and --csv are different formats of the same output. Pass one of them.")
    with monitor_computation() as progress:
        report = compute_orders(values, progress)
    if values.get("json"):
        print_json(report)
    elif values.get("csv"):
        click.echo(format_orders_csv(report), nl=False)
    else:
        print_blocks(build_orders_output(report))
        return
    for warning in report["warnings"]:
        print_line(f"warning: {warning}", stderr=True)
