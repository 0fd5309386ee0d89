"""An equity curve, and the risk metrics and tables that follow from it alone. An undefined metric is NaN."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules.trading.account import SimulationResult
from marules.trading.calendar import compute_bars_per_year, compute_year_count, convert_to_instants
from marules.trading.sharpe import compute_sharpe_from_sums, has_variance

_TAIL_PROBABILITY = 0.05
_DRAWDOWN_TOLERANCE = 1e-12


class Drawdown(NamedTuple):
    peak: np.datetime64
    trough: np.datetime64
    recovery: np.datetime64 | None
    depth: float
    days: float


class _DrawdownPeriods(NamedTuple):
    peak_indices: IndexArray
    recovery_indices: IndexArray  # one past the last date where there is no recovery
    days: FloatArray


@dataclass(frozen=True, eq=False)
class EquityCurve:
    """`dates` and `equity` begin at the close before the first scored bar; the returns are per scored bar."""

    dates: np.ndarray
    equity: FloatArray
    returns: FloatArray
    cash_returns: FloatArray
    timezone: str | None = None  # of `dates`

    @classmethod
    def from_simulation(cls, simulation: SimulationResult) -> Self:
        market = simulation.market
        return cls(market.dates, simulation.equity, simulation.returns, market.cash_returns, market.timezone)

    @cached_property
    def instants(self) -> np.ndarray:
        return convert_to_instants(self.dates, self.timezone)

    @property
    def years(self) -> float:
        return compute_year_count(self.instants)

    @cached_property
    def bars_per_year(self) -> float:
        return compute_bars_per_year(self.instants)

    @property
    def excess_returns(self) -> FloatArray:
        return self.returns - self.cash_returns

    @property
    def drawdown(self) -> FloatArray:
        return self.equity / np.maximum.accumulate(self.equity) - 1

    @property
    def is_ruined(self) -> bool:
        return bool(self.equity[-1] == 0)

    @cached_property
    def _drawdown_periods(self) -> _DrawdownPeriods:
        edges = np.flatnonzero(np.diff(self.drawdown < -_DRAWDOWN_TOLERANCE, prepend=False, append=False))
        peak_indices = edges[::2] - 1
        recovery_indices = edges[1::2]
        end_dates = self.instants[np.minimum(recovery_indices, len(self.dates) - 1)]
        days = (end_dates - self.instants[peak_indices]) / np.timedelta64(1, "D")
        return _DrawdownPeriods(peak_indices, recovery_indices, days)

    def compute_risk_metrics(self, benchmark: EquityCurve, cagr: float, max_drawdown: float) -> dict[str, float]:
        """Return the risk metrics, with alpha and beta against `benchmark`.

        VaR is the 5th percentile of the returns per bar, and CVaR the mean of those at or below it.
        """
        count = len(self.returns)
        excess = self.excess_returns
        mean = np.nan if self.is_ruined else excess.mean()  # the mean return of a ruined account can be positive
        benchmark_deviations = benchmark.excess_returns
        benchmark_mean = benchmark_deviations.mean()
        benchmark_deviations -= benchmark_mean
        benchmark_squares = float(benchmark_deviations @ benchmark_deviations)
        beta = np.nan
        if has_variance(benchmark_squares / count, benchmark_mean):
            beta = float(excess @ benchmark_deviations) / benchmark_squares
        shortfalls = np.minimum(excess, 0)
        downside_deviation = np.sqrt(shortfalls @ shortfalls / count)
        value_at_risk = float(np.quantile(self.returns, _TAIL_PROBABILITY))
        drawdown_days = self._drawdown_periods.days
        return {
            "volatility": float(np.sqrt(compute_ratio(self.returns.var() * count, count - 1) * self.bars_per_year)),
            "sortino": compute_ratio(mean * np.sqrt(self.bars_per_year), downside_deviation, tolerance=1e-13),
            "calmar": compute_ratio(cagr, -max_drawdown, tolerance=_DRAWDOWN_TOLERANCE),
            "longest_drawdown_days": float(drawdown_days.max(initial=0)),
            "mean_drawdown_days": compute_ratio(drawdown_days.sum(), len(drawdown_days)),
            "alpha": float((mean - beta * benchmark_mean) * self.bars_per_year),
            "beta": beta,
            "value_at_risk": value_at_risk,
            "conditional_value_at_risk": float(self.returns[self.returns <= value_at_risk].mean()),
        }

    def find_worst_drawdowns(self, count: int) -> list[Drawdown]:
        """Return the `count` deepest drawdowns, deepest first."""
        peak_indices, recovery_indices, days = self._drawdown_periods
        drawdown = self.drawdown
        depths = np.minimum.reduceat(drawdown, peak_indices) if len(peak_indices) else np.empty(0)
        worst = []
        for index in np.argsort(depths, kind="stable")[:count]:
            peak_index = peak_indices[index]
            recovery_index = recovery_indices[index]
            trough = self.dates[peak_index + drawdown[peak_index:recovery_index].argmin()]
            recovery = self.dates[recovery_index] if recovery_index < len(self.dates) else None
            worst.append(Drawdown(self.dates[peak_index], trough, recovery, depths[index], days[index]))
        return worst

    def compute_period_returns(self, unit: str) -> dict[str, float]:
        """Return the compounded return of each calendar year (`unit` "Y") or month ("M") that has a scored bar."""
        first_period, last_period = self.dates[[1, -1]].astype(f"datetime64[{unit}]")
        periods = np.arange(first_period, last_period + np.timedelta64(2, unit))  # type: ignore[call-overload]
        boundaries = np.searchsorted(self.dates[1:], periods.astype(self.dates.dtype))
        equity = self.equity[boundaries]
        growth = np.divide(equity[1:], equity[:-1], out=np.ones(len(equity) - 1), where=equity[:-1] > 0)
        has_bars = np.diff(boundaries) > 0
        return dict(zip(periods[:-1][has_bars].astype(str).tolist(), (growth[has_bars] - 1).tolist(), strict=True))

    def compute_rolling_sharpe(self, window: int) -> FloatArray:
        """Return the Sharpe ratio of the `window` bars that end at each date from `dates[window]` on."""
        excess = self.excess_returns
        totals = np.cumsum(np.append(0.0, excess))
        squares = np.cumsum(np.append(0.0, excess**2))
        window_squares = squares[window:] - squares[:-window]
        window_squares[window_squares < 1e-12 * squares[window:]] = 0  # below the resolution of the cumulative sums
        sharpe = compute_sharpe_from_sums(
            totals[window:] - totals[:-window], window_squares, window, self.bars_per_year
        )
        sharpe[self.equity[window:] == 0] = np.nan
        return sharpe


def compute_ratio(numerator: float, denominator: float, tolerance: float = 0.0) -> float:
    """Return `numerator` / `denominator`, or NaN unless `denominator` exceeds `tolerance`."""
    return float(numerator / denominator) if denominator > tolerance else np.nan
