"""The rules of the account for one trade or one bar: costs, drift and stops.

The single-asset loop and the portfolio loop are both compiled from these steps. They also run as plain Python.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

REASONS = ("signal", "stop-loss", "trailing-stop", "take-profit", "end-of-data", "ruin", "drift", "rebalance")
SIGNAL, STOP_LOSS, TRAILING_STOP, TAKE_PROFIT, END_OF_DATA, RUIN, DRIFT, REBALANCE = range(len(REASONS))
NO_STOP = -1

_LEVEL_TOLERANCE = 1e-10  # relative; a price that equals a level up to rounding touches it


class Stops(NamedTuple):
    """Stop distances as fractions of the price; 0 disables one."""

    stop_loss: float
    trailing_stop: float
    take_profit: float


class Bar(NamedTuple):
    """The prices of one bar. An absent open, high or low is NaN."""

    open: float
    high: float
    low: float
    close: float


class DriftLimit(NamedTuple):
    """The fraction of its target by which a weight may drift before it is traded back."""

    max_drift: float = np.inf
    exempts_full_position: bool = True  # a target of exactly ±1 keeps its units


def compile_step[Function: Callable[..., Any]](function: Function) -> Function:
    """Make `function` callable from kernels. It may not allocate, so its arrays need no reference counting."""
    return register_jitable(error_model="numpy", _nrt=False, no_cfunc_wrapper=True, forceinline=True)(function)


@compile_step
def compute_signed_cost_rate(cost_rate: float, target_value: float, held_value: float) -> float:
    """Return `cost_rate` for a purchase and its negative for a sale."""
    return cost_rate if target_value > held_value else -cost_rate


@compile_step
def compute_equity_after_costs(equity: float, held_cost: float, target_cost: float) -> float:
    """Solve E' = E − Σ c·|w·E' − V| for E', given `held_cost` = Σ s·c·V and `target_cost` = Σ s·c·w.

    s is +1 for a purchase and −1 for a sale, c the cost rate, V the value held and w the target weight.
    """
    return (equity + held_cost) / (1 + target_cost)


@compile_step
def get_drift_tolerance(limit: DriftLimit, target: float) -> float:
    """Return the fraction of its weight by which a position with `target` may drift; infinite if it is exempt."""
    return np.inf if limit.exempts_full_position and abs(target) == 1 else limit.max_drift


@compile_step
def has_drifted(held_value: float, target_value: float, tolerance: float) -> bool:
    """Return whether `held_value` differs from `target_value` by more than the fraction `tolerance` of it."""
    return abs(held_value - target_value) > tolerance * abs(target_value)


@compile_step
def get_worst_price(bar: Bar, side: float) -> float:
    """Return the lowest price of `bar` if `side` is +1 and the highest if it is −1. Comparisons skip NaN."""
    worst = side * bar.close
    worst = side * bar.open if side * bar.open < worst else worst
    worst = side * bar.low if side * bar.low < worst else worst
    worst = side * bar.high if side * bar.high < worst else worst
    return side * worst


@compile_step
def compute_stop_levels(stops: Stops, side: float, entry_price: float, best_price: float) -> tuple[float, int, float]:
    """Return the nearest stop level, its reason and the take-profit level. Levels are prices multiplied by `side`."""
    loss_level = side * entry_price - entry_price * stops.stop_loss if stops.stop_loss else -np.inf
    trailing_level = side * best_price - best_price * stops.trailing_stop if stops.trailing_stop else -np.inf
    profit_level = side * entry_price + entry_price * stops.take_profit if stops.take_profit else np.inf
    if trailing_level > loss_level:
        return trailing_level, TRAILING_STOP, profit_level
    return loss_level, STOP_LOSS, profit_level


@compile_step
def check_stops(stops: Stops, bar: Bar, side: float, entry_price: float, best_price: float) -> tuple[int, float]:
    """Return the reason and fill price of the stop that `bar` triggers, or NO_STOP and the updated `best_price`.

    Prices are multiplied by `side`, so that lower is worse for a short position too.
    """
    stop_level, stop_reason, profit_level = compute_stop_levels(stops, side, entry_price, best_price)
    stop_trigger = stop_level + _LEVEL_TOLERANCE * entry_price
    profit_trigger = profit_level - _LEVEL_TOLERANCE * entry_price
    if side * bar.open <= stop_trigger:
        return stop_reason, bar.open
    if side * bar.open >= profit_trigger:
        return TAKE_PROFIT, bar.open
    worst = side * get_worst_price(bar, side)
    best = side * get_worst_price(bar, -side)
    if worst <= stop_trigger:
        # Without an open a gap cannot be ruled out, so the fill is no better than the close.
        return stop_reason, side * (min(stop_level, side * bar.close) if np.isnan(bar.open) else stop_level)
    if best >= profit_trigger:
        return TAKE_PROFIT, side * max(profit_level, worst)
    return NO_STOP, side * max(side * best_price, best)
