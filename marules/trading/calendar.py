"""Calendar time: elapsed years, bars per year, and interest accrual."""

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray
from marules.errors import DataError
from marules.prices import convert_to_utc, has_weekend_bars, infer_frequency

_DAYS_PER_YEAR = 365.25
_ACCRUAL_DAYS_PER_YEAR = 365
_ONE_DAY = np.timedelta64(1, "D")


def convert_to_instants(dates: np.ndarray, timezone: str | None) -> np.ndarray:
    """Return `dates`, which are in `timezone`, on a clock that measures elapsed time: UTC if they are intraday."""
    if timezone is None or infer_frequency(index := pd.DatetimeIndex(dates)) != "intraday":
        return dates
    return convert_to_utc(index, timezone).values


def compute_elapsed_years(dates: np.ndarray) -> FloatArray:
    """Return the years from the first of `dates` to each of them."""
    return (dates - dates[0]) / _ONE_DAY / _DAYS_PER_YEAR


def compute_year_count(dates: np.ndarray) -> float:
    """Return the years from the first of `dates` to the last."""
    return float((dates[-1] - dates[0]) / _ONE_DAY / _DAYS_PER_YEAR)


def compute_bars_per_year(dates: np.ndarray) -> float:
    """Return the annualization factor of `dates`, which begin at the close before the first scored bar.

    Under one year, intraday bars are counted per trading day, since a short span misrepresents nights and weekends.
    """
    year_count = compute_year_count(dates)
    if year_count < 1 and infer_frequency(index := pd.DatetimeIndex(dates)) == "intraday":
        _, bars_per_day = np.unique(dates.astype("datetime64[D]"), return_counts=True)
        return float(np.median(bars_per_day)) * (365 if has_weekend_bars(index) else 252)
    return (len(dates) - 1) / year_count


def compute_accrual(dates: np.ndarray, rate: float | pd.Series) -> FloatArray:
    """Return the simple interest from each of `dates` to the next, at the yearly `rate` known at the earlier one."""
    if isinstance(rate, pd.Series):
        return _look_up_rates(rate, dates) * compute_accrual(dates, 1.0)
    if not rate:
        return np.zeros(len(dates) - 1)
    return np.diff(dates) / _ONE_DAY * (rate / _ACCRUAL_DAYS_PER_YEAR)


def _look_up_rates(rates: pd.Series, dates: np.ndarray) -> FloatArray:
    """Return the latest of `rates` known at each of `dates` except the last."""
    latest_indices = np.searchsorted(rates.index.to_numpy(), dates[:-1], "right") - 1
    if latest_indices[0] < 0:
        first_date = rates.index[0].date()
        raise DataError(
            f"the cash rates begin on {first_date}, after the first scored bar ({dates[1].astype('datetime64[D]')})."
            f" Try --start {first_date + pd.Timedelta(days=7)}, or give a constant rate."
        )
    return rates.to_numpy()[latest_indices]
