"""Classification and normalization of raw cells."""

import re

import pandas as pd

from marules._internal.arrays import BoolArray
from marules._internal.text import format_name_list
from marules.errors import DataError

TEXT_DTYPE = pd.StringDtype("pyarrow")
TIME_PATTERN = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?")

_MISSING_WORDS = (
    ". - -- --- – — null nan na n/a n.a. nd none nat <na> #n/a #na #value! #div/0! #ref! #num! #name? #null!"
)
_MISSING_VALUES = [
    "",
    "NaN",
    "NaT",
    *{change_case(word) for word in _MISSING_WORDS.split() for change_case in (str, str.upper, str.title)},
]
_MONTH_NAME = r"[^\W\d_]{3,10}\.?"
_DATE_PATTERN = re.compile(
    rf"""(?:{_MONTH_NAME},?\ )?
    (?: \d{{1,4}}[-/.年년]\ ?\d\d?[-/.月월]\ ?\d{{1,4}}[日일.]? | \d{{4}}[-/M年]\d\d?月? | \d\d?/\d{{4}}
      | (?:\d{{1,4}}(?:st|nd|rd|th|\.)?[-/\ ]?)?{_MONTH_NAME}[-/\ ]?(?:\d\d?(?:st|nd|rd|th)?,?[-/\ ])?\d\d(?:\d\d)?
      | -?\d{{8,19}}(?:\.0+)? )
    (?:(?:,?\ +|T)\d\d?:?\d\d[\w\ :.+-]*)?""",
    re.VERBOSE,
)
_NUMBER_PATTERN = re.compile(r"[^\w]{0,3}\d[\d.,'\s]*(?:[eE][-+]?\d+)?[^\w]{0,3}")
_MAX_LISTED_NAMES = 12


def is_date(text: str) -> bool:
    """Return whether `text` has the shape of a date. It is not parsed, so it may still be invalid."""
    return bool(_DATE_PATTERN.fullmatch(text))


def is_number(text: str) -> bool:
    """Return whether `text` has the shape of a number, with optional currency sign and digit grouping."""
    return bool(_NUMBER_PATTERN.fullmatch(text))


def is_text(column: pd.Series) -> bool:
    """Return whether the dtype of `column` is neither numeric nor datetime."""
    return column.dtype.kind not in "iufM"


def normalize_text(column: pd.Series) -> pd.Series:
    """Return `column` as stripped strings, with blanks and missing-value markers replaced by NA."""
    cells = column.astype(TEXT_DTYPE).str.strip(" \t\r\n\u00a0\u3000\ufeff\u200b\"'")
    is_missing = cells.isin(_MISSING_VALUES)
    return cells.mask(is_missing.to_numpy()) if is_missing.any() else cells


def mask_filled_cells(column: pd.Series) -> BoolArray:
    """Return whether each cell of `column` is neither blank nor a missing-value marker."""
    return (normalize_text(column) if is_text(column) else column).notna().to_numpy()


def make_cell_error(source_label: str, cells: pd.Series, problem: str) -> DataError:
    """Return the error for the first of `cells`: its location, its value, then `problem`."""
    row_label, value = cells.index[0], cells.iloc[0]
    location = f"line {row_label}" if cells.index.name == "line" else f"row {row_label}"
    value_text = "an empty cell" if pd.isna(value) else repr(str(value)[:60])
    return DataError(f"{source_label}, {location}: {value_text} {problem}")


def format_names(names: list[str]) -> str:
    """Return the first distinct, non-empty `names` as a comma-separated list, with a count of the rest."""
    distinct = [name[:30] for name in dict.fromkeys(names) if name]
    return format_name_list(distinct, _MAX_LISTED_NAMES)


def describe_encoding(encoding: str | None) -> str:
    """Return a phrase for error messages that names the `encoding` in which a file was read, if any."""
    return f" (read as {encoding}; if that is wrong, give --encoding)" if encoding else ""
