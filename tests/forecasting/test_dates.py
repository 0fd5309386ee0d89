import pandas as pd
import pytest

from marules.forecasting import estimate_future_dates

HOURS = pd.date_range("2024-01-01", "2024-04-01", freq="h")


@pytest.mark.parametrize(
    "dates",
    [
        pd.date_range("2024-01-01", periods=90, freq="B"),
        pd.date_range("2024-01-01", periods=90, freq="D"),
        pd.bdate_range("2024-01-01", periods=90, freq="C", weekmask="Sun Mon Tue Wed Thu"),
        pd.date_range("2024-01-05", periods=60, freq="W-FRI"),
        pd.date_range("2020-01-01", periods=60, freq="ME"),
        pd.date_range("2020-01-01", periods=60, freq="MS"),
        pd.date_range("2000-01-01", periods=60, freq="QE"),
        pd.date_range("2024-01-01", periods=90, freq="B", tz="America/New_York"),
        HOURS[(HOURS.day_of_week < 5) & (HOURS.hour >= 9) & (HOURS.hour < 16)],
        pd.date_range("2024-01-01", periods=90, freq="min"),
    ],
    ids=lambda dates: dates.freqstr,
)
def test_dates_continue_the_pattern(dates):
    assert list(estimate_future_dates(dates[:-25], 25)) == list(dates[-25:])


def test_a_recent_holiday_is_not_repeated():
    dates = pd.date_range("2024-01-01", periods=60, freq="B")
    assert list(estimate_future_dates(dates[:50].delete(46), 10)) == list(dates[50:])
