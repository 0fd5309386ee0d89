"""Simulates one strategy on one asset."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray, SignArray
from marules.trading import account_kernels as kernels
from marules.trading.account_kernels import AccountSettings, Orders
from marules.trading.execution import ExecutionConfig
from marules.trading.market import Market
from marules.trading.metric_kernels import FINAL_EQUITY, STATISTIC_COUNT, TRADE_COUNT
from marules.trading.step_kernels import (
    DRIFT,
    END_OF_DATA,
    RUIN,
    SIGNAL,
    STOP_LOSS,
    TAKE_PROFIT,
    TRAILING_STOP,
    DriftLimit,
    get_drift_tolerance,
    has_drifted,
)

NO_DRIFT_LIMIT = DriftLimit()
STOP_REASONS = (STOP_LOSS, TRAILING_STOP, TAKE_PROFIT)


class AccountOutput(NamedTuple):
    """The buffers that the account kernel writes."""

    equity: FloatArray
    returns: FloatArray
    statistics: FloatArray
    fills: FloatArray


class FinalState(NamedTuple):
    """The `weight` held at the last close, the `target` decided there, and the reason for an order, if one is due."""

    weight: float
    target: float
    order_reason: int | None


@dataclass(frozen=True, eq=False)
class SimulationResult:
    """The account of one strategy. `equity` begins with 1 at the close before the first scored bar."""

    market: Market
    execution: ExecutionConfig
    drift_limit: DriftLimit
    orders: Orders
    equity: FloatArray
    returns: FloatArray
    statistics: FloatArray
    fills: FloatArray  # a row per fill, with the columns named in `account_kernels`

    @property
    def trade_count(self) -> int:
        return int(self.statistics[TRADE_COUNT])

    @property
    def is_ruined(self) -> bool:
        return bool(self.statistics[FINAL_EQUITY] == 0)

    @property
    def requested_targets(self) -> FloatArray:
        """The targets before any stop, from the market's first decision."""
        return _expand_steps(self.orders.decision_indices, self.orders.targets, self.market.decision_count)

    @property
    def targets(self) -> FloatArray:
        """The target decided at each scored close. It is 0 after ruin, and after a stop until the signal changes."""
        lag = self.execution.execution_lag
        targets = self.requested_targets
        _, decision_indices, order_targets, signals = self.orders
        is_reset = np.diff(np.sign(signals) * (order_targets != 0), prepend=0) != 0
        reset_indices = np.append(decision_indices[is_reset], len(targets))
        for fill in self.fills[np.isin(self.fills[:, kernels.REASON], (*STOP_REASONS, RUIN))]:
            start = int(fill[kernels.TIME]) // 2 + lag - 1
            if fill[kernels.REASON] == RUIN:
                targets[start:] = 0
            else:
                order_decision = decision_indices[int(fill[kernels.ORDER_INDEX])]
                targets[start : reset_indices[reset_indices.searchsorted(order_decision, "right")]] = 0
        return targets[lag:]

    @property
    def position_values(self) -> FloatArray:
        """The signed value of the position after each close, from the one before the first scored bar."""
        bar_indices = self.fills[:, kernels.TIME].astype(np.int64) // 2
        return _expand_steps(bar_indices, self.fills[:, kernels.UNITS], len(self.equity)) * self.market.prices.close

    @property
    def weights(self) -> FloatArray:
        """The fraction of equity held after each close and its fills; at the last close, before the liquidation."""
        weights = self._compute_filled_weights()
        state = self.final_state
        is_filled = state.order_reason is not None and self.execution.fill == "close" and not self._ends_halted
        weights[-1] = state.target if is_filled else state.weight
        return weights

    @cached_property
    def final_state(self) -> FinalState:
        """The position at the last decision, had the account not been liquidated at that close."""
        weights = self._compute_filled_weights()
        fills = self.fills[self.fills[:, kernels.REASON] != END_OF_DATA]
        filled_target = float(fills[-1, kernels.TARGET]) if len(fills) else 0.0
        weight = float(weights[-1])
        previous_target, target = np.append(self.requested_targets[: self.execution.execution_lag], self.targets)[-2:]
        lacks_open = self.execution.fills_at_open and np.isnan(self.market.prices.open[-1])
        if (lacks_open or self.execution.fill == "next-close") and not self._ends_halted:
            # The previous decision's order fills at the last close, unless a stop within that bar has cancelled it.
            was_stopped = not filled_target and previous_target * weights[-2] > 0
            previous_weight = weights[-2] if filled_target else 0.0
            if not was_stopped and self._find_order_reason(previous_target, filled_target, previous_weight) is not None:
                weight = filled_target = 0.0 if self.is_ruined else float(previous_target)
        return FinalState(weight, float(target), self._find_order_reason(target, filled_target, weight))

    @property
    def _ends_halted(self) -> bool:
        return bool(self.market.prices.is_halted[-1])

    def _find_order_reason(self, target: float, filled_target: float, weight: float) -> int | None:
        if target != filled_target:
            return SIGNAL
        return DRIFT if target and has_drifted(weight, target, get_drift_tolerance(self.drift_limit, target)) else None

    def _compute_filled_weights(self) -> FloatArray:
        values = self.position_values
        weights = np.divide(values, self.equity, out=np.zeros_like(values), where=self.equity > 0)
        times = self.fills[:, kernels.TIME].astype(np.int64)
        is_at_close = times % 2 == 1
        weights[times[is_at_close] // 2] = self.fills[is_at_close, kernels.TARGET]
        if len(self.fills) and self.fills[-1, kernels.REASON] == END_OF_DATA:
            final_value = self.fills[-2, kernels.UNITS] * self.fills[-1, kernels.PRICE]
            weights[-1] = final_value / self.fills[-1, kernels.EQUITY_BEFORE]
        return weights

    def compute_final_equity(self, cost_rate: float) -> float:
        """Return the final equity of the same orders at a total cost of `cost_rate` per side."""
        execution = replace(self.execution, cost=cost_rate, slippage=0.0)
        output = run_account(self.market, execution, self.drift_limit, self.orders)
        return float(output.statistics[0, FINAL_EQUITY])


def find_change_indices(values: FloatArray) -> IndexArray:
    """Return 0, and each index at which `values` differs from the previous value."""
    return np.concatenate([[0], np.flatnonzero(values[1:] != values[:-1]) + 1])


def simulate_strategy(
    market: Market,
    targets: FloatArray,
    drift_limit: DriftLimit = NO_DRIFT_LIMIT,
    sides: FloatArray | SignArray | None = None,
) -> SimulationResult:
    """Simulate `targets`: fractions of equity, one per close from the market's first decision.

    After a stop the strategy re-enters when the sign of `sides` changes. By default that is the sign of `targets`.
    """
    if targets.shape != (market.decision_count,):
        raise ValueError(f"expected {market.decision_count} targets, but got the shape {targets.shape}")
    orders = build_orders(targets, sides if market.execution.has_stops else None)
    return simulate_orders(market, market.execution, drift_limit, orders)


def build_orders(targets: FloatArray, sides: FloatArray | SignArray | None = None) -> Orders:
    """Return an order for each change of `targets`, and for each change of `sides`, which ends a stop."""
    decision_indices = find_change_indices(targets)
    signals = targets
    if sides is not None:
        signals = np.where(sides == 0, targets, sides)
        decision_indices = np.union1d(decision_indices, find_change_indices(np.sign(signals)))
    return Orders(
        np.array([0, len(decision_indices)]),
        decision_indices,
        targets[decision_indices].astype(np.float64),
        signals[decision_indices].astype(np.float64),
    )


def simulate_buy_and_hold(market: Market) -> SimulationResult:
    """Simulate a constant target of 1 without stops."""
    target = np.ones(1)
    orders = Orders(np.arange(2), np.arange(1), target, target)
    return simulate_orders(market, market.execution.remove_stops(), NO_DRIFT_LIMIT, orders)


def simulate_orders(
    market: Market, execution: ExecutionConfig, drift_limit: DriftLimit, orders: Orders
) -> SimulationResult:
    """Simulate the `orders` of one strategy, and keep its fills."""
    max_fill_count = 2 * len(orders.targets) + 1  # an order closes and opens at most one position
    if drift_limit.max_drift < np.inf:
        max_fill_count += len(market)
    output = run_account(market, execution, drift_limit, orders, max_fill_count=max_fill_count)
    equity, (returns,), (statistics,), fills = output
    return SimulationResult(market, execution, drift_limit, orders, equity, returns, statistics, fills.copy())


def run_account(
    market: Market,
    execution: ExecutionConfig,
    drift_limit: DriftLimit,
    orders: Orders,
    *,
    keep_returns: bool = False,
    sample_count: int = 0,
    max_fill_count: int = 1,
) -> AccountOutput:
    """Run the account kernel on every strategy of `orders`.

    The equity, the fills and, unless `keep_returns`, the returns are those of the last strategy. The statistics have
    `sample_count` further columns of equity at evenly spaced bars.
    """
    strategy_count = len(orders.offsets) - 1
    can_borrow = execution.holding_cost > 0 or orders.targets.max(initial=0) > 1
    settings = AccountSettings(
        execution.fills_at_open,
        execution.fill_delay,
        float(execution.total_cost_rate),
        execution.stops,
        drift_limit,
        market.long_financing,
        market.leveraged_financing if can_borrow else market.long_financing,
        market.short_financing,
    )
    equity = np.empty(len(market) + 1)
    returns = np.empty((strategy_count if keep_returns else 1, len(market)))
    statistics = np.empty((strategy_count, STATISTIC_COUNT + sample_count))
    fills = np.empty((max_fill_count, kernels.FILL_COLUMN_COUNT))
    outputs = (equity, returns, statistics, fills)
    fill_count = kernels.simulate_orders(market.prices, settings, orders, market.cash_returns, outputs)
    return AccountOutput(equity, returns, statistics, fills[:fill_count])


def _expand_steps(start_indices: IndexArray, values: FloatArray, length: int) -> FloatArray:
    """Return `length` values: 0 at first, then each of `values` from its entry of `start_indices` on."""
    return np.repeat(np.append(0.0, values), np.diff(start_indices, prepend=0, append=length))
