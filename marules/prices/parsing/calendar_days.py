"""Parses the calendar days of a column, inferring the order of day, month and year from all its cells."""

import re
import unicodedata

import numpy as np
import pandas as pd

from marules._internal.arrays import BoolArray, FloatArray
from marules.errors import DataError
from marules.prices.parsing.cells import make_cell_error

_MONTH_PREFIXES = (
    "jan|ene|gen", "feb|fev", "mar|mrz|mrt|maa", "apr|avr|abr", "may|mai|mag|mei", "jun|juin|giu",
    "jul|juil|lug", "aug|aou|ago", "sep|set", "oct|okt|out|ott", "nov", "dec|dez|dic",
)  # fmt: skip
_MONTH_PATTERN = re.compile("|".join(f"({names})" for names in _MONTH_PREFIXES))
_IGNORED_WORDS = re.compile("(mon|tue|wed|thu|fri|sat|sun).*|st|nd|rd|th|de|m")
# Keys are shapes: n is a digit and b a month name.
_FORMATS_BY_SHAPE = {
    "nnnn-nn": ("%Y-%m",),
    "nn-nnnn": ("%m-%Y",),
    "nnnn-nn-nn": ("%Y-%m-%d",),
    "nn-nn-nnnn": ("%d-%m-%Y", "%m-%d-%Y"),
    "nn-nn-nn": ("%d-%m-%y", "%m-%d-%y", "%y-%m-%d"),
    "nn-b-nnnn": ("%d-b%m-%Y",),
    "nn-b-nn": ("%d-b%m-%y",),
    "b-nn-nnnn": ("b%m-%d-%Y",),
    "b-nn-nn": ("b%m-%d-%y",),
    "nnnn-b-nn": ("%Y-b%m-%d",),
    "nnnn-b": ("%Y-b%m",),
    "b-nnnn": ("b%m-%Y",),
    "b-nn": ("b%m-%y",),
    "nnnnnn": ("%Y%m", "%y%m%d", "%d%m%y", "%m%d%y", "%m%Y"),
    "nnnnnnnn": ("%Y%m%d", "%d%m%Y", "%m%d%Y"),
}


def make_date_error(source_label: str, cells: pd.Series, is_invalid: BoolArray) -> DataError:
    """Return the error for the first of `cells` where `is_invalid` is true."""
    if is_invalid.all():
        problem = "is not a date. Fix the column, or give --date-format or --date-column."
    else:
        problem = "is not a date like the others. Fix it, or give --date-format or --date-column."
    return make_cell_error(source_label, cells[is_invalid], problem)


def parse_days(cells: pd.Series, source_label: str) -> pd.DatetimeIndex:
    """Return the day of each of `cells`, which must be distinct. Raise DataError if two formats remain plausible."""
    if cells.str.fullmatch("[0-9]+([-/.][0-9]+)*").all():
        normalized = pd.Index(cells.str.replace("/", "-").str.replace(".", "-"))
    else:
        normalized = pd.Index([_normalize_day(cell) for cell in cells.tolist()])
    shape = re.sub(r"\d", "n", re.sub(r"b\d+", "b", re.sub(r"\b\d\b", "00", normalized[0])))
    formats = _FORMATS_BY_SHAPE.get(shape, ())
    # A short prefix rules out most wrong formats, which are slow to try on the whole column.
    viable_formats = [
        date_format for date_format in formats if not parse_with_format(normalized[:40], date_format).hasnans
    ]
    attempts = {date_format: parse_with_format(normalized, date_format) for date_format in viable_formats}
    candidates = {date_format: days for date_format, days in attempts.items() if not days.hasnans}
    if not candidates:
        attempts = {date_format: parse_with_format(normalized, date_format) for date_format in formats}
        is_invalid = min((days.isna() for days in attempts.values()), key=np.sum, default=np.ones(len(cells), bool))
        raise make_date_error(source_label, cells, is_invalid)
    (date_format, days), *alternatives = _select_plausible(candidates).items()
    for other_format, other_days in alternatives:
        if (differs := days != other_days).any():
            separator = re.sub(r"\d", "", cells.iloc[0])[:1]
            first, second = (f"--date-format {text.replace('-', separator)}" for text in (date_format, other_format))
            readings = f"{days[differs][0].date()} or {other_days[differs][0].date()}"
            problem = f"is ambiguous: it may be {readings}. Give {first} or {second}."
            raise make_cell_error(source_label, cells[differs], problem)
    return days


def parse_with_format(cells: pd.Index | pd.Series, date_format: str) -> pd.DatetimeIndex:
    """Parse `cells` with `date_format`, giving NaT for a mismatch. A two-digit year is at most next year."""
    days = pd.DatetimeIndex(pd.to_datetime(cells, format=date_format, errors="coerce", cache=False))
    if "%y" in date_format:
        days = days.where(~(days.year > pd.Timestamp.now().year + 1), days - pd.DateOffset(years=100))
    return days.where((days.year >= 1600) & (days.year <= 2261))


def _normalize_day(cell: str) -> str:
    """Return the components of the date in `cell` joined by dashes, with a month name written as b1 to b12."""
    components = []
    decomposed = unicodedata.normalize("NFKD", cell.lower())
    for token in re.findall("[0-9]+|[a-z]+", re.sub("[\u0300-\u036f]", "", decomposed)):
        if token.isdigit():
            components.append(token)
        elif month := _MONTH_PATTERN.match(token):
            components.append(f"b{month.lastindex}")
        elif not _IGNORED_WORDS.fullmatch(token):
            components.append("?")
    return "-".join(components)


def _has_short_median_gap(gaps: FloatArray) -> bool:
    return bool(np.median(np.abs(gaps)) < 300)


def _is_monotonic(gaps: FloatArray) -> bool:
    return bool((gaps > 0).all() or (gaps < 0).all())


def _has_no_long_gap(gaps: FloatArray) -> bool:
    return len(gaps) >= 12 and bool(np.abs(gaps).max() < 100)


def _is_run_of_months(days: pd.DatetimeIndex) -> bool:
    """Return whether `days` are 12 or more consecutive months. 201001 to 201012 also read as days of October 2020."""
    return len(days) >= 12 and bool((np.abs(np.diff(12 * days.year + days.month)) == 1).all())


def _select_plausible(candidates: dict[str, pd.DatetimeIndex]) -> dict[str, pd.DatetimeIndex]:
    """Drop the `candidates` that lie in the future, put rows out of order or leave long gaps, unless all do."""
    if len(candidates) == 1 or len(next(iter(candidates.values()))) < 2:
        return candidates
    latest_year = pd.Timestamp.now().year + 1
    candidates = {
        date_format: days for date_format, days in candidates.items() if days.year.max() <= latest_year
    } or candidates
    if "%Y%m" in candidates and _is_run_of_months(candidates["%Y%m"]):
        return {"%Y%m": candidates["%Y%m"]}
    gaps = {date_format: np.diff(days.to_numpy()) / np.timedelta64(1, "D") for date_format, days in candidates.items()}
    for is_plausible in (_has_short_median_gap, _is_monotonic, _has_no_long_gap):
        gaps = {date_format: values for date_format, values in gaps.items() if is_plausible(values)} or gaps
    return {date_format: candidates[date_format] for date_format in gaps}
