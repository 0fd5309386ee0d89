"""Reads users' tables of numbers by date, such as target weights and returns, with the price-file parser."""

import os
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray
from marules._internal.text import unescape_csv_formula
from marules.errors import DataError, OptionError
from marules.prices.frequency import format_dates
from marules.prices.options import LoadOptions, retry_with_inferred_formats
from marules.prices.parsing.cells import (
    TEXT_DTYPE,
    format_names,
    is_date,
    is_number,
    is_text,
    make_cell_error,
    normalize_text,
)
from marules.prices.parsing.dates import has_bar_times, is_bar_index, parse_dates
from marules.prices.parsing.key_columns import KeyColumns, find_key_columns, matches_majority
from marules.prices.parsing.layout import combine_date_columns
from marules.prices.parsing.numbers import infer_decimal_mark, parse_fractions
from marules.prices.parsing.table import Table
from marules.prices.sources import Source, open_file, open_frame, read_attrs

_MIN_LONG_TABLE_REPEAT_FRACTION = 0.25  # two symbols that share half of their dates repeat this many rows


@dataclass(frozen=True)
class DatedTable:
    """Float columns by sorted, unique, naive date. A cell of 12% is 0.12, and its column is a percent column."""

    label: str  # names the source in error messages
    frame: pd.DataFrame
    percent_columns: frozenset[str]
    notes: list[str]
    timezone: str | None


def read_dated_table(source: Source, options: LoadOptions = LoadOptions(), content: str = "numbers") -> DatedTable:
    """Return the numeric columns of `source`, a file, DataFrame or Series. `content` names them in error messages.

    A table with a symbol column is pivoted to a column per symbol or, with several value columns, per "SYMBOL name".
    Several value columns of a single symbol keep their names.
    `options` supplies the encoding, decimal mark, date format and date column.
    """
    if isinstance(source, pd.DataFrame) and not options.date_column:
        result = _convert_clean_frame(source, content)
        if result is not None:
            return result
    table = _open_table(source, options, content)
    return retry_with_inferred_formats(lambda attempt: _parse_table(table, attempt, content), options)


def _convert_clean_frame(frame: pd.DataFrame, content: str) -> DatedTable | None:
    """Return a copy of `frame` if it needs no parsing: finite floats under distinct plain names, by date. Else None."""
    names = frame.columns.tolist()
    has_plain_names = all(isinstance(name, str) and name and not name.startswith(("'", "Unnamed: ")) for name in names)
    if not names or not has_plain_names or not frame.columns.is_unique or not is_bar_index(frame.index):
        return None
    if not has_bar_times(frame.index):
        return None
    values = frame.to_numpy()
    if values.dtype != np.float64 or not np.isfinite(values).all():
        return None
    result = pd.DataFrame(values, frame.index.rename("date"), names, copy=True)
    return DatedTable(f"the table of {content}", result, frozenset(), [], read_attrs(frame).timezone)


def _parse_table(table: Table, options: LoadOptions, content: str) -> DatedTable:
    keys = _find_keys(table, options.date_column)
    indices, notes = _find_value_columns(table, keys, content)
    table = _drop_empty_rows(table, keys, indices, content)
    dates = parse_dates(table, keys, options.date_format)
    decimal_mark = options.decimal or infer_decimal_mark(table, [table.columns[index] for index in indices])
    columns: dict[str, FloatArray] = {}
    percent_columns = set()
    for index in indices:
        name = unescape_csv_formula(table.names[index]) or f"column {index + 1}"
        if name in columns:
            raise DataError(f"{table.source_label} has several columns named {name!r}. Rename or remove one.")
        columns[name], has_units = parse_fractions(table.columns[index], decimal_mark, table.source_label)
        if (is_infinite := np.isinf(columns[name])).any():
            raise make_cell_error(
                table.source_label, table.columns[index][is_infinite], "is not finite. Fix that cell."
            )
        if has_units:
            percent_columns.add(name)
    frame = pd.DataFrame(columns, dates.dates)
    if keys.symbol is None:
        frame = _sort_and_deduplicate(frame, table.source_label)
    else:
        frame, percent_columns = _pivot_symbols(frame, table, keys.symbol, percent_columns)
    notes = [*table.notes, *dates.notes, *notes]
    return DatedTable(table.source_label, frame, frozenset(percent_columns), notes, dates.timezone)


def _open_table(source: Source, options: LoadOptions, content: str) -> Table:
    if isinstance(source, pd.Series):
        source = source.to_frame(content if source.name is None else source.name)
    if isinstance(source, pd.DataFrame):
        table = replace(open_frame(source), source_label=f"the table of {content}", notes=[])
    elif isinstance(source, str | os.PathLike) and source:
        table = open_file(source, options.encoding)
    else:
        raise OptionError(
            f"{type(source).__name__} {str(source)[:30]!r} is not a table of {content}. Give a file or a DataFrame."
        )
    if not table.columns or not len(table.columns[0]):
        raise DataError(f"{table.source_label} has no rows.")
    if table.tickers:
        names = [f"{ticker} {name}".strip() for ticker, name in zip(table.tickers, table.names, strict=True)]
        table = replace(table, names=names, tickers=[])
    return table if options.date_column else combine_date_columns(table)


def _find_keys(table: Table, date_column: str | None) -> KeyColumns:
    """Return the key columns. Unlike in a price table, a numeric column named DAY or CODE may be a ticker's.

    If the dates repeat, the only text column holds the symbols, whatever its name.
    """
    first = table.columns[0]
    if not date_column and matches_majority(lambda cell: is_date(cell) and not is_number(cell), first):
        date_column = "1" if "1" not in table.names else None
    keys = find_key_columns(table, date_column)
    if keys.symbol is not None and matches_majority(is_number, table.columns[keys.symbol]):
        return keys._replace(symbol=keys.symbol if table.columns[keys.date].duplicated().any() else None)
    if keys.symbol is None and keys.time is None:
        text_indices = [i for i, column in enumerate(table.columns) if i not in keys and _has_no_numbers(column)]
        if len(text_indices) == 1 and table.columns[keys.date].duplicated().mean() >= _MIN_LONG_TABLE_REPEAT_FRACTION:
            return keys._replace(symbol=text_indices[0])
    return keys


def _find_value_columns(table: Table, keys: KeyColumns, content: str) -> tuple[list[int], list[str]]:
    """Return the indices of the columns of numbers, and a note on any that contain only text."""
    indices = [index for index in range(len(table.names)) if index not in keys]
    if any(table.names[index] for index in indices):  # an unnamed column is then padding or row numbers
        indices = [index for index in indices if table.names[index] and not table.names[index].startswith("Unnamed: ")]
    text_indices = [index for index in indices if _has_no_numbers(table.columns[index])]
    indices = [index for index in indices if index not in text_indices]
    if not indices:
        raise DataError(f"{table.source_label} has no column of {content} beside its dates.")
    names = format_names([table.names[index] for index in text_indices])
    return indices, [f"Ignored the columns that contain no numbers: {names}."] if names else []


def _has_no_numbers(column: pd.Series) -> bool:
    """Return whether `column` has cells, and all of them are dates or words. Booleans count as numbers."""
    if column.dtype.kind == "M":
        return True
    if not is_text(column) or column.dtype.kind == "b":
        return False
    cells = normalize_text(column).dropna()
    return bool(len(cells)) and not cells.str.contains(r"(?i)^\W*\d|^(?:true|false|[-+]?inf)$").any()


def _drop_empty_rows(table: Table, keys: KeyColumns, indices: list[int], content: str) -> Table:
    """Return `table` without repeated header rows and rows in which all columns at `indices` are empty."""
    keep = table.mask_data_rows(keys.date, indices)
    if not keep.any():
        raise DataError(f"{table.source_label} has no {content}: all its cells are empty.")
    return table if keep.all() else table.select_rows(keep)


def _sort_and_deduplicate(frame: pd.DataFrame, source_label: str) -> pd.DataFrame:
    """Sort `frame` by date and drop exact duplicates. Raise DataError for one date with different values."""
    frame = frame.sort_index(kind="stable")
    if frame.index.is_unique:
        return frame
    frame = frame[~(frame.index.duplicated() & frame.reset_index(allow_duplicates=True).duplicated().to_numpy())]
    if (is_duplicate := frame.index.duplicated()).any():
        date = format_dates(frame.index[is_duplicate][:1])[0]
        raise DataError(f"{source_label}, {date}: the date occurs twice, with different values. Remove the wrong row.")
    return frame


def _pivot_symbols(
    frame: pd.DataFrame, table: Table, symbol_index: int, percent_columns: set[str]
) -> tuple[pd.DataFrame, set[str]]:
    """Return `frame` with columns for each symbol in column `symbol_index` of `table`, and their percent columns."""
    cells = table.columns[symbol_index].astype(TEXT_DTYPE).str.strip()
    if (is_empty := (cells == "").to_numpy(bool, na_value=True)).any():
        raise make_cell_error(table.source_label, cells[is_empty], "is where a symbol is required. Fix that row.")
    parts = []
    pivoted_percent_columns: set[str] = set()
    groups = frame.groupby(cells.to_numpy(object), sort=False)
    for cell, rows in groups:
        symbol = unescape_csv_formula(str(cell))
        prefix = f"{symbol} " if groups.ngroups > 1 else ""
        names = {name: f"{prefix}{name}" if frame.shape[1] > 1 else symbol for name in frame}
        parts.append(_sort_and_deduplicate(rows, f"{table.source_label}, {symbol}").rename(columns=names))
        pivoted_percent_columns.update(names[name] for name in percent_columns)
    return pd.concat(parts, axis=1, sort=True), pivoted_percent_columns
