"""The probability of backtest overfitting, by combinatorially symmetric cross-validation."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from marules._internal.arrays import FloatArray
from marules._internal.parallel import parallel_map
from marules._internal.parameter_checks import check_integers
from marules._internal.serialization import to_jsonable
from marules.errors import OptionError
from marules.validation.schema import OverfittingDict
from marules.validation.significance.moments import compute_sample_deviation, sum_segments
from marules.validation.significance.return_table import parse_return_table

DEFAULT_SEGMENT_COUNT = 16
_MAX_SEGMENT_COUNT = 20
_SCORES_PER_BATCH = 200_000


@dataclass(frozen=True)
class Overfitting:
    """The out-of-sample results of the best in-sample trial, over all `splits` of the history into halves.

    `probability` is how often it was no better than the median trial, and `loss_probability` how often it lost.
    """

    probability: float
    loss_probability: float
    splits: int

    def to_dict(self) -> OverfittingDict:
        return to_jsonable(self)


def overfitting_probability(returns: Any, parts: int = DEFAULT_SEGMENT_COUNT) -> Overfitting:
    """Estimate the probability of backtest overfitting by Sharpe ratio, over every half of `parts` segments.

    `returns` has a row per bar and a column per trial. The estimate can be low on pure noise, so read it with `spa`.
    """
    table = parse_return_table(returns, min_trials=2)
    check_integers(2, parts=parts)
    max_parts = min(_MAX_SEGMENT_COUNT, table.bar_count)
    if parts % 2 or parts > max_parts:
        raise OptionError(f"parts is {parts}, and must be even and at most {max_parts}.")
    sums, squares, _ = sum_segments(table.series, np.zeros(table.bar_count), parts)
    return estimate_overfitting(sums, squares, table.bar_count)


def estimate_overfitting(sums: FloatArray, squares: FloatArray, bar_count: int) -> Overfitting:
    """Estimate overfitting from the `sums` and `squares` (trials x segments) of `bar_count` returns."""
    has_variance = compute_sample_deviation(sums.sum(axis=1) / bar_count, squares.sum(axis=1), bar_count) > 0
    trial_count = int(has_variance.sum())
    segment_count = sums.shape[1]
    if trial_count < 2 or segment_count < 2:
        return Overfitting(math.nan, math.nan, 0)
    segment_sums = sums[has_variance].T
    segment_squares = squares[has_variance].T
    # Only the halves without segment 0 are listed, as each is also used with its complement as the training set.
    segment_indices = np.array(list(combinations(range(1, segment_count), segment_count // 2)))
    masks = np.zeros((len(segment_indices), segment_count))
    np.put_along_axis(masks, segment_indices, 1, axis=1)

    batch_size = max(1, _SCORES_PER_BATCH // trial_count)
    batches = (masks[start : start + batch_size] for start in range(0, len(masks), batch_size))
    counts = parallel_map(lambda batch: _count_failures(batch, segment_sums, segment_squares), batches)
    split_count = 2 * len(masks)
    probability, loss_probability = np.sum(list(counts), axis=0) / split_count
    return Overfitting(float(probability), float(loss_probability), split_count)


def _count_failures(masks: FloatArray, sums: FloatArray, squares: FloatArray) -> tuple[int, int]:
    """Count the splits in which the best in-sample trial is at most the median out of sample, and in which it loses."""
    # sum / √(sum of squares) is monotonic in the Sharpe ratio.
    scores = [(mask @ sums) / np.sqrt(mask @ squares + 1e-20) for mask in (masks, 1 - masks)]
    overfit_count = 0
    loss_count = 0
    for in_sample, out_of_sample in (scores, scores[::-1]):
        selected_scores = np.take_along_axis(out_of_sample, in_sample.argmax(axis=1)[:, None], axis=1)
        worse_counts = (out_of_sample < selected_scores - 1e-12).sum(axis=1)
        better_counts = (out_of_sample > selected_scores + 1e-12).sum(axis=1)
        overfit_count += int((worse_counts <= better_counts).sum())
        loss_count += int((selected_scores < -1e-6).sum())
    return overfit_count, loss_count
