import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import marules
from marules.errors import DataError, OptionError
from marules.rules import resolve_rules, signals
from tests.support import make_random_bars

DAILY = make_random_bars(800)
HOURLY = make_random_bars(2400, freq="h")
SESSIONS = HOURLY[(HOURLY.index.day_of_week < 5) & HOURLY.index.hour.isin(range(9, 16))]


def align_signal(source, bars, usage="rule"):
    (signal,) = resolve_rules(source, bars, usage)
    return pd.Series(signal.values, bars.index)


def find_source_bars(bars, resample):
    """Return, for each bar, the index of the bar whose value it uses after `resample` is applied to the bar indices."""
    bar_indices = pd.Series(np.arange(len(bars)), bars.index)
    return (align_signal(resample(bar_indices) / len(bars), bars, None) * len(bars)).round()


@pytest.mark.parametrize("drop_empty_periods", [False, True])
@pytest.mark.parametrize(
    ("bars", "period"),
    [
        *((HOURLY, period) for period in ("2h", "D", "B", "W", "W-FRI", "ME", "MS")),
        *((SESSIONS, period) for period in ("2h", "4h", "D", "W-FRI", "BME")),
        *((DAILY, period) for period in ("2D", "W", "W-FRI", "W-MON", "SMS", "MS", "BMS", "ME", "BME", "QS", "YS")),
    ],
    ids=lambda value: value if isinstance(value, str) else f"{len(value)}-bars",
)
def test_a_resampled_signal_is_never_used_before_its_period_ends(bars, period, drop_empty_periods):
    def resample(series):
        result = series.resample(period).last()
        return result.dropna() if drop_empty_periods else result

    source_bars = find_source_bars(bars, resample)
    assert source_bars.count() > len(bars) / 2
    assert not (source_bars > np.arange(len(bars))).any()


def test_a_daily_signal_on_hourly_bars_takes_effect_at_the_next_midnight():
    assert_array_equal(
        find_source_bars(HOURLY, lambda series: series.resample("D").last())[23:49], [np.nan, *[23] * 24, 47]
    )


@pytest.mark.parametrize(
    ("period", "first_date"), [("W-FRI", "2000-01-07"), ("ME", "2000-01-31"), ("MS", "2000-02-01")]
)
def test_only_fridays_and_month_ends_close_their_period(period, first_date):
    source_bars = find_source_bars(DAILY, lambda series: series.resample(period).last())
    assert source_bars.first_valid_index() == pd.Timestamp(first_date)


def test_last_trading_days_count_as_month_ends():
    source_bars = find_source_bars(DAILY, lambda series: series.groupby(series.index.to_period("M")).tail(1))
    assert source_bars["2000-04-28"] == DAILY.index.get_loc("2000-04-28")


def test_a_delay_is_stated_in_a_note():
    monthly = DAILY["close"].resample("MS").last().diff().rename("monthly")
    assert "takes effect at the next date" in resolve_rules(monthly, DAILY, "rule")[0].notes[0]


@pytest.mark.parametrize("seed", range(10))
def test_irregular_dates_apply_as_dated(seed):
    dates = DAILY.index[np.sort(np.random.default_rng(seed).choice(800, 30, replace=False))]
    events = pd.Series(np.resize([1.0, -1.0], 30), dates)
    assert_array_equal(align_signal(events, DAILY), events.reindex(DAILY.index, method="ffill"))


@pytest.mark.parametrize("signal_zone", ["UTC", "America/New_York", "Australia/Sydney"])
@pytest.mark.parametrize("price_zone", ["Asia/Tokyo", "Europe/Berlin"])
@pytest.mark.parametrize("frequency", ["h", "B"])
def test_the_same_instants_give_the_same_signal_in_any_time_zone(frequency, price_zone, signal_zone):
    bars = make_random_bars(9000 if frequency == "h" else 500, freq=frequency)
    bars = bars.tz_localize("UTC").tz_convert(price_zone) if frequency == "h" else bars.tz_localize(price_zone)
    signal = bars["close"].diff() > 0
    assert_array_equal(signals(bars, signal.tz_convert(signal_zone)).iloc[:, 0], np.where(signal, 1, -1))


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "America/Los_Angeles", "Asia/Tokyo"])
@pytest.mark.parametrize("market_zone", ["America/New_York", "Asia/Tokyo", "UTC"])
def test_daily_bars_and_their_signal_may_both_be_restated_in_another_zone(market_zone, zone):
    bars = DAILY.tz_localize(market_zone).tz_convert(zone)
    signal = bars["close"].diff() > 0
    assert_array_equal(signals(bars, signal).iloc[:, 0], np.where(signal, 1, -1))


@pytest.mark.parametrize(("hours_later", "first_bar"), [(0, 0), (1, 1)])
def test_a_value_stamped_after_its_daily_bar_counts_for_the_next(hours_later, first_bar):
    bars = DAILY.shift(16, freq="h")
    signal = (bars["close"].diff() > 0).shift(hours_later, freq="h")
    assert signals(bars, signal).index[0] == DAILY.index[first_bar]


@pytest.mark.parametrize("period", ["D", "W-FRI", "ME", "MS"])
@pytest.mark.parametrize("resampling_zone", ["Asia/Tokyo", "America/Chicago"])
@pytest.mark.parametrize("restate", [False, True])
def test_periods_of_another_time_zone_are_never_used_before_they_end(period, resampling_zone, restate):
    bars = marules.load(HOURLY.tz_localize("UTC"))

    def resample(series):
        result = series.tz_localize("UTC").tz_convert(resampling_zone).resample(period).last()
        return result.tz_convert("UTC") if restate else result

    assert not (find_source_bars(bars, resample) > np.arange(len(bars))).any()


def test_a_zoned_signal_on_intraday_bars_without_a_zone_is_refused():
    with pytest.raises(DataError, match="prices state no time zone"):
        signals(HOURLY, (HOURLY["close"].diff() > 0).tz_localize("UTC"))


def test_zoned_midnights_on_daily_bars_without_a_zone_are_dates():
    signal = DAILY["close"].diff() > 0
    assert_array_equal(align_signal(signal.tz_localize("America/New_York"), DAILY), align_signal(signal, DAILY))


@pytest.mark.parametrize(
    ("values", "usage", "message"),
    [
        (100 * DAILY["close"].rolling(14).rank(pct=True), "rule", "hardly ever switch"),
        (DAILY["close"].diff(5).rolling(50).rank() - 1, "rule", "hardly ever switch"),
        (DAILY["close"] / DAILY["close"].cummax() - 1, "rule", "hardly ever switch"),
        (DAILY["close"].pct_change(), "strategy", "look like returns"),
        (2.0 * (DAILY["close"].diff() > 0), "strategy", "from 0 to 2"),
        (DAILY["close"].diff() / 0, "strategy", "from -inf to inf"),
        (DAILY["close"].astype(str), "rule", "must hold numbers"),
        (DAILY["close"] * np.nan, "rule", "no value"),
    ],
    ids=range(8),
)
def test_values_that_are_not_a_signal_are_refused(values, usage, message):
    with pytest.raises(DataError, match=message):
        resolve_rules(values, DAILY, usage)


@pytest.mark.parametrize(
    ("values", "usage"),
    [
        (DAILY["close"].diff(10), "rule"),
        (DAILY["close"].diff(10).clip(lower=0), "rule"),
        (pd.Series(1.0, DAILY.index), "rule"),
        (np.tanh(DAILY["close"].diff(10) / 5), "strategy"),
        (0.1 * np.sign(DAILY["close"].diff(10)), "strategy"),
    ],
    ids=range(5),
)
def test_differences_and_fractional_targets_are_accepted(values, usage):
    assert_array_equal(align_signal(values, DAILY, usage), values)


@pytest.mark.parametrize(
    "truncate",
    [
        lambda signal: signal[:"2001-06-29"],
        lambda signal: signal[:"2001-06-29"].reindex(signal.index),
        lambda signal: signal[:"2001-06-29"].resample("W-FRI").last(),
    ],
)
def test_a_signal_that_ends_early_is_refused_with_a_remedy_that_works(truncate):
    signal = truncate(np.sign(DAILY["close"].diff(20)))
    with pytest.raises(DataError, match="--end 2001-06-29"):
        resolve_rules(signal, DAILY, "strategy")
    assert not resolve_rules(signal, DAILY[:"2001-06-29"], "strategy")[0].notes


def test_missing_values_between_events_mean_no_change():
    events = pd.Series({DAILY.index[5]: 1.0, DAILY.index[50]: -1.0}).reindex(DAILY.index)
    assert_array_equal(align_signal(events, DAILY, "strategy"), events.ffill())


def test_a_function_receives_a_copy_with_the_volume_and_the_symbol(tmp_path):
    DAILY.assign(volume=1000.0 + np.arange(800) % 2).to_csv(tmp_path / "acme.csv")
    symbols = []

    def high_volume(bars):
        symbols.append(bars.attrs["symbol"])
        bars["close"] = 0.0
        return bars["volume"] > 1000

    table = signals(tmp_path / "acme.csv", [high_volume, "sma(1,2)"])
    assert symbols == [marules.load(tmp_path / "acme.csv").attrs["symbol"]]
    assert table["high_volume"].iloc[:3].tolist() == [1, -1, 1]
    assert table["sma(1,2)"].nunique() == 2


def test_a_signal_does_not_share_memory_with_its_source():
    values = np.ones(800)
    (signal,) = resolve_rules(values, DAILY, "rule")
    values[:] = -1
    assert (signal.values == 1).all()


def test_unnamed_signals_are_numbered_and_equal_names_are_refused():
    functions = [lambda bars, lag=lag: bars["close"].diff(lag) for lag in (1, 2, 3)]
    assert list(signals(DAILY, functions)) == ["signal", "signal-2", "signal-3"]
    with pytest.raises(OptionError, match="named 'a'"):
        signals(DAILY, DAILY[["open", "close"]].diff().set_axis(["a", "a"], axis="columns"))
