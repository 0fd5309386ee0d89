"""Locates the header, the first data row and the last data row in a grid of cells."""

from dataclasses import dataclass
from typing import Protocol

import pandas as pd

from marules._internal.text import format_count
from marules.errors import DataError
from marules.prices.parsing.cells import is_date, is_number, make_cell_error, normalize_text
from marules.prices.parsing.column_names import get_role
from marules.prices.parsing.table import Table

MAX_SCANNED_LINES = 300

type Rows = list[list[str]]

_HEADER_ROLES = frozenset({"date", "time", "open", "high", "low", "close", "adjusted"})


@dataclass(frozen=True)
class Header:
    """The column labels of a grid, and the index of its first data row."""

    data_start: int
    names: list[str]
    tickers: list[str]
    is_dated: bool = True  # whether the table ends at the last row that has a date


class HeaderFinder(Protocol):
    """Recognizes one kind of table in a grid of cells."""

    def score_rows(self, rows: Rows) -> tuple[int, ...]:
        """Return a sort key: whether `rows` are mostly the table, whether any is, and last how well a header fits."""

    def find_header(self, rows: Rows, source_label: str) -> Header:
        """Return the header of the table in `rows`, or raise DataError."""


class DatedHeaderFinder:
    """Recognizes a table with a date in each row."""

    def score_rows(self, rows: Rows) -> tuple[int, ...]:
        dated_count = sum(map(is_dated_row, rows))
        role_count = max(map(count_header_roles, rows), default=0)
        return 2 * dated_count > len(rows), dated_count > 0, dated_count, role_count

    def find_header(self, rows: Rows, source_label: str) -> Header:
        return _find_dated_header(rows, source_label)


DATED_HEADER_FINDER = DatedHeaderFinder()


def is_dated_row(row: list[str]) -> bool:
    """Return whether `row` has a date and, in another cell, a number."""
    date_index = next((index for index, cell in enumerate(row) if is_date(cell)), None)
    return date_index is not None and any(is_number(cell) for index, cell in enumerate(row) if index != date_index)


def count_header_roles(row: list[str]) -> int:
    """Return how many distinct date and price roles the cells of `row` name; 0 for a data row."""
    if len(row) < 2 or any(map(is_date, row)) or 2 * sum(map(is_number, row)) >= sum(map(bool, row)):
        return 0
    return len(_HEADER_ROLES.intersection(map(get_role, row)))


def _find_dated_header(rows: Rows, source_label: str) -> Header:
    """Return the header: the row of `rows` that names the most roles, or else the row above the first dated row."""
    dated_indices = _find_leading_dated_rows(rows)
    has_run = len(dated_indices) >= 3 and dated_indices[-1] == dated_indices[-3] + 2
    run_start = dated_indices[-3] if has_run else len(rows)
    scores = [count_header_roles(row) for row in rows[:run_start]]
    if any(scores):
        header_index = scores.index(max(scores))
        data_start = next((index for index in range(header_index + 1, len(rows)) if _has_data(rows[index])), None)
        if data_start is None:
            raise DataError(f"{source_label} has a header but no rows of data. Export it again.")
    elif dated_indices:
        width = len(rows[min(run_start, dated_indices[-1])])
        data_start = next(index for index in dated_indices if len(rows[index]) == width)
        header_index = max((index for index in range(data_start) if any(rows[index])), default=-1)
        if header_index < 0 or len(rows[header_index]) < width or not any(rows[header_index][1:]):
            return Header(data_start, [], [])
    else:
        content = next((f"begins {' '.join(row)[:50]!r}" for row in rows if any(row)), "is empty")
        raise DataError(
            f"{source_label} {content}, and no table was found. It needs a column of dates and one of numbers."
        )
    rows_above = rows[max(header_index - 1, 0) : header_index]
    return Header(data_start, *_parse_labels(rows[header_index], rows_above, rows[header_index + 1 : data_start]))


def _find_leading_dated_rows(rows: Rows) -> list[int]:
    """Return the indices of the dated `rows`, up to the end of the first run of three consecutive ones."""
    indices: list[int] = []
    for index, row in enumerate(rows):
        if is_dated_row(row):
            indices.append(index)
            if len(indices) >= 3 and indices[-3] == index - 2:
                break
    return indices


def _has_data(row: list[str]) -> bool:
    return any(map(is_date, row)) or (any(map(is_number, row)) and get_role(row[0]) != "symbol")


def _parse_labels(names: list[str], rows_above: Rows, rows_below: Rows) -> tuple[list[str], list[str]]:
    """Return the column names and, if one of `rows_above` or `rows_below` is a ticker row, the column symbols."""
    has_repeated_close = any(get_role(name) == "close" and names.count(name) > 1 for name in set(names[1:]))
    for row in (*rows_below, *rows_above):
        if len(row) < 2 or not any(row[1:]) or len(row) > len(names):
            continue
        is_below = row in rows_below
        is_labelled = get_role(row[0]) == "symbol" and (is_below or all(row))
        repeats_one_symbol = is_below and not row[0] and len(set(row[1:])) == 1 and len(row) > 3 and row[1].isupper()
        if is_labelled or has_repeated_close or repeats_one_symbol:
            tickers = _fill_merged_cells(_pad_row(row, len(names)))
            first_name = names[0] if get_role(names[0]) in ("date", "time") else "date"
            return [first_name, *_fill_merged_cells(names)[1:]], ["", *tickers[1:]]
    return names, []


def _fill_merged_cells(row: list[str]) -> list[str]:
    """Forward-fill the labels of `row` over the blanks that merged cells leave."""
    filled: list[str] = []
    for cell in row:
        filled.append(filled[-1] if filled and not cell else cell)
    return filled


def _pad_row(row: list[str], width: int) -> list[str]:
    """Return `row` padded with blanks or truncated to `width` cells."""
    return (row + [""] * width)[:width]


def build_table(cells: pd.DataFrame, header: Header, source_label: str, symbol: str, separator: str = "") -> Table:
    """Return the Table of `cells`, which start at `header.data_start`, without any footer lines."""
    first_line = header.data_start + 1
    cells = cells.set_axis(pd.RangeIndex(first_line, first_line + len(cells), name="line"))
    footer = _find_footer(cells, header) if header.is_dated else []
    ignored_count = sum(map(any, footer))
    notes = [f"Ignored {format_count(ignored_count, 'line')} below the table."] if ignored_count else []
    columns = [column for _, column in cells.iloc[: len(cells) - len(footer)].infer_objects().items()]
    extra_columns = columns[len(header.names) :] if header.names else []
    for column in extra_columns:
        if len(extra_cells := normalize_text(column).dropna()):
            problem = "lies beyond the header's last column. Quote cells that contain the separator."
            raise make_cell_error(source_label, extra_cells, problem)
    tickers = _pad_row(header.tickers, len(columns)) if header.tickers else []
    return Table(source_label, symbol, _pad_row(header.names, len(columns)), columns, tickers, separator, notes)


def _find_footer(cells: pd.DataFrame, header: Header) -> Rows:
    """Return the rows of `cells` after the last one that has a date."""
    roles = list(map(get_role, header.names[: cells.shape[1]]))
    date_index = roles.index("date") if "date" in roles else None
    for row_count in (1, MAX_SCANNED_LINES):  # most files have no footer
        tail = convert_to_rows(cells.tail(row_count))
        for index in reversed(range(len(tail))):
            if _has_date(tail[index], date_index):
                return tail[index + 1 :]
    return []


def _has_date(row: list[str], date_index: int | None) -> bool:
    if date_index is not None:
        return is_date(row[date_index]) or is_number(row[date_index][:4])
    return is_number(row[0]) or any(is_date(cell) and not is_number(cell) for cell in row) or is_dated_row(row[:3])


def _format_cell(cell: object) -> str:
    if pd.api.types.is_scalar(cell) and pd.isna(cell):  # a JSON cell may be an array
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip(' \t"')


def convert_to_rows(cells: pd.DataFrame) -> Rows:
    """Return `cells` as lists of stripped strings, with "" for missing values."""
    return [list(map(_format_cell, row)) for row in cells.to_numpy(object)]
