"""The effective number of independent trials, from their correlation matrix."""

from typing import Any

import numpy as np

from marules._internal.arrays import FloatArray
from marules.validation.significance.moments import compute_sample_deviation
from marules.validation.significance.return_table import parse_return_table


def effective_trials(table: Any) -> float:
    """Return (Σλ)² / Σλ² of the correlation matrix of the columns of `table`, which are returns or signals.

    The sampling correlation of independent series is subtracted, and columns without variance are excluded.
    """
    normalized = normalize_rows(parse_return_table(table).series)
    trial_count, bar_count = normalized.shape
    gram_matrix = normalized @ normalized.T if trial_count < bar_count else normalized.T @ normalized
    return compute_effective_count(gram_matrix, trial_count, bar_count)


def normalize_rows(series: FloatArray) -> FloatArray:
    """Return the rows of `series` that have variance, centred and scaled so that inner products are correlations."""
    mean = series.mean(axis=1)
    has_variance = compute_sample_deviation(mean, np.einsum("ij,ij->i", series, series), series.shape[1]) > 0
    centred = series[has_variance] - mean[has_variance, None]
    return centred / np.linalg.norm(centred, axis=1, keepdims=True)


def compute_effective_count(gram_matrix: FloatArray, trial_count: int, bar_count: int) -> float:
    """Return the effective number of trials from the Gram matrix of the rows or columns of `normalize_rows`."""
    if trial_count < 2 or bar_count < 3:
        return float(min(trial_count, 1))
    mean_squared_correlation = ((gram_matrix**2).sum() - trial_count) / (trial_count * (trial_count - 1))
    sampling_bias = 1 / (bar_count - 1)
    unbiased = min(max((mean_squared_correlation - sampling_bias) / (1 - sampling_bias), 0), 1)
    return float(trial_count / (1 + (trial_count - 1) * unbiased))
