"""Decides a portfolio's orders at a close, from its targets, its rebalancing schedule and its drift."""

from typing import Any, NamedTuple

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules.portfolio.fill_kernels import (
    AccountState,
    compute_value,
    is_due,
)
from marules.trading.step_kernels import (
    DRIFT,
    REBALANCE,
    SIGNAL,
    DriftLimit,
    compile_step,
    get_drift_tolerance,
    has_drifted,
)


class TargetChanges(NamedTuple):
    """The changes of the assets' targets: those decided on row t are from `offsets[t]` to `offsets[t + 1]`."""

    offsets: IndexArray
    asset_indices: IndexArray
    targets: FloatArray
    signals: FloatArray  # after a stop, the asset stays flat until the sign of this changes or its target is 0


class RebalanceSchedule(NamedTuple):
    """From each of `rows`, which begin with 0, an asset's weight is its entry of `shares` times its target."""

    rows: IndexArray
    shares: FloatArray  # rebalancings x assets
    band: float = 0.0  # the half-width of the no-trade band, per unit of share
    max_gross_exposure: float = np.inf  # the band is suspended where it would exceed this
    is_signal: bool = False  # the shares are the user's weights, so each row also ends a stop


@compile_step
def _request_weight(holding: Any, share: float, row: int, reason: int) -> None:
    if holding.is_blocked or row >= holding.last_row:
        holding.requested = 0.0
    else:
        holding.requested = share * holding.target
        holding.reason = reason


@compile_step
def _apply_target_changes(changes: TargetChanges, shares: FloatArray, state: AccountState, row: int) -> None:
    for change in range(changes.offsets[row], changes.offsets[row + 1]):
        asset = changes.asset_indices[change]
        holding = state.holdings[asset]
        holding.target = changes.targets[change]
        side = np.sign(changes.signals[change]) if holding.target else 0.0
        if side != holding.side:
            holding.side = side
            holding.is_blocked = False
            holding.has_new_signal = True
        _request_weight(holding, shares[asset], row, SIGNAL)


@compile_step
def _decide_rebalancing(schedule: RebalanceSchedule, shares: FloatArray, state: AccountState, row: int) -> None:
    for asset in range(len(state.units)):
        holding = state.holdings[asset]
        if schedule.is_signal or not shares[asset]:
            holding.is_blocked = False
            holding.has_new_signal = True
        is_new_side = holding.filled * shares[asset] * holding.target <= 0
        _request_weight(holding, shares[asset], row, SIGNAL if is_new_side else REBALANCE)
        holding.is_forced = holding.requested != 0


@compile_step
def _clip_to_band(weight: float, requested: float, half_width: float) -> float:
    """Return the weight within the band around `requested` that is nearest to `weight`. An exit is complete."""
    return min(max(weight, requested - abs(half_width)), requested + abs(half_width)) if requested else 0.0


@compile_step
def _apply_band(
    schedule: RebalanceSchedule, shares: FloatArray, state: AccountState, close: FloatArray, equity: float
) -> None:
    """Cancel each order whose weight is within its no-trade band, and move the others to the band's edge."""
    gross_exposure = 0.0
    for asset in range(len(state.units)):
        weight = state.units[asset] * close[asset] / equity
        gross_exposure += abs(_clip_to_band(weight, state.holdings[asset].requested, schedule.band * shares[asset]))
    if gross_exposure > schedule.max_gross_exposure + 1e-9:
        return
    for asset in range(len(state.units)):
        holding = state.holdings[asset]
        weight = state.units[asset] * close[asset] / equity
        banded_weight = _clip_to_band(weight, holding.requested, schedule.band * shares[asset])
        holding.is_forced = banded_weight != weight
        holding.requested = banded_weight if holding.is_forced else holding.filled


@compile_step
def _check_drift(limit: DriftLimit, state: AccountState, close: FloatArray, equity: float) -> bool:
    """Order each position that has drifted past `limit` back to its weight. Return whether there is one."""
    has_orders = False
    for asset in range(len(state.units)):
        holding = state.holdings[asset]
        tolerance = get_drift_tolerance(limit, holding.filled_target)
        if holding.filled and has_drifted(state.units[asset] * close[asset], holding.filled * equity, tolerance):
            holding.reason = holding.reason if is_due(holding) else DRIFT
            holding.is_forced = has_orders = True
    return has_orders


@compile_step
def _order_safe_asset(state: AccountState, is_forced: bool) -> None:
    """Order the safe asset to its residual weight if `is_forced`, or if another asset has exited or has an order."""
    is_forced |= state.account[0].has_exit
    for asset in range(len(state.units)):
        is_forced |= is_due(state.holdings[asset])
    holding = state.holdings[state.safe_index]
    holding.is_forced = is_forced
    holding.reason = REBALANCE


@compile_step
def decide_orders(
    changes: TargetChanges,
    schedule: RebalanceSchedule,
    drift_limit: DriftLimit,
    state: AccountState,
    close: FloatArray,
    row: int,
) -> None:
    """Update the orders at the `close` of `row`: for new targets, a rebalancing, drift, and the safe asset."""
    account = state.account[0]
    is_rebalance = account.rebalance_count < len(schedule.rows) and schedule.rows[account.rebalance_count] == row
    account.rebalance_count += is_rebalance
    shares = schedule.shares[account.rebalance_count - 1]
    has_orders = is_rebalance or account.has_exit or changes.offsets[row] < changes.offsets[row + 1]
    _apply_target_changes(changes, shares, state, row)
    if is_rebalance:
        _decide_rebalancing(schedule, shares, state, row)
    if schedule.band and is_rebalance:
        _apply_band(schedule, shares, state, close, account.cash + compute_value(state.units, close))
    elif drift_limit.max_drift < np.inf:
        has_orders |= _check_drift(drift_limit, state, close, account.cash + compute_value(state.units, close))
    if has_orders and state.safe_index >= 0:
        _order_safe_asset(state, is_rebalance and not (schedule.band and state.units[state.safe_index]))
    account.has_orders |= has_orders
    account.has_exit = False
