"""The user's tables of weights and of costs."""

import pickle
from functools import partial

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import marules
from marules.engine.portfolio.inputs import evaluate_weights_function
from marules.errors import DataError
from marules.validation import audit
from tests.portfolio.test_allocation import get_returns, get_summary, get_weights
from tests.support import make_random_bars

ASSETS = {"SPY": make_random_bars(80, 1), "IEF": make_random_bars(80, 2), "NEW": make_random_bars(80, 3)[40:]}
CLEAN_WEIGHTS = "date,SPY,IEF\n2000-01-14,0.6,0.4\n2000-02-15,0.25,0.5\n"


def run_weights(tmp_path, text, **options):
    path = tmp_path / "weights.csv"
    path.write_text(text)
    return marules.backtest(ASSETS, weights=path, **options)


def test_each_row_is_a_rebalancing_and_nothing_trades_between_rows(tmp_path):
    result = run_weights(tmp_path, CLEAN_WEIGHTS, fill="close", cost=0)
    closes = pd.DataFrame({symbol: bars["close"] for symbol, bars in ASSETS.items()})[["SPY", "IEF"]]
    first_growth = closes.loc["2000-02-15"] / closes.loc["2000-01-14"] @ [0.6, 0.4]
    second_growth = closes.iloc[-1] / closes.loc["2000-02-15"] @ [0.25, 0.5] + 0.25
    summary = get_summary(result)
    assert summary["strategies"][0]["total_return"] == approx(first_growth * second_growth - 1)
    assert (summary["start"], summary["benchmark"]["label"]) == ("2000-01-17", "equal weights")
    assert get_weights(result).loc["2000-02-15"].to_dict() == approx({"SPY": 0.25, "IEF": 0.5, "NEW": 0})


@pytest.mark.parametrize(
    "text",
    [
        "My weights\n\nDatum;ief;spy\n14.01.2000;0,4;0,6\n;;\n15.02.2000;0,5;0,25\n",
        "Date\tSPY\tIEF\tNEW\n02/15/2000\t25%\t50%\t0%\n01/14/2000\t60%\t40%\t0%\n",
    ],
)
def test_a_weights_file_in_another_layout_gives_the_same_returns(tmp_path, text):
    assert_allclose(get_returns(run_weights(tmp_path, text)), get_returns(run_weights(tmp_path, CLEAN_WEIGHTS)))


def test_leverage_limits_a_table_and_never_multiplies_it(tmp_path):
    expected = get_returns(run_weights(tmp_path, CLEAN_WEIGHTS))
    assert_allclose(get_returns(run_weights(tmp_path, CLEAN_WEIGHTS, leverage=2)), expected)


def test_start_and_end_cut_a_table_and_the_latest_earlier_row_applies(tmp_path):
    result = run_weights(
        tmp_path, CLEAN_WEIGHTS.replace("02-15", "03-15"), start="2000-01-25", end="2000-03-10", fill="close", cost=0
    )
    closes = pd.DataFrame({symbol: ASSETS[symbol]["close"] for symbol in ("SPY", "IEF")})
    expected = closes.loc["2000-03-10"] / closes.loc["2000-01-24"] @ [0.6, 0.4] - 1
    assert get_summary(result)["strategies"][0]["total_return"] == approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,SPY,QQQ\n2000-01-14,0.6,0.4", "weights for QQQ"),
        ("date,SPY,spy\n2000-01-14,0.6,0.4", "(?i)several columns for SPY|spy.* twice|more than one"),
        ("date,SPY\n2000-01-15,1", "no asset has a price on 2000-01-15.*2000-01-14"),
        ("date,SPY\n1999-12-31,1", "The prices begin on 2000-01-03"),
        ("date,SPY\n2000-01-14,1\n2001-01-15,1", "The prices end on 2000-04-21"),
        ("date,SPY,NEW\n2000-01-14,0.6,0.4", "NEW has a weight, but no price until 2000-02-28"),
        ("date,SPY,IEF\n2000-01-14,0.6,0.4\n2000-01-17,0.6,", "2000-01-17: the weight of IEF is missing"),
        ("date,SPY,IEF\n2000-01-14,0.9,0.4", r"gross exposure is 1\.3, above the leverage limit of 1"),
        ("date,SPY,IEF\n2000-01-14,60,40", "If these are percentages"),
        ("date,SPY,IEF\n2000-01-14,0.6,-0.4", "IEF has the negative weight -0.4"),
        ("date,SPY\n2000-04-20,1", "leaves under two bars"),
    ],
)
def test_bad_weights_are_refused_by_name(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        run_weights(tmp_path, text)


@pytest.mark.parametrize(
    "convert",
    [
        lambda weights: weights.astype(bool),
        lambda weights: weights.astype(int),
        lambda weights: weights.tz_localize("America/New_York"),
        lambda weights: weights.reset_index(),
        lambda weights: weights[::-1],
        lambda weights: weights.rename_axis(columns="symbol").stack().rename("weight").reset_index(),
    ],
)
def test_a_dataframe_of_weights_in_another_form_gives_the_same_returns(convert):
    dates = pd.DatetimeIndex(["2000-01-14", "2000-02-15"], name="date")
    weights = pd.DataFrame({"SPY": [1.0, 0.0], "IEF": [0.0, 1.0]}, dates)
    expected = get_returns(marules.backtest(ASSETS, weights=weights))
    assert_allclose(get_returns(marules.backtest(ASSETS, weights=convert(weights))), expected)


def test_a_portfolio_result_survives_pickling_and_later_changes_to_its_weights():
    weights = pd.DataFrame({"SPY": [0.6], "IEF": [0.4]}, pd.DatetimeIndex(["2000-01-14"]))
    expected = get_returns(marules.backtest(ASSETS, weights=weights))
    result = marules.backtest(ASSETS, weights=weights)
    weights.iloc[0, 0] = 0.0
    assert_allclose(get_returns(pickle.loads(pickle.dumps(result))), expected)


@pytest.mark.parametrize(("bar_frequency", "period"), [("h", "D"), ("D", "M"), ("B", "W")])
def test_a_row_that_names_a_period_is_decided_at_its_last_bar(bar_frequency, period):
    assets, closes = make_assets_and_closes(bar_frequency, 502)

    def compute_weights(closes):
        last_closes = closes.groupby(closes.index.to_period(period)).last()
        weights = (last_closes.pct_change() > 0) / 2
        return weights.to_timestamp() if period == "D" else weights

    weights = compute_weights(closes)
    last_dates = closes.groupby(closes.index.to_period(period)).tail(1).index
    expected = get_returns(marules.backtest(assets, weights=weights.set_axis(last_dates)[:-1]))
    for source in (weights, compute_weights):
        assert_allclose(get_returns(marules.backtest(assets, weights=source)), expected)
    assert audit(partial(evaluate_weights_function, compute_weights), closes, 8).passed


def make_assets_and_closes(bar_frequency, bar_count):
    assets = {symbol: make_random_bars(bar_count, seed, freq=bar_frequency) for seed, symbol in enumerate("ab")}
    return assets, pd.DataFrame({symbol: bars["close"] for symbol, bars in assets.items()})


def compute_resampled_weights(period, closes):
    return ((closes.resample(period).last().pct_change() > 0) / 2).iloc[1:]


@pytest.mark.parametrize(
    ("bar_frequency", "bar_count", "period"),
    [
        ("D", 500, "MS"),
        ("D", 500, "QS"),
        ("B", 500, "MS"),
        ("W-FRI", 100, "MS"),
        ("ME", 60, "QS"),
        ("h", 4000, "MS"),
        ("D", 500, "SMS"),
        ("D", 500, "10D"),
        ("h", 500, "4h"),
        ("h", 500, "2D"),
    ],
)
def test_weights_labelled_by_the_start_of_their_period_are_refused(bar_frequency, bar_count, period):
    assets, closes = make_assets_and_closes(bar_frequency, bar_count)
    for weights in (compute_resampled_weights(period, closes), partial(compute_resampled_weights, period)):
        with pytest.raises(DataError, match="a row may use later prices"):
            marules.backtest(assets, weights=weights)


@pytest.mark.parametrize("date_format", ["%Y-%m-%d", "%Y-%m"])
def test_month_starts_in_a_file_are_refused_even_if_all_are_bars(tmp_path, date_format):
    assets, closes = make_assets_and_closes("B", 500)
    weights = compute_resampled_weights("MS", closes)
    weights[weights.index.isin(closes.index)].to_csv(tmp_path / "weights.csv", date_format=date_format)
    with pytest.raises(DataError, match="first days of months"):
        marules.backtest(assets, weights=tmp_path / "weights.csv")


@pytest.mark.parametrize(
    ("bar_frequency", "period", "convert"),
    [
        ("B", "BMS", lambda weights: weights),
        ("MS", "MS", lambda weights: weights),
        ("D", "MS", lambda weights: weights.to_period("D")),
        ("h", "4h", lambda weights: weights.to_period("s")),
    ],
)
def test_weights_that_are_known_at_the_start_of_a_period_apply_as_dated(bar_frequency, period, convert):
    assets, closes = make_assets_and_closes(bar_frequency, 200)
    dates = pd.date_range(closes.index[0], closes.index[-3], freq=period)
    weights = (closes.pct_change() > 0).reindex(dates) / 2
    result = marules.backtest(assets, weights=convert(weights), fill="close", cost=0)
    assert_allclose(get_weights(result).loc[dates[1:]], weights.iloc[1:], atol=1e-12)


@pytest.mark.parametrize("fill", ["next-open", "close", "next-close"])
def test_a_single_row_on_the_last_bar_gives_the_next_targets(fill):
    weights = pd.DataFrame({"SPY": [0.6], "IEF": [0.4]}, ASSETS["SPY"].index[-1:])
    assert marules.signal(ASSETS, weights=weights, fill=fill)["target"].tolist() == [0.6, 0.4, 0]


def run_costs(tmp_path, text):
    path = tmp_path / "costs.csv"
    path.write_text(text)
    assets = {symbol: pd.Series(100.0, pd.date_range("2024-01-01", periods=3)) for symbol in ("SPY", "IEF")}
    return marules.backtest(assets, "always-long", portfolio="equal", fill="close", cost=path, rules="none")


@pytest.mark.parametrize(
    "text",
    [
        "symbol,cost,holding_cost\nSPY,0.01,0\nIEF,0,0.0365\nGLD,0,0",
        "Symbol;Cost;Holding cost\nief;0;3,65%\nspy;100bp;\n",
    ],
)
def test_each_symbol_pays_its_own_costs(tmp_path, text):
    position = 0.5 / 1.005
    contributions = get_summary(run_costs(tmp_path, text))["strategies"][0]["contributions"]
    assert contributions == approx({"SPY": -0.02 * position, "IEF": -0.0002 * position, "cash": 0}, abs=1e-8)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("symbol,cost\nSPY,0.1%", "no cost for IEF"),
        ("symbol,cost\nSPY,0.1%\nIEF,-1bp", "IEF: cost is"),
        ("symbol,cost\nSPY,0.1\nIEF,0.1", r"SPY: cost 0\.1 would mean 10%"),
    ],
)
def test_bad_costs_are_refused_by_name(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        run_costs(tmp_path, text)
