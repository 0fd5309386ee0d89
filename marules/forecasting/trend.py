"""The `gp-trend` score: the default forecast's confidence that the trend is upward."""

import math

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import erf

from marules._internal.arrays import FloatArray
from marules._internal.limits import MAX_BARS
from marules._internal.parameter_checks import check_integer
from marules.forecasting.random_walk import fit_random_walk
from marules.forecasting.windows import (
    MAX_HORIZON,
    MIN_WINDOW,
    WARM_UP,
    compute_log_returns,
    compute_sliding_sums,
    get_window_returns,
)


def trend_scores(close: ArrayLike, window: int = 1000, refit: int = 21, horizon: int = 1) -> FloatArray:
    """Return, at each `close`, 2Φ(mean / sd) − 1 of the latent log price's change over the next `horizon` bars.

    The kernel is Wiener + Linear + White, refitted to the latest `window` closes every `refit` bars. The score is 0
    where the likelihood is highest without drift, and NaN before 250 closes exist (or `window`, if that is fewer).
    """
    window = check_integer("window", window, MIN_WINDOW, MAX_BARS)
    refit = check_integer("refit", refit, 1, MAX_BARS)
    horizon = check_integer("horizon", horizon, 1, MAX_HORIZON)
    returns = compute_log_returns(close)
    z_scores = np.full(np.size(close), np.nan)
    for bar in range(min(window, WARM_UP) - 1, len(z_scores), refit):
        fit = fit_random_walk(get_window_returns(returns, bar, window))
        stop = min(bar + refit, len(z_scores))
        mean_change = horizon * fit.drift_ratio * compute_sliding_sums(returns, fit.weights, bar, stop)
        z_scores[bar:stop] = mean_change / math.sqrt(fit.compute_change_variance(horizon))
    return erf(z_scores / math.sqrt(2)) + 0.0  # adding 0.0 turns −0.0 into 0.0
