"""The Gaussian-process price forecast, its walk-forward calibration, and the `gp-trend` score."""

from marules.forecasting.calibration import evaluate_walk_forward
from marules.forecasting.dates import estimate_future_dates
from marules.forecasting.forecaster import INTERVAL_Z_SCORES, Forecaster, ForecastModel
from marules.forecasting.trend import trend_scores

__all__ = [
    "INTERVAL_Z_SCORES",
    "ForecastModel",
    "Forecaster",
    "estimate_future_dates",
    "evaluate_walk_forward",
    "trend_scores",
]
