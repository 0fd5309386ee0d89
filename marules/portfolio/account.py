"""Simulates target weights on several assets with one cash balance."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from marules._internal.arrays import FloatArray
from marules.portfolio.account_kernels import PortfolioSettings, simulate_rows
from marules.portfolio.decision_kernels import RebalanceSchedule, TargetChanges
from marules.portfolio.fill_kernels import ACCOUNT_TYPE, AccountState
from marules.portfolio.panel import PricePanel
from marules.trading.account import NO_DRIFT_LIMIT
from marules.trading.equity_curve import EquityCurve
from marules.trading.metrics import compute_statistics
from marules.trading.step_kernels import DriftLimit


@dataclass(frozen=True, eq=False)
class PortfolioPlan:
    """All that a strategy tells the account."""

    changes: TargetChanges
    schedule: RebalanceSchedule
    drift_limit: DriftLimit = NO_DRIFT_LIMIT
    safe_index: int = -1  # the asset that holds the residual weight
    uses_stops: bool = True
    enters_at_latest_close: bool = False  # a market that is closed on the first date fills at its close before it
    leverage_cap_share: float | None = None  # the fraction of the rebalancings at which the leverage limit bound

    @cached_property
    def can_be_ruined(self) -> bool:
        """Whether the plan can hold a short position or borrow much, so that each bar's range must be checked."""
        targets = self.changes.targets[self.changes.offsets[0] : self.changes.offsets[-1]]
        shares = self.schedule.shares
        if targets.min(initial=0) < 0 or shares.min() < 0:
            return True
        return bool(shares.sum(axis=1).max() * targets.max(initial=0) > 1 + 1e-9)


class AccountRun(NamedTuple):
    """The output of the account loop, with a value per row of the panel."""

    state: AccountState
    equity: FloatArray
    turnover: FloatArray
    weights: FloatArray


@dataclass(frozen=True, eq=False)
class PortfolioSimulation:
    """The account of `plan` on `panel`. Its arrays begin at the close before the first scored bar."""

    panel: PricePanel
    plan: PortfolioPlan
    state: AccountState
    curve: EquityCurve
    statistics: FloatArray
    turnover: FloatArray  # the multiples of equity traded on each date

    def compute_weights(self) -> FloatArray:
        """Return the weights held after each close and its fills (dates x assets); at the last, before liquidation."""
        return run_portfolio_account(self.panel, self.plan, liquidates=False, keep_weights=True).weights[
            self.panel.start_row :
        ]

    def compute_final_equity(self, cost_rate: float) -> float:
        """Return the final equity of the same plan at a total cost of `cost_rate` per side on every asset."""
        return float(run_portfolio_account(self.panel, self.plan, cost_rate=cost_rate).equity[-1])


def simulate_portfolio(panel: PricePanel, plan: PortfolioPlan) -> PortfolioSimulation:
    """Simulate `plan` on `panel`, from 1 in cash to the liquidation at the last close."""
    state, equity, turnover, _ = run_portfolio_account(panel, plan)
    equity = equity[panel.start_row :]
    returns, statistics = compute_statistics(equity, panel.cash_returns, state.account["trade_count"][0])
    curve = EquityCurve(panel.curve_dates, equity, returns, panel.cash_returns, panel.timezone)
    return PortfolioSimulation(panel, plan, state, curve, statistics, turnover[panel.start_row :])


def run_portfolio_account(
    panel: PricePanel,
    plan: PortfolioPlan,
    *,
    liquidates: bool = True,
    keep_weights: bool = False,
    cost_rate: float | None = None,
) -> AccountRun:
    """Run the account loop. `cost_rate` replaces every asset's own. After ruin, equity and weights are 0."""
    execution = panel.execution if plan.uses_stops else panel.execution.remove_stops()
    row_count, asset_count = panel.close.shape
    holdings = panel.initial_holdings.copy()
    if cost_rate is not None:
        holdings["cost_rate"] = cost_rate
    account = np.zeros(1, ACCOUNT_TYPE)
    account["cash"] = account["equity"] = 1.0
    state = AccountState(
        account,
        holdings,
        np.zeros(asset_count),
        panel.close[0].copy(),
        np.zeros(asset_count, np.bool_),
        plan.safe_index,
    )
    settings = PortfolioSettings(
        execution.fills_at_open,
        execution.fill_delay,
        execution.stops,
        plan.drift_limit,
        float(execution.loan_spread),
        bool(execution.futures),
        bool(holdings["short_fee_rate"].any()),
        plan.can_be_ruined,
        panel.start_row if plan.enters_at_latest_close and not execution.fills_at_open else -1,
        liquidates,
        keep_weights,
    )
    outputs = (np.zeros(row_count), np.zeros(row_count), np.zeros((row_count if keep_weights else 0, asset_count)))
    arrays = panel.get_arrays(needs_range=plan.can_be_ruined or execution.has_stops)
    ruin_row = simulate_rows(arrays, settings, plan.changes, plan.schedule, state, outputs)
    outputs[0][ruin_row:] = 0
    return AccountRun(state, *outputs)
