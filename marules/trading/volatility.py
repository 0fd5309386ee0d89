"""The volatility estimate that sizes a position."""

import numpy as np
import pandas as pd

from marules._internal.arrays import BoolArray, FloatArray
from marules.trading.calendar import compute_elapsed_years

VOLATILITY_SPAN = 60
MIN_RETURN_COUNT = 20


def estimate_volatility(
    close: pd.Series, span: int = VOLATILITY_SPAN, is_ignored: BoolArray | None = None
) -> FloatArray:
    """Return the yearly volatility known at each `close`, from an exponential mean of squared returns over `span` bars.

    It is NaN until MIN_RETURN_COUNT returns exist. `is_ignored` marks returns to skip.
    """
    years = compute_elapsed_years(close.index.to_numpy())[1:]
    values = close.to_numpy()
    squared_returns = (values[1:] / values[:-1] - 1) ** 2
    if is_ignored is not None:
        squared_returns[is_ignored] = np.nan
    window = pd.Series(squared_returns).ewm(span=span, min_periods=MIN_RETURN_COUNT, ignore_na=True)
    variances = window.mean().to_numpy()
    return np.append(np.nan, np.sqrt(variances * np.arange(1, len(values)) / years))
