"""Parses numeric cells with any decimal mark, digit grouping and currency sign."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from marules._internal.arrays import BoolArray, FloatArray
from marules.errors import DataError
from marules.prices.parsing.cells import TEXT_DTYPE, is_text, make_cell_error, normalize_text
from marules.prices.parsing.table import Table

_SAMPLE_SIZE = 4000
_QUICK_SAMPLE_SIZE = 20
_PLAIN_FLOAT_PATTERN = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_CURRENCY_PATTERN = "(?:[A-Z]{0,2}[$€£¥₹₩₺₽₪฿₫]|[A-Z]{3}|zł|kr\\.?|Kč|Ft|Rs\\.?|円|元)"


def _build_number_pattern(decimal_mark: str) -> str:
    """Return the pattern of a number with `decimal_mark` and Western, Indian or no digit grouping."""
    point = re.escape(decimal_mark)
    group = "[, '’]" if decimal_mark == "." else "[. '’]"
    integer = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}})"
    return rf"[-+]?(?:{integer}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"


def infer_decimal_mark(table: Table, columns: list[pd.Series]) -> str:
    """Return the decimal mark of `columns` or, if they are ambiguous as 1.234 is, of the rest of `table`."""
    if not any(map(is_text, columns)):
        return "."
    if all(map(_has_unambiguous_point, columns)):
        return "."
    cells = _strip_currency(_strip_units(_sample_text_cells(columns)))
    if decimal_mark := _find_majority_mark(cells):
        return decimal_mark
    ambiguous = cells[cells.str.fullmatch(r"[-+]?[0-9]+[.,][0-9]{3}").to_numpy(bool, na_value=False)]
    if not len(ambiguous):
        return "."
    if decimal_mark := _find_majority_mark(_strip_currency(_sample_text_cells(table.columns).str.rstrip("%KMB"))):
        return decimal_mark
    if table.separator != ";" and not ambiguous.str.contains(",").any():
        return "."
    problem = "may have a decimal mark or a thousands mark. Give --decimal '.' or --decimal ','."
    raise make_cell_error(table.source_label, ambiguous, problem)


def _has_unambiguous_point(column: pd.Series) -> bool:
    """Return whether the first cells of `column` are plain floats, one of which cannot be a grouped integer."""
    if column.dtype != TEXT_DTYPE:
        return False
    cells = pa.array(column.array)[:_QUICK_SAMPLE_SIZE].to_pylist()
    is_plain = all(cell and _PLAIN_FLOAT_PATTERN.fullmatch(cell) for cell in cells)
    return is_plain and any(len(cell.partition(".")[2]) not in (0, 3) for cell in cells)


def _sample_text_cells(columns: list[pd.Series]) -> pd.Series:
    """Return evenly spaced text cells of `columns`. A cell that contradicts the sample fails when it is parsed."""
    step = 1 + sum(map(len, columns)) // _SAMPLE_SIZE
    return _select_text_cells(pd.concat([column.iloc[::step] for column in columns if is_text(column)]))


def _select_text_cells(column: pd.Series) -> pd.Series:
    """Return `column` as normalized text, with NA where a workbook cell is already a number."""
    return normalize_text(column.mask(_find_numeric_cells(column)) if column.dtype == object else column)


def _find_numeric_cells(column: pd.Series) -> BoolArray:
    return np.array(
        [isinstance(cell, float | int | np.number) and not isinstance(cell, bool) for cell in column], dtype=bool
    )


def _find_majority_mark(cells: pd.Series) -> str | None:
    """Return the decimal mark under which more of `cells` are valid numbers, or None for a tie."""
    point_count, comma_count = (int(cells.str.fullmatch(_build_number_pattern(mark)).sum()) for mark in ".,")
    if point_count == comma_count:
        return None
    return "." if point_count > comma_count else ","


def _strip_currency(cells: pd.Series) -> pd.Series:
    """Return `cells` without currency signs, with ASCII digits, and with a leading minus for (1) and 1-."""
    if cells.str.contains("[^ -~]").any():
        cells = cells.str.normalize("NFKC").str.replace("−", "-")
    cells = cells.str.replace(rf"^([-+(]?){_CURRENCY_PATTERN} ?", r"\1", regex=True)
    cells = cells.str.replace(rf" ?{_CURRENCY_PATTERN}$", "", regex=True)
    return cells.str.replace(r"^\((.*)\)$|^([0-9].*)-$", r"-\1\2", regex=True)


def parse_numbers(column: pd.Series, decimal_mark: str, source_label: str, unit: str = "") -> FloatArray:
    """Return `column` as floats, with NaN for empty cells. `unit` is an optional suffix to ignore."""
    if column.dtype.kind == "M" and len(column):
        problem = "is a date where a number is required. Fix the column."
        raise make_cell_error(source_label, column, problem)
    if not is_text(column):
        return column.to_numpy(np.float64) if isinstance(column.dtype, np.dtype) else _cast_to_floats(column)
    if decimal_mark == "." and column.dtype == TEXT_DTYPE and (values := _try_cast_to_floats(column)) is not None:
        return values
    cells = _select_text_cells(column)
    values = _parse_text(cells.str.removesuffix(unit).str.rstrip() if unit else cells, decimal_mark, source_label)
    return _restore_numeric_cells(column, values)


def parse_abbreviated_numbers(column: pd.Series, decimal_mark: str, source_label: str) -> FloatArray:
    """Return `column` as `parse_numbers` does, also accepting the suffixes K, M and B, as in a volume of 1.5M."""
    with suppress(DataError):
        return parse_numbers(column, decimal_mark, source_label)
    cells = normalize_text(column)
    multipliers = cells.str[-1].str.upper().map({"K": 1e3, "M": 1e6, "B": 1e9}).to_numpy(np.float64, na_value=1.0)
    return parse_numbers(cells.str.rstrip("KMBkmb "), decimal_mark, source_label) * multipliers


def parse_fractions(column: pd.Series, decimal_mark: str, source_label: str) -> tuple[FloatArray, bool]:
    """Return `column` as floats, with 1% as 0.01 and 1bp as 0.0001, and whether any cell has such a unit."""
    if column.dtype.kind == "b":
        return column.to_numpy(np.float64, na_value=np.nan), False
    with suppress(DataError):
        return parse_numbers(column, decimal_mark, source_label), False
    cells = _select_text_cells(column).str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    is_percent = cells.str.contains("%", regex=False).to_numpy(bool, na_value=False)
    is_basis_points = cells.str.contains("(?i)bps?$").to_numpy(bool, na_value=False)
    values = parse_numbers(_strip_units(cells), decimal_mark, source_label)
    values = values / np.select([is_percent, is_basis_points], [100.0, 10_000.0], 1.0)
    return _restore_numeric_cells(column, values), True


def _strip_units(cells: pd.Series) -> pd.Series:
    return cells.str.replace("(?i)^%|[ \u00a0\u202f]?(%|bps?)$", "", regex=True)


def _restore_numeric_cells(column: pd.Series, values: FloatArray) -> FloatArray:
    """Return `values`, parsed from the text cells of `column`, with the cells that were already numbers."""
    if column.dtype != object:
        return values
    is_numeric = _find_numeric_cells(column)
    return np.where(is_numeric, column.where(is_numeric).to_numpy(np.float64, na_value=np.nan), values)


def _parse_text(cells: pd.Series, decimal_mark: str, source_label: str) -> FloatArray:
    if decimal_mark == "." and (values := _try_cast_to_floats(cells)) is not None:
        return values
    stripped = _strip_currency(cells)
    is_invalid = ~stripped.str.fullmatch(_build_number_pattern(decimal_mark)).to_numpy(bool, na_value=True)
    if is_invalid.any():
        remedy = "Fix or empty that cell, or give --decimal."
        problem = f"is not a number with {decimal_mark!r} as its decimal mark. {remedy}"
        raise make_cell_error(source_label, cells[is_invalid], problem)
    return _cast_to_floats(stripped.str.replace(rf"[^-+0-9eE{decimal_mark}]", "", regex=True).str.replace(",", "."))


def has_only_plain_floats(column: pd.Series) -> bool:
    """Return whether every cell of the text `column` is a plain float literal other than NaN."""
    values = _try_cast_to_floats(column) if column.dtype == TEXT_DTYPE else None
    return values is not None and not np.isnan(values).any()


def _try_cast_to_floats(cells: pd.Series) -> FloatArray | None:
    """Return `cells` as floats, or None if one is not a plain float literal."""
    try:
        pa.array(cells.array)[:1].cast(pa.float64())  # a failing cast is slow on a long column
        return _cast_to_floats(cells)
    except pa.ArrowInvalid:
        return None


def _cast_to_floats(cells: pd.Series) -> FloatArray:
    return pa.array(cells.array).cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
