"""Turns the assets' own targets into a portfolio's plan: each asset's share at each rebalancing."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from marules._internal.arrays import BoolArray, FloatArray, IndexArray
from marules.portfolio.account import PortfolioPlan
from marules.portfolio.calendar import find_rebalance_rows
from marules.portfolio.decision_kernels import RebalanceSchedule, TargetChanges
from marules.portfolio.panel import PricePanel
from marules.portfolio.targets import expand_shares, make_unit_targets, sample_targets
from marules.trading.account import NO_DRIFT_LIMIT
from marules.trading.policy import PositionPolicy
from marules.trading.step_kernels import DriftLimit
lazy from marules.portfolio.risk_target import RiskModel

ASSET_VOLATILITY_TARGET = 0.1  # of a full `equal-risk` position, before it is divided by the asset count


@dataclass(frozen=True, eq=False)
class AllocationConfig:
    """`method` is "equal", "inverse-volatility", "equal-risk", or a fixed share per asset of the panel."""

    method: str | FloatArray = "equal"
    rebalance: str = "monthly"
    top: int | None = None
    portfolio_volatility: float | None = None
    safe_index: int = -1

    @property
    def targets_risk(self) -> bool:
        return bool(self.portfolio_volatility) or (isinstance(self.method, str) and self.method == "equal-risk")


@dataclass(frozen=True, eq=False)
class Allocator:
    """Allocates among the assets of `panel`. Each is live from its entry of `first_rows` until its prices end."""

    panel: PricePanel
    first_rows: IndexArray
    config: AllocationConfig

    @cached_property
    def rows(self) -> IndexArray:
        """The rows of the rebalancing decisions. A single asset that has the whole equity has nothing to rebalance."""
        if len(self.panel.assets) == 1 and not self.config.targets_risk and self._has_whole_equity:
            return np.zeros(1, np.int64)
        return find_rebalance_rows(self.panel.instants, self.config.rebalance)

    def build_plan(
        self,
        changes: TargetChanges,
        policy: PositionPolicy,
        drift_limit: DriftLimit,
        strengths: FloatArray | None = None,
    ) -> PortfolioPlan:
        """Return the plan for the targets in `changes`. `--top` needs `strengths`, as `rows` x assets."""
        config = self.config
        shares = self._base_shares
        if config.top and strengths is not None:
            shares = self._select_top(sample_targets(changes, self.rows, shares.shape[1]), strengths)
        schedule = RebalanceSchedule(self.rows, shares)
        leverage_cap_share = None
        if config.targets_risk:
            schedule, leverage_cap_share = self._apply_risk_target(shares, changes, policy)
        return PortfolioPlan(
            changes,
            schedule,
            drift_limit if _can_drift(drift_limit, changes) and not schedule.band else NO_DRIFT_LIMIT,
            config.safe_index,
            enters_at_latest_close=self.panel.execution.fill == "close",
            leverage_cap_share=leverage_cap_share,
        )

    def build_benchmark_plan(self, policy: PositionPolicy) -> PortfolioPlan:
        """Return the same allocation with every target at 1, and without ranks, stops or the safe asset."""
        changes = make_unit_targets(np.flatnonzero(self.first_rows < len(self.panel.dates)), len(self.panel.dates))
        plan = self.build_plan(changes, policy, NO_DRIFT_LIMIT)
        schedule = plan.schedule._replace(band=plan.schedule.band / policy.leverage)
        return replace(plan, schedule=schedule, safe_index=-1, uses_stops=False)

    @cached_property
    def is_live(self) -> BoolArray:
        """Rebalancings x assets."""
        rows = self.rows[:, None]
        is_live = (self.first_rows <= rows) & (rows < self.panel.last_rows)
        return is_live & ~np.isnan(self._risk_model.volatilities) if self._method == "equal-risk" else is_live

    @property
    def _method(self) -> str:
        return self.config.method if isinstance(self.config.method, str) else "fixed"

    @property
    def _has_whole_equity(self) -> bool:
        return not self.config.top and (isinstance(self.config.method, str) or self.config.method.sum() == 1)

    @cached_property
    def _risk_model(self) -> RiskModel:
        return RiskModel(self.panel, self.rows)

    @cached_property
    def _base_shares(self) -> FloatArray:
        if not isinstance(self.config.method, str):
            return self.is_live * self.config.method
        return self._divide_among(self.is_live, np.maximum(self.is_live.sum(axis=1, keepdims=True), 1))

    @cached_property
    def _inverse_volatilities(self) -> FloatArray:
        """Rebalancings x assets. An asset with too few returns gets the mean of the live assets that have enough."""
        inverses = 1 / self._risk_model.volatilities
        is_known = self.is_live & ~np.isnan(inverses)
        means = np.where(is_known, inverses, 0).sum(axis=1) / np.maximum(is_known.sum(axis=1), 1)
        return np.where(is_known, inverses, np.where(means > 0, means, 1)[:, None])

    def _divide_among(self, is_selected: BoolArray, slot_count: int | IndexArray) -> FloatArray:
        """Return the shares of the selected assets, each of which fills one of `slot_count` slots."""
        if self._method == "equal":
            return is_selected / slot_count
        inverses = self._inverse_volatilities * is_selected
        if self._method == "equal-risk":
            return inverses * (ASSET_VOLATILITY_TARGET / slot_count)
        totals = inverses.sum(axis=1, keepdims=True)
        return inverses / np.where(totals > 0, totals, 1) * (is_selected.sum(axis=1, keepdims=True) / slot_count)

    def _select_top(self, targets: FloatArray, strengths: FloatArray) -> FloatArray:
        """Return the shares of the strongest long assets and the weakest short ones. Ties go to the earlier asset."""
        count = int(self.config.top or 0)
        shares = np.zeros(targets.shape)
        for side in (1, -1):
            is_candidate = self.is_live & (side * targets > 0)
            if is_candidate.any():
                keys = np.where(is_candidate, np.nan_to_num(-side * strengths), np.inf)
                is_selected = np.zeros(targets.shape, np.bool_)
                np.put_along_axis(is_selected, np.argsort(keys, axis=1, kind="stable")[:, :count], True, axis=1)
                shares += self._divide_among(is_selected & is_candidate, count)
        return shares

    def _apply_risk_target(
        self, shares: FloatArray, changes: TargetChanges, policy: PositionPolicy
    ) -> tuple[RebalanceSchedule, float | None]:
        """Return the schedule of the scaled `shares`, and the fraction of its rows that `--leverage` capped."""
        row_count, asset_count = self.panel.close.shape
        is_daily = self.config.rebalance == "daily"
        weights = sample_targets(changes, np.arange(row_count), asset_count)
        weights *= expand_shares(shares, self.rows, row_count)
        scales = np.ones(len(self.rows))
        if self.config.portfolio_volatility:
            scales = np.nan_to_num(
                self.config.portfolio_volatility / self._risk_model.estimate_portfolio_volatility(weights)
            )
        max_gross_exposure, cap_share = np.inf, None
        if not self.panel.execution.futures:
            # Where a target can change between rebalancings, the limit must hold with every position at full size.
            full_size = max(policy.leverage, 1.0)
            gross_exposures = np.abs(weights if len(shares) == row_count else shares * full_size).sum(axis=1)
            max_gross_exposure = float(policy.leverage)
            is_capped = scales * gross_exposures > max_gross_exposure
            scales[is_capped] = max_gross_exposure / gross_exposures[is_capped]
            cap_share = float(is_capped.mean())
        band = float(policy.max_drift * policy.leverage) if is_daily else 0.0
        return RebalanceSchedule(self.rows, shares * scales[:, None], band, max_gross_exposure), cap_share


def _can_drift(limit: DriftLimit, changes: TargetChanges) -> bool:
    """Return whether `limit` applies to any target of `changes`, so that the account must check every close."""
    targets = changes.targets[changes.offsets[0] : changes.offsets[-1]]
    return not limit.exempts_full_position or bool(((targets != 0) & (np.abs(targets) != 1)).any())
