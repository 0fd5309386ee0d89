"""The state of a portfolio's account, and the fills that change it."""

from typing import Any, NamedTuple

import numpy as np

from marules._internal.arrays import BoolArray, FloatArray
from marules._internal.jit import compile_kernel
from marules.trading.step_kernels import compile_step, compute_equity_after_costs, compute_signed_cost_rate

ACCOUNT_TYPE = np.dtype(
    [
        ("cash", "f8"),
        ("interest", "f8"),  # earned so far, net of margin interest
        ("equity", "f8"),  # after the latest fill
        ("turnover", "f8"),  # on the current row, in multiples of equity
        ("trade_count", "i8"),
        ("rebalance_count", "i8"),
        ("has_orders", "?"),
        ("has_exit", "?"),  # a stop or a delisting has closed a position since the last decision
    ],
    align=True,
)

HOLDING_TYPE = np.dtype(
    [
        # Constants.
        ("cost_rate", "f8"),
        ("long_fee_rate", "f8"),
        ("short_fee_rate", "f8"),
        ("last_row", "i8"),
        ("is_open_at_start", "?"),  # its latest bar before the first scored date is not halted
        # The order. It is due if it is forced, or if the requested weight is not the filled one.
        ("is_forced", "?"),
        ("is_blocked", "?"),  # by a stop
        ("has_new_signal", "?"),  # since the last chance to fill
        ("requested", "f8"),
        ("filled", "f8"),
        ("reason", "i8"),
        ("target", "f8"),
        ("filled_target", "f8"),
        ("side", "f8"),
        # The stops.
        ("entry_price", "f8"),
        ("best_price", "f8"),
        # Totals, in units of the initial equity. A side's cash flow is its gross profit once it is closed.
        ("long_flow", "f8"),
        ("short_flow", "f8"),
        ("costs", "f8"),
        ("fees", "f8"),
        ("turnover", "f8"),
    ],
    align=True,
)

_MAX_SOLVER_STEPS = 64


class AccountState(NamedTuple):
    account: Any  # one record of ACCOUNT_TYPE
    holdings: Any  # a record of HOLDING_TYPE per asset
    units: FloatArray
    marks: FloatArray  # the prices of the current fill
    can_trade: BoolArray  # at the current fill
    safe_index: int  # the asset that holds the residual weight, or −1


@compile_kernel(fastmath={"reassoc"}, no_cpython_wrapper=True)
def compute_value(units: FloatArray, prices: FloatArray) -> float:
    """Return the value of `units` at `prices`."""
    value = 0.0
    for asset in range(len(units)):
        value += units[asset] * prices[asset]
    return value


@compile_step
def is_due(holding: Any) -> bool:
    return holding.is_forced or holding.requested != holding.filled


@compile_step
def _trade_units(state: AccountState, asset: int, units: float, price: float) -> None:
    """Trade `asset` to `units` at `price`, and book the cash flow and the cost."""
    account = state.account[0]
    holding = state.holdings[asset]
    previous_units = state.units[asset]
    traded_value = abs(units - previous_units) * price
    cost = holding.cost_rate * traded_value
    account.cash -= (units - previous_units) * price + cost
    holding.long_flow -= (max(units, 0.0) - max(previous_units, 0.0)) * price
    holding.short_flow -= (min(units, 0.0) - min(previous_units, 0.0)) * price
    holding.costs += cost
    turnover = traded_value / account.equity
    holding.turnover += turnover
    account.turnover += turnover
    if units and units * previous_units <= 0:
        account.trade_count += 1
        holding.entry_price = holding.best_price = price
    state.units[asset] = units


@compile_step
def close_position(state: AccountState, asset: int, price: float) -> None:
    """Sell or cover `asset` at `price` without a rebalancing, as a stop or a delisting does."""
    if state.units[asset]:
        _trade_units(state, asset, 0.0, price)
        state.account[0].has_exit = True
    holding = state.holdings[asset]
    holding.filled = 0.0
    holding.is_forced = False


@compile_step
def _sum_other_positions(state: AccountState) -> tuple[float, float]:
    """Return the weight left by the assets that have an order, and the value of those that have none."""
    weight = 1.0
    value = 0.0
    for asset in range(len(state.units)):
        if asset != state.safe_index:
            if is_due(state.holdings[asset]):
                weight -= state.holdings[asset].requested
            else:
                value += state.units[asset] * state.marks[asset]
    return weight, value


@compile_step
def _solve_equity(state: AccountState, equity: float, safe_weight: float, other_value: float) -> float:
    """Return the equity after the due orders' costs, which depend on it through the side of each trade.

    The equation is convex and piecewise linear, so iterating on the sides ends at its root. The safe asset trades to
    the value `safe_weight` · equity − `other_value`, if that is positive.
    """
    estimate = equity
    for _ in range(_MAX_SOLVER_STEPS):
        held_cost = target_cost = 0.0
        for asset in range(len(state.units)):
            holding = state.holdings[asset]
            if state.can_trade[asset] and is_due(holding):
                weight = holding.requested
                held_value = state.units[asset] * state.marks[asset]
                if asset == state.safe_index and safe_weight * estimate > other_value:
                    weight = safe_weight
                    held_value += other_value
                rate = compute_signed_cost_rate(holding.cost_rate, weight * estimate, held_value)
                held_cost += rate * held_value
                target_cost += rate * weight
        previous_estimate = estimate
        estimate = compute_equity_after_costs(equity, held_cost, target_cost)
        if abs(estimate - previous_estimate) <= 1e-15 * equity:
            break
    return estimate


@compile_kernel(error_model="numpy", no_cpython_wrapper=True)
def fill_orders(state: AccountState) -> bool:
    """Fill the due orders of the assets that can trade, at the marks. Return False if equity does not stay positive."""
    account = state.account[0]
    safe_weight, other_value = _sum_other_positions(state) if state.safe_index >= 0 else (0.0, 0.0)
    equity = account.cash + compute_value(state.units, state.marks)
    if equity > 0:
        equity = _solve_equity(state, equity, safe_weight, other_value)
    if equity <= 0:
        return False
    account.equity = equity
    account.has_orders = False
    for asset in range(len(state.units)):
        holding = state.holdings[asset]
        if not state.can_trade[asset]:
            account.has_orders |= is_due(holding) or (holding.has_new_signal and state.units[asset] != 0)
            continue
        if is_due(holding):
            is_safe = asset == state.safe_index
            value = max(safe_weight * equity - other_value, 0.0) if is_safe else holding.requested * equity
            _trade_units(state, asset, value / state.marks[asset], state.marks[asset])
            holding.filled = holding.requested
            holding.filled_target = holding.target
        holding.is_forced = holding.has_new_signal = False
    return True
