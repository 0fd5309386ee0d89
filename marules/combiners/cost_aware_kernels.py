"""The no-trade band of the cost-aware combiner."""

from marules._internal.arrays import FloatArray
from marules._internal.jit import compile_kernel


@compile_kernel(allocates=True)
def apply_no_trade_band(desired: FloatArray, expected_returns: FloatArray, cost: float, min_trade: float) -> FloatArray:
    """Return targets that move to `desired` once the opportunity cost of not moving has reached `cost`.

    The opportunity cost is the sum of `expected_returns` · (desired − target) since the last move, clipped to ±`cost`.
    A move smaller than `min_trade` is skipped unless it ends flat or at the full size.
    """
    targets = desired.copy()
    opportunity_cost = 0.0
    for bar in range(1, len(desired)):
        gap = desired[bar] - targets[bar - 1]
        opportunity_cost = min(max(opportunity_cost + expected_returns[bar] * gap, -cost), cost)
        exceeds_cost = (opportunity_cost if gap > 0 else -opportunity_cost) >= cost
        is_allowed = abs(gap) >= min_trade - 1e-12 or desired[bar] == 0 or abs(desired[bar]) == 1
        if gap and exceeds_cost and is_allowed:
            opportunity_cost = 0.0
        else:
            targets[bar] = targets[bar - 1]
    return targets
