"""Moving-average kernels. Each takes `values` without NaN and returns NaN until it has enough of them."""

import numpy as np

from marules._internal.arrays import FloatArray
from marules._internal.jit import compile_kernel


@compile_kernel(allocates=True)
def compute_sma(values: FloatArray, length: int) -> FloatArray:
    """Return the rolling mean over `length` values.

    The running sum is recomputed every 8·`length` values, so rounding error does not accumulate.
    """
    out = np.empty(len(values))
    block_size = 8 * length
    for bar in range(length - 1 if length <= len(values) else len(values)):
        out[bar] = np.nan
    for start in range(length - 1, len(values), block_size):
        total = 0.0
        for bar in range(start - length + 1, start + 1):
            total += values[bar]
        out[start] = total / length
        entering = values[start + 1 : start + block_size]
        leaving = values[start + 1 - length :]
        means = out[start + 1 :]
        for index in range(len(entering)):
            total += entering[index] - leaving[index]
            means[index] = total / length
    return out


@compile_kernel(allocates=True)
def compute_wma(values: FloatArray, length: int) -> FloatArray:
    """Return the mean with weights 1 (oldest) to `length` (latest); the sums are recomputed every `length` values."""
    out = np.full(len(values), np.nan)
    weight_sum = length * (length + 1) / 2
    for start in range(length - 1, len(values), length):
        total = weighted_total = 0.0
        for lag in range(length):
            total += values[start - lag]
            weighted_total += (length - lag) * values[start - lag]
        out[start] = weighted_total / weight_sum
        for bar in range(start + 1, min(start + length, len(values))):
            weighted_total += length * values[bar] - total
            total += values[bar] - values[bar - length]
            out[bar] = weighted_total / weight_sum
    return out


@compile_kernel(allocates=True)
def compute_ema(values: FloatArray, length: int) -> FloatArray:
    """Return the exponential average with smoothing 2 / (`length` + 1), seeded with the mean of the first `length`."""
    out = np.full(len(values), np.nan)
    if length <= len(values):
        level = out[length - 1] = values[:length].mean()
        for bar in range(length, len(values)):
            level += 2 / (length + 1) * (values[bar] - level)
            out[bar] = level
    return out


@compile_kernel(allocates=True)
def compute_kama(values: FloatArray, path_lengths: FloatArray, length: int) -> FloatArray:
    """Return Kaufman's adaptive average, whose smoothing lies between those of 2-bar and 30-bar averages.

    `path_lengths[t]` is the sum of the absolute changes over the `length` bars that end at t.
    """
    out = np.full(len(values), np.nan)
    if length < len(values):
        level = values[length - 1]
        for bar in range(length, len(values)):
            net_change = abs(values[bar] - values[bar - length])
            efficiency = 1.0 if path_lengths[bar] <= net_change else net_change / path_lengths[bar]
            level += (efficiency * (2 / 3 - 2 / 31) + 2 / 31) ** 2 * (values[bar] - level)
            out[bar] = level
    return out
