import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from marules.errors import DataError, OptionError
from marules.prices import LoadOptions, load, read_prices
from tests.prices.samples import (
    PRICES,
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
LAYOUTS = {"volume": list(BARS), "no volume": PRICES, "closes and volume": ["close", "volume"], "closes": ["close"]}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("is_reverse", [False, True])
@pytest.mark.parametrize("size", [2, 6, 8, 15, 50, 100])
def test_an_unadjusted_split_is_refused_and_the_printed_option_restores_the_prices(
    write_frame, size, is_reverse, layout
):
    path = write_frame(scale_prices(BARS[LAYOUTS[layout]], slice(100), 1 / size if is_reverse else size))
    options = extract_options(get_refusal(path), "--split")
    assert options == ["--split", f"{get_date(BARS, 100)}:{'1/' if is_reverse else ''}{size}"]
    np.testing.assert_allclose(print_prices(path, *options)["close"], BARS["close"])


@pytest.mark.parametrize("layout", ["volume", "no volume", "closes and volume"])
@pytest.mark.parametrize("ratio", [3 / 2, 2 / 3])
def test_a_three_for_two_split_is_refused_where_there_is_more_than_closes(ratio, layout):
    with pytest.raises(DataError, match=get_date(BARS, 100)):
        load(scale_prices(BARS[LAYOUTS[layout]], slice(100), ratio))


def test_with_closes_alone_a_move_the_size_of_a_three_for_two_loads_with_its_date():
    bars = load(scale_prices(BARS[["close"]], slice(100), 1.5))
    assert f"on {get_date(BARS, 100)} the price jumps" in get_notes(bars)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("move", [1.06, 0.94])
def test_a_split_on_a_day_that_also_moves_is_refused(layout, move):
    with pytest.raises(DataError, match=f'split="{get_date(BARS, 100)}:2"'):
        load(scale_prices(BARS[LAYOUTS[layout]], slice(100), 2 / move))


def test_a_split_that_the_adjusted_close_also_misses_is_refused():
    bars = scale_prices(BARS, slice(100), 3)
    with pytest.raises(DataError, match=get_date(BARS, 100)):
        load(bars.assign(adj_close=0.9 * bars["close"]))


def test_one_message_lists_every_date_and_each_set_of_remedies_works(write_frame):
    damaged = scale_prices(scale_prices(scale_prices(BARS, slice(50), 8), slice(100), 1 / 6), 150, 0.06)
    path = write_frame(damaged)
    message = get_refusal(path)
    assert all(get_date(BARS, row) in message for row in (50, 100, 150))
    fixed = print_prices(path, *extract_options(message, "--split", "--drop-date"))
    np.testing.assert_allclose(fixed["close"], BARS["close"].drop(BARS.index[150]))
    np.testing.assert_allclose(print_prices(path, *extract_options(message, "--trust-date"))["close"], damaged["close"])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("columns", [PRICES, ["close"], ["high", "low", "close"]])
@pytest.mark.parametrize("factor", [0.06, 1 / 1.5, 1.5, 6, 12.5])
def test_a_bad_bar_is_refused_with_the_option_that_drops_it(factor, columns, layout):
    damaged = scale_prices(BARS[LAYOUTS[layout]], 100, factor, columns)
    date = get_date(BARS, 100)
    with pytest.raises(DataError, match=f'^the DataFrame, {date}: .*drop_date="{date}"'):
        load(damaged)
    assert load(damaged, drop_date=date)["close"].tolist() == BARS["close"].drop(BARS.index[100]).tolist()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("row", [0, -1])
def test_a_bad_close_at_either_end_is_refused_as_a_bad_bar(row, layout):
    with pytest.raises(DataError, match=f'drop_date="{get_date(BARS, row)}"'):
        load(scale_prices(BARS[LAYOUTS[layout]], row, 0.07, ["close"]))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("factor", [0.06, 1.5])
def test_a_short_run_of_bad_bars_is_refused_with_the_options_that_drop_it(write_frame, factor, layout):
    path = write_frame(scale_prices(BARS[LAYOUTS[layout]], slice(100, 103), factor))
    fixed = print_prices(path, *extract_options(get_refusal(path), "--drop-date"))
    np.testing.assert_allclose(fixed["close"], BARS["close"].drop(BARS.index[100:103]))


def test_a_split_within_a_weekly_bar_is_refused():
    weekly = (
        scale_prices(BARS, slice(102), 2)
        .resample("W-FRI")
        .agg({"open": "first", "high": "max", "low": "min", "close": "last"})
    )
    with pytest.raises(DataError, match="2000-05-26"):
        load(weekly)


def test_a_close_a_little_outside_a_quiet_range_is_refused():
    with pytest.raises(DataError, match="outside the low and high"):
        load(scale_prices(BARS, 100, 0.9, ["close"]))


def test_the_remedies_for_intraday_bars_select_one_bar(write_frame):
    bars = make_random_bars(200, freq="h")
    path = write_frame(scale_prices(scale_prices(bars, 24, 6), slice(100), 4))
    fixed = print_prices(path, *extract_options(get_refusal(path), "--split", "--drop-date"))
    np.testing.assert_allclose(fixed["close"], bars["close"].drop(bars.index[24]))


def test_a_gap_on_ten_times_the_usual_volume_is_a_real_crash():
    crashed = scale_prices(BARS, slice(100, None), 0.65)
    with pytest.raises(DataError, match="like a split"):
        load(crashed)
    crashed.loc[crashed.index[100], "volume"] = 10 * BARS["volume"].median()
    assert "on heavy volume" in get_notes(load(crashed))


def test_heavy_volume_may_begin_the_day_before_a_real_crash():
    crashed = scale_prices(BARS, slice(100, None), 0.4)
    crashed.iloc[99:101, -1] *= 40
    assert "on heavy volume" in get_notes(load(crashed))


def test_a_move_that_trades_within_its_bar_is_a_real_crash():
    crashed = scale_prices(scale_prices(BARS, slice(101, None), 0.5), 100, 0.5, ["low", "close"])
    assert_frame_equal(load(crashed), crashed)


def test_a_halving_among_other_large_moves_is_real():
    closes = 100 * np.exp(np.cumsum(np.tile([0.09, -0.08], 30)))
    closes[30:] /= 2
    assert "among other large moves" in get_notes(load(make_table(Close=closes)))


def test_a_lone_adjusted_close_may_halve():
    assert "-50%" in get_notes(load(make_table(Adj_Close=[100, 100, 50, 50])))


def test_a_jump_after_a_long_gap_in_the_dates_is_real():
    assert "the price jumps" in get_notes(load(scale_prices(BARS, slice(100), 2).drop(BARS.index[60:120])))


def test_trust_date_accepts_one_jump_and_the_notes_list_every_accepted_one():
    bars = scale_prices(scale_prices(BARS, slice(50), 2), slice(100), 3)
    first, second = get_date(BARS, 50), get_date(BARS, 100)
    with pytest.raises(DataError, match=f"^the DataFrame, {second}"):
        load(bars, trust_date=first)
    for options in ({"trust_date": [first, second]}, {"trust_prices": True}):
        loaded = load(bars, **options)
        assert_frame_equal(loaded, bars)
        assert first in loaded.attrs["notes"][0] and second in loaded.attrs["notes"][1]


@pytest.mark.parametrize("option", ["trust_date", "drop_date"])
def test_a_date_without_a_bar_is_refused(option):
    with pytest.raises(OptionError, match="The nearest are 2000-01-07 and 2000-01-10"):
        load(BARS, **{option: "2000-01-08"})


def test_a_lenient_read_records_which_options_applied():
    date = get_date(BARS, 100)
    options = LoadOptions(split=[f"{date}:4", "2030-01-02:2"], drop_date=["2000-01-08", "2000-01-10"], interval="1wk")
    (prices,) = read_prices(BARS, options, strict=False)
    assert prices.matched_options == {"--drop-date 2000-01-10"}
    assert set(prices.option_errors) == {f"--split {date}:4", "--drop-date 2000-01-08"}
    assert "has no bar then" in prices.option_errors["--drop-date 2000-01-08"]


def test_the_remedy_for_one_symbol_leaves_the_others_alone(write_frame, tmp_path):
    write_frame(scale_prices(BARS, slice(100), 4), "a.csv")
    write_frame(BARS, "b.csv")
    fixed = print_prices(tmp_path, *extract_options(get_refusal(tmp_path), "--split"))
    np.testing.assert_allclose(fixed["close"], np.tile(BARS["close"], 2))


@pytest.mark.parametrize("adjusted", [[28] * 5 + [100] * 5, [80] * 5 + [100] * 5, [100] * 5 + [85] * 5])
def test_an_adjusted_close_that_jumps_while_the_close_is_flat_is_refused(write_frame, adjusted):
    path = write_frame(make_table(Last_Price=[100] * 10, Adj_Close=adjusted))
    message = get_refusal(path)
    assert "2024-01-09: the adjusted close goes" in message
    assert print_prices(path, *extract_options(message, "--price-column"))["close"].tolist() == [100] * 10


def test_a_large_dividend_is_no_bad_adjustment():
    assert load(make_table(Close=[100, 100, 75, 75], Adj_Close=[75] * 4))["close"].tolist() == [75] * 4


def test_a_long_list_of_anomalies_is_truncated():
    closes = pd.Series(100.0, pd.bdate_range("2000", periods=1000))
    closes.iloc[5::10] = 999
    with pytest.raises(DataError, match=r"(?s)has 100 suspicious dates.*and 50 more"):
        load(closes)
