"""Splits a table into one price history per symbol."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from marules._internal.arrays import BoolArray, FloatArray, IndexArray
from marules._internal.text import format_count
from marules.errors import DataError, OptionError
from marules.prices.history import Columns, History, Provenance, check_offset_usable, sort_and_deduplicate
from marules.prices.options import LoadOptions
from marules.prices.parsing.cells import TEXT_DTYPE, format_names, is_text, make_cell_error, normalize_text
from marules.prices.parsing.dates import ParsedDates, parse_dates
from marules.prices.parsing.key_columns import ColumnsByRole, find_key_columns
from marules.prices.parsing.layout import (
    AUXILIARY_ROLES,
    Layout,
    combine_date_columns,
    find_layout,
    make_headerless_error,
    normalize_header,
)
from marules.prices.parsing.numbers import (
    has_only_plain_floats,
    infer_decimal_mark,
    parse_abbreviated_numbers,
    parse_numbers,
)
from marules.prices.parsing.table import Table


class _Selection(NamedTuple):
    """The columns and rows of one symbol. `rows` is None for all rows."""

    symbol: str
    fields: ColumnsByRole
    rows: IndexArray | None


def parse_histories(table: Table, options: LoadOptions, unit: str = "") -> list[History]:
    """Return each history in `table` that has bars in the date range of `options`. `unit` is a suffix to ignore."""
    if not table.columns or not len(table.columns[0]):
        raise DataError(f"{table.source_label} has no rows of prices.")
    if not options.price_column and not options.date_column:
        table = normalize_header(table)
    elif not options.date_column:
        table = table if (options.price_column or "").isdecimal() else combine_date_columns(table)
    keys = find_key_columns(table, options.date_column)
    try:
        layout = find_layout(table, keys, options.price_column)
    except DataError:
        parse_dates(table, keys, options.date_format)  # invalid dates take precedence, since no option fixes them
        raise
    table, kept_rows = _drop_unpriced_rows(table, keys.date, layout)
    dates = parse_dates(table, keys, options.date_format)
    selections = list(_iterate_selections(table, keys.symbol, layout))
    selections = _filter_by_symbol(selections, options.symbol, table.source_label)
    price_indices = {
        index for fields in layout.values() for role, index in fields.items() if role not in AUXILIARY_ROLES
    }
    decimal_mark = options.decimal or infer_decimal_mark(
        table, [table.columns[index] for index in sorted(price_indices)]
    )
    parser = _HistoryParser(table, options, dates, kept_rows, decimal_mark, unit, len(selections) > 1)
    histories = list(map(parser.parse_selection, selections))
    empty_symbols = [history.symbol for history in histories if not len(history.dates)]
    histories = [sort_and_deduplicate(history) for history in histories if len(history.dates)]
    if not histories and (options.data_start or options.end):
        raise options.make_empty_range_error(table.source_label, dates.dates)
    if not histories:
        raise _make_no_closes_error(table.source_label)
    if empty_symbols:
        histories[0] = histories[0].add_note(f"Omitted symbols that have no prices: {format_names(empty_symbols)}.")
    return histories


@dataclass(frozen=True)
class _HistoryParser:
    """What the histories of one table share."""

    table: Table
    options: LoadOptions
    dates: ParsedDates
    kept_rows: BoolArray | None  # the mask that `_drop_unpriced_rows` applied
    decimal_mark: str
    unit: str
    has_several_symbols: bool

    def parse_selection(self, selection: _Selection) -> History:
        """Return the history of `selection` within the date range, in the table's row order. It may be empty."""
        table, options = self.table, self.options
        is_qualified = self.has_several_symbols or (selection.symbol and options.symbol)
        source_label = f"{table.source_label}, {selection.symbol}" if is_qualified else table.source_label
        rows, next_date = self._select_date_range(selection.rows)
        cells = {role: table.columns[index] for role, index in selection.fields.items()}
        dates = self.dates.dates
        if rows is not None:
            cells = {role: column.iloc[rows] for role, column in cells.items()}
            dates = dates[rows]
        values, has_close, field_notes = self._parse_fields(cells)
        priced_dates = dates if has_close is None else dates[has_close]
        notes = [*table.notes, *self.dates.notes, *field_notes]
        if dropped_count := self._count_dropped_rows(rows) + len(dates) - len(priced_dates):
            scope = " from the table" if selection.rows is not None else ""
            notes.append(f"Dropped {format_count(dropped_count, 'empty row')}{scope}.")
        names = {role: table.names[index] or str(index + 1) for role, index in selection.fields.items()}
        if "high" in values and not table.names[selection.fields["high"]] and not _has_consistent_ranges(values):
            raise make_headerless_error(source_label)
        symbol = selection.symbol or options.symbol or table.default_symbol
        provenance = Provenance(stamp_seconds=self.dates.stamp_seconds, next_date=next_date)
        return History(source_label, symbol, priced_dates, values, notes, self.dates.timezone, provenance, names)

    def _select_date_range(self, rows: IndexArray | None) -> tuple[IndexArray | None, pd.Timestamp | None]:
        """Return those of `rows` from --data-start to --end, and the first date after --end."""
        options, timezone = self.options, self.dates.timezone
        if options.data_start is None and options.end is None:
            return rows, None
        dates = self.dates.dates if rows is None else self.dates.dates[rows]
        for option, value in (("--data-start", options.data_start), ("--end", options.end)):
            if value is not None:
                check_offset_usable(value, option, dates, timezone, self.table.source_label)
        selected = np.flatnonzero(options.mask_date_range(dates, timezone))
        later_dates = dates[dates > dates[selected].max()] if len(selected) else dates[:0]
        return (selected if rows is None else rows[selected]), (later_dates.min() if len(later_dates) else None)

    def _count_dropped_rows(self, rows: IndexArray | None) -> int:
        """Return how many rows `_drop_unpriced_rows` dropped within the date range that `rows` span."""
        kept_rows = self.kept_rows
        if kept_rows is None:
            return 0
        if rows is not None and len(rows) and (self.options.data_start or self.options.end):
            first, last = np.flatnonzero(kept_rows)[rows[[0, -1]]]
            kept_rows = kept_rows[first:last]
        return int((~kept_rows).sum())

    def _parse_fields(self, cells: dict[str, pd.Series]) -> tuple[Columns, BoolArray | None, list[str]]:
        """Return the numbers in the rows of `cells` that have a close, the mask of those rows (None for all), notes."""
        source_label = self.table.source_label
        close = parse_numbers(cells.pop("close"), self.decimal_mark, source_label, self.unit)
        has_close = ~np.isnan(close) if np.isnan(close).any() else None
        values = {"close": close if has_close is None else close[has_close]}
        notes = []
        for role, all_cells in cells.items():
            column = all_cells if has_close is None else all_cells[has_close]
            if role == "split":
                values[role] = _parse_split_ratios(column, self.decimal_mark, source_label)
            elif role not in AUXILIARY_ROLES:
                values[role] = parse_numbers(column, self.decimal_mark, source_label, self.unit)
            else:
                try:
                    values[role] = parse_abbreviated_numbers(column, self.decimal_mark, source_label)
                except DataError:
                    notes.append(f"Ignored the {role} column, which has cells that are not numbers.")
        for role in values.keys() & {"adjusted", "volume"}:
            if np.isnan(values[role]).all():
                del values[role]
        return values, has_close, notes


def _drop_unpriced_rows(table: Table, date_index: int, layout: Layout) -> tuple[Table, BoolArray | None]:
    """Drop repeated header rows and rows with no close, whose dates may be invalid. Also return the mask kept."""
    date_cells = table.columns[date_index]
    if date_cells.dtype.kind == "M" and not date_cells.hasnans:
        return table, None
    first_closes = table.columns[next(iter(layout.values()))["close"]]
    if has_only_plain_floats(first_closes):
        return table, None
    keep = table.mask_data_rows(date_index, (fields["close"] for fields in layout.values()))
    if keep.all():
        return table, None
    if not keep.any():
        raise _make_no_closes_error(table.source_label)
    return table.select_rows(keep), keep


def _iterate_selections(table: Table, symbol_index: int | None, layout: Layout) -> Iterator[_Selection]:
    if symbol_index is None:
        yield from (_Selection(symbol, fields, None) for symbol, fields in layout.items())
        return
    cells = table.columns[symbol_index].astype(TEXT_DTYPE).str.strip(" '\"")  # not normalize_text: NA is a ticker
    if not is_text(table.columns[symbol_index]):
        cells = cells.str.removesuffix(".0")
    codes, symbols = pd.factorize(cells.mask((cells == "").to_numpy(bool, na_value=True)))
    if len(symbols) > 1 and (codes < 0).any():
        raise make_cell_error(table.source_label, cells[codes < 0], "is where a symbol is required. Fix that row.")
    rows_by_code = pd.Series(codes).groupby(codes).indices if len(symbols) > 1 else {}
    for code, symbol in enumerate(list(symbols) or [""]):
        for ticker, fields in layout.items():
            yield _Selection(f"{symbol} {ticker}".strip(), fields, rows_by_code.get(code))


def _filter_by_symbol(selections: list[_Selection], symbol: str | None, source_label: str) -> list[_Selection]:
    """Return the `selections` that match `symbol`, the value of --symbol: exactly, or else ignoring case."""
    symbols = [selection.symbol for selection in selections]
    if symbol is None or symbols == [""]:
        return selections
    matches = [selection for selection in selections if selection.symbol == symbol]
    matches = matches or [selection for selection in selections if selection.symbol.casefold() == symbol.casefold()]
    if not matches:
        raise OptionError(
            f"--symbol is {symbol!r}, which {source_label} does not have. Choose from: {format_names(symbols)}."
        )
    return matches


def _parse_split_ratios(cells: pd.Series, decimal_mark: str, source_label: str) -> FloatArray:
    """Return new shares per old share, from `cells` such as 2, 2:1 or 2/1."""
    if not is_text(cells) or not normalize_text(cells).str.contains("[:/]").any():
        return parse_numbers(cells, decimal_mark, source_label)
    terms = normalize_text(cells).str.extract("^([^:/]*)(?:[:/](.*))?$")
    old_shares = parse_numbers(terms[1], decimal_mark, source_label)
    return parse_numbers(terms[0], decimal_mark, source_label) / np.where(old_shares > 0, old_shares, 1.0)


def _has_consistent_ranges(values: Columns) -> bool:
    """Return whether the high and low enclose the open and close on at least 90% of the bars."""
    opens, closes = values["open"], values["close"]
    is_outside = (values["high"] < np.maximum(opens, closes)) | (values["low"] > np.minimum(opens, closes))
    return bool(10 * is_outside.sum() <= len(is_outside))


def _make_no_closes_error(source_label: str) -> DataError:
    return DataError(f"{source_label} has no prices in its column of closes. Name another with --price-column.")
