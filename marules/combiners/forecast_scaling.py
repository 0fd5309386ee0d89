"""Forecast scaling: brings a regression's scores to the size of a vote's, where they size a risk-targeted position."""

from typing import Any

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray

_TARGET_MEAN_MAGNITUDE = 0.5
_MAGNITUDE_SPAN = 1000


def scale_forecasts(model: Any, scores: FloatArray) -> FloatArray:
    """Return the consecutive `scores` of `model` scaled to a mean magnitude of 0.5, unless they are a vote.

    A calibrated score is a few hundredths, so its position would never leave a no-trade band. Each score is divided by
    the exponential mean magnitude of the non-zero scores up to it, and clipped to [−1, 1].
    """
    if getattr(model, "is_vote", True):
        return scores
    magnitudes = pd.Series(np.where(scores == 0, np.nan, np.abs(scores)))
    mean_magnitudes = magnitudes.ewm(span=_MAGNITUDE_SPAN, ignore_na=True).mean().to_numpy()
    return np.clip(np.nan_to_num(_TARGET_MEAN_MAGNITUDE * scores / mean_magnitudes), -1.0, 1.0)
