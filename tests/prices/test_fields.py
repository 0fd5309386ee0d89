import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import marules
from marules.errors import DataError
from marules.prices import find_halted_bars, load
from tests.prices.samples import (
    extract_options,
    get_date,
    get_notes,
    get_refusal,
    make_table,
    make_traded_bars,
    print_prices,
    scale_prices,
)
from tests.support import make_random_bars

BARS = make_traded_bars()


@pytest.mark.parametrize(
    ("name", "factor"),
    [
        ("open", 0.6),
        ("open", 1.1),
        ("open", 100),
        ("open", 0),
        ("high", 100),
        ("high", 0.1),
        ("high", np.inf),
        ("low", 0.01),
        ("low", 10),
        ("low", -1),
    ],
)
def test_a_bad_open_high_or_low_is_absent_with_a_note(name, factor):
    bars = load(scale_prices(BARS, 100, factor, [name]))
    assert_frame_equal(bars, scale_prices(BARS, 100, np.nan, [name]))
    assert f"1 {name} as absent" in get_notes(bars) and get_date(BARS, 100) in get_notes(bars)


def test_a_bar_that_opens_far_down_and_recovers_keeps_its_prices():
    bars = scale_prices(BARS, 100, 0.6, ["open", "low"])
    assert_frame_equal(load(bars), bars)


def test_a_trusted_date_keeps_its_outlier_when_loaded_again():
    bars = scale_prices(BARS, 100, 0.1, ["low"])
    assert_frame_equal(load(load(bars, trust_date=get_date(BARS, 100)).iloc[90:]), bars.iloc[90:])


def test_an_open_in_another_unit_is_absent_without_a_range():
    assert load(make_table(Open=[69, 0.7, 70], Close=[70, 71, 70]))["open"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize("close", [0, -37.63, np.inf])
@pytest.mark.parametrize("flag", ["--drop-date", "--end", "--data-start"])
def test_an_impossible_close_is_refused_and_each_remedy_works(write_frame, close, flag):
    path = write_frame(make_table(Close=[10, close, 12]))
    message = get_refusal(path, "--trust-prices")
    assert f"2024-01-03: the close is {close}" in message
    expected = {"--drop-date": [10, 12], "--end": [10], "--data-start": [12]}[flag]
    assert print_prices(path, *extract_options(message, flag))["close"].tolist() == expected


@pytest.mark.parametrize("lowest", [-20, -0.2, 0])
def test_prices_that_drift_through_zero_are_named_as_back_adjusted(write_frame, lowest):
    message = get_refusal(write_frame(make_table(Close=lowest + 0.5 * np.abs(np.arange(-100, 100)))))
    assert "back-adjust" in message
    assert "--" not in message


def test_returns_are_not_taken_for_prices():
    with pytest.raises(DataError, match="prices, not returns"):
        load(BARS["close"].pct_change())


def test_adjusted_closes_beside_raw_opens_are_refused():
    with pytest.raises(DataError, match="If only the close is adjusted"):
        load(scale_prices(BARS, slice(None), 0.8, ["close"]))


def make_bars_with_copied_opens(count, freq="B", fraction=1.0):
    bars = make_random_bars(count, freq=freq)
    opens = bars["open"].mask(np.random.default_rng(1).random(count) < fraction, bars["close"].shift())
    return bars.assign(open=opens, high=np.fmax(bars["high"], opens), low=np.fmin(bars["low"], opens))


@pytest.mark.parametrize("fraction", [0.1, 0.5, 1.0])
def test_an_open_is_stale_when_most_of_the_latest_60_copy_the_close(fraction):
    bars = make_bars_with_copied_opens(400, fraction=fraction)
    is_copy = (bars["open"] == bars["close"].shift()).tolist()
    is_stale = [is_copy[row] and np.mean(is_copy[max(0, row - 59) : row + 1]) > 0.5 for row in range(400)]
    assert_series_equal(load(bars)["open"], bars["open"].mask(is_stale))


def test_later_bars_never_change_which_fields_are_absent():
    bars = scale_prices(
        scale_prices(make_bars_with_copied_opens(200, fraction=0.5), 49, 50, ["high"]), 98, 0.5, ["open"]
    )
    expected = load(bars)
    for count in range(1, 200, 7):
        assert_frame_equal(load(bars.iloc[:count]), expected.iloc[:count])


@pytest.mark.parametrize(("freq", "is_exempt"), [("D", True), ("h", True), ("W", False), ("ME", False)])
def test_continuous_markets_keep_opens_that_copy_the_close(freq, is_exempt):
    assert load(make_bars_with_copied_opens(100, freq))["open"].iloc[2:].notna().tolist() == [is_exempt] * 98


def test_staleness_is_judged_on_raw_closes():
    bars = load(make_table(Open=[0, 10, 11, 12.5], Close=[10, 11, 12, 13], Adj_Close=[4.9, 5.5, 6, 6.5]))
    assert bars["open"].isna().tolist() == [True, False, True, False]


def test_a_split_behind_stale_opens_is_refused():
    close = scale_prices(BARS, slice(100), 2)["close"]
    opens = close.shift()
    with pytest.raises(DataError, match="like a split"):
        load(pd.DataFrame({"open": opens, "high": np.fmax(opens, close), "low": np.fmin(opens, close), "close": close}))


def test_a_bar_is_halted_only_without_volume_or_a_move_after_earlier_volume():
    bars = load(
        make_table(
            Open=[10, 10, 10, 10, 10.5, 10, 11], Close=[10, 10, 10, 10, 10, 11, 11], Volume=[0, 0, 5, 0, 0, 0, 5]
        )
    )
    assert find_halted_bars(bars).tolist() == [False, False, False, True, False, False, False]


def test_an_order_during_a_halt_fills_at_the_reopening():
    bars = make_table(Close=[100.0] * 5 + [110.0] * 20 + [70.0] * 5, Volume=[1000] * 6 + [0] * 19 + [1000] * 5)
    signal = pd.Series([1.0] * 5 + [-1.0] * 25, bars.index)
    assert marules.backtest(bars, signal, cost=0, rules="none").trades["exit_price"].tolist() == [70]
