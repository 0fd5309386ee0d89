"""The kinds of moving average and the warm-up of each."""

from collections.abc import Callable
from math import isqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from marules._internal.arrays import FloatArray
from marules._internal.limits import MAX_BARS
from marules._internal.parameter_checks import check_choice, check_integer
from marules.errors import DataError
from marules.rules.average_kernels import compute_ema, compute_kama, compute_sma, compute_wma

type AverageFunction = Callable[[FloatArray, int], FloatArray]


class AverageKind(NamedTuple):
    """A kind of moving average. `count_warm_up_bars(length)` is the number of bars before its first value."""

    compute_values: AverageFunction
    count_warm_up_bars: Callable[[int], int]


def smooth_series(compute_values: AverageFunction, values: FloatArray, length: int) -> FloatArray:
    """Apply `compute_values` to the part of `values` that follows its leading NaNs."""
    missing_count = int(np.isnan(values).sum())
    return np.concatenate([values[:missing_count], compute_values(values[missing_count:], length)])


def _compute_dema(close: FloatArray, length: int) -> FloatArray:
    single = compute_ema(close, length)
    return 2 * single - smooth_series(compute_ema, single, length)


def _compute_tema(close: FloatArray, length: int) -> FloatArray:
    single = compute_ema(close, length)
    double = smooth_series(compute_ema, single, length)
    return 3 * (single - double) + smooth_series(compute_ema, double, length)


def _compute_hull(close: FloatArray, length: int) -> FloatArray:
    extrapolated = 2 * compute_wma(close, length // 2) - compute_wma(close, length)
    return smooth_series(compute_wma, extrapolated, isqrt(length))


def _compute_kama(close: FloatArray, length: int) -> FloatArray:
    absolute_changes = np.abs(np.diff(close, prepend=np.nan))
    return compute_kama(close, length * smooth_series(compute_sma, absolute_changes, length), length)


AVERAGES = frozendict(
    sma=AverageKind(compute_sma, lambda length: length - 1),
    ema=AverageKind(compute_ema, lambda length: length - 1),
    wma=AverageKind(compute_wma, lambda length: length - 1),
    dema=AverageKind(_compute_dema, lambda length: 2 * (length - 1)),
    tema=AverageKind(_compute_tema, lambda length: 3 * (length - 1)),
    hull=AverageKind(_compute_hull, lambda length: length + isqrt(length) - 2),
    kama=AverageKind(_compute_kama, lambda length: length),
)


def average(kind: str, close: ArrayLike, length: int) -> FloatArray:
    """Return the moving average `kind` of `close` over `length` bars, which is NaN during its warm-up."""
    check_choice("average", kind, AVERAGES)
    values = np.array(close, np.float64)
    if values.ndim != 1 or not np.isfinite(values).all():
        raise DataError("close must hold one finite number per bar. Select one column, and drop missing values.")
    return compute_average(kind, values, check_integer("length", length, 1, MAX_BARS))


def compute_average(kind: str, close: FloatArray, length: int) -> FloatArray:
    """Return the moving average of `close` over `length` bars. For `length` 1, every `kind` returns `close`."""
    return close if length == 1 else AVERAGES[kind].compute_values(close, length)


def count_warm_up_bars(kind: str, length: int) -> int:
    """Return the number of bars before the first value of the average `kind` over `length` bars."""
    return 0 if length == 1 else AVERAGES[kind].count_warm_up_bars(length)
