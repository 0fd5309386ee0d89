"""The deflated Sharpe ratio of Bailey and López de Prado."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, Self

import numpy as np

from marules._internal.arrays import FloatArray
from marules._internal.parameter_checks import check_integers
from marules._internal.serialization import to_jsonable
from marules.errors import OptionError
from marules.validation.schema import DeflatedSharpeDict
from marules.validation.significance.moments import compute_span_sharpes
from marules.validation.significance.return_table import parse_return_table


@dataclass(frozen=True)
class DeflatedSharpe:
    """`probability` is the confidence that the true Sharpe ratio of `best` is positive, adjusted for selection.

    `threshold` is the expected maximum Sharpe ratio of `trials` trials without skill. It and `sharpe` are per bar.
    """

    probability: float
    sharpe: float
    threshold: float
    trials: int
    best: Any = None

    @classmethod
    def of(cls, sharpe: float, trials: int, variance: float, bars: int, skew: float = 0, kurtosis: float = 3) -> Self:
        """Deflate `sharpe` (per bar), given the `variance` of all trials' ratios and the moments of its returns."""
        check_integers(1, trials=trials, bars=bars)
        if variance < 0:
            raise OptionError(f"variance is {variance}, and cannot be below 0.")
        normal = NormalDist()
        threshold = 0.0
        if trials > 1:
            gamma = np.euler_gamma
            expected_maximum = -(1 - gamma) * normal.inv_cdf(1 / trials) - gamma * normal.inv_cdf(1 / (trials * math.e))
            threshold = math.sqrt(variance) * expected_maximum
        variance_factor = 1 - skew * sharpe + (kurtosis - 1) / 4 * sharpe**2
        statistic = (sharpe - threshold) * math.sqrt((bars - 1) / variance_factor) if variance_factor > 0 else math.nan
        return cls(normal.cdf(statistic), sharpe, threshold, trials)

    def to_dict(self) -> DeflatedSharpeDict:
        return to_jsonable(self)


def deflated_sharpe(returns: Any) -> DeflatedSharpe:
    """Deflate the Sharpe ratio of the best column of `returns`, a table of returns above cash with a row per bar."""
    table = parse_return_table(returns)
    sharpes = compute_span_sharpes(table.series, np.zeros(table.bar_count), 0, table.bar_count)
    return deflate_best_sharpe(table.names, sharpes, table.series[find_best_index(sharpes)])


def find_best_index(sharpes: FloatArray) -> int:
    """Return the index of the highest of `sharpes`, ranking NaN last."""
    return int(np.argmax(np.nan_to_num(sharpes, nan=-np.inf)))


def deflate_best_sharpe(names: list[Any], sharpes: FloatArray, best_returns: FloatArray) -> DeflatedSharpe:
    """Deflate the highest of `sharpes` (per bar), whose returns above cash are `best_returns`."""
    defined_sharpes = sharpes[~np.isnan(sharpes)]
    if not len(defined_sharpes):
        return DeflatedSharpe(math.nan, math.nan, math.nan, len(names))
    best_index = find_best_index(sharpes)
    standardized = (best_returns - best_returns.mean()) / best_returns.std()
    result = DeflatedSharpe.of(
        sharpe=float(sharpes[best_index]),
        trials=len(names),
        variance=float(defined_sharpes.var(ddof=1)) if len(defined_sharpes) > 1 else 0.0,
        bars=len(standardized),
        skew=float(np.mean(standardized**3)),
        kurtosis=float(np.mean(standardized**4)),
    )
    return replace(result, best=names[best_index])
