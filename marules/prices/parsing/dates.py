"""Parses a column of any dtype into naive timestamps in the market's local time."""

import math
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from marules._internal.arrays import IndexArray
from marules._internal.limits import MAX_BARS
from marules.errors import OptionError
from marules.prices.frequency import infer_frequency, to_epoch_integers
from marules.prices.parsing.calendar_days import make_date_error, parse_days, parse_with_format
from marules.prices.parsing.cells import TEXT_DTYPE, is_text, make_cell_error, normalize_text
from marules.prices.parsing.key_columns import KeyColumns
from marules.prices.parsing.table import Table
from marules.prices.timezones import UTC, convert_to_utc, encode_offsets, is_iana_name

_TIMESTAMP_PATTERN = (
    r"(?s)^(?P<day>.*?)(?:(?:,? +|T)(?P<time>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?|\d{6})"
    r" ?(?P<zone>\w+/[\w/]+|[A-Z]{0,5} ?(?:[-+]\d\d(?::?\d\d)?)?))?$"
)
_TIME_PATTERN = re.compile(r"(\d\d?):?([0-5]\d)(?::?([0-5]\d(?:\.\d+)?))? ?([ap]m)?")
_NUMERIC_DATE_PATTERN = re.compile(r"-?[0-9]+([.,][0-9]+)?([eE]\+?[0-9]+)?")
_COMPACT_FORMATS = {12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SPREADSHEET_SERIAL_OF_1970 = 25_569
_DATE_DTYPE = np.dtype("datetime64[us]")


class ParsedDates(NamedTuple):
    """Naive timestamps, their time zone if the source states one, and notes on any conversion."""

    dates: pd.DatetimeIndex
    timezone: str | None
    notes: list[str]
    stamp_seconds: int = 0  # the latest time of day that was removed from daily or longer bars


class _Timestamps(NamedTuple):
    """Naive timestamps as written and, if the source states them, in UTC and the name of their time zone."""

    local: pd.DatetimeIndex
    utc: pd.DatetimeIndex | None = None
    zone_name: str | None = None


def parse_dates(table: Table, keys: KeyColumns, date_format: str | None) -> ParsedDates:
    """Return the timestamps in the date and time columns `keys` of `table`. `date_format` is --date-format."""
    column, source_label = table.columns[keys.date], table.source_label
    if table.has_bar_dates and keys.date == 0 and not column.hasnans:
        return ParsedDates(column.index, table.timezone, [])
    if not date_format and (iso_dates := _try_parse_iso_dates(column)) is not None:
        timestamps = _Timestamps(iso_dates)
    else:
        column = normalize_text(column) if is_text(column) else column
        timestamps = _parse_column(column, date_format, source_label)
    local = timestamps.local
    if local.hasnans:
        raise make_date_error(source_label, column, local.isna())
    if keys.time is not None and local.equals(local.normalize()):
        timestamps = _Timestamps(local + _parse_times(_pad_numeric_times(table.columns[keys.time]), source_label))
    dates, timezone, notes, stamp_seconds = _normalize_timestamps(timestamps)
    dates = dates if dates.unit == "us" else dates.as_unit("us")
    index = column.index
    if isinstance(index, pd.DatetimeIndex) and index.freq and index.dtype == dates.dtype and dates.equals(index):
        dates = index  # keeps its freq
    return ParsedDates(
        dates.rename("date"), table.timezone if timestamps.utc is None else timezone, notes, stamp_seconds
    )


def is_bar_index(index: pd.Index) -> bool:
    """Return whether `index` has the dtype and order of parsed dates: naive, in microseconds, strictly increasing."""
    return (
        index.dtype == _DATE_DTYPE and 1 < len(index) <= MAX_BARS and index.is_monotonic_increasing and index.is_unique
    )


def has_bar_times(index: pd.DatetimeIndex) -> bool:
    """Return whether parsing would leave the times in `index` unchanged: they are intraday, or all midnight."""
    integers, units_per_day = to_epoch_integers(index)
    first_values = set(integers[:50].tolist())
    is_intraday = len({value // units_per_day for value in first_values}) < len(first_values)
    return is_intraday or bool((integers // units_per_day * units_per_day == integers).all())


def _try_parse_iso_dates(column: pd.Series) -> pd.DatetimeIndex | None:
    """Return `column` as timestamps if every cell is a naive ISO date in a plausible year, and otherwise None."""
    if column.dtype != TEXT_DTYPE or column.hasnans:
        return None
    cells = pa.array(column.array)
    try:
        cells[:1].cast(pa.timestamp("us"))  # a failing cast is slow on a long column
        values = cells.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    is_plausible = values.min() >= np.datetime64("1600-01-01") and values.max() < np.datetime64("2262-01-01")
    return pd.DatetimeIndex(values) if is_plausible else None


def _parse_column(column: pd.Series, date_format: str | None, source_label: str) -> _Timestamps:
    if column.dtype.kind == "M":
        index = pd.DatetimeIndex(column)
        if index.tz is None:
            return _Timestamps(index)
        return _Timestamps(index.tz_localize(None), index.tz_convert(None), str(index.tz))
    if column.hasnans:
        empty_cells = column[column.isna().to_numpy()]
        raise make_cell_error(source_label, empty_cells, "is where a date is required. Fix that row.")
    if date_format or not _NUMERIC_DATE_PATTERN.fullmatch(str(column.iloc[0])):
        return _parse_text_dates(column.astype(TEXT_DTYPE), date_format, source_label)
    if (cells := _convert_numeric_calendar_dates(column)) is not None:
        codes, distinct = _factorize_cells(cells)
        return _Timestamps(parse_days(distinct, source_label)[codes])
    return _parse_numeric_dates(column, source_label)


def _convert_numeric_calendar_dates(column: pd.Series) -> pd.Series | None:
    """Return `column` as text if it has dates such as 230131, 202301, 01.2023 or 2023.01, and otherwise None."""
    if len(str(column.iloc[0])) > 8:
        return None
    cells = column.astype(TEXT_DTYPE).str.removesuffix(".0")
    if cells.str.fullmatch(r"[0-9]{6}|[0-9]{1,2}\.[12][0-9]{3}").all():
        return cells
    if not cells.str.fullmatch(r"[12][0-9]{3}\.[0-9]{1,2}").all():
        return None
    # Stored as a number, October loses its trailing zero: 2023.09 is followed by 2023.1.
    return cells.str.replace(r"\.1$", ".10", regex=True) if cells.str.contains(".0", regex=False).any() else cells


def _parse_numeric_dates(column: pd.Series, source_label: str) -> _Timestamps:
    """Parse `column` as compact dates such as 20240131, spreadsheet serial numbers or Unix times in any unit."""
    cells = column.str.replace(",", ".") if is_text(column) else column
    try:
        values = pa.array(cells).cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        raise make_date_error(source_label, column, pd.to_numeric(cells, errors="coerce").isna().to_numpy()) from None
    minimum, maximum = values.min(), np.abs(values).max()
    if not maximum < 9e18:
        raise make_date_error(source_label, column, ~(np.abs(values) < 9e18))
    median_text = str(int(np.median(values[:101])))
    if len(median_text) == 8 and maximum < 1e8 and minimum > 0:
        digits = pd.Series(values.astype(np.int64), column.index).astype(TEXT_DTYPE).str.zfill(8)
        codes, distinct = _factorize_cells(digits)
        return _Timestamps(parse_days(distinct, source_label)[codes])
    compact_format = _COMPACT_FORMATS.get(len(median_text))
    if compact_format and not parse_with_format(pd.Index([median_text]), compact_format).hasnans:
        dates = parse_with_format(pd.Index(values.astype(np.int64)).astype(str), compact_format)
        if len(median_text) != 12 or not dates.hasnans:  # 12 digits may also be Unix milliseconds
            return _Timestamps(dates)
    if minimum >= 1 and 10_000 <= maximum < 80_000:
        seconds = np.round((values - _SPREADSHEET_SERIAL_OF_1970) * 86_400).astype(np.int64)
        return _Timestamps(pd.to_datetime(seconds, unit="s"))
    if maximum < 1e8:
        raise make_date_error(source_label, column, np.ones(len(column), bool))
    is_coarse = values < maximum / 500  # an archive may switch to a finer unit partway
    if (values[~is_coarse] > maximum / 2).all() and (values[is_coarse] > maximum / 2000).all():
        values = np.where(is_coarse, values * 1000, values)
    units_per_second = 1000.0 ** int(np.searchsorted([9e9, 9e12, 9e15], maximum))
    utc = pd.DatetimeIndex(np.round(values * (1e3 / units_per_second)).astype("datetime64[ms]"))
    return _Timestamps(utc, utc)


def _parse_text_dates(cells: pd.Series, date_format: str | None, source_label: str) -> _Timestamps:
    if not date_format and (dates := _try_parse_iso_dates(cells)) is not None:
        return _Timestamps(dates)
    if date_format and re.search("%[HI]", date_format):
        if not re.search("%[zZ]", date_format):
            return _Timestamps(_apply_date_format(cells, date_format))
        terms = cells.str.extract(r"(?s)^(.*?) ?(Z|[A-Z]{3,5}|[-+]\d\d:?\d\d|)$")
        return _attach_zones(_apply_date_format(terms[0], re.sub(" ?%[zZ]", "", date_format)), terms[1])
    components = pc.extract_regex(pa.array(cells), _TIMESTAMP_PATTERN)
    days, times, zones = (
        pd.Series(pd.array(pc.struct_field(components, name), TEXT_DTYPE), cells.index)
        for name in ("day", "time", "zone")
    )
    codes, distinct = _factorize_cells(days)
    distinct_days = _apply_date_format(distinct, date_format) if date_format else parse_days(distinct, source_label)
    return _attach_zones(distinct_days[codes] + _parse_times(times, source_label), zones)


def _attach_zones(local: pd.DatetimeIndex, zones: pd.Series) -> _Timestamps:
    """Return `local` with its UTC times, if `zones` are all offsets or all one IANA name."""
    codes, distinct = _factorize_cells(zones)
    first_zone = str(distinct.iloc[0])
    if len(distinct) == 1 and "/" in first_zone and is_iana_name(first_zone):
        return _Timestamps(local, convert_to_utc(local, first_zone), first_zone)
    if not all(re.search(r"\d|^(Z|UTC|GMT)", zone) for zone in distinct):
        return _Timestamps(local)
    offsets = pd.to_timedelta([_parse_offset_minutes(zone) for zone in distinct], unit="min")
    return _Timestamps(local, local - offsets[codes])


def _apply_date_format(cells: pd.Series, date_format: str) -> pd.DatetimeIndex:
    if not re.search("%[yY]", date_format):
        raise OptionError(f"--date-format {date_format} has no year. Write it with strftime codes, such as %d/%m/%Y.")
    try:
        return parse_with_format(cells, date_format)
    except (ValueError, re.error) as error:
        raise OptionError(f"--date-format {date_format} is invalid ({error}). Write one such as %d/%m/%Y.") from None


def _factorize_cells(cells: pd.Series) -> tuple[IndexArray, pd.Series]:
    """Return a code per cell and the first cell with each code, so that each distinct value is parsed once."""
    codes = pd.factorize(cells, use_na_sentinel=False)[0]
    first_indices = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    return codes, cells.iloc[first_indices]


def _parse_offset_minutes(zone: str) -> int:
    match = re.search(r"([-+])(\d\d):?(\d\d)?", zone)
    if not match:
        return 0
    minutes = 60 * int(match[2]) + int(match[3] or 0)
    return -minutes if match[1] == "-" else minutes


def _pad_numeric_times(column: pd.Series) -> pd.Series:
    """Restore the leading zeros of times stored as numbers: 930 is 09:30 and 93000 is 09:30:00."""
    cells = normalize_text(column).fillna("")
    if cells.str.contains(":").any():
        return cells
    return cells.str.zfill(4 if cells.str.len().max() <= 4 else 6)


def _parse_times(cells: pd.Series, source_label: str) -> pd.TimedeltaIndex:
    codes, distinct = _factorize_cells(cells)
    seconds = np.array([_parse_seconds(text) for text in distinct.tolist()])
    if np.isnan(seconds).any():
        problem = "is not a time of day. Write it as 15:30 or 15:30:00."
        raise make_cell_error(source_label, distinct[np.isnan(seconds)], problem)
    return pd.TimedeltaIndex(np.round(seconds * 1e6).astype("timedelta64[us]")[codes])


def _parse_seconds(text: str) -> float:
    """Return the seconds since midnight of the time `text`, or NaN if it is invalid."""
    match = _TIME_PATTERN.fullmatch(text.lower().replace(",", ".") or "0:00")
    if not match:
        return np.nan
    hour, meridiem = int(match[1]), match[4]
    if hour > (12 if meridiem else 24):
        return np.nan
    if meridiem:
        hour = hour % 12 + (12 if meridiem == "pm" else 0)
    return 3600 * hour + 60 * int(match[2]) + float(match[3] or 0)


def _normalize_timestamps(timestamps: _Timestamps) -> ParsedDates:
    """Return the bar timestamps. Intraday bars keep their time of day; longer bars keep only the date."""
    local, utc, timezone = timestamps
    if utc is not None and not (timezone and is_iana_name(timezone)):
        timezone = encode_offsets(local, utc)
    if has_bar_times(local):
        is_zoned_intraday = utc is not None and not local.equals(local.normalize())
        if is_zoned_intraday and not (convert_to_utc(local, timezone) == utc).all():
            return ParsedDates(utc, UTC, ["Times are in UTC, because a clock change repeats an hour of local time."])
        return ParsedDates(local, timezone, [])
    distinct = local.unique().sort_values()
    # East of UTC, Sunday afternoon may be the close of a market that trades from Sunday to Thursday.
    if utc is not None and local[0] - utc[0] <= pd.Timedelta(0) and _is_stamped_on_previous_day(distinct):
        note = "Bars stamped late in the day were dated to the next day, when the market traded."
        return ParsedDates(local.ceil("D"), None, [note])
    if not distinct.normalize().is_unique:
        return ParsedDates(local, timezone, [])
    days = local.normalize()
    return ParsedDates(days, timezone, [], math.ceil((local - days).max().total_seconds()))


def _is_stamped_on_previous_day(index: pd.DatetimeIndex) -> bool:
    """Return whether `index` has the midnights of a weekday market in a zone further west, where Monday is Sunday."""
    if infer_frequency(index) != "daily" or not (index.day_of_week == 6).any():
        return False
    return bool((index.ceil("D").day_of_week < 5).all() and not index.hour.isin(range(1, 11)).any())
