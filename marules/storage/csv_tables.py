"""Writes and reads a run's tables as CSV files, each of which holds every asset."""

import csv
import io
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from operator import methodcaller
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy import pyarrow as pa
lazy from pyarrow.csv import ConvertOptions, WriteOptions, read_csv, write_csv

from marules._internal.parallel import parallel_map
from marules._internal.text import escape_csv_formula, unescape_csv_formula
from marules.prices.frequency import convert_to_coarsest_unit
from marules.results import AssetResult, TableName

_ROWS_PER_BATCH = 25_000
# The text and date columns of each table. In a table by date, every other column has a user-chosen name.
_COLUMNS_BY_DATE = (("symbol",), ("date",))
_TYPED_COLUMNS = frozendict(leaderboard=(("symbol", "name"), ()), trades=(("symbol", "strategy"), ("entry", "exit")))


def write_table(results: Sequence[AssetResult[Any]], table_name: TableName, path: Path) -> list[int]:
    """Write the table `table_name` of each of `results` to `path`, and return the row count of each.

    The date, if there is one, and the symbol are the first columns. A column that an asset lacks is left empty.
    """
    get_table = lru_cache(maxsize=1)(methodcaller("get_table", table_name))  # a single result's is built once
    row_counts = []
    column_names: dict[str, None] = {}
    for result in results:
        column_names |= dict.fromkeys(_format_columns(get_table(result)[:0], result.symbol))
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(map(escape_csv_formula, column_names))

    def iterate_batches() -> Iterator[dict[str, Any]]:
        for result in results:
            table = get_table(result)
            row_counts.append(len(table))
            for start in range(0, len(table), _ROWS_PER_BATCH):
                yield _format_columns(table[start : start + _ROWS_PER_BATCH], result.symbol)

    with path.open("wb") as file:
        file.write(header.getvalue().encode())
        file.writelines(parallel_map(partial(_encode_rows, list(column_names)), iterate_batches()))
    return row_counts


def _format_columns(table: pd.DataFrame, symbol: str) -> dict[str, Any]:
    """Return the index and the columns of `table` in file order, as values that pyarrow can write.

    The symbol of every row is `symbol`, unless the index has a level of that name.
    """
    levels = {name: _format_values(table.index.get_level_values(name)) for name in table.index.names if name}
    columns = {"date": levels.pop("date")} if "date" in levels else {}
    columns["symbol"] = pa.repeat(escape_csv_formula(symbol), len(table))
    return columns | levels | {str(name): _format_values(values) for name, values in table.items()}


def _format_values(values: pd.Series | pd.Index) -> Any:
    """Convert `values` to an Arrow array of ISO dates, numbers, or text that a spreadsheet does not evaluate."""
    if values.dtype.kind == "M":
        return pa.array(convert_to_coarsest_unit(pd.DatetimeIndex(values))).cast(pa.string())
    if values.dtype.kind == "b":
        return pa.array(np.asarray(values))
    if values.dtype.kind in "fi":
        return pa.array(np.asarray(values) + 0, from_pandas=True)  # adding 0 converts -0.0 to 0.0
    codes, distinct_values = pd.factorize(values)
    escaped = pa.array([escape_csv_formula(str(value)) for value in distinct_values], pa.string())
    return escaped.take(pa.array(codes, mask=codes < 0))


def _encode_rows(column_names: list[str], columns: dict[str, Any]) -> pa.Buffer:
    """Return `columns` as CSV rows in the order of `column_names`, with empty cells for the absent ones."""
    nulls = pa.nulls(len(columns["symbol"]))
    table = pa.table([columns.get(name, nulls) for name in column_names], [str(n) for n in range(len(column_names))])
    output = pa.BufferOutputStream()
    try:
        write_csv(table, output, WriteOptions(include_header=False, quoting_style="none"))
    except pa.ArrowInvalid:  # a cell contains a comma or a quote; "needed" quotes every text cell
        output = pa.BufferOutputStream()
        write_csv(table, output, WriteOptions(include_header=False, quoting_style="needed"))
    return output.getvalue()


class StoredTable:
    """The table `table_name` of a run, read once from `path` and split by symbol."""

    def __init__(self, table_name: TableName, path: Path) -> None:
        self._table_name = table_name
        text_columns, date_columns = _TYPED_COLUMNS.get(table_name, _COLUMNS_BY_DATE)
        column_types = dict.fromkeys(text_columns, pa.string()) | dict.fromkeys(date_columns, pa.timestamp("us"))
        table = read_csv(path, convert_options=ConvertOptions(column_types=column_types))
        empty_columns = [field.name for field in table.schema if pa.types.is_null(field.type)]
        frame = table.to_pandas().astype(dict.fromkeys(empty_columns, float))
        self._row_indices = frame.groupby("symbol", sort=False).indices
        for name in frame.columns.intersection(text_columns):
            unescaped = {text: unescape_csv_formula(text) for text in frame[name].unique()}
            frame[name] = frame[name].map(unescaped).astype(str)
        self._frame = frame.rename(columns=unescape_csv_formula)

    def select_symbol(self, symbol: str) -> pd.DataFrame:
        """Return the table of `symbol` as it was before it was written."""
        table = self._frame.iloc[self._row_indices.get(escape_csv_formula(symbol), [])].drop(columns="symbol")
        if self._table_name == "leaderboard":
            return table.set_index("name")
        if self._table_name == "trades":
            return table.reset_index(drop=True)
        table = table.set_index("date").dropna(axis="columns", how="all")
        if self._table_name == "picks":
            return table.astype(str).map(unescape_csv_formula)
        return table.astype(float)

    def index_by_symbol_and_date(self) -> pd.DataFrame:
        """Return the rows of every symbol, with the index (symbol, date)."""
        return self._frame.set_index(["symbol", "date"]).astype(float)
