import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import marules
from marules.errors import DataError
from marules.prices import LoadOptions, compute_period_ids, infer_interval, load, read_prices
from tests.prices.samples import extract_options, get_notes, get_refusal, make_table, make_traded_bars, print_prices
from tests.support import get_shared_path, make_random_bars

AGGREGATIONS = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}


def make_bars_at(dates):
    return make_traded_bars(len(dates)).set_axis(pd.DatetimeIndex(dates, name="date"))


def make_session_times(first_day, day_count):
    days = pd.bdate_range(first_day, periods=day_count)
    return [day + pd.Timedelta(minutes=570 + 30 * slot) for day in days for slot in range(13)]


@pytest.mark.parametrize(
    ("dates", "interval", "rule"),
    [
        (pd.bdate_range("2023-01-04", "2023-06-30"), "1mo", "ME"),
        (pd.bdate_range("2023-01-04", "2023-06-30"), "1wk", "W-FRI"),
        (pd.date_range("2023-01-04", "2023-04-30"), "1wk", "W-SUN"),
        (pd.date_range("2023-01-01", periods=480, freq="5min"), "4h", "4h"),
        (pd.date_range("2023-01-01", periods=240, freq="h"), "1d", "D"),
        (make_session_times("2023-01-02", 10), "1h", "h"),
        (make_session_times("2023-01-02", 10), "1d", "D"),
        (make_session_times("2023-01-02", 10), "1wk", "W-FRI"),
    ],
)
def test_resampled_bars_equal_those_of_pandas(dates, interval, rule):
    bars = make_bars_at(dates)
    resampled = load(bars, interval=interval)
    expected = bars.resample(rule).agg(AGGREGATIONS).dropna()
    np.testing.assert_allclose(resampled, expected)
    assert infer_interval(resampled.index) == interval
    assert rule == "ME" or resampled.index.equals(expected.index)
    assert_frame_equal(load(resampled, interval=interval), resampled)


@pytest.mark.parametrize(
    ("dates", "interval", "expected_last"),
    [
        (pd.bdate_range("2023-01-02", "2023-04-28"), "1mo", "2023-04-28"),
        (pd.bdate_range("2023-01-02", "2023-04-27"), "1mo", "2023-03-31"),
        (pd.date_range("2023-01-02", "2023-04-28"), "1mo", "2023-03-31"),
        (pd.bdate_range("2023-01-02", "2023-04-27"), "1wk", "2023-04-21"),
        (pd.bdate_range("2023-01-01", "2023-04-27", freq="C", weekmask="Sun Mon Tue Wed Thu"), "1wk", "2023-04-27"),
        (pd.date_range("2023-01-06", "2023-04-21", freq="W-FRI"), "1mo", "2023-03-31"),
        (make_session_times("2023-01-02", 10)[:-1], "1d", "2023-01-12"),
        (make_session_times("2023-01-02", 10)[:-1], "1h", "2023-01-13 14:00"),
    ],
)
def test_only_an_unfinished_last_period_is_dropped(dates, interval, expected_last):
    assert load(make_bars_at(dates), interval=interval).index[-1] == pd.Timestamp(expected_last)


def test_the_dropped_period_is_noted_and_kept_aside():
    bars = make_bars_at(pd.bdate_range("2023-01-02", "2023-04-12"))
    (prices,) = read_prices(bars, LoadOptions(interval="1mo"))
    assert "without the unfinished one from 2023-04-03" in prices.notes[-1]
    assert (prices.unfinished_bar.name, prices.unfinished_bar["close"]) == (bars.index[-1], bars["close"].iloc[-1])


def test_a_bar_after_the_end_shows_that_a_month_ended_with_a_holiday():
    bars = make_bars_at(pd.bdate_range("2024-01-02", "2024-04-10").drop("2024-03-29"))
    assert load(bars, interval="1mo", end="2024-03").index[-1] == pd.Timestamp("2024-03-28")
    assert load(bars, interval="1mo", end="2024-03-27").index[-1] == pd.Timestamp("2024-02-29")


def test_without_opens_a_period_opens_at_its_first_close():
    bars = load(make_table(Close=[10, 12, 9, 11, 13, 14, 12, 13, 14]), interval="1wk")
    assert bars.to_numpy().tolist() == [[10, 12, 9, 11], [13, 14, 12, 14]]


def test_a_period_does_not_open_at_a_halted_price():
    bars = load(make_table(Close=[10] * 6 + [9] * 3, Volume=[5] * 4 + [0] * 2 + [5] * 3), interval="1wk")
    assert bars.iloc[1].tolist() == [9, 9, 9, 9, 15]


@pytest.mark.parametrize(("freq", "interval"), [("B", "1h"), ("W", "1d"), ("ME", "1wk"), ("h", "30m"), ("h", "90m")])
def test_bars_that_the_source_cannot_give_are_refused(freq, interval):
    with pytest.raises(DataError, match="cannot be built"):
        load(make_random_bars(50, freq=freq), interval=interval)


def test_weeks_and_months_match_whichever_day_labels_them():
    mondays = pd.date_range("2024-01-01", periods=10, freq="W-MON")
    for days in (4, 6):
        assert (
            compute_period_ids(mondays + pd.Timedelta(days=days), "1wk") == compute_period_ids(mondays, "1wk")
        ).all()
    starts, ends = (pd.date_range("1969", periods=20, freq=freq) for freq in ("MS", "ME"))
    assert (compute_period_ids(starts, "1mo") == compute_period_ids(ends, "1mo")).all()


@pytest.mark.parametrize("day_offset", [-5, -4, 0])
def test_a_week_belongs_to_the_month_of_its_friday(day_offset):
    closes = make_random_bars(60, freq="W-FRI")["close"]
    expected = closes.groupby(closes.index.to_period("M")).tail(1)
    assert load(closes.shift(day_offset, freq="D"), interval="1mo")["close"].to_dict() == expected.to_dict()


def test_the_ten_month_rule_on_a_daily_file():
    path = get_shared_path("markets/spy.csv")
    summary = marules.backtest(path, "sma(1,10)", interval="1mo", start=2000, end=2019, rules="none").to_dict()[
        "assets"
    ][0]
    assert (summary["bars"], summary["strategies"][0]["log_return"]) == (240, pytest.approx(1.252234, abs=1e-6))


@pytest.mark.parametrize(
    ("stretches", "coarsest"),
    [
        ([("MS", 12), ("B", 400)], "1mo"),
        ([("B", 400), ("ME", 25)], "1mo"),
        ([("B", 100), ("W-FRI", 21), ("B", 100)], "1wk"),
        ([("B", 100), ("bh", 200)], "1d"),
        ([("h", 100), ("5min", 300)], "1h"),
        ([("5min", 300), ("h", 100)], "1h"),
    ],
)
def test_a_lasting_change_of_interval_is_refused_and_each_remedy_works(write_frame, stretches, coarsest):
    dates = pd.DatetimeIndex(["1990-01-01"])
    for freq, count in stretches:
        dates = dates.union(pd.date_range(dates[-1], periods=count, freq=freq))
    path = write_frame(make_bars_at(dates))
    message = get_refusal(path)
    assert abs(len(print_prices(path, *extract_options(message, "--data-start"))) - stretches[-1][1]) <= 5
    assert extract_options(message, "--interval") == ["--interval", coarsest]
    assert infer_interval(print_prices(path, "--interval", coarsest).index) == coarsest


def test_a_brief_change_of_interval_loads_and_its_longest_gap_is_noted():
    dates = pd.bdate_range("2000", periods=700)
    bars = load(make_bars_at(dates[:200].union(dates[200:500:25]).union(dates[500:])))
    assert "There are no bars between" in get_notes(bars)


def test_sparse_minute_bars_are_no_change_of_interval():
    minutes = pd.date_range("2024-01-02", periods=5000, freq="min")
    is_traded = (np.random.default_rng(0).random(5000) < 0.3) | (np.arange(5000) < 30)
    assert len(load(make_bars_at(minutes[is_traded]))) == is_traded.sum()
