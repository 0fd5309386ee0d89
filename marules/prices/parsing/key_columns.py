"""Finds the columns of a table that identify a row: its date, time and symbol."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import pandas as pd

from marules.errors import DataError, OptionError
from marules.prices.parsing.cells import (
    TIME_PATTERN,
    describe_encoding,
    format_names,
    is_date,
    is_number,
    normalize_text,
)
from marules.prices.parsing.column_names import classify_name, get_role
from marules.prices.parsing.table import Table

SAMPLE_SIZE = 200

type ColumnsByRole = dict[str, int]


class KeyColumns(NamedTuple):
    """Column indices; None where the table has no such column."""

    date: int
    time: int | None
    symbol: int | None


def find_key_columns(table: Table, date_column: str | None) -> KeyColumns:
    """Return the key columns of `table`. `date_column` is the value of --date-column."""
    by_role = map_roles(table.names, range(len(table.names)))
    has_header = any(table.names)
    date = resolve_column(table, date_column, "--date-column") if date_column else _find_date_column(table, by_role)
    time = by_role.get("time", None if has_header else date + 1)
    if time is not None and (time in (date, len(table.names)) or not _is_time_column(table, time)):
        time = None
    symbol = by_role.get("symbol")
    if not has_header and date and not any(map(is_number, _sample_cells(table.columns[0]))):
        symbol = 0
    return KeyColumns(date, time, symbol)


def map_roles(names: list[str], indices: Iterable[int]) -> ColumnsByRole:
    """Return, for each role, the first of `indices` whose name has the best rank."""
    worst_first = sorted(indices, key=lambda index: (classify_name(names[index])[1], index), reverse=True)
    return {get_role(names[index]): index for index in worst_first}


def resolve_column(table: Table, name: str, option: str) -> int:
    """Return the index of the column that `name`, the value of `option`, gives by name or by number from 1."""
    folded_names = [column_name.strip().casefold() for column_name in table.names]
    if name.strip().casefold() in folded_names:
        return folded_names.index(name.strip().casefold())
    if name.isdecimal() and 0 < int(name[:9]) <= len(folded_names):
        return int(name) - 1
    raise OptionError(
        f"{option} is {name!r}, and {table.source_label} has no such column{describe_columns(table)}."
        f" Give a name, or a number from 1 to {len(folded_names)}."
    )


def describe_columns(table: Table) -> str:
    """Return a phrase that lists the column names of `table`, for error messages."""
    names = f" among {format_names(table.names)}" if any(table.names) else ""
    return names + describe_encoding(table.encoding)


def matches_majority(predicate: Callable[[str], object], column: pd.Series) -> bool:
    """Return whether `predicate` is true for most of a sample of the non-empty cells of `column`."""
    cells = _sample_cells(column) or normalize_text(column).dropna().head(SAMPLE_SIZE).tolist()
    return 2 * sum(bool(predicate(cell)) for cell in cells) > len(cells)


def _sample_cells(column: pd.Series) -> list[str]:
    """Return the non-empty cells among evenly spaced rows of `column`."""
    step = max(1, len(column) // SAMPLE_SIZE)
    return normalize_text(column.iloc[::step]).dropna().tolist()


def _is_time_column(table: Table, index: int) -> bool:
    max_digits = 6 if table.names[index] else 0
    return matches_majority(
        lambda cell: TIME_PATTERN.fullmatch(cell) or (cell.isdigit() and len(cell) <= max_digits), table.columns[index]
    )


def _find_date_column(table: Table, by_role: ColumnsByRole) -> int:
    if "date" in by_role:
        return by_role["date"]
    if "time" in by_role and not matches_majority(TIME_PATTERN.fullmatch, table.columns[by_role["time"]]):
        return by_role["time"]
    for index, column in enumerate(table.columns):
        role = get_role(table.names[index])
        if role and (role != "other" or index):
            continue
        cells = _sample_cells(column)
        if (
            cells
            and (not index or not is_number(cells[0]) or not any(table.names))
            and matches_majority(is_date, column)
        ):
            return index
    raise DataError(
        f"{table.source_label} has no column or index of dates{describe_columns(table)}. Name one with --date-column."
    )
