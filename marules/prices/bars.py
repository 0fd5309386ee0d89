"""One symbol's validated, adjusted bars."""

import zlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from marules._internal.arrays import BoolArray
from marules.prices.date_options import parse_date
from marules.prices.frequency import infer_frequency
from marules.prices.history import Columns, Provenance, check_offset_usable, mask_halts
from marules.prices.parsing.column_names import PRICE_COLUMNS
from marules.prices.timezones import convert_to_bar_clock, convert_to_utc

BAR_COLUMNS = (*PRICE_COLUMNS, "volume")

_COLUMN_INDEXES = frozendict({count: pd.Index(BAR_COLUMNS[:count]) for count in (4, 5)})


@dataclass(frozen=True, eq=False)
class Prices:
    """Adjusted bars, with a note for each repair, adjustment or irregularity.

    `bars` has the columns open, high, low and close, and volume if the source has it. Its index is naive, in
    `timezone`, which is None if the source states none.
    """

    symbol: str
    bars: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    timezone: str | None = None
    provenance: Provenance = field(default_factory=Provenance)
    unfinished_bar: pd.Series | None = None  # the period that resampling dropped, named by its last source bar's time
    # The values of --split, --drop-date and --trust-date, written "--split VALUE", that applied to these bars, and
    # the error for each that did not. A date outside the bars is in neither.
    matched_options: frozenset[str] = frozenset()
    option_errors: dict[str, str] = field(default_factory=dict)

    @cached_property
    def halted(self) -> BoolArray:
        """Whether trading was halted on each bar."""
        return find_halted_bars(self.bars)

    @cached_property
    def instants(self) -> pd.DatetimeIndex:
        """The index of `bars` in naive UTC if they are intraday, and otherwise their dates."""
        index = self.bars.index
        return convert_to_utc(index, self.timezone) if self.timezone and infer_frequency(index) == "intraday" else index

    def resolve_date(self, value: Any, option: str, *, last: bool = False) -> pd.Timestamp:
        """Parse `value`, the value of `option`, as a time on the clock of `bars`. See `parse_date` for `last`."""
        check_offset_usable(value, option, self.bars.index, self.timezone, self.symbol)
        return parse_date(value, option, last=last, timezone=self.timezone)

    def get_local_time(self) -> pd.Timestamp:
        """Return the current time on the clock of `bars`, or on this computer's clock if they have no time zone."""
        if self.timezone is None:
            return pd.Timestamp.now()
        return convert_to_bar_clock(pd.DatetimeIndex([pd.Timestamp.now("UTC")]), self.timezone)[0]

    def to_frame(self, deep: bool = True) -> pd.DataFrame:
        """Return a copy of `bars` whose `attrs` have the symbol, the notes and the time zone.

        Unless `deep`, the copy shares memory with `bars`.
        """
        frame = self.bars.copy(deep=deep)
        frame.attrs = {"symbol": self.symbol, "notes": list(self.notes), "timezone": self.timezone}
        frame.attrs |= self.provenance.to_attrs() | {"checksum": compute_checksum(frame)}
        return frame


def build_bars(dates: pd.DatetimeIndex, values: Columns) -> pd.DataFrame:
    """Return a DataFrame of BAR_COLUMNS that owns a copy of `values`. An absent price column is NaN."""
    column_count = len(BAR_COLUMNS) if "volume" in values else len(PRICE_COLUMNS)
    block = np.empty((column_count, len(dates)))
    for row, name in enumerate(BAR_COLUMNS[:column_count]):
        block[row] = values.get(name, np.nan)
    return create_dataframe_from_blocks([(block, np.arange(column_count))], dates, _COLUMN_INDEXES[column_count].view())


def compute_checksum(bars: pd.DataFrame) -> int:
    """Return a checksum of the dates and values of `bars`, which detects edits faster than validation does."""
    bits = bars.to_numpy(np.float64).T.view(np.uint64)
    timestamps = bars.index.asi8
    # The sums cover every value, and the strided sample covers their order.
    return zlib.crc32(bits.sum(axis=1).tobytes() + timestamps.sum().tobytes() + bits[:, ::97].tobytes())


def list_column_names(frame: pd.DataFrame) -> tuple[Any, ...]:
    """Return the column names of `frame`. Those that `build_bars` gave it are known without reading the slow index."""
    columns = frame.columns
    known_columns = _COLUMN_INDEXES.get(len(columns))
    return BAR_COLUMNS[: len(columns)] if columns.is_(known_columns) else tuple(columns.tolist())


def get_columns(bars: pd.DataFrame) -> Columns:
    """Return the columns of `bars` as arrays by name."""
    return dict(zip(list_column_names(bars), bars.to_numpy(np.float64).T, strict=True))


def find_halted_bars(bars: pd.DataFrame) -> BoolArray:
    """Return whether each of `bars` has zero volume and only the previous close as prices, after earlier volume."""
    return mask_halts(get_columns(bars)) if "volume" in list_column_names(bars) else np.zeros(len(bars), bool)
