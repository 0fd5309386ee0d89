import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import marules
from marules.errors import DataError, OptionError
from marules.prices import expand_source, load, read_prices
from tests.prices.samples import make_table, make_traded_bars, scale_prices
from tests.support import make_random_bars


def test_an_empty_row_is_dropped_and_counted_and_nothing_is_filled(write_frame):
    path = write_frame(make_table(Close=[10, 11, None, 13, 14, 15]))
    bars = load(path)
    assert bars["close"].tolist() == [10, 11, 13, 14, 15]
    assert "Dropped 1 empty row." in bars.attrs["notes"]
    assert "Dropped 1 empty row." not in load(path, data_start="2024-01-05").attrs["notes"]


def test_an_exact_duplicate_is_dropped_and_a_conflicting_one_refused(load_text):
    text = "Date,Close|2024-01-02,100|2024-01-03,102|2024-01-03,"
    bars = load_text(text + "102")
    assert bars["close"].tolist() == [100, 102]
    assert "Dropped 1 duplicate row." in bars.attrs["notes"]
    with pytest.raises(DataError, match=r"2024-01-03: .* 102 and at 103"):
        load_text(text + "103")


def test_rows_out_of_order_are_sorted_with_a_note(load_text):
    bars = load_text("Date,Close|2024-01-03,11|2024-01-02,10|2024-01-04,12")
    assert bars["close"].tolist() == [10, 11, 12]
    assert "sorted" in bars.attrs["notes"][0]


@pytest.mark.parametrize("freq", ["B", "h"])
@pytest.mark.parametrize("rows", [slice(None), slice(99, 102), slice(5, 6), slice(1, None, 24)])
def test_what_load_returns_and_any_slice_of_it_loads_unchanged(freq, rows):
    crashed = scale_prices(make_traded_bars(), slice(100, None), 0.6)
    crashed.iloc[100, -1] *= 20
    bars = load(crashed.set_axis(make_random_bars(200, freq=freq).index)).iloc[rows]
    if rows.step:
        bars = bars.iloc[:4]
    reloaded = load(bars)
    assert_frame_equal(reloaded, bars)
    assert reloaded.attrs["notes"] == bars.attrs["notes"]
    assert load(bars["close"])["close"].equals(bars["close"])


def test_loaded_bars_that_were_edited_are_validated_again():
    bars = load(make_random_bars(100))
    assert load(bars.assign(open=bars["close"].shift()))["open"].iloc[31:].isna().all()
    for edited in (scale_prices(bars, slice(50), 2), scale_prices(bars, 50, 6), scale_prices(bars, 50, -1)):
        with pytest.raises(DataError, match="2000-03-13"):
            load(edited)


def test_loaded_bars_that_were_rescaled_or_thinned_are_validated_again():
    bars = load(make_random_bars(600))
    with pytest.raises(DataError, match="only the close is adjusted"):
        load(scale_prices(bars, slice(None), 0.8, ["close"]))
    with pytest.raises(DataError, match="the interval changes"):
        load(pd.concat([bars.iloc[:300:21], bars.iloc[300:]]))


def test_trust_extends_only_to_the_jumps_that_were_loaded():
    bars = load(scale_prices(make_random_bars(100), slice(20), 2), trust_prices=True)
    with pytest.raises(DataError, match=r"^prices, 2000-03-13"):
        load(scale_prices(bars, slice(50), 2))


@pytest.mark.parametrize("is_loaded", [False, True])
def test_prices_do_not_share_memory_with_their_source(is_loaded):
    source = load(make_random_bars(100)) if is_loaded else make_random_bars(100)
    (prices,) = read_prices(source)
    assert not np.shares_memory(prices.bars.to_numpy(), source.to_numpy())
    assert bool(source.attrs) == is_loaded


def test_volume_is_a_fifth_column_only_where_the_source_has_it():
    assert list(load("sample:nasdaq")) == ["open", "high", "low", "close", "volume"]
    assert list(load("sample:wti")) == ["open", "high", "low", "close"]


def test_a_custom_signal_receives_the_volume_and_the_symbol(write_frame):
    received = []

    def compute_signal(bars):
        received.append((bars.attrs["symbol"], bars["volume"].iloc[0]))
        return bars["volume"] > bars["volume"].rolling(5).mean()

    bars = make_traded_bars()
    marules.backtest(write_frame(bars, "ABC.csv"), compute_signal, rules="none").to_dict()
    assert received[0] == ("ABC", bars["volume"].iloc[0])


def test_a_series_is_named_by_its_name():
    assert load(make_random_bars(5)["close"].rename("N225")).attrs["symbol"] == "N225"


@pytest.mark.parametrize(
    "reshape",
    [
        lambda bars: bars.reset_index(),
        lambda bars: bars.to_period("D"),
        lambda bars: bars.set_axis(bars.index.date),
        lambda bars: bars.set_axis(bars.index.strftime("%Y-%m-%d").rename(None)),
        lambda bars: bars.set_axis(bars.index.as_unit("s").rename("when")),
        lambda bars: bars.astype("Float64"),
        lambda bars: bars.astype(object),
        lambda bars: bars.astype(str),
        lambda bars: bars.reset_index().convert_dtypes(dtype_backend="pyarrow"),
        lambda bars: pd.concat({"X": bars}),
    ],
)
def test_frames_of_any_dtype_give_the_same_bars(reshape):
    bars = make_random_bars(20)
    assert_frame_equal(load(reshape(bars)), bars, check_freq=False)


def test_dates_are_not_taken_for_prices():
    bars = make_random_bars(5)
    with pytest.raises(DataError, match="is a date where a number"):
        load(bars.assign(close=bars.index))


@pytest.mark.parametrize("source", [pd.DataFrame(), pd.DataFrame({"close": [1.0, 2.0]}), pd.Series([1.0, 2.0])])
def test_a_frame_without_dates_is_refused(source):
    with pytest.raises(DataError, match=r"no rows|dates"):
        load(source)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([1.0], {}, "not a source"),
        ("", {}, "not a source"),
        ("sample:nasdak", {}, "'nasdaq'"),
        ("x", {"ned": 1}, "'end'"),
    ],
)
def test_an_invalid_source_or_option_is_named(source, options, message):
    with pytest.raises(OptionError, match=message):
        load(source, **options)


def test_an_empty_date_range_is_refused():
    with pytest.raises(DataError, match="runs from 2000-01-03 to 2000-01-07"):
        load(make_random_bars(100, freq="h"), data_start=2001)


def test_a_directory_expands_to_its_price_files(tmp_path):
    for name in ("b.csv", "a.us.txt", ".hidden.csv", "README.txt", "notes.md"):
        make_random_bars(5).to_csv(tmp_path / name)
    (tmp_path / "config.json").write_text("{}")
    assert [Path(item).name for item in expand_source(tmp_path)] == ["a.us.txt", "b.csv"]
    assert [prices.symbol for prices in read_prices(tmp_path)] == ["a.us", "b"]
    assert load(tmp_path, symbol="b").attrs["symbol"] == "b"
    with pytest.raises(DataError, match=r"Did you mean .*b\.csv"):
        load(tmp_path / "b.cvs")


def test_reading_a_file_imports_no_heavy_library():
    code = (
        "import sys; from marules.prices import load; load(); "
        "print({'yfinance', 'arch', 'sklearn', 'scipy', 'numba', 'chardet'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_the_examples_load():
    assert len(read_prices(Path(__file__).parents[2] / "data" / "examples")) == 4
