"""One symbol's parsed values, between parsing and validation."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from marules._internal.arrays import BoolArray, FloatArray, IndexArray
from marules._internal.text import format_count
from marules.errors import DataError, OptionError
from marules.prices.date_options import has_utc_offset, parse_date
from marules.prices.frequency import format_dates, infer_frequency
from marules.prices.parsing.column_names import PRICE_COLUMNS

type Columns = dict[str, FloatArray]


@dataclass(frozen=True)
class Provenance:
    """What is known about a history beyond its bars. It lets bars that were loaded once load again unchanged."""

    is_validated: bool = False
    accepted_dates: str = ""  # of the large moves and outliers that passed validation; space-separated
    is_continuous: bool = False  # whether an open may legitimately equal the previous close
    stamp_seconds: int = 0  # the latest time of day that the source gave its daily or longer bars
    next_date: pd.Timestamp | None = None  # before this, the source has no bar later than the last one

    def mark_validated(self, unusual_dates: np.ndarray) -> Self:
        """Return the provenance of bars that passed validation, including those at `unusual_dates`."""
        dates = {*self.accepted_dates.split(), *np.datetime_as_string(unusual_dates, "s").tolist()}
        return replace(self, is_validated=True, accepted_dates=" ".join(sorted(dates)))

    def exclude_accepted(self, dates: pd.DatetimeIndex, rows: IndexArray) -> IndexArray:
        """Return those `rows` of `dates` that did not already pass validation."""
        if not len(rows) or not self.accepted_dates:
            return rows
        return rows[~np.isin(np.datetime_as_string(dates.to_numpy()[rows], "s"), self.accepted_dates.split())]

    def to_attrs(self) -> dict[Hashable, Any]:
        """Return the entries for `DataFrame.attrs`. `next_date` is omitted, since a slice would invalidate it."""
        return {
            "checked": self.is_validated,
            "accepted": self.accepted_dates,
            "continuous": self.is_continuous,
            "stamp_seconds": self.stamp_seconds,
        }

    @classmethod
    def from_attrs(cls, attrs: Mapping[Hashable, Any]) -> Self:
        """Return the provenance that `to_attrs` stored in `attrs`."""
        return cls(
            attrs.get("checked") is True,
            str(attrs.get("accepted", "")),
            attrs.get("continuous") is True,
            int(attrs.get("stamp_seconds", 0)),
        )


@dataclass(frozen=True)
class History:
    """Arrays by role: "close" and any of "open", "high", "low", "volume", "adjusted", "split" and "dividend"."""

    source_label: str
    symbol: str
    dates: pd.DatetimeIndex
    values: Columns
    notes: list[str]
    timezone: str | None = None
    provenance: Provenance = field(default_factory=Provenance)
    names: dict[str, str] = field(default_factory=dict)  # the source's column name for each role

    def select_rows(self, rows: BoolArray | IndexArray | slice) -> Self:
        """Return a history of only `rows`."""
        values = {role: column[rows] for role, column in self.values.items()}
        return replace(self, dates=self.dates[rows], values=values)

    def add_note(self, note: str) -> Self:
        """Return a copy with `note` appended."""
        return replace(self, notes=[*self.notes, note])

    def format_date(self, row: int) -> str:
        """Return the date of `row` in ISO format."""
        return format_dates(self.dates[[row]])[0]

    def format_option_date(self, row: int) -> str:
        """Return the date of `row` as an option value that selects only that bar and needs no shell quoting."""
        if infer_frequency(self.dates) == "intraday":
            return self.dates[row].isoformat()
        return self.format_date(row).replace(" ", "T")

    def find_rows(self, value: str, option: str) -> range:
        """Return the rows within the date or instant `value`, the value of `option`."""
        first = parse_date(value, option, timezone=self.timezone)
        last = parse_date(value, option, last=True, timezone=self.timezone)
        return range(self.dates.searchsorted(first), self.dates.searchsorted(last, "right"))

    def make_error(self, row: int, problem: str) -> DataError:
        """Return the error that names the source, the date of `row` and `problem`."""
        return DataError(f"{self.source_label}, {self.format_date(row)}: {problem}")


def check_offset_usable(
    value: Any, option: str, dates: pd.DatetimeIndex, timezone: str | None, source_label: str
) -> None:
    """Raise OptionError if `value` has a UTC offset, but the intraday `dates` have no `timezone` to convert it to."""
    if timezone is None and has_utc_offset(value, option) and infer_frequency(dates[:50].sort_values()) == "intraday":
        raise OptionError(
            f"{option} {value} has a UTC offset, but the times of {source_label} have no time zone."
            " Write the time as the source does, without an offset."
        )


def mask_halts(values: Columns) -> BoolArray:
    """Return whether each bar has zero volume and only the previous close as prices, after earlier volume."""
    close = values["close"]
    is_halted = np.zeros(len(close), bool)
    if "volume" not in values:
        return is_halted
    rows = np.flatnonzero(values["volume"][1:] == 0) + 1
    # The tolerance allows for rounding in adjusted prices.
    rows = rows[np.abs(close[rows] - close[rows - 1]) <= 1e-9 * close[rows]]
    if not len(rows):
        return is_halted
    has_volume = values["volume"] > 0
    rows = rows[rows > has_volume.argmax()] if has_volume.any() else rows[:0]
    previous_close = close[rows - 1]
    is_unchanged = np.ones(len(rows), bool)
    for name in values.keys() & PRICE_COLUMNS[:3]:
        # An absent price (NaN) counts as unchanged.
        is_unchanged &= ~(np.abs(values[name][rows] - previous_close) > 1e-9 * previous_close)
    is_halted[rows[is_unchanged]] = True
    return is_halted


def sort_and_deduplicate(history: History) -> History:
    """Sort `history` by date and drop exact duplicates. Raise DataError for one date with different values."""
    timestamps = history.dates.asi8
    if (timestamps[1:] > timestamps[:-1]).all():
        return history
    if (timestamps[1:] <= timestamps[:-1]).all() and timestamps[0] > timestamps[-1]:
        history = history.select_rows(slice(None, None, -1)).add_note("The rows ran newest first, and were reversed.")
    elif (timestamps[1:] < timestamps[:-1]).any():
        history = history.select_rows(np.argsort(timestamps, kind="stable"))
        history = history.add_note("The rows were out of order, and were sorted by date.")
    duplicates = np.flatnonzero(np.diff(history.dates.asi8) == 0) + 1
    if not len(duplicates):
        return history
    for role in sorted(history.values.keys() - {"volume", "dividend"}, key=lambda role: (role != "close", role)):
        first, second = history.values[role][duplicates - 1], history.values[role][duplicates]
        conflicts = np.flatnonzero((first != second) & ~(np.isnan(first) & np.isnan(second)))
        if len(conflicts):
            index = conflicts[0]
            name = "adjusted close" if role == "adjusted" else role
            raise history.make_error(
                duplicates[index],
                f"the date occurs twice, with the {name} at {first[index]:.10g} and at {second[index]:.10g}."
                " Remove the wrong row or, if they are different markets, add a Symbol column.",
            )
    unique_rows = np.delete(np.arange(len(timestamps)), duplicates)
    return history.select_rows(unique_rows).add_note(f"Dropped {format_count(len(duplicates), 'duplicate row')}.")
