"""The result of one strategy as a portfolio."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from marules.engine.strategy_result import StrategyResult
from marules.portfolio.account import PortfolioSimulation
from marules.portfolio.attribution import compute_attribution
from marules.results.schema import StrategyKind
from marules.trading.performance import solve_break_even_cost

CASH_KEY = "cash"


@dataclass(frozen=True, eq=False)
class PortfolioStrategyResult(StrategyResult):
    simulation: PortfolioSimulation

    @classmethod
    def from_simulation(
        cls,
        name: str,
        kind: StrategyKind,
        simulation: PortfolioSimulation,
        source: Any = None,
        label: str | None = None,
    ) -> Self:
        return cls(name, kind, simulation.curve, simulation.statistics, simulation, source=source, label=label)

    def compute_final_equity(self, cost_rate: float) -> float:
        return self.simulation.compute_final_equity(cost_rate)

    def compute_detailed_metrics(self, benchmark: StrategyResult) -> dict[str, Any]:
        """Add the mean gross and net exposure, the yearly turnover, the break-even cost and the attribution."""
        simulation = self.simulation
        weights = simulation.compute_weights()[:-1]
        metrics = super().compute_detailed_metrics(benchmark)
        metrics["exposure"] = float(np.abs(weights).sum() / len(weights))
        metrics["net_exposure"] = float(weights.sum() / len(weights))
        metrics["turnover"] = float(simulation.turnover.sum() * self.curve.bars_per_year / len(self.curve.returns))
        metrics["break_even_cost"] = np.nan
        if self is not benchmark:
            metrics["break_even_cost"] = solve_break_even_cost(
                self.compute_final_equity, benchmark.compute_final_equity
            )
        if simulation.plan.leverage_cap_share is not None:
            metrics["leverage_cap_share"] = simulation.plan.leverage_cap_share
        attribution = compute_attribution(simulation)
        metrics["return_split"] = attribution.return_split._asdict()
        contributions = dict(zip(simulation.panel.symbols, attribution.contributions.tolist(), strict=True))
        cash_key = f"{CASH_KEY} (interest)" if CASH_KEY in contributions else CASH_KEY
        metrics["contributions"] = contributions | {cash_key: attribution.interest}
        return metrics
