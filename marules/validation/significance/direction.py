"""The Pesaran-Timmermann test of directional accuracy."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from marules._internal.serialization import to_jsonable
from marules.errors import DataError
from marules.validation.schema import DirectionTestDict


@dataclass(frozen=True)
class DirectionTest:
    """`expected` is the hit rate of random predictions that are up equally often. Constant ones give a NaN p-value."""

    hit_rate: float
    expected: float
    statistic: float
    p_value: float

    def to_dict(self) -> DirectionTestDict:
        return to_jsonable(self)


def pesaran_timmermann(calls: ArrayLike, returns: ArrayLike) -> DirectionTest:
    """Run the one-sided test of the predictions `calls` against the `returns` that followed them. Above 0 is up."""
    try:
        predictions = np.asarray(calls, np.float64)
        realized = np.asarray(returns, np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"calls and returns must hold numbers ({error}). Write up as 1 and down as -1.") from None
    if predictions.ndim != 1 or predictions.shape != realized.shape or not len(predictions):
        raise DataError(
            f"calls have the shape {predictions.shape} and returns {realized.shape}. Give one of each per bar."
        )
    is_missing = np.isnan(predictions) | np.isnan(realized)
    if is_missing.any():
        raise DataError(f"calls or returns at bar {is_missing.argmax()} is missing. Drop that bar from both.")
    bar_count = len(predictions)
    predicted_up = float(np.mean(predictions > 0))
    realized_up = float(np.mean(realized > 0))
    hit_rate = float(np.mean((predictions > 0) == (realized > 0)))
    expected = predicted_up * realized_up + (1 - predicted_up) * (1 - realized_up)
    # The variance of `hit_rate` less the variance of `expected`.
    variance = 4 * predicted_up * (1 - predicted_up) * realized_up * (1 - realized_up) * (bar_count - 1) / bar_count**2
    statistic = (hit_rate - expected) / math.sqrt(variance) if variance else math.nan
    return DirectionTest(hit_rate, expected, statistic, NormalDist().cdf(-statistic))
