import csv

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from benchmarks import anomalies
from marules.prices import has_weekend_bars, infer_frequency, load
from tests.prices.samples import extract_options, get_refusal, print_prices
from tests.support import get_shared_path


@pytest.mark.parametrize("directory", ["files", "more-files"])
def test_every_real_export_gives_the_expected_bars_or_refusal(directory):
    with get_shared_path(f"{directory}/expected.csv").open() as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        path = get_shared_path(f"{directory}/{row['file']}")
        if row["refusal_names"]:
            assert row["refusal_names"] in get_refusal(path)
            continue
        closes = print_prices(path, *(["--symbol", row["symbol"]] if row["symbol"] else []))["close"]
        ends = closes.iloc[[0, -1]]
        assert len(closes) == int(row["rows"]), path
        assert ends.index.strftime("%Y-%m-%d").tolist() == [row["first_date"], row["last_date"]], path
        assert ends.tolist() == pytest.approx([float(row["first_close"]), float(row["last_close"])]), path


def test_no_good_file_is_refused():
    file_count, refused_paths = anomalies.find_refused_files(get_shared_path("markets").parent)
    assert (file_count > 100, refused_paths) == (True, [])


@pytest.mark.parametrize("plant", [anomalies.plant_split, anomalies.plant_bad_bar])
def test_planted_anomalies_are_refused(plant):
    assert anomalies.count_caught(anomalies.read_histories(get_shared_path("markets").parent), plant, 500) >= 495


def test_apples_raw_closes_show_its_splits_and_not_its_crash():
    message = get_refusal(get_shared_path("markets/aapl_unadjusted.csv"), "--price-column", "Close")
    assert extract_options(message, "--split")[1::2] == ["1987-06-16:2", "2000-06-21:2", "2005-02-28:2"]


@pytest.mark.parametrize("has_split_column", [False, True])
def test_real_dividends_are_applied_to_raw_closes_and_not_to_adjusted_ones(has_split_column):
    frame = pd.read_csv(get_shared_path("markets/spy.csv"), index_col=0, parse_dates=True)["2015":"2019"]
    adjusted = load(frame)
    factors = frame.pop("Adj Close") / frame["Close"]
    dividends = (frame["Close"].shift() * (1 - factors.shift() / factors)).round(3).fillna(0)
    actions = {"Dividends": dividends.where(dividends > 0.1, 0)} | ({"Stock Splits": 0} if has_split_column else {})
    for source in (frame, adjusted.rename(columns=str.title).set_axis(frame.index)):
        source.attrs.clear()
        closes = load(source.assign(**actions))["close"]
        np.testing.assert_allclose(closes / closes.iloc[-1], adjusted["close"] / adjusted["close"].iloc[-1], rtol=1e-4)


def test_every_market_loads_with_its_real_crashes_and_reads_back(tmp_path):
    for path in sorted(get_shared_path("markets").glob("*.csv")):
        if path.stem in ("dtb3", "wti_futures"):
            continue
        bars = load(path)
        assert infer_frequency(bars.index) == ("intraday" if path.stem == "eurusd_1h" else "daily")
        assert has_weekend_bars(bars.index) == (path.stem == "btcusd")
        bars.to_parquet(tmp_path / "again.parquet")
        assert_frame_equal(load(tmp_path / "again.parquet")[["close"]], bars[["close"]])


def test_oil_loads_on_either_side_of_its_negative_day():
    path = get_shared_path("markets/wti_futures.csv")
    assert load(path, end="2020-04-17")["close"].iloc[-1] == pytest.approx(18.27)
    assert load(path, drop_date="2020-04-20")["close"]["2020-04-17":"2020-04-21"].tolist() == pytest.approx(
        [18.27, 10.01]
    )
    first = load(path, data_start="2020-04-21").iloc[0]
    assert first["close"] == pytest.approx(10.01)
    assert np.isnan(first["open"])


def test_old_index_opens_are_stale():
    assert load(get_shared_path("markets/sp500.csv"))["open"]["1963":"1977"].isna().mean() > 0.9


@pytest.mark.parametrize(("name", "count"), [("nasdaq", 5031), ("sp500", 5031), ("wti", 8321)])
def test_the_samples_load(name, count):
    bars = load(f"sample:{name}")
    assert (len(bars), bars.attrs["symbol"]) == (count, name)
