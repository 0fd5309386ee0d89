"""`marules fetch`: downloads into the price cache, or into a directory as CSV."""

from pathlib import Path
from typing import Any

import click

from marules.cli.options import define_command, resolve_arguments
from marules.config.command import Command
from marules.errors import MarulesError
lazy from marules.api.price_export import Download, download_symbol
lazy from marules.cli.progress import show_progress
lazy from marules.cli.terminal import print_error, print_line, print_notes
lazy from marules.config.groups import assemble_load_options


@define_command(Command.FETCH, "Download prices from Yahoo into the cache, or as CSV.")
@click.argument("symbols", nargs=-1, required=True, metavar="SYMBOL...")
def fetch_symbols(symbols: tuple[str, ...], **arguments: Any) -> None:
    """Download the whole history of each Yahoo SYMBOL into the cache and, with --to, write DIR/SYMBOL.csv.

    One failure does not stop the others; the exit status is then 2. --data-start and --end limit only the CSV file.

    \b
    Example:
      marules fetch SPY QQQ BTC-USD --to data/downloads
    """
    values = resolve_arguments(Command.FETCH, arguments)
    options = assemble_load_options(values)
    output_directory = Path(values["to"]) if "to" in values else None
    distinct_symbols = {symbol.upper(): symbol for symbol in symbols}.values()
    downloads: list[Download] = []
    errors: list[str] = []
    try:
        with show_progress() as progress:
            for index, symbol in enumerate(distinct_symbols):
                progress(f"{symbol} ({index + 1} of {len(distinct_symbols)})", index, len(distinct_symbols))
                try:
                    downloads.append(download_symbol(symbol, options, output_directory))
                except MarulesError as error:
                    errors.append(str(error))
    finally:  # after the progress bar is erased, and also after Ctrl-C
        errors += [download.failure for download in downloads if download.failure]
        _print_downloads(downloads)
        for message in errors:
            print_error(message)
    if errors:
        raise SystemExit(2)


def _print_downloads(downloads: list[Download]) -> None:
    for download in downloads:
        line = f"{download.symbol:<10} {download.bar_count:>7,} bars  {download.start} to {download.end}"
        print_line(f"{line}  {download.path}" if download.path else line)
    for download in downloads:
        print_notes(download.symbol, download.notes)
