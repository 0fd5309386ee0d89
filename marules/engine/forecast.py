"""Runs the price forecast and its walk-forward evaluation."""

from dataclasses import asdict, dataclass, field
from typing import Any, cast

import numpy as np
import pandas as pd

from marules import prices
from marules._internal.arrays import FloatArray
from marules._internal.parallel import limit_blas_threads, load_scipy_blas
from marules._internal.parameter_checks import check_integer
from marules._internal.progress import ProgressCallback, ignore_progress
from marules._internal.text import format_count
from marules.config.command import Command
from marules.config.serialization import format_repeat_command
from marules.engine.metadata import build_run_metadata
from marules.errors import DataError, OptionError
from marules.forecasting import INTERVAL_Z_SCORES, Forecaster, ForecastModel, estimate_future_dates
from marules.forecasting.calibration import ForecastEvaluation, HorizonEvaluation, evaluate_walk_forward
from marules.forecasting.windows import MAX_HORIZON, MIN_WINDOW, compute_log_returns, get_window_returns
from marules.prices import LoadOptions, Prices
from marules.results.forecast import CalibrationRow, CalibrationSummary, ForecastRow, ForecastSummary, KernelSummary
from marules.results.run import MaterializedAssetResult, Run
from marules.storage.fingerprints import hash_prices

_MIN_CHART_BARS = 120
_CHART_BARS_PER_STEP = 3
_MIN_INDEPENDENT_OUTCOMES = 30  # with fewer non-overlapping outcomes, the coverage is inconclusive
# The minimum coverage of the 95% interval for each description.
_WIDTH_DESCRIPTIONS = (
    (0.98, "wider than it need be"),
    (0.935, "about right"),
    (0.9, "a little narrow"),
    (0.0, "far too narrow"),
)
_MAX_LOG_CHANGE = 200.0  # keeps the ends of a very wide interval finite


@dataclass(frozen=True)
class ForecastRequest:
    """The source and the options of a forecast."""

    source: prices.Source = "sample:nasdaq"
    horizon: int = 20
    kernel: str = "wiener+linear+white"
    window: int = 1000
    load_options: LoadOptions = field(default_factory=LoadOptions)

    def get_result_options(self) -> dict[str, Any]:
        """Return every option that affects the result, by name."""
        source = self.source if isinstance(self.source, pd.DataFrame | pd.Series) else str(self.source)
        model_options = {"horizon": int(self.horizon), "kernel": self.kernel, "window": int(self.window)}
        return {"sources": [source], **model_options, **asdict(self.load_options)}


def run_forecast(request: ForecastRequest, progress: ProgressCallback = ignore_progress) -> Run[ForecastSummary]:
    """Return the forecast of `request` as a run with one asset."""
    horizon = check_integer("horizon", request.horizon, 1, MAX_HORIZON)
    model = ForecastModel(request.kernel, request.window)
    history = _read_single_asset(request)
    summary = _build_summary(history, model, horizon, progress)
    options = request.get_result_options()
    repeat = format_repeat_command(Command.FORECAST, options)
    metadata = build_run_metadata(Command.FORECAST, options, repeat, [history.symbol], hash_prices(history))
    return Run.from_metadata(metadata, [MaterializedAssetResult(history.symbol, summary)])


def _read_single_asset(request: ForecastRequest) -> Prices:
    history, *others = prices.read_prices(request.source, request.load_options)
    if others:
        raise OptionError(
            f"the source has several symbols, and a forecast takes one. Choose, as in --symbol {history.symbol}."
        )
    if len(history.bars) < MIN_WINDOW:
        raise DataError(
            f"a forecast needs {MIN_WINDOW} bars, and {history.symbol} has {len(history.bars)}. Give a longer history."
        )
    return history


def _build_summary(history: Prices, model: ForecastModel, horizon: int, progress: ProgressCallback) -> ForecastSummary:
    close = history.bars["close"]
    returns = compute_log_returns(close)
    window_returns = get_window_returns(returns, len(returns), model.window)
    load_scipy_blas()
    with limit_blas_threads():
        evaluation = evaluate_walk_forward(returns, model, horizon, progress)
        forecasters = model.fit(window_returns, np.arange(1, horizon + 1))
    best = forecasters[0]
    last_close = float(close.iloc[-1])
    recent_close = close.iloc[-max(_MIN_CHART_BARS, _CHART_BARS_PER_STEP * horizon) :]
    # One call formats all dates, so that they share one format.
    future_index = estimate_future_dates(close.index, horizon)
    dates = prices.format_dates(close.index[[0, evaluation.first_bar]].append([recent_close.index, future_index]))
    start, evaluation_start, *recent_dates = dates[:-horizon]
    calibration = CalibrationSummary(
        start=evaluation_start,
        end=recent_dates[-1],
        refit=evaluation.refit_interval,
        horizons=[_summarize_horizon(result) for result in evaluation.horizons],
    )
    return ForecastSummary(
        symbol=history.symbol,
        start=start,
        end=recent_dates[-1],
        bars=len(close),
        close=last_close,
        horizon=horizon,
        window=len(window_returns) + 1,
        kernel=_summarize_kernel(best),
        candidates=[_summarize_kernel(forecaster) for forecaster in forecasters],
        forecast=_build_forecast_rows(last_close, window_returns @ best.weights, best.deviations, dates[-horizon:]),
        record=calibration if evaluation.horizons else None,
        history={"dates": recent_dates, "close": recent_close.tolist()},
        reading=_describe_calibration(evaluation, horizon),
        notes=history.notes,
    )


def _summarize_kernel(forecaster: Forecaster) -> KernelSummary:
    return KernelSummary(
        name=forecaster.name,
        fitted=repr(forecaster.kernel),
        log_marginal_likelihood=forecaster.log_likelihood,
        evidence=forecaster.evidence,
    )


def _build_forecast_rows(
    close: float, means: FloatArray, deviations: FloatArray, dates: list[str]
) -> list[ForecastRow]:
    """Convert the `means` and `deviations` of the change in log price from `close` into price quantiles."""
    z_scores = {"median": 0.0}
    for level, z_score in INTERVAL_Z_SCORES.items():
        z_scores |= {f"low_{level}": -z_score, f"high_{level}": z_score}
    changes = means[:, None] + np.outer(deviations, list(z_scores.values()))
    quantiles = close * np.exp(np.clip(changes, -_MAX_LOG_CHANGE, _MAX_LOG_CHANGE))
    return [
        cast(ForecastRow, {"bars_ahead": step, "date": date, **dict(zip(z_scores, row, strict=True))})
        for step, (date, row) in enumerate(zip(dates, quantiles.tolist(), strict=True), 1)
    ]


def _summarize_horizon(result: HorizonEvaluation) -> CalibrationRow:
    return CalibrationRow(
        bars_ahead=result.bars_ahead,
        forecasts=result.forecast_count,
        held_50=result.coverage[50],
        held_80=result.coverage[80],
        held_95=result.coverage[95],
        error=result.error,
        no_change_error=result.no_change_error,
        error_ratio=result.error / result.no_change_error if result.no_change_error else None,
    )


def _describe_calibration(evaluation: ForecastEvaluation, horizon: int) -> list[str]:
    """Return sentences on the coverage of the 95% interval, and on the error of the median, at `horizon`."""
    horizon_text = f"{format_count(horizon, 'bar')} ahead"
    if not evaluation.horizons or evaluation.horizons[-1].bars_ahead != horizon:
        return [f"The history is too short to check any forecast {horizon_text}, so these intervals are untested."]
    result = evaluation.horizons[-1]
    coverage_text = f"At {horizon_text}, the 95% interval has covered {result.coverage[95]:.1%} of the outcomes"
    if result.forecast_count < _MIN_INDEPENDENT_OUTCOMES * horizon:
        return [f"{coverage_text}, but too few of them are independent to judge by."]
    width = next(text for min_coverage, text in _WIDTH_DESCRIPTIONS if result.coverage[95] >= min_coverage)
    if result.beats_no_change:
        error_text = (
            f'The median has missed by {1 - result.error / result.no_change_error:.1%} less than "no change" has.'
        )
    else:
        error_text = 'The median has not clearly beaten "no change": use the range, not the direction.'
    return [f"{coverage_text}: it is {width}.", error_text]
