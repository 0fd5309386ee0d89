"""The steps of a position policy that depend on earlier values."""

import numpy as np

from marules._internal.arrays import BoolArray, FloatArray
from marules._internal.jit import compile_kernel


@compile_kernel(allocates=True)
def apply_percentile_filter(magnitudes: FloatArray, percentile: float, window: int) -> BoolArray:
    """Return where `magnitudes` reach `percentile` of the previous `window`; true until those exist."""
    passes = np.ones(len(magnitudes), np.bool_)
    fractional_rank = percentile / 100 * (window - 1)
    rank = min(int(fractional_rank), window - 2)
    ordered = np.full(window, np.inf)
    for index in range(len(magnitudes)):
        value = magnitudes[index]
        slot = window - 1
        if index >= window:
            threshold = ordered[rank] + (fractional_rank - rank) * (ordered[rank + 1] - ordered[rank])
            passes[index] = value >= threshold - 1e-12
            slot = 0
            while ordered[slot] != magnitudes[index - window]:
                slot += 1
        # The oldest value's slot is free: move it to where `value` sorts.
        while slot > 0 and ordered[slot - 1] > value:
            ordered[slot] = ordered[slot - 1]
            slot -= 1
        while slot < window - 1 and ordered[slot + 1] < value:
            ordered[slot] = ordered[slot + 1]
            slot += 1
        ordered[slot] = value
    return passes


@compile_kernel(allocates=True)
def apply_min_trade(requested: FloatArray, min_trade: float, full_size: float) -> FloatArray:
    """Return `requested` without the changes below `min_trade`, unless they change the side or reach `full_size`."""
    targets = np.empty(len(requested))
    current = 0.0
    for index in range(len(requested)):
        value = requested[index]
        if abs(value - current) >= min_trade or value * current <= 0 or abs(value) >= full_size:
            current = value
        targets[index] = current
    return targets
