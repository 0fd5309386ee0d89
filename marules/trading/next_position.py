"""What a strategy holds after its last close, and what it will hold after its next fill."""

from typing import NamedTuple

import numpy as np

from marules.trading.account import STOP_REASONS, SimulationResult
from marules.trading.account_kernels import PRICE, REASON, TIME, UNITS
from marules.trading.execution import ExecutionConfig
from marules.trading.step_kernels import END_OF_DATA, REASONS, compute_stop_levels


class NextPosition(NamedTuple):
    """Weights are fractions of equity at the last close. Unless it `trades`, the account keeps its units."""

    target_weight: float  # after the next fill
    held_weight: float
    trades: bool
    reason: str  # "hold", "delisted", or one of `step_kernels.REASONS`
    stop_price: float | None = None
    take_profit_price: float | None = None


def get_next_position(simulation: SimulationResult) -> NextPosition:
    """Return the next position of `simulation`. The stops of a position not yet entered count from the last close."""
    if simulation.is_ruined:
        return NextPosition(0.0, 0.0, False, "ruin")
    state = simulation.final_state
    fills = simulation.fills[simulation.fills[:, REASON] != END_OF_DATA]
    trades = state.order_reason is not None
    weight = state.target if trades else state.weight
    reason = "hold" if state.order_reason is None else REASONS[state.order_reason]
    if not weight and simulation.requested_targets[-1] and len(fills) and fills[-1, REASON] in STOP_REASONS:
        reason = REASONS[int(fills[-1, REASON])]

    prices = simulation.market.prices
    entry_price = best_price = prices.close[-1]
    if weight * state.weight > 0 and len(fills) and fills[-1, UNITS] * weight > 0:
        entry_fill = fills[np.flatnonzero(fills[:, UNITS] == 0).max(initial=-1) + 1]
        start = int(entry_fill[TIME] + 1) // 2
        side = np.sign(weight)
        entry_price = entry_fill[PRICE]
        later_prices = np.concatenate([[entry_price], *(values[start:] for values in prices[:4])])
        best_price = side * np.nanmax(side * later_prices)
    stop_prices = compute_stop_prices(simulation.execution, weight, entry_price, best_price)
    return NextPosition(weight + 0.0, state.weight + 0.0, trades, reason, *stop_prices)


def compute_stop_prices(
    execution: ExecutionConfig, weight: float, entry_price: float, best_price: float
) -> tuple[float | None, float | None]:
    """Return the nearest stop price and the take-profit price of a position of `weight`; None where there is none."""
    if not weight:
        return None, None
    side = float(np.sign(weight))
    stop_level, _, profit_level = compute_stop_levels(execution.stops, side, float(entry_price), float(best_price))
    return (
        side * stop_level if np.isfinite(stop_level) else None,
        side * profit_level if np.isfinite(profit_level) else None,
    )
