"""Carries the backtest's next positions through an unfinished bar, such as the current month of a monthly study."""

import math
from collections.abc import Sequence

import numpy as np

from marules._internal.arrays import FloatArray
from marules.trading.next_position import NextPosition
from marules.trading.step_kernels import Bar


def mark_positions(
    positions: Sequence[NextPosition], closes: Sequence[float], unfinished_bars: Sequence[Bar | None], fill: str
) -> list[NextPosition]:
    """Return `positions`, which were decided at `closes`, with their weights at the close of `unfinished_bars`.

    An order has been filled as `fill` says, unless it waits for the end of the bar. Between fills the units are fixed.
    """
    if not any(unfinished_bars):
        return list(positions)
    bars = [bar or Bar(close, close, close, close) for bar, close in zip(unfinished_bars, closes, strict=True)]
    last_closes = np.array(closes)
    fill_prices = np.array([bar.open for bar in bars]) if fill == "next-open" else last_closes
    is_filled = np.array([position.trades and fill != "next-close" for position in positions])
    held_weights = np.array([position.held_weight for position in positions])
    target_weights = np.array([position.target_weight for position in positions])

    weights_at_fill = _drift_weights(held_weights, fill_prices / last_closes)
    weights_after_fill = np.where(is_filled, target_weights, weights_at_fill)
    weights = _drift_weights(weights_after_fill, np.array([bar.close for bar in bars]) / fill_prices)
    marked_positions = []
    for position, bar, weight, has_filled in zip(positions, bars, weights.tolist(), is_filled, strict=True):
        if position.trades and not has_filled:
            position = position._replace(trades=False, reason="hold")
        position = position._replace(held_weight=weight, target_weight=weight)
        marked_positions.append(_apply_stops(position, bar))
    return marked_positions


def _drift_weights(weights: FloatArray, price_ratios: FloatArray) -> FloatArray:
    """Return `weights` after each price is multiplied by its ratio; 0 if that ruins the account."""
    equity_ratio = 1 + weights @ (price_ratios - 1)
    return weights * price_ratios / equity_ratio if equity_ratio > 0 else np.zeros_like(weights)


def _apply_stops(position: NextPosition, bar: Bar) -> NextPosition:
    """Close `position` if `bar` has reached its stop or take-profit price."""
    side = math.copysign(1, position.target_weight)
    worst, best = sorted((side * bar.low, side * bar.high))
    if position.stop_price and worst <= side * position.stop_price:
        return NextPosition(0.0, position.held_weight, True, "stop")
    if position.take_profit_price and best >= side * position.take_profit_price:
        return NextPosition(0.0, position.held_weight, True, "take-profit")
    return position
