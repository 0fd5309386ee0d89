"""Builds the chart data that only a portfolio has. `marules.results.portfolio` defines the keys."""

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.serialization import to_jsonable
from marules.engine.portfolio.result import PortfolioStrategyResult
from marules.engine.time_series import format_timestamps
from marules.portfolio.account import PortfolioSimulation
from marules.portfolio.attribution import compute_attribution
from marules.portfolio.panel import PricePanel
from marules.results.portfolio import AssetAttribution, CorrelationMatrix, PortfolioDetails

_MAX_CHARTED_ASSETS = 12
_MAX_CORRELATED_ASSETS = 40
_MAX_POINTS = 30_000
_MIN_CORRELATED_RETURNS = 10
_DECIMALS = 4


def build_portfolio_details(strategy: PortfolioStrategyResult) -> PortfolioDetails:
    """Return the allocation, exposure, turnover, attribution and correlations of `strategy`."""
    simulation = strategy.simulation
    symbols = simulation.panel.symbols
    all_weights = simulation.compute_weights()
    by_size = np.argsort(-np.abs(all_weights).mean(axis=0), kind="stable")
    charted = np.sort(by_size[:_MAX_CHARTED_ASSETS])
    bar_count = len(all_weights)
    rows = np.linspace(0, bar_count - 1, min(bar_count, _MAX_POINTS)).round().astype(int)
    dates = format_timestamps(simulation.curve.dates[rows])
    weights = all_weights[rows]
    other_weights = weights[:, by_size[_MAX_CHARTED_ASSETS:]]
    attribution = compute_attribution(simulation)
    years = simulation.curve.dates.astype("datetime64[Y]")
    years[0] = years[1]  # an entry at the close before the first scored bar belongs to that bar
    distinct_years, year_starts = np.unique(years, return_index=True)
    yearly_turnover = np.add.reduceat(simulation.turnover, year_starts).tolist()
    return {
        "name": strategy.name,
        "allocation": {
            "dates": dates,
            "series": {symbols[index]: _round_weights(weights[:, index]) for index in charted},
            "bar_count": bar_count,
            "other_count": other_weights.shape[1],
            "other_long": _round_weights(np.maximum(other_weights, 0).sum(axis=1)),
            "other_short": _round_weights(np.minimum(other_weights, 0).sum(axis=1)),
        },
        "exposure": {
            "dates": dates,
            "series": {
                "gross": [*_round_weights(np.abs(weights).sum(axis=1))],
                "net": [*_round_weights(weights.sum(axis=1))],
            },
            "bar_count": bar_count,
        },
        "turnover": dict(zip(distinct_years.astype(str).tolist(), yearly_turnover, strict=True)),
        "assets": _list_assets(simulation, attribution.contributions, all_weights),
        "cash_contribution": attribution.interest,
        "correlations": _compute_correlations(simulation.panel, np.sort(by_size[:_MAX_CORRELATED_ASSETS])),
    }


def _round_weights(weights: FloatArray) -> list[float]:
    return (weights.round(_DECIMALS) + 0.0).tolist()  # adding 0 removes negative zeros


def _list_assets(
    simulation: PortfolioSimulation, contributions: FloatArray, weights: FloatArray
) -> list[AssetAttribution]:
    curve = simulation.curve
    symbols = simulation.panel.symbols
    turnovers = simulation.state.holdings["turnover"] * curve.bars_per_year / len(curve.returns)
    mean_weights = weights[:-1].mean(axis=0)
    return [
        {
            "symbol": symbols[index],
            "contribution": float(contributions[index]),
            "mean_weight": float(mean_weights[index]),
            "latest_weight": float(weights[-1, index]),
            "turnover": float(turnovers[index]),
        }
        for index in np.argsort(-contributions, kind="stable")
    ]


def _compute_correlations(panel: PricePanel, asset_indices: IndexArray) -> CorrelationMatrix:
    """Return the correlations of the returns between consecutive dates on which both assets of a pair trade."""
    close = np.where(panel.is_tradable[:, asset_indices], panel.close[:, asset_indices], np.nan)
    returns = close[1:] / close[:-1] - 1
    matrix = pd.DataFrame(returns).corr(min_periods=_MIN_CORRELATED_RETURNS).to_numpy().round(_DECIMALS)
    return {
        "symbols": [panel.assets[index].symbol for index in asset_indices],
        "matrix": [to_jsonable(row) for row in matrix],
    }
