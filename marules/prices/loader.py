"""The entry points that read prices from a source."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from marules._internal.keyword_spelling import Keyword, KeywordSpeller
from marules.errors import OptionError, make_unknown_name_error
from marules.prices.bars import BAR_COLUMNS, Prices, build_bars, compute_checksum, list_column_names
from marules.prices.cleaning import validate_and_adjust
from marules.prices.history import History, Provenance
from marules.prices.options import LoadOptions
from marules.prices.parsing.cells import format_names
from marules.prices.parsing.column_names import PRICE_COLUMNS
from marules.prices.parsing.dates import has_bar_times, is_bar_index
from marules.prices.parsing.histories import parse_histories
from marules.prices.parsing.table import Table
from marules.prices.sources import Source, expand_source, open_source, read_attrs

_DEFAULT_OPTIONS = LoadOptions()
_KEYWORD_SPELLER = KeywordSpeller(
    Keyword(option.name, is_flag=option.default is False, is_repeatable=option.default == ())
    for option in fields(LoadOptions)
)


def read_prices(source: Source, options: LoadOptions = _DEFAULT_OPTIONS, *, strict: bool = True) -> list[Prices]:
    """Return the validated, adjusted bars of each symbol in `source`.

    Pass `strict=False` if `options` also apply to other sources. A --split, --drop-date or --trust-date that does not
    match a symbol's prices is then skipped for that symbol instead of raising OptionError.
    """
    if isinstance(source, pd.DataFrame) and (history := _convert_standard_frame(source, options)):
        if _is_unchanged(source, history) and options == _DEFAULT_OPTIONS:
            bars = build_bars(history.dates, history.values)
            return [Prices(history.symbol, bars, history.notes, history.timezone, history.provenance)]
        return [validate_and_adjust(history, options, strict)]
    files = expand_source(source)
    if files[0] is not source:
        return _read_directory(files, options, strict)
    table, options = open_source(source, options)
    histories = [_attach_provenance(history, source, table) for history in parse_histories(table, options)]
    return [validate_and_adjust(history, options, strict and len(histories) == 1) for history in histories]


def _read_directory(files: list[Source], options: LoadOptions, strict: bool) -> list[Prices]:
    file_options = replace(options, symbol=None)
    results = [
        prices for file in files for prices in read_prices(file, file_options, strict=strict and len(files) == 1)
    ]
    if options.symbol and options.symbol not in (symbols := [prices.symbol for prices in results]):
        raise make_unknown_name_error("symbol", options.symbol, symbols)
    return [prices for prices in results if options.symbol in (None, prices.symbol)]


def _has_standard_columns(frame: pd.DataFrame) -> bool:
    return list_column_names(frame) in (PRICE_COLUMNS, BAR_COLUMNS)


def _convert_standard_frame(frame: pd.DataFrame, options: LoadOptions) -> History | None:
    """Return the history of `frame` without parsing if it already has the form of `Prices.bars`, and otherwise None."""
    index = frame.index
    selects_cells = options.data_start or options.end or options.date_column or options.price_column
    if selects_cells or not _has_standard_columns(frame) or not is_bar_index(index):
        return None
    values = frame.to_numpy()
    if values.dtype != np.float64:
        return None
    columns = dict(zip(BAR_COLUMNS, values.T, strict=False))
    provenance = Provenance.from_attrs(frame.attrs)
    if np.isnan(columns["close"].min()) or not (provenance.is_validated or has_bar_times(index)):
        return None
    source_label, symbol, notes, timezone = read_attrs(frame)
    dates = index if index.name == "date" else index.rename("date")
    return History(source_label, options.symbol or symbol, dates, columns, notes, timezone, provenance)


def _is_unchanged(frame: pd.DataFrame, history: History) -> bool:
    """Return whether `frame`, the source of `history`, is exactly what `load` returned."""
    return history.provenance.is_validated and frame.attrs.get("checksum") == compute_checksum(frame)


def _attach_provenance(history: History, source: Source, table: Table) -> History:
    """Return `history` with what `source` and its `table` state beyond their cells."""
    next_date = history.provenance.next_date or table.next_date
    if not isinstance(source, pd.DataFrame | pd.Series):
        return replace(history, provenance=replace(history.provenance, next_date=next_date))
    stored = Provenance.from_attrs(source.attrs)
    stamp_seconds = history.provenance.stamp_seconds or stored.stamp_seconds
    provenance = replace(stored, stamp_seconds=stamp_seconds, next_date=next_date)
    is_standard = isinstance(source, pd.DataFrame) and _has_standard_columns(source)
    return replace(history, provenance=provenance, names={} if is_standard else history.names)


@_KEYWORD_SPELLER.translate_errors
def load(source: Source = "sample:nasdaq", **options: Any) -> pd.DataFrame:
    """Return one symbol's adjusted open, high, low and close by date, with its symbol and notes in `.attrs`.

    A volume column follows if the source has one. `source` is a file, a Yahoo symbol, `sample:NAME`, a DataFrame or a
    Series. `options` are the fields of `LoadOptions`, as in `load("SPY", end="2019")`.
    """
    known_names = [option.name for option in fields(LoadOptions)]
    for name in options:
        if name not in known_names:
            raise make_unknown_name_error("option", name, ["data_start"] if name == "start" else known_names)
    prices, *others = read_prices(source, LoadOptions(**options))
    if others:
        symbols = format_names([prices.symbol, *(other.symbol for other in others)])
        raise OptionError(f"the source has several symbols: {symbols}. Choose one, as in symbol={prices.symbol!r}.")
    return prices.to_frame(deep=False)
