import json

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_index_equal

from marules.errors import OptionError
from marules.prices import LoadOptions, convert_to_bar_clock, load, read_prices
from tests.support import make_random_bars

# Weekday sessions on both sides of New York's two clock changes.
INSTANTS = pd.date_range("2024-03-01", "2024-11-15", freq="bh", tz="UTC", name="date")
BARS = make_random_bars(len(INSTANTS)).set_axis(INSTANTS)


@pytest.fixture(params=["DataFrame", "file", "reloaded"])
def make_source(request, write_frame):
    """Return a function that presents zone-aware bars as each kind of source."""
    converters = {"DataFrame": lambda bars: bars, "file": write_frame, "reloaded": lambda bars: load(write_frame(bars))}
    return converters[request.param]


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo", "America/New_York", "Asia/Kolkata"])
def test_bars_keep_their_clock_and_their_instants(make_source, zone):
    (prices,) = read_prices(make_source(BARS.tz_convert(zone)))
    assert prices.bars.index.equals(INSTANTS.tz_convert(zone).tz_localize(None))
    assert prices.instants.equals(INSTANTS.tz_localize(None))
    assert convert_to_bar_clock(INSTANTS.tz_convert("Europe/Paris"), prices.timezone).equals(prices.bars.index)


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/New_York"])
def test_a_date_range_with_offsets_selects_the_same_instants_in_any_zone(make_source, zone):
    options = LoadOptions(data_start="2024-04-02T12:00:00Z", end=pd.Timestamp("2024-06-04 00:00", tz="Asia/Tokyo"))
    (prices,) = read_prices(make_source(BARS.tz_convert(zone)), options)
    assert prices.instants[[0, -1]].tolist() == [pd.Timestamp("2024-04-02 12:00"), pd.Timestamp("2024-06-03 15:00")]
    assert prices.resolve_date("2024-04-02 14:00+02:00", "--start") == prices.bars.index[0]


def test_an_end_at_midnight_is_an_instant_and_a_date_is_a_whole_day():
    bars = make_random_bars(100, freq="h")
    assert len(load(bars, end="2000-01-04")) == 48
    assert len(load(bars, end="2000-01-04 00:00:00")) == len(load(bars, end=bars.index[24])) == 25


def test_an_offset_is_refused_for_intraday_bars_without_a_zone():
    with pytest.raises(OptionError, match="no time zone"):
        load(make_random_bars(100, freq="h"), end="2000-01-04T10:00+09:00")


def test_a_date_format_with_an_offset_keeps_the_zone(write_text):
    path = write_text("Date,Close|02.01.2024 09:00 +0900,10|02.01.2024 10:00 +0900,11")
    (prices,) = read_prices(path, LoadOptions(date_format="%d.%m.%Y %H:%M %z"))
    assert prices.instants[0] == pd.Timestamp("2024-01-02 00:00")


def test_an_hour_that_the_clock_repeats_stays_two_bars(write_frame):
    hours = pd.date_range("2023-10-28 23:00", periods=4, freq="h", tz="UTC", name="date")
    bars = load(write_frame(pd.Series(10, hours.tz_convert("Europe/Berlin"), name="close")))
    assert bars.index.equals(hours.tz_localize(None))
    assert bars.attrs["timezone"] == "UTC"


@pytest.mark.parametrize(
    ("home", "zone"),
    [
        ("Asia/Tokyo", "Asia/Tokyo"),
        ("Asia/Tokyo", "UTC"),
        ("America/New_York", "America/Los_Angeles"),
        ("America/New_York", "Asia/Tokyo"),
    ],
)
def test_daily_bars_keep_their_dates_when_restated_in_another_zone(home, zone):
    bars = make_random_bars(30)
    assert_index_equal(load(bars.tz_localize(home).tz_convert(zone)).index, bars.index, check_freq=False)


def test_a_bar_in_the_second_pass_of_a_repeated_half_hour_keeps_its_instant():
    hours = pd.date_range("2024-04-06 10:00", periods=10, freq="h", tz="UTC")
    (prices,) = read_prices(pd.Series(10.0, hours.tz_convert("Australia/Lord_Howe")))
    assert prices.instants.equals(hours.tz_localize(None))


def test_the_time_of_day_that_daily_bars_lose_is_recorded():
    daily = make_random_bars(30)
    bars = load(daily.set_axis(daily.index + pd.Timedelta(hours=16)))
    assert bars.index.equals(daily.index)
    for source in (bars, bars.iloc[5:], bars["close"]):
        assert load(source).attrs["stamp_seconds"] == 16 * 3600
    assert load(daily).attrs["stamp_seconds"] == 0


def test_the_zone_survives_json_and_parquet(write_frame, tmp_path):
    bars = load(write_frame(BARS.tz_convert("America/New_York")))
    assert json.loads(json.dumps(bars.attrs)) == bars.attrs
    bars.to_parquet(tmp_path / "bars.parquet")
    assert_frame_equal(load(pd.read_parquet(tmp_path / "bars.parquet")), bars)


def test_the_local_time_is_the_exchanges():
    (prices,) = read_prices(BARS.tz_convert("Pacific/Kiritimati"))
    offset = prices.get_local_time() - pd.Timestamp.now("UTC").tz_localize(None)
    assert offset.round("h") == pd.Timedelta(hours=14)
