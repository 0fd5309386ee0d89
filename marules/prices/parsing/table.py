"""The unparsed columns of a file or DataFrame."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from marules._internal.arrays import BoolArray
from marules._internal.limits import MAX_ASSETS, MAX_BARS
from marules.errors import LimitError
from marules.prices.parsing.cells import is_date, is_text, mask_filled_cells
from marules.prices.parsing.column_names import get_role

MAX_COLUMNS = 10 * MAX_ASSETS


@dataclass(frozen=True)
class Table:
    """Columns of equal length. For a file, their index is the line number."""

    source_label: str  # names the source in error messages
    default_symbol: str
    names: list[str]  # all "" if there is no header
    columns: list[pd.Series]
    tickers: list[str] = field(default_factory=list)  # each column's symbol, under a two-row header
    separator: str = ""
    notes: list[str] = field(default_factory=list)
    encoding: str | None = None  # of a text file that is not plain ASCII
    timezone: str | None = None  # of naive timestamps, if the source states it outside its cells
    has_bar_dates: bool = False  # whether the first column is an index that `load` returned
    is_download: bool = False
    next_date: pd.Timestamp | None = None  # of a download: no bar is missing before this

    def mask_data_rows(self, date_index: int, value_indices: Iterable[int]) -> BoolArray:
        """Return whether each row has a value in a column at `value_indices`, and is no repeated header."""
        date_cells = self.columns[date_index]
        is_data = np.zeros(len(date_cells), bool)
        for index in value_indices:
            is_data |= mask_filled_cells(self.columns[index])
            if is_data.all():
                break
        if is_text(date_cells) and (date_name := self.names[date_index]):
            is_data &= (date_cells != date_name).to_numpy(bool, na_value=True)
        return is_data

    def select_rows(self, mask: BoolArray) -> Self:
        """Return a table of only the rows where `mask` is true."""
        return replace(self, columns=[column[mask] for column in self.columns])


def check_column_count(source_label: str, column_count: int) -> None:
    """Raise LimitError if `column_count` exceeds MAX_COLUMNS."""
    if column_count > MAX_COLUMNS:
        raise LimitError(
            f"{source_label} has a row of {column_count:,} cells, and the limit is {MAX_COLUMNS:,} columns."
            " Remove the unused columns."
        )


def check_row_count(source_label: str, row_count: int) -> None:
    """Raise LimitError if `row_count` exceeds MAX_BARS."""
    if row_count > MAX_BARS:
        raise LimitError(
            f"{source_label} has {row_count:,} rows, and the limit is {MAX_BARS:,}. Use longer bars or fewer years."
        )


def convert_frame(frame: pd.DataFrame | pd.Series, source_label: str, default_symbol: str) -> Table:
    """Return the index levels and columns of `frame` as a Table, without copying them."""
    check_row_count(source_label, len(frame))
    labels: list[Hashable]
    if isinstance(frame, pd.Series):
        series_name = frame.name if isinstance(frame.name, str) else ""
        labels = [series_name if get_role(series_name) == "adjusted" else "close"]
        columns = [frame]
        if series_name and not get_role(series_name):
            default_symbol = series_name
    else:
        labels = list(frame.columns)
        columns = [column for _, column in frame.items()]
    names, tickers = _split_labels(labels)
    index_names, index_columns = _convert_index(frame.index)
    if tickers:
        tickers = [""] * len(index_names) + tickers
    return Table(source_label, default_symbol, index_names + names, index_columns + columns, tickers)


def _convert_index(index: pd.Index) -> tuple[list[str], list[pd.Series]]:
    """Return a name and a column for each level of `index`, except levels that only number the rows."""
    names, columns = [], []
    for level in range(index.nlevels):
        values = index.get_level_values(level)
        name = "" if values.name is None else str(values.name)
        if isinstance(values, pd.PeriodIndex):
            values = values.to_timestamp()
        if isinstance(values, pd.DatetimeIndex):
            name = name if get_role(name) == "date" else "datetime"
        elif values.dtype.kind in "iuf" and not get_role(name):
            continue
        elif index.nlevels > 1 and not get_role(name) and len(values) and not is_date(str(values[0])):
            name = "symbol"
        names.append(name)
        columns.append(pd.Series(values, index=index, copy=False))
    return names, columns


def _split_labels(labels: list[Hashable]) -> tuple[list[str], list[str]]:
    """Return the column names and, if `labels` have two levels in either order, the column symbols."""
    if not labels or not isinstance(labels[0], tuple):
        return list(map(str, labels)), []
    levels = [[str(label[level]) if isinstance(label, tuple) else "" for label in labels] for level in (0, -1)]
    symbols, names = sorted(levels, key=_count_close_names)
    return [name or symbol for name, symbol in zip(names, symbols, strict=True)], symbols


def _count_close_names(names: list[str]) -> int:
    return sum(get_role(name) in ("close", "adjusted") for name in names)
