"""The account loop for several assets and one cash balance. It steps from date to date.

The rules for costs, drift and stops are those of `trading.step_kernels`, as for a single asset.
"""

from typing import NamedTuple

import numpy as np

from marules._internal.arrays import BoolArray, FloatArray
from marules._internal.jit import compile_kernel
from marules.portfolio.decision_kernels import RebalanceSchedule, TargetChanges, decide_orders
from marules.portfolio.fill_kernels import (
    AccountState,
    close_position,
    compute_value,
    fill_orders,
)
from marules.trading.step_kernels import (
    END_OF_DATA,
    NO_STOP,
    TAKE_PROFIT,
    Bar,
    DriftLimit,
    Stops,
    check_stops,
    compile_step,
    get_worst_price,
)


class PanelArrays(NamedTuple):
    """Prices as dates x assets, and a value per date. An absent open, high or low is NaN."""

    open: FloatArray
    high: FloatArray
    low: FloatArray
    close: FloatArray  # the latest close, on dates without a bar too
    is_tradable: BoolArray
    has_delisting: BoolArray
    cash_returns: FloatArray
    accrual_years: FloatArray


class PortfolioSettings(NamedTuple):
    fills_at_open: bool
    fill_delay: int
    stops: Stops
    drift_limit: DriftLimit
    loan_spread: float
    is_futures: bool
    has_fees: bool
    can_be_ruined: bool
    entry_row: int  # a row on which closed markets fill at their latest close, or −1
    liquidates: bool  # at the last close, instead of deciding there
    fills_last_decision: bool  # with the fill mode `close`; otherwise its orders stay due


@compile_step
def _get_bar(panel: PanelArrays, row: int, asset: int) -> Bar:
    return Bar(panel.open[row, asset], panel.high[row, asset], panel.low[row, asset], panel.close[row, asset])


@compile_step
def _accrue_financing(panel: PanelArrays, settings: PortfolioSettings, state: AccountState, row: int) -> None:
    """Book the interest and the fees from the previous close to `row`."""
    account = state.account[0]
    years = panel.accrual_years[row]
    rate = panel.cash_returns[row] + (settings.loan_spread * years if account.cash < 0 else 0.0)
    balance = account.cash
    if settings.is_futures and rate:
        balance += compute_value(state.units, panel.close[row - 1])
    account.interest += balance * rate
    account.cash += balance * rate
    for asset in range(len(state.units) if settings.has_fees else 0):
        holding = state.holdings[asset]
        value = state.units[asset] * panel.close[row - 1, asset]
        fee = years * value * (holding.long_fee_rate if value > 0 else -holding.short_fee_rate)
        holding.fees += fee
        account.cash -= fee


@compile_step
def _mark_worst_prices(panel: PanelArrays, stops: Stops, state: AccountState, row: int) -> None:
    """Set each mark to the worst price within the bar at which the position is still open."""
    has_stops = stops != (0.0, 0.0, 0.0)
    for asset in range(len(state.units)):
        bar = _get_bar(panel, row, asset)
        side = -1.0 if state.units[asset] < 0 else 1.0
        state.marks[asset] = get_worst_price(bar, side)
        if has_stops and state.units[asset] and asset != state.safe_index and panel.is_tradable[row, asset]:
            holding = state.holdings[asset]
            reason, price = check_stops(stops, bar, side, holding.entry_price, holding.best_price)
            if reason != NO_STOP and (reason != TAKE_PROFIT or price == bar.open):
                state.marks[asset] = price


@compile_step
def _apply_stops(panel: PanelArrays, stops: Stops, state: AccountState, row: int) -> None:
    for asset in range(len(state.units)):
        if not state.units[asset] or asset == state.safe_index or not panel.is_tradable[row, asset]:
            continue
        holding = state.holdings[asset]
        side = -1.0 if state.units[asset] < 0 else 1.0
        reason, price = check_stops(stops, _get_bar(panel, row, asset), side, holding.entry_price, holding.best_price)
        if reason == NO_STOP:
            holding.best_price = price
            continue
        close_position(state, asset, price)
        if not holding.has_new_signal:
            holding.is_blocked = True
            holding.requested = 0.0
            holding.reason = reason


@compile_step
def _sell_delisted(panel: PanelArrays, state: AccountState, row: int, is_final: bool) -> None:
    """Close the positions whose prices end at `row`, or all of them if `is_final`."""
    for asset in range(len(state.units)):
        holding = state.holdings[asset]
        if is_final or holding.last_row == row:
            close_position(state, asset, panel.close[row, asset])
            holding.requested = 0.0
            holding.reason = END_OF_DATA


@compile_step
def _fill_at_open(panel: PanelArrays, state: AccountState, row: int) -> bool:
    """Fill the orders of the assets that have an open. The others are valued at their previous close."""
    has_any_open = False
    for asset in range(len(state.units)):
        has_open = panel.is_tradable[row, asset] and not np.isnan(panel.open[row, asset])
        state.marks[asset] = panel.open[row, asset] if has_open else panel.close[row - 1, asset]
        state.can_trade[asset] = has_open
        has_any_open |= has_open
    return not has_any_open or fill_orders(state)


@compile_step
def _fill_at_close(panel: PanelArrays, state: AccountState, row: int, is_entry_row: bool) -> bool:
    for asset in range(len(state.units)):
        holding = state.holdings[asset]
        is_tradable = panel.is_tradable[row, asset] or (is_entry_row and holding.is_open_at_start)
        state.marks[asset] = panel.close[row, asset]
        state.can_trade[asset] = is_tradable and row < holding.last_row
    return fill_orders(state)


@compile_step
def _simulate_bar(panel: PanelArrays, settings: PortfolioSettings, state: AccountState, row: int) -> bool:
    """Simulate `row` up to its close: financing, fills at the open, ruin and stops. Return False on ruin."""
    account = state.account[0]
    _accrue_financing(panel, settings, state, row)
    if settings.fills_at_open and account.has_orders and not _fill_at_open(panel, state, row):
        return False
    if settings.can_be_ruined:
        _mark_worst_prices(panel, settings.stops, state, row)
        if account.cash + compute_value(state.units, state.marks) <= 0:
            return False
    if settings.stops != (0.0, 0.0, 0.0):
        _apply_stops(panel, settings.stops, state, row)
    return True


@compile_kernel(error_model="numpy")
def simulate_rows(
    panel: PanelArrays,
    settings: PortfolioSettings,
    changes: TargetChanges,
    schedule: RebalanceSchedule,
    state: AccountState,
    outputs: tuple[FloatArray, FloatArray, FloatArray],
) -> int:
    """Simulate the account from `state`. Return the row of its ruin, or else the row count.

    `outputs` receives, per row, the equity, the turnover and, unless that array is empty, the weights held.
    """
    equity, turnover, weights = outputs
    account = state.account[0]
    for row in range(len(equity)):
        close = panel.close[row]
        is_last = row == len(equity) - 1
        account.turnover = 0.0
        if row and not _simulate_bar(panel, settings, state, row):
            return row
        if panel.has_delisting[row] or (is_last and settings.liquidates):
            _sell_delisted(panel, state, row, is_last and settings.liquidates)
        equity[row] = account.cash + compute_value(state.units, close)
        if equity[row] <= 0:
            return row
        if is_last and settings.liquidates:
            turnover[row] = account.turnover
            break

        # Orders of earlier decisions fill before this close's decision; with the fill mode `close`, after it.
        for is_decided in (False, True):
            if is_decided:
                decide_orders(changes, schedule, settings.drift_limit, state, close, row)
            is_fill_time = is_decided == (settings.fill_delay == 0) and (
                settings.fills_last_decision or not (is_decided and is_last)
            )
            if is_fill_time and account.has_orders:
                if not _fill_at_close(panel, state, row, row == settings.entry_row):
                    return row + 1
                if settings.fills_at_open:  # otherwise the cost falls in the next bar, which the trade is for
                    equity[row] = account.cash + compute_value(state.units, close)

        turnover[row] = account.turnover
        if len(weights):
            net_equity = account.cash + compute_value(state.units, close)
            for asset in range(len(close)):
                weights[row, asset] = state.units[asset] * close[asset] / net_equity
    return len(equity)
