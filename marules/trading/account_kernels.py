"""The account loop for one asset. It steps from fill to fill, and marks the bars in between in one vector pass.

A `time` is twice a bar's index, plus 1 at the bar's close. Bar 0 is the close before the first scored bar.
"""

from typing import NamedTuple

import numpy as np

from marules._internal.arrays import BoolArray, FloatArray, IndexArray
from marules._internal.jit import compile_kernel
from marules.trading.metric_kernels import STATISTIC_COUNT, record_statistics
from marules.trading.step_kernels import (
    DRIFT,
    END_OF_DATA,
    NO_STOP,
    RUIN,
    SIGNAL,
    TAKE_PROFIT,
    Bar,
    DriftLimit,
    Stops,
    check_stops,
    compile_step,
    compute_equity_after_costs,
    compute_signed_cost_rate,
    get_drift_tolerance,
    get_worst_price,
    has_drifted,
)

FILL_COLUMN_COUNT = 8
TIME, PRICE, EQUITY_BEFORE, EQUITY_AFTER, UNITS, TARGET, REASON, ORDER_INDEX = range(FILL_COLUMN_COUNT)


class PriceArrays(NamedTuple):
    """A value per bar. An absent open, high or low is NaN."""

    open: FloatArray
    high: FloatArray
    low: FloatArray
    close: FloatArray
    is_halted: BoolArray


class Financing(NamedTuple):
    """Between fills, equity is deposit · `cash_index` + units · `unit_value`."""

    cash_index: FloatArray  # the growth of the cash balance since bar 0
    unit_value: FloatArray  # the close, plus the carry of one unit since bar 0 with its interest


class AccountSettings(NamedTuple):
    fills_at_open: bool
    fill_delay: int
    cost_rate: float
    stops: Stops
    drift_limit: DriftLimit
    long_financing: Financing
    leveraged_financing: Financing
    short_financing: Financing


class Orders(NamedTuple):
    """The orders of several strategies: strategy j has those from `offsets[j]` to `offsets[j + 1]`."""

    offsets: IndexArray
    decision_indices: IndexArray  # counted from the first decision
    targets: FloatArray
    signals: FloatArray  # after a stop, orders are skipped until the sign of this changes or the target is 0


class Fill(NamedTuple):
    time: int
    price: float
    target: float
    reason: int


class Position(NamedTuple):
    deposit: float
    units: float
    target: float
    financing: Financing


@compile_step
def _get_bar(prices: PriceArrays, bar_index: int) -> Bar:
    return Bar(prices.open[bar_index], prices.high[bar_index], prices.low[bar_index], prices.close[bar_index])


@compile_step
def _compute_equity(position: Position, prices: PriceArrays, bar_index: int, price: float) -> float:
    """Return the equity when the asset trades at `price` during the bar `bar_index`."""
    cash_index, unit_value = position.financing
    carry = unit_value[bar_index] - prices.close[bar_index]
    return position.deposit * cash_index[bar_index] + position.units * price + position.units * carry


@compile_step
def _schedule_fill(prices: PriceArrays, at_open: bool, bar_index: int, target: float, reason: int) -> Fill:
    """Return the first possible fill from `bar_index` on, or the final liquidation if there is none before it."""
    last_index = len(prices.close) - 1
    while bar_index <= last_index and prices.is_halted[bar_index]:
        bar_index += 1
    if bar_index <= last_index and at_open and not np.isnan(prices.open[bar_index]):
        return Fill(2 * bar_index, prices.open[bar_index], target, reason)
    if bar_index < last_index:
        return Fill(2 * bar_index + 1, prices.close[bar_index], target, reason)
    return Fill(2 * last_index + 1, prices.close[last_index], 0.0, END_OF_DATA)


@compile_step
def _apply_drift(fill: Fill, position: Position, prices: PriceArrays, settings: AccountSettings, start: int) -> Fill:
    """Return the trade back to the target if one fills before `fill`, checking the closes from bar `start` on."""
    tolerance = get_drift_tolerance(settings.drift_limit, position.target)
    if tolerance == np.inf:
        return fill
    cash_index, unit_value = position.financing
    for index in range(np.uint64(start), np.uint64(fill.time // 2)):
        equity = position.deposit * cash_index[index] + position.units * unit_value[index]
        if has_drifted(position.units * prices.close[index], position.target * equity, tolerance):
            due_index = np.int64(index) + settings.fill_delay
            drift_fill = _schedule_fill(prices, settings.fills_at_open, int(due_index), position.target, DRIFT)
            return drift_fill if drift_fill.time < fill.time else fill
    return fill


@compile_step
def _apply_stops(
    fill: Fill, side: float, prices: PriceArrays, stops: Stops, entry_price: float, best_price: float, start: int
) -> tuple[Fill, float]:
    """Return the first stop from bar `start` on that precedes `fill`, or else `fill`; and the updated `best_price`."""
    for index in range(start, (fill.time + 1) // 2):
        if not prices.is_halted[index]:
            reason, price = check_stops(stops, _get_bar(prices, index), side, entry_price, best_price)
            if reason != NO_STOP:
                return Fill(2 * index, price, 0.0, reason), best_price
            best_price = price
    return fill, best_price


@compile_step
def _apply_ruin(fill: Fill, position: Position, prices: PriceArrays, start: int) -> Fill:
    """Return the liquidation in the first bar from `start` on whose worst price takes equity to 0, or else `fill`."""
    stop = (fill.time + 1) // 2
    if fill.reason == TAKE_PROFIT and fill.price != prices.open[stop]:
        stop += 1  # within a bar, the worst price is assumed to come first
    side = 1.0 if position.units > 0 else -1.0
    is_ruined = False
    for index in range(np.uint64(start), np.uint64(stop)):  # without an early exit, so that it vectorizes
        is_ruined |= _compute_equity(position, prices, index, get_worst_price(_get_bar(prices, index), side)) <= 0
    for index in range(start, stop if is_ruined else start):
        bar = _get_bar(prices, index)
        if _compute_equity(position, prices, index, bar.open) <= 0:
            return Fill(2 * index, bar.open, 0.0, RUIN)
        if _compute_equity(position, prices, index, get_worst_price(bar, side)) <= 0:
            return Fill(2 * index, get_worst_price(bar, side), 0.0, RUIN)
    return fill


@compile_step
def _mark_to_market(position: Position, equity: FloatArray, start: int, stop: int) -> None:
    cash_index, unit_value = position.financing
    for index in range(np.uint64(start), np.uint64(stop)):
        equity[index] = position.deposit * cash_index[index] + position.units * unit_value[index]


@compile_step
def _open_position(fill: Fill, equity: float, prices: PriceArrays, settings: AccountSettings) -> Position:
    """Return the position that holds `fill.target` of `equity` at the fill price."""
    financing = settings.long_financing
    if fill.target < 0:
        financing = settings.short_financing
    elif fill.target >= 1:
        financing = settings.leveraged_financing
    bar_index = fill.time // 2
    units = fill.target * equity / fill.price
    carry = financing.unit_value[bar_index] - prices.close[bar_index]
    deposit = ((1 - fill.target) * equity - units * carry) / financing.cash_index[bar_index]
    return Position(deposit, units, fill.target, financing)


@compile_step
def _execute_fill(
    fill: Fill, position: Position, prices: PriceArrays, settings: AccountSettings, log_row: FloatArray
) -> tuple[Position, int]:
    """Trade `position` to `fill.target`, and record it in `log_row`. Return the new position and the reason."""
    equity_before = _compute_equity(position, prices, fill.time // 2, fill.price)
    held_value = position.units * fill.price
    rate = compute_signed_cost_rate(settings.cost_rate, fill.target * equity_before, held_value)
    equity_after = compute_equity_after_costs(equity_before, rate * held_value, rate * fill.target)
    if equity_after <= 0 or equity_before <= 0:
        equity_after = 0.0
        fill = Fill(fill.time, fill.price, 0.0, RUIN)
    position = _open_position(fill, equity_after, prices, settings)
    log_row[TIME] = fill.time
    log_row[PRICE] = fill.price
    log_row[EQUITY_BEFORE] = equity_before
    log_row[EQUITY_AFTER] = equity_after
    log_row[UNITS] = position.units
    log_row[TARGET] = fill.target
    log_row[REASON] = fill.reason
    return position, fill.reason


@compile_step
def _simulate_strategy(
    prices: PriceArrays, settings: AccountSettings, orders: Orders, strategy: int, equity: FloatArray, log: FloatArray
) -> tuple[int, int]:
    """Write the equity curve and the fills of `strategy`. Return its trade count and its fill count."""
    at_open = settings.fills_at_open
    has_stops = settings.stops != (0.0, 0.0, 0.0)
    order_index = orders.offsets[strategy]
    order_stop = orders.offsets[strategy + 1]
    position = Position(1.0, 0.0, 0.0, settings.long_financing)
    mark_start = exit_start = drift_start = trade_count = fill_count = 0
    entry_price = best_price = stopped_signal = 0.0
    reason = SIGNAL
    while reason != END_OF_DATA and reason != RUIN:
        # The next fill is the next order's, unless a drift trade, a stop or ruin comes first.
        if order_index < order_stop:
            due_index = orders.decision_indices[order_index] + at_open
            fill = _schedule_fill(prices, at_open, due_index, orders.targets[order_index], SIGNAL)
        else:
            fill = _schedule_fill(prices, at_open, len(equity), 0.0, END_OF_DATA)
        if position.units:
            fill = _apply_drift(fill, position, prices, settings, drift_start)
            if has_stops:
                side = 1.0 if position.units > 0 else -1.0
                fill, best_price = _apply_stops(fill, side, prices, settings.stops, entry_price, best_price, exit_start)
            if position.units < 0 or position.deposit < 0 or position.target > 1:
                fill = _apply_ruin(fill, position, prices, exit_start)
        exit_start = (fill.time + 1) // 2

        # A close at which an order fills is marked first, so that the cost falls in the bar that the trade is for.
        is_order = fill.reason == SIGNAL or fill.reason == DRIFT
        mark_stop = fill.time // 2 + (is_order and not at_open)
        _mark_to_market(position, equity, mark_start, mark_stop)
        mark_start = mark_stop

        if fill.reason == SIGNAL:
            is_blocked = orders.signals[order_index] * stopped_signal > 0 and fill.target != 0
            stopped_signal = stopped_signal if is_blocked else 0.0
            next_index = order_index + 1
            is_replaced = next_index < order_stop and orders.decision_indices[next_index] + at_open <= fill.time // 2
            if is_blocked or is_replaced or fill.target == position.target:
                order_index = next_index
                continue
            if fill.target * position.units < 0:
                fill = Fill(fill.time, fill.price, 0.0, SIGNAL)  # a reversal is an exit, then this order again
            else:
                order_index = next_index
        elif not position.units:
            break
        elif not is_order:
            stopped_signal = orders.signals[order_index - 1]

        was_flat = not position.units
        log_row = log[min(fill_count, len(log) - 1)]
        position, reason = _execute_fill(fill, position, prices, settings, log_row)
        log_row[ORDER_INDEX] = order_index - 1
        fill_count += 1
        drift_start = exit_start
        if was_flat and position.units:
            trade_count += 1
            entry_price = best_price = fill.price
    _mark_to_market(position, equity, mark_start, len(equity))
    return trade_count, fill_count


@compile_kernel(error_model="numpy")
def simulate_orders(
    prices: PriceArrays,
    settings: AccountSettings,
    orders: Orders,
    cash_returns: FloatArray,
    outputs: tuple[FloatArray, FloatArray, FloatArray, FloatArray],
) -> int:
    """Simulate each strategy of `orders` into `outputs`: equity, returns, statistics and the fill log.

    Each strategy writes its row of the statistics and, if there is one, of the returns. Columns of the statistics past
    STATISTIC_COUNT receive the equity at evenly spaced bars. The equity, the fill log and the returned fill count are
    those of the last strategy.
    """
    equity, returns, statistics, log = outputs
    sample_count = statistics.shape[1] - STATISTIC_COUNT
    fill_count = 0
    for strategy in range(len(orders.offsets) - 1):
        trade_count, fill_count = _simulate_strategy(prices, settings, orders, strategy, equity, log)
        row = statistics[strategy]
        record_statistics(equity, cash_returns, returns[min(strategy, len(returns) - 1)], trade_count, row)
        for sample in range(sample_count):
            row[STATISTIC_COUNT + sample] = equity[(sample + 1) * (len(equity) - 1) // sample_count]
    return fill_count
