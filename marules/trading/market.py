"""The scored bars of one asset, as the arrays that the account reads."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray, SignArray, make_read_only
from marules.prices import find_halted_bars, get_columns
from marules.trading.account_kernels import Financing, PriceArrays
from marules.trading.calendar import compute_accrual, compute_bars_per_year, compute_year_count, convert_to_instants
from marules.trading.direction import compute_direction_labels
from marules.trading.execution import ExecutionConfig
from marules.trading.financing import build_financing

_DEFAULT_EXECUTION = ExecutionConfig()


@dataclass(frozen=True, eq=False)
class Market:
    """`bars` are scored from `first_index` on. The dates and price arrays begin one bar earlier."""

    bars: pd.DataFrame
    first_index: int
    execution: ExecutionConfig = _DEFAULT_EXECUTION
    cash_rate: float | pd.Series = 0.0
    timezone: str | None = None  # of the index of `bars`

    def __len__(self) -> int:
        return len(self.dates) - 1

    @property
    def first_decision_index(self) -> int:
        """The bar at whose close the first target is decided. A strategy has a target from there to the last bar."""
        return self.first_index - self.execution.execution_lag

    @property
    def decision_count(self) -> int:
        return len(self) + self.execution.execution_lag

    @cached_property
    def dates(self) -> np.ndarray:
        return self.bars.index.values[self.first_index - 1 :]

    @cached_property
    def instants(self) -> np.ndarray:
        return convert_to_instants(self.dates, self.timezone)

    @cached_property
    def years(self) -> float:
        return compute_year_count(self.instants)

    @cached_property
    def bars_per_year(self) -> float:
        return compute_bars_per_year(self.instants)

    @cached_property
    def cash_returns(self) -> FloatArray:
        """The return of cash on each scored bar."""
        return make_read_only(compute_accrual(self.instants, self.cash_rate))

    @cached_property
    def labels(self) -> SignArray:
        return compute_direction_labels(self.prices.close[1:] > self.prices.close[:-1])

    @cached_property
    def prices(self) -> PriceArrays:
        return extract_price_arrays(self.bars, self.first_index - 1)

    @cached_property
    def long_financing(self) -> Financing:
        """The financing of a target from 0 to 1."""
        carry = self._compute_carry(-self.execution.holding_cost)
        return build_financing(self.prices.close, self.cash_returns, carry)

    @cached_property
    def leveraged_financing(self) -> Financing:
        """The financing of a target of 1 or more, whose cash balance is a loan."""
        interest = self.cash_returns + compute_accrual(self.instants, self.execution.loan_spread)
        return build_financing(self.prices.close, interest, self._compute_carry(-self.execution.holding_cost))

    @cached_property
    def short_financing(self) -> Financing:
        """The financing of a negative target."""
        if not self.execution.short_fee_rate:
            return self.long_financing
        return build_financing(self.prices.close, self.cash_returns, self._compute_carry(self.execution.short_fee_rate))

    @cached_property
    def ideal_profit(self) -> float:
        """The log return of knowing every bar's direction, less a round trip per run of rising bars."""
        is_rising = self.labels > 0
        run_count = int(is_rising[0]) + np.count_nonzero(is_rising[1:] > is_rising[:-1])
        moves = self.prices.close[1:] / self.prices.close[:-1]
        np.abs(np.log(moves, out=moves), out=moves)
        cost_rate = self.execution.total_cost_rate
        return float(moves.sum() + run_count * np.log((1 - cost_rate) / (1 + cost_rate)))

    @property
    def missing_open_count(self) -> int:
        return int(np.isnan(self.prices.open[1:]).sum())

    def _compute_carry(self, yearly_rate: float) -> FloatArray | None:
        """Return the carry of one unit per bar at `yearly_rate`, or None if there is none.

        A futures position uses no cash, so it is booked as a purchase whose price keeps earning the cash rate.
        """
        if self.execution.futures:
            return compute_accrual(self.instants, yearly_rate) + self.cash_returns
        return compute_accrual(self.instants, yearly_rate) if yearly_rate else None


def extract_price_arrays(bars: pd.DataFrame, start: int = 0) -> PriceArrays:
    """Return the arrays of `bars` from row `start` on."""
    columns = get_columns(bars)
    opens, highs, lows, closes = (make_read_only(columns[name][start:]) for name in ("open", "high", "low", "close"))
    return PriceArrays(opens, highs, lows, closes, np.require(find_halted_bars(bars)[start:], requirements=("C", "W")))
