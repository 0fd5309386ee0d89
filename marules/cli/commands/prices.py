"""`marules prices`: the bars as they were parsed and adjusted."""

from typing import Any

import click

from marules.cli.options import define_command, resolve_arguments
from marules.config.command import Command
lazy from marules.api.price_export import iterate_csv_chunks, read_sources
lazy from marules.cli.terminal import print_notes


@define_command(Command.PRICES, "Print the parsed and adjusted bars as CSV.")
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...", type=click.Path(readable=False))
def print_prices(sources: tuple[str, ...], **arguments: Any) -> None:
    """Print the adjusted bars of each SOURCE as CSV: symbol,date,open,high,low,close.

    A SOURCE is a file, a directory, a Yahoo symbol or sample:NAME. Notes on what was dropped or adjusted go to
    standard error.

    \b
    Example:
      marules prices sample:nasdaq --data-start 2018-12-20
    """
    histories = read_sources(sources, resolve_arguments(Command.PRICES, arguments))
    for chunk in iterate_csv_chunks(histories, include_volume=bool(arguments["volume"])):
        click.echo(chunk.encode(errors="replace"), nl=False)
    for prices in histories:
        print_notes(prices.symbol, prices.notes)
