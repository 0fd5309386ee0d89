"""The result of one strategy, on one asset or as a portfolio."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from marules._internal.arrays import FloatArray, SignArray
from marules.results.schema import StrategyKind
from marules.trading.account import SimulationResult
from marules.trading.equity_curve import EquityCurve
from marules.trading.metrics import compute_asset_metrics, compute_headline_metrics
lazy from marules.trading.performance import compute_return_split, compute_trading_metrics, find_break_even_cost


@dataclass(frozen=True, eq=False)
class StrategyResult:
    """A strategy's equity curve, and the account's `statistics` for it. `source` is its rule, signal or combiner."""

    name: str
    kind: StrategyKind
    curve: EquityCurve
    statistics: FloatArray
    source: Any = field(default=None, kw_only=True)
    label: str | None = field(default=None, kw_only=True)  # describes a benchmark other than buy-and-hold

    @cached_property
    def metrics(self) -> dict[str, float]:
        """The metrics that every trial has; NaN where one is undefined."""
        curve = self.curve
        metrics = compute_headline_metrics(self.statistics, len(curve.returns), curve.years, curve.bars_per_year)
        return {key: value.item() for key, value in metrics.items()}

    def compute_detailed_metrics(self, benchmark: StrategyResult) -> dict[str, Any]:
        """Return the further metrics that only the reported strategies have. Alpha and beta are against `benchmark`."""
        return self.curve.compute_risk_metrics(benchmark.curve, self.metrics["cagr"], self.metrics["max_drawdown"])

    def compute_final_equity(self, cost_rate: float) -> float:
        """Return the final equity of the same orders at `cost_rate` per side; NaN where the orders are not known."""
        return np.nan


@dataclass(frozen=True, eq=False)
class AssetStrategyResult(StrategyResult):
    """A strategy on one asset. `scores` and the predicted `sides` run from the first decision to the last close."""

    simulation: SimulationResult
    scores: FloatArray | SignArray
    sides: SignArray

    @classmethod
    def from_simulation(
        cls,
        name: str,
        kind: StrategyKind,
        simulation: SimulationResult,
        scores: FloatArray | SignArray,
        sides: FloatArray | SignArray,
        source: Any = None,
    ) -> Self:
        curve = EquityCurve.from_simulation(simulation)
        return cls(
            name, kind, curve, simulation.statistics, simulation, scores, np.asarray(sides, np.int8), source=source
        )

    @property
    def predictions(self) -> SignArray:
        """The side that was predicted at the close before each scored bar."""
        return self.sides[self.simulation.market.execution.execution_lag - 1 : -1]

    @cached_property
    def metrics(self) -> dict[str, float]:
        market = self.simulation.market
        hit_count = int(np.count_nonzero(self.predictions == market.labels))
        return {key: value.item() for key, value in compute_asset_metrics(market, self.statistics, hit_count).items()}

    def compute_detailed_metrics(self, benchmark: StrategyResult) -> dict[str, Any]:
        metrics = super().compute_detailed_metrics(benchmark) | compute_trading_metrics(self.simulation)
        if self is benchmark:
            metrics["break_even_cost"] = np.nan
        elif benchmark.label is None:
            metrics["break_even_cost"] = find_break_even_cost(self.simulation)
        else:
            metrics["break_even_cost"] = find_break_even_cost(self.simulation, benchmark.compute_final_equity)
        metrics["return_split"] = compute_return_split(self.simulation)
        return metrics

    def compute_final_equity(self, cost_rate: float) -> float:
        return self.simulation.compute_final_equity(cost_rate)
