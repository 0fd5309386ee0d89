"""The prices and trading costs of several assets on one calendar, as arrays of dates x assets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from marules._internal.arrays import BoolArray, FloatArray, IndexArray, make_read_only
from marules._internal.limits import check_memory
from marules.portfolio.account_kernels import PanelArrays
from marules.portfolio.calendar import MAX_CLOSURE
from marules.portfolio.fill_kernels import HOLDING_TYPE
from marules.trading.account_kernels import PriceArrays
from marules.trading.calendar import compute_accrual, convert_to_instants
from marules.trading.execution import ExecutionConfig
from marules.trading.market import extract_price_arrays

_BYTES_PER_PRICE = 72  # four prices, two flags, and the temporary arrays of one strategy


@dataclass(frozen=True, eq=False)
class PanelAsset:
    """One asset's whole history, and the costs at which it trades."""

    symbol: str
    bars: pd.DataFrame
    execution: ExecutionConfig
    timezone: str | None = None  # of the index of `bars`

    @cached_property
    def dates(self) -> np.ndarray:
        return self.bars.index.values

    @cached_property
    def prices(self) -> PriceArrays:
        return extract_price_arrays(self.bars)

    def find_latest_bars(self, dates: np.ndarray) -> IndexArray:
        """Return the index of the asset's latest bar at each of `dates`; −1 before its first."""
        return self.dates.searchsorted(dates, "right") - 1


class _Placement(NamedTuple):
    """Where an asset's bars lie on the calendar."""

    rows: slice | IndexArray
    bars: slice


@dataclass(frozen=True, eq=False)
class PricePanel:
    """`assets` on `dates`, which begin at the first decision and contain every later bar of theirs up to the last.

    `execution` gives the fills, stops and financing; each asset has its own transaction and holding costs.
    """

    assets: Sequence[PanelAsset]
    dates: np.ndarray
    execution: ExecutionConfig
    cash_rate: float | pd.Series = 0.0

    def __post_init__(self) -> None:
        job = f"a portfolio of {len(self.assets):,} assets on {len(self.dates):,} dates"
        check_memory(_BYTES_PER_PRICE * len(self.assets) * len(self.dates), job, "Use fewer assets or a later --start.")

    @property
    def symbols(self) -> list[str]:
        return [asset.symbol for asset in self.assets]

    @property
    def start_row(self) -> int:
        """The row of the close before the first scored bar."""
        return self.execution.execution_lag - 1

    @property
    def curve_dates(self) -> np.ndarray:
        """The dates of an equity curve, from the close before the first scored bar."""
        return self.dates[self.start_row :]

    @property
    def timezone(self) -> str | None:
        """The time zone of `dates`. Intraday assets have been brought to one clock."""
        return next((asset.timezone for asset in self.assets if asset.timezone), None)

    @cached_property
    def instants(self) -> np.ndarray:
        return convert_to_instants(self.dates, self.timezone)

    @property
    def curve_instants(self) -> np.ndarray:
        return self.instants[self.start_row :]

    @cached_property
    def cash_returns(self) -> FloatArray:
        """The return of cash on each scored bar."""
        return make_read_only(compute_accrual(self.curve_instants, self.cash_rate))

    @cached_property
    def close(self) -> FloatArray:
        """The latest close of each asset on each date; its first close before it lists."""
        columns = np.empty((len(self.assets), len(self.dates)))
        for column, asset, (rows, bars) in zip(columns, self.assets, self._placements, strict=True):
            if isinstance(rows, slice):
                column[:] = asset.prices.close[bars]
            else:
                np.take(asset.prices.close, asset.find_latest_bars(self.dates), out=column, mode="clip")
        return np.ascontiguousarray(columns.T)

    @cached_property
    def is_tradable(self) -> BoolArray:
        """Whether each asset has a bar that is not halted on each date."""
        columns = np.zeros((len(self.assets), len(self.dates)), np.bool_)
        for column, asset, (rows, bars) in zip(columns, self.assets, self._placements, strict=True):
            column[rows] = ~asset.prices.is_halted[bars]
        return np.ascontiguousarray(columns.T)

    @cached_property
    def last_rows(self) -> IndexArray:
        """The row at which each asset's prices end; the row count if they last to the end, or its market is closed."""
        last_dates = np.array([asset.dates[-1] for asset in self.assets])
        return np.where(last_dates < self.dates[-1] - MAX_CLOSURE, self.dates.searchsorted(last_dates), len(self.dates))

    @cached_property
    def initial_holdings(self) -> np.ndarray:
        """The account's empty record for each asset, with its costs."""
        holdings = np.zeros(len(self.assets), HOLDING_TYPE)
        holdings["cost_rate"] = [asset.execution.total_cost_rate for asset in self.assets]
        holdings["long_fee_rate"] = [asset.execution.holding_cost for asset in self.assets]
        holdings["short_fee_rate"] = [asset.execution.short_fee_rate for asset in self.assets]
        holdings["last_row"] = self.last_rows
        for index in np.flatnonzero(~self.is_tradable[self.start_row]).tolist():
            bar_index = self.assets[index].find_latest_bars(self.curve_dates[:1])[0]
            holdings["is_open_at_start"][index] = bar_index >= 0 and not self.assets[index].prices.is_halted[bar_index]
        return holdings

    def find_rows(self, asset_index: int, first_bar: int) -> IndexArray:
        """Return the row of each bar of an asset from `first_bar` on. Bars before the first date get row 0."""
        return self.dates.searchsorted(self.assets[asset_index].dates[first_bar:])

    def get_arrays(self, needs_range: bool) -> PanelArrays:
        """Return the account's arrays. Unless `needs_range`, the close stands for the prices that no fill uses."""
        opens = self._opens if needs_range or self.execution.fills_at_open else self.close
        highs, lows = self._extremes if needs_range else (self.close, self.close)
        return PanelArrays(opens, highs, lows, self.close, self.is_tradable, *self._row_values)

    @cached_property
    def _row_values(self) -> tuple[BoolArray, FloatArray, FloatArray]:
        has_delisting = np.zeros(len(self.dates) + 1, np.bool_)
        has_delisting[self.last_rows] = True
        padding = np.zeros(self.start_row + 1)
        return (
            has_delisting,
            np.append(padding, self.cash_returns),
            np.append(padding, compute_accrual(self.curve_instants, 1.0)),
        )

    @cached_property
    def _opens(self) -> FloatArray:
        return self._place_field("open")

    @cached_property
    def _extremes(self) -> tuple[FloatArray, FloatArray]:
        return self._place_field("high"), self._place_field("low")

    @cached_property
    def _placements(self) -> list[_Placement]:
        placements = []
        for asset in self.assets:
            bars = slice(asset.dates.searchsorted(self.dates[0]), asset.dates.searchsorted(self.dates[-1], "right"))
            has_every_date = bars.stop - bars.start == len(self.dates)
            rows = slice(None) if has_every_date else self.dates.searchsorted(asset.dates[bars])
            placements.append(_Placement(rows, bars))
        return placements

    def _place_field(self, name: str) -> FloatArray:
        """Return the price `name` of each asset on the dates of its own bars, and NaN on the others."""
        columns = np.full((len(self.assets), len(self.dates)), np.nan)
        for column, asset, (rows, bars) in zip(columns, self.assets, self._placements, strict=True):
            column[rows] = getattr(asset.prices, name)[bars]
        return np.ascontiguousarray(columns.T)
