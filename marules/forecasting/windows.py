"""The windows of log returns that a forecast may use."""

import numpy as np
from numpy.typing import ArrayLike

from marules._internal.arrays import FloatArray
from marules.errors import DataError

MIN_WINDOW = 10
MAX_WINDOW = 100_000
MAX_HORIZON = 1000
WARM_UP = 250  # the number of closes before the first walk-forward forecast, unless the window is shorter


def compute_log_returns(close: ArrayLike) -> FloatArray:
    """Return the log returns of `close`. Element t is the change from close t to close t+1."""
    prices = np.asarray(close, np.float64)
    if prices.ndim != 1:
        raise DataError(f"a forecast needs one close per bar, but their shape is {prices.shape}.")
    is_valid = np.isfinite(prices) & (prices > 0)
    if not is_valid.all():
        index = int(is_valid.argmin())
        raise DataError(f"close {index:,} is {prices[index]}, and a forecast needs prices above zero. Drop that bar.")
    return np.diff(np.log(prices))


def get_window_returns(returns: FloatArray, bar: int, window: int) -> FloatArray:
    """Return the `returns` between the latest `window` closes, up to the close of `bar`."""
    return returns[max(bar + 1 - window, 0) : bar]


def compute_sliding_sums(returns: FloatArray, weights: FloatArray, start: int, stop: int) -> FloatArray:
    """Return the sum of the latest `returns` times `weights` at each close from `start` up to `stop`."""
    return np.correlate(returns[start - len(weights) : stop - 1], weights)
