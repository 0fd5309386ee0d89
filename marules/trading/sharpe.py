"""The Sharpe ratio, and the tolerance below which a variance is only rounding error."""

import numpy as np
from numpy.typing import ArrayLike

from marules._internal.arrays import BoolArray, FloatArray

_RELATIVE_TOLERANCE = 1e-12  # of the squared mean
_ABSOLUTE_TOLERANCE = 1e-26


def has_variance(variance: ArrayLike, mean: ArrayLike) -> BoolArray:
    """Return where `variance` exceeds the rounding error of a series with that `mean`."""
    return np.greater(variance, _RELATIVE_TOLERANCE * np.square(mean) + _ABSOLUTE_TOLERANCE)


def compute_standard_deviation(variance: ArrayLike, mean: ArrayLike) -> FloatArray:
    """Return the root of `variance`, or 0 where it is only the rounding error of a series with that `mean`."""
    return np.sqrt(np.where(has_variance(variance, mean), variance, 0.0))


def compute_sharpe_ratio(mean: ArrayLike, standard_deviation: ArrayLike, bars_per_year: float = 1.0) -> FloatArray:
    """Return the Sharpe ratio of excess returns with that `mean`; NaN where `standard_deviation` is 0."""
    ratio: FloatArray = np.divide(mean, np.where(np.greater(standard_deviation, 0), standard_deviation, np.nan))
    return ratio if bars_per_year == 1 else ratio * np.sqrt(bars_per_year)


def compute_sharpe_from_sums(
    total: ArrayLike, sum_of_squares: ArrayLike, count: ArrayLike, bars_per_year: float = 1.0
) -> FloatArray:
    """Return the Sharpe ratio of `count` excess returns from their `total` and `sum_of_squares`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = np.divide(total, count)
        variance = np.subtract(sum_of_squares, np.divide(np.square(total), count)) / np.subtract(count, 1)
        is_defined = has_variance(variance, mean)
        return np.where(is_defined, mean / np.sqrt(variance / bars_per_year), np.nan)
