"""The operations behind `marules prices` and `marules fetch`."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import repeat
from pathlib import Path
from typing import Any

from marules._internal.text import escape_csv_formula
from marules.config.groups import assemble_load_options
from marules.prices import PRICE_COLUMNS, LoadOptions, Prices, fetch_history, format_dates, read_prices

_ROWS_PER_CHUNK = 100_000


@dataclass(frozen=True)
class Download:
    """The outcome of fetching one symbol."""

    symbol: str
    bar_count: int
    start: date
    end: date
    path: Path | None
    notes: list[str]
    failure: str | None  # why the download failed, if the cached history was used instead


def read_sources(sources: Sequence[str], values: Mapping[str, Any]) -> list[Prices]:
    """Return the adjusted bars of every symbol in `sources`, read with the options in `values`."""
    options = assemble_load_options(values)
    return [prices for source in sources for prices in read_prices(source, options, strict=len(sources) == 1)]


def iterate_csv_chunks(histories: Sequence[Prices], include_volume: bool) -> Iterator[str]:
    """Yield the header and then the rows of one CSV table of all `histories`."""
    columns = [*PRICE_COLUMNS, "volume"] if include_volume else list(PRICE_COLUMNS)
    yield ",".join(["symbol", "date", *columns]) + "\n"
    for prices in histories:
        symbol = escape_csv_formula(prices.symbol)
        dates = format_dates(prices.bars.index)
        for start in range(0, len(dates), _ROWS_PER_CHUNK):
            rows = slice(start, start + _ROWS_PER_CHUNK)
            cells = prices.bars.iloc[rows].reindex(columns=columns).to_numpy(object, na_value=None).T.tolist()
            buffer = io.StringIO()
            csv.writer(buffer, lineterminator="\n").writerows(zip(repeat(symbol), dates[rows], *cells))
            yield buffer.getvalue()


def download_symbol(symbol: str, options: LoadOptions, output_directory: Path | None) -> Download:
    """Download `symbol` into the price cache, and write it as CSV if there is an `output_directory`."""
    result = fetch_history(symbol, options).select_date_range(options)
    dates = result.frame.index
    return Download(
        symbol=result.symbol,
        bar_count=len(dates),
        start=dates[0].date(),
        end=dates[-1].date(),
        path=result.write_csv(output_directory) if output_directory else None,
        notes=[note for note in result.notes if note != result.failure],
        failure=result.failure,
    )
