"""The statistics of an equity curve from which every trial's metrics follow."""

import numpy as np

from marules._internal.arrays import FloatArray
from marules._internal.jit import compile_kernel
from marules.trading.step_kernels import compile_step

# The columns of the statistics. The sums are of excess returns and of their squares, over each half of the bars.
STATISTIC_COUNT = 7
FINAL_EQUITY, MAX_DRAWDOWN, TRADE_COUNT, FIRST_SUM, SECOND_SUM, FIRST_SQUARES, SECOND_SQUARES = range(STATISTIC_COUNT)
_BLOCK_SIZE = 128


@compile_kernel(error_model="numpy", fastmath={"reassoc"})
def _sum_excess_returns(returns: FloatArray, cash_returns: FloatArray) -> tuple[float, float]:
    total = sum_of_squares = 0.0
    for index in range(len(returns)):
        excess = returns[index] - cash_returns[index]
        total += excess
        sum_of_squares += excess * excess
    return total, sum_of_squares


@compile_step
def _find_extremes(equity: FloatArray, start: int, stop: int) -> tuple[float, float]:
    """Return the minimum and maximum of `equity[start:stop]`.

    Non-negative floats sort as their bit patterns do, and the extremes of integers vectorize.
    """
    low = high = np.float64(equity[start]).view(np.int64)
    for index in range(np.uint64(start), np.uint64(stop)):
        bits = np.float64(equity[index]).view(np.int64)
        low = bits if bits < low else low
        high = bits if bits > high else high
    return np.int64(low).view(np.float64), np.int64(high).view(np.float64)


@compile_step
def _compute_max_drawdown(equity: FloatArray) -> float:
    """Return the maximum drawdown. A block whose range cannot deepen it is not scanned bar by bar."""
    peak = min_ratio = 1.0
    for start in range(0, len(equity), _BLOCK_SIZE):
        stop = min(start + _BLOCK_SIZE, len(equity))
        low, high = _find_extremes(equity, start, stop)
        if high <= peak:
            min_ratio = min(min_ratio, low / peak)
        elif low >= min_ratio * high:
            peak = high
        else:
            for index in range(np.uint64(start), np.uint64(stop)):
                peak = max(peak, equity[index])
                if equity[index] < min_ratio * peak:
                    min_ratio = equity[index] / peak
    return min_ratio - 1


@compile_kernel(error_model="numpy")
def record_statistics(
    equity: FloatArray, cash_returns: FloatArray, returns: FloatArray, trade_count: int, statistics: FloatArray
) -> None:
    """Write the `returns` and the row of `statistics` of `equity`. Returns are 0 once equity has reached 0."""
    for index in range(len(returns)):
        change = equity[index + 1] / equity[index] - 1
        returns[index] = change if equity[index] > 0 else 0.0
    half = len(returns) // 2
    statistics[FINAL_EQUITY] = equity[-1]
    statistics[MAX_DRAWDOWN] = _compute_max_drawdown(equity)
    statistics[TRADE_COUNT] = trade_count
    statistics[FIRST_SUM], statistics[FIRST_SQUARES] = _sum_excess_returns(returns[:half], cash_returns[:half])
    statistics[SECOND_SUM], statistics[SECOND_SQUARES] = _sum_excess_returns(returns[half:], cash_returns[half:])
