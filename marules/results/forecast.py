"""The schema of a forecast's entry in result.json."""

from typing import TypedDict


class KernelSummary(TypedDict):
    """A fitted kernel. `name` is the text that --kernel accepts, and `fitted` shows the hyperparameters."""

    name: str
    fitted: str
    log_marginal_likelihood: float
    evidence: float


class ForecastRow(TypedDict):
    """The price forecast for one future bar, whose `date` is an estimate."""

    bars_ahead: int
    date: str
    median: float
    low_50: float
    high_50: float
    low_80: float
    high_80: float
    low_95: float
    high_95: float


class CalibrationRow(TypedDict):
    """The walk-forward result at one horizon. `held_*` are coverage fractions; errors are RMS in log price."""

    bars_ahead: int
    forecasts: int
    held_50: float
    held_80: float
    held_95: float
    error: float
    no_change_error: float
    error_ratio: float | None


class CalibrationSummary(TypedDict):
    """The walk-forward evaluation from `start` to `end`, with a refit every `refit` bars."""

    start: str
    end: str
    refit: int
    horizons: list[CalibrationRow]


class PriceHistory(TypedDict):
    """The latest closes, for the fan chart."""

    dates: list[str]
    close: list[float]


class ForecastSummary(TypedDict):
    """A forecast for one asset."""

    symbol: str
    start: str  # `start`, `end` and `bars` describe the whole history
    end: str
    bars: int
    close: float  # the last close
    horizon: int
    window: int  # the number of closes in the final fit
    kernel: KernelSummary
    candidates: list[KernelSummary]  # the selected kernel first; several only for "auto"
    forecast: list[ForecastRow]
    record: CalibrationSummary | None  # None if no outcome is known
    history: PriceHistory
    reading: list[str]  # sentences that interpret `record`
    notes: list[str]
