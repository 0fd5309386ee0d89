"""Volatility estimates for allocation, and the scale that brings a portfolio to a volatility target."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray, IndexArray
from marules.portfolio.calendar import build_union_calendar
from marules.portfolio.panel import PanelAsset, PricePanel
from marules.trading.calendar import compute_elapsed_years, convert_to_instants
from marules.trading.volatility import MIN_RETURN_COUNT, VOLATILITY_SPAN, estimate_volatility

MIN_VOLATILITY = 0.01
_LONG_SPAN = 1000
_LONG_WEIGHT = 0.3
_PORTFOLIO_SPAN = 120
_HISTORY_ROW_COUNT = 250  # dates before the first decision from which the portfolio's estimate starts
_MIN_DIVERSIFIED_FRACTION = 0.5  # of the volatility that the positions would have if they were uncorrelated


def estimate_asset_volatility(asset: PanelAsset) -> FloatArray:
    """Return the yearly volatility known at each bar of `asset`: a blend of a short and a long estimate, with a floor.

    Halted bars, and unchanged closes after the first of a run, are ignored.
    """
    close = pd.Series(asset.prices.close, convert_to_instants(asset.dates, asset.timezone), copy=False)
    is_unchanged = np.append(True, asset.prices.close[1:] == asset.prices.close[:-1])
    is_ignored = asset.prices.is_halted[1:] | (is_unchanged[1:] & is_unchanged[:-1])
    short_estimate = estimate_volatility(close, VOLATILITY_SPAN, is_ignored)
    long_estimate = estimate_volatility(close, _LONG_SPAN, is_ignored)
    return np.maximum((1 - _LONG_WEIGHT) * short_estimate + _LONG_WEIGHT * long_estimate, MIN_VOLATILITY)


@dataclass(frozen=True, eq=False)
class RiskModel:
    """The volatilities of the assets of `panel` that are known at the decisions on `rows`."""

    panel: PricePanel
    rows: IndexArray

    @cached_property
    def volatilities(self) -> FloatArray:
        """Rows x assets; NaN until an asset has enough returns."""
        dates = self.panel.dates[self.rows]
        columns = [
            np.append(estimate_asset_volatility(asset), np.nan)[asset.find_latest_bars(dates)]
            for asset in self.panel.assets
        ]
        return np.column_stack(columns)

    def estimate_portfolio_volatility(self, weights: FloatArray) -> FloatArray:
        """Return the yearly volatility at `rows` of a portfolio that holds `weights` (dates x assets); NaN if unknown.

        It is an exponential estimate from the portfolio's own returns on the dates when it is invested. Before the
        first decision, the portfolio is taken to have held its first weights.
        """
        returns, years = self._history
        history_count = len(returns) - len(weights) + 1
        portfolio_returns = np.append(
            np.einsum("ij,j->i", returns[:history_count], weights[0]),
            np.einsum("ij,ij->i", returns[history_count:], weights[:-1]),
        )
        moments = np.column_stack([portfolio_returns**2, years])
        moments[portfolio_returns == 0] = np.nan
        moments = np.vstack([np.full(2, np.nan), moments])
        means = pd.DataFrame(moments).ewm(span=_PORTFOLIO_SPAN, min_periods=MIN_RETURN_COUNT, ignore_na=True).mean()
        mean_squares, mean_years = means.to_numpy()[history_count + self.rows].T
        risks = weights[self.rows] * self._known_volatilities
        floor = _MIN_DIVERSIFIED_FRACTION * np.sqrt(np.einsum("ij,ij->i", risks, risks))
        return np.maximum(np.sqrt(mean_squares / mean_years), floor)

    @cached_property
    def _known_volatilities(self) -> FloatArray:
        return np.nan_to_num(self.volatilities)

    @cached_property
    def _history(self) -> tuple[FloatArray, FloatArray]:
        """The returns (dates x assets) and the years between dates, from before the first decision."""
        panel = self.panel
        earlier = [
            asset.dates[: asset.dates.searchsorted(panel.dates[0])][-_HISTORY_ROW_COUNT:] for asset in panel.assets
        ]
        earlier_dates = build_union_calendar(earlier)[-_HISTORY_ROW_COUNT:]
        earlier_close = [
            asset.prices.close.take(asset.find_latest_bars(earlier_dates), mode="clip") for asset in panel.assets
        ]
        close = np.vstack([np.column_stack(earlier_close), panel.close])
        instants = convert_to_instants(np.append(earlier_dates, panel.dates), panel.timezone)
        return close[1:] / close[:-1] - 1, np.diff(compute_elapsed_years(instants))
