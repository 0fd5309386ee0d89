"""Portfolios through the public API: calendars, allocations, risk targets and benchmarks."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import marules
from marules.errors import DataError, OptionError
from tests.support import make_random_bars

STRATEGIES = Path(__file__).parents[2] / "strategies"
COST_FREE = {"fill": "close", "cost": 0, "rules": "none", "portfolio": "equal", "trust_prices": True}


def make_closes(values, dates):
    return pd.Series(values, pd.DatetimeIndex(dates), dtype=float)


def make_assets(count, bar_count=400):
    return {f"A{seed}": make_random_bars(bar_count, seed) for seed in range(count)}


def run_portfolio(assets, strategy="always-long", **options):
    return marules.backtest(assets, strategy, **COST_FREE | options)


def get_weights(result):
    """Return the first strategy's weights as dates x symbols."""
    return result.run.portfolio.get_table("weights").iloc[:, 0].unstack("symbol")


def get_returns(result):
    return result.run.portfolio.get_table("returns")


def get_summary(result):
    return result.to_dict()["portfolio"]


def test_a_seven_day_asset_keeps_its_weekend_returns():
    share = make_closes([100, 102, 102], ["2024-03-01", "2024-03-04", "2024-03-05"])
    coin = make_closes([100, 110, 121, 121, 121], pd.date_range("2024-03-01", periods=5))
    returns = get_returns(run_portfolio({"share": share, "coin": coin}))["hold"]
    assert (1 + returns[:"2024-03-04"]).prod() == approx(1.115)


def test_daily_assets_are_matched_by_their_local_dates():
    dates = pd.date_range("2024-03-04", periods=3)
    assets = {
        "tokyo": make_closes([100, 110, 110], dates.tz_localize("Asia/Tokyo")),
        "other": make_closes([50, 51, 51], dates),
    }
    assert get_returns(run_portfolio(assets)).loc["2024-03-05", "hold"] == approx(0.06)


def test_intraday_assets_are_matched_by_their_instants():
    assets = {name: make_random_bars(200, seed, freq="h").tz_localize("UTC") for seed, name in enumerate("ab")}
    expected = get_returns(run_portfolio(assets, "sma(2,10)"))
    actual = get_returns(run_portfolio(assets | {"b": assets["b"].tz_convert("Asia/Tokyo")}, "sma(2,10)"))
    assert_allclose(actual, expected)


def test_daily_prices_are_brought_to_weekly_ones_whichever_day_labels_the_week():
    assets = make_assets(2)
    weekly = marules.load(assets["A1"], interval="1wk")
    expected = get_returns(run_portfolio(assets, "sma(1,4)", interval="1wk"))
    for labelled in (weekly, weekly.set_axis(weekly.index - pd.Timedelta(days=4))):
        pd.testing.assert_frame_equal(get_returns(run_portfolio(assets | {"A1": labelled}, "sma(1,4)")), expected)


def make_weekly_bars(bars, day_offset):
    """Return the weeks of `bars` as a file would hold them, dated `day_offset` days after their Fridays."""
    weekly = marules.load(bars, interval="1wk").shift(day_offset, freq="D")
    weekly.attrs = {}
    return weekly


@pytest.mark.parametrize("day_offset", [-5, 2])
@pytest.mark.parametrize("options", [{}, {"interval": "1wk"}])
def test_weeks_dated_by_sundays_are_not_matched_with_other_labels(day_offset, options):
    assets = make_assets(2)
    weekly = make_weekly_bars(assets["A1"], day_offset)
    with pytest.raises(DataError, match=r"A1 has weekly bars dated by Sundays.*those of A0"):
        run_portfolio(assets | {"A1": weekly}, **options)
    with pytest.raises(DataError, match="dated by Sundays"):
        marules.backtest(weekly, "always-long", benchmark=assets["A0"], **options)


def test_weeks_dated_by_sundays_match_each_other():
    def compute_returns(day_offset):
        assets = {symbol: make_weekly_bars(bars, day_offset) for symbol, bars in make_assets(2).items()}
        return get_returns(run_portfolio(assets, "sma(1,4)", rebalance="weekly"))

    assert_allclose(compute_returns(-5), compute_returns(0))


def test_the_resampled_weeks_of_a_seven_day_market_keep_their_sundays_beside_a_five_day_one():
    coin = make_random_bars(560, 1, freq="D")
    assets = {"share": make_random_bars(200), "coin": coin}
    result = run_portfolio(assets, portfolio={"share": 0, "coin": 1}, interval="1wk")
    expected = coin["close"].resample("W").last().pct_change().dropna()
    assert get_returns(result)["always-long"].to_dict() == approx(expected.to_dict())


def test_a_late_listing_joins_at_the_next_rebalancing_and_a_delisting_is_sold():
    result = run_portfolio({"old": make_random_bars(130, 1), "young": make_random_bars(130, 2)[30:80]})
    weights = get_weights(result)
    assert weights.loc[["2000-02-28", "2000-02-29", "2000-03-31", "2000-04-21"], "young"].tolist() == approx(
        [0, 0.5, 0.5, 0]
    )
    assert weights.loc["2000-04-28", "old"] == approx(1)
    assert "young (2000-04-21)" in " ".join(get_summary(result)["notes"])


def test_assets_on_two_calendars_start_together_on_the_requested_day():
    assets = {"share": make_random_bars(60, 1), "coin": make_random_bars(90, 2, freq="D")}
    result = run_portfolio(assets, start="2000-01-17")
    first_returns = result.returns["hold"].xs("2000-01-17", level="date")
    assert get_summary(result)["start"] == "2000-01-17"
    assert first_returns["portfolio"] == approx(first_returns[["share", "coin"]].mean())


@pytest.mark.parametrize(
    ("rebalance", "expected_count"),
    [("daily", 399), ("weekly", 80), ("monthly", 18), ("quarterly", 6), ("yearly", 1), ("never", 0)],
)
def test_weights_return_to_their_shares_at_the_last_close_of_each_period(rebalance, expected_count):
    weights = get_weights(run_portfolio(make_assets(2), rebalance=rebalance))["A0"]
    assert np.isclose(weights, 0.5, rtol=1e-12).sum() == expected_count


def test_inverse_volatility_gives_the_less_volatile_asset_more():
    bars = make_random_bars(400, 1)
    weights = get_weights(run_portfolio({"a": bars, "b": bars**2}, portfolio="inverse-volatility", rebalance="daily"))
    assert_allclose(weights["a"][25:], 2 / 3, atol=0.005)


@pytest.mark.parametrize("method", ["inverse-volatility", "equal-risk"])
@pytest.mark.parametrize("has_volume", [False, True])
def test_a_frozen_price_does_not_take_over(method, has_volume):
    assets = make_assets(3, 1500)
    assets["A0"].iloc[200:] = assets["A0"]["close"].iloc[199]
    if has_volume:
        assets["A0"]["volume"] = np.where(np.arange(1500) < 200, 1000.0, 0.0)
    weights = get_weights(run_portfolio(assets, portfolio=method))[300:]
    assert (weights["A0"] / weights.sum(axis=1)).max() < 0.5


def test_top_holds_the_strongest_longs_and_the_weakest_shorts():
    dates = pd.bdate_range("2024-01-01", periods=60)
    slopes = {"a": 0.003, "b": 0.001, "c": -0.001, "d": -0.002, "e": 0.002}
    assets = {name: pd.Series(100 * np.exp(slope * np.arange(60)), dates) for name, slope in slopes.items()}
    weights = get_weights(run_portfolio(assets, "momentum(5)", top=4)).loc["2024-02-29"]
    assert weights.tolist() == approx([0.25, 0.25, 0, 0, 0.25])
    weights = get_weights(run_portfolio(assets, "momentum(5)", top=1, sides="long-short")).loc["2024-02-29"]
    assert weights.tolist() == approx([1, 0, 0, -1, 0])


@pytest.mark.parametrize("method", ["equal", "equal-risk"])
def test_a_volatility_target_is_realized(method):
    options = {"portfolio": method, "portfolio_volatility": "10%", "sides": "long-short", "futures": True}
    summary = get_summary(run_portfolio(make_assets(6, 2500), "sma(10,50)", **options))
    assert summary["strategies"][0]["volatility"] == approx(0.1, rel=0.1)
    assert summary["benchmark"]["volatility"] == approx(0.1, rel=0.1)


@pytest.mark.parametrize("rebalance", ["daily", "monthly"])
def test_leverage_caps_a_volatility_target_and_the_result_says_how_often(rebalance):
    result = run_portfolio(make_assets(6, 600), portfolio_volatility="30%", leverage=2, rebalance=rebalance)
    assert get_weights(result).sum(axis=1).max() <= (2 + 1e-9 if rebalance == "daily" else 2.2)
    assert get_summary(result)["strategies"][0]["leverage_cap_share"] > 0.9


def test_futures_earn_the_cash_rate_on_the_whole_equity():
    assets = {name: pd.Series(100.0, pd.date_range("2024-01-01", periods=3)) for name in "ab"}
    assert_allclose(get_returns(run_portfolio(assets, futures=True, leverage=3, cash_rate="3.65%")), 0.0001)


ALLOCATIONS = [
    {"portfolio": "equal", "top": 2, "safe_asset": "A3"},
    {"portfolio": "inverse-volatility", "sides": "long-short", "trailing_stop": "3%"},
    {"portfolio": "equal-risk", "portfolio_volatility": "10%", "fill": "next-close"},
    {"portfolio": "A0=50%,A1=30%,A2=20%", "target_volatility": "10%", "fill": "next-open"},
    {"portfolio": "equal-risk", "top": 1, "sides": "long-short", "rebalance": "weekly"},
]


@pytest.mark.parametrize("options", ALLOCATIONS)
def test_no_assets_future_changes_an_earlier_weight(options):
    assets = make_assets(4) | {"A1": make_random_bars(560, 1, freq="D")[60:]}
    expected = get_weights(run_portfolio(assets, "sma(2,20)", cost="0.2%", **options))[:"2000-11-15"]
    assert expected.abs().sum().min() > 0
    for symbol, bars in assets.items():
        changed = bars.copy()
        changed["2000-11-16":] *= np.linspace(0.9, 1.5, len(changed["2000-11-16":]))[:, None]
        actual = get_weights(run_portfolio(assets | {symbol: changed}, "sma(2,20)", cost="0.2%", **options))
        pd.testing.assert_frame_equal(actual[:"2000-11-15"], expected, check_exact=True)


@pytest.mark.parametrize("options", ALLOCATIONS)
def test_a_sweep_gives_each_rule_the_metrics_of_its_own_backtest(options):
    assets = make_assets(4) | {"A1": make_random_bars(400, 1)[90:]}
    options = {"rules": "sma(2|5,20)", **options}
    actual = marules.sweep(assets, **options).leaderboard.loc[("portfolio", "sma(5,20)")]
    result = marules.backtest(assets, "sma(5,20)", **options)
    expected = result.leaderboard.loc[("portfolio", "sma(5,20)")]
    assert_allclose(actual[["log_return", "sharpe", "trades"]].tolist(), expected[["log_return", "sharpe", "trades"]])
    entry = get_summary(result)["strategies"][0]
    assert sum(entry["contributions"].values()) == approx(entry["total_return"])


@pytest.mark.parametrize(
    "options", [{}, {"sides": "long-short", "stop_loss": "2%"}, {"leverage": 2, "cash_rate": "3%"}]
)
def test_a_portfolio_of_one_asset_equals_its_plain_backtest(options):
    bars = make_random_bars(400)
    expected = marules.backtest(bars, "sma(5,20)", rules="none", **options).returns
    result = marules.backtest(bars, "sma(5,20)", rules="none", portfolio="equal", **options)
    assert_allclose(get_returns(result), expected, atol=1e-13)


def test_a_source_that_fails_stops_the_portfolio(tmp_path):
    with pytest.raises(DataError, match=r"needs every source.*absent\.csv"):
        run_portfolio([make_random_bars(50), tmp_path / "absent.csv", make_random_bars(50, 1)])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"safe_asset": "cash"}, "held in cash"),
        ({"benchmark": "Cash"}, "already tests against cash"),
        ({"portfolio": "A0=60%,cash=40%"}, "held in cash"),
        ({"top": 3}, "has 2 assets"),
        ({"top": 1, "portfolio": "A0=50%,A1=50%"}, "cannot rank fixed weights"),
        ({"portfolio": "A0=80%,A1=40%"}, "add up to 120%"),
        ({"portfolio": "A0=60%,A1=-40%"}, "A1 a negative weight"),
        ({"portfolio_volatility": "10%", "rebalance": "never"}, "rescales at each rebalancing"),
    ],
)
def test_a_contradictory_allocation_is_refused(options, message):
    with pytest.raises(OptionError, match=message):
        run_portfolio(make_assets(2), "sma(2,20)", **options)


def test_fixed_weights_are_scored_once_all_their_assets_have_prices():
    result = run_portfolio(make_assets(2) | {"A1": make_random_bars(400, 1)[100:]}, portfolio="A0=60%,A1=40%")
    assert get_summary(result)["start"] == "2000-05-23"
    assert get_weights(result).iloc[0].tolist() == approx([0.6, 0.4], abs=0.02)


@pytest.mark.parametrize("fill", ["next-open", "close", "next-close"])
def test_a_benchmark_is_its_own_buy_and_hold_or_fixed_weights(fill):
    assets = make_assets(3)
    options = {"fill": fill, "start": "2000-06-01", "rules": "none"}
    actual = marules.backtest(assets["A0"], "sma(5,20)", benchmark=assets["A1"], **options).returns["hold"]
    assert_allclose(actual, marules.backtest(assets["A1"], "sma(5,20)", **options).returns["hold"], atol=1e-14)
    result = marules.backtest(assets, "sma(5,20)", portfolio="equal", benchmark="A0=60%,A2=40%", **options)
    expected = marules.backtest(assets, "always-long", portfolio="A0=60%,A2=40%", **options)
    assert_allclose(get_returns(result)["hold"], get_returns(expected)["always-long"], atol=1e-14)
    assert get_summary(result)["benchmark"]["label"] == "60% A0, 40% A2"


@pytest.mark.parametrize(("rows", "remedy"), [(slice(100, None), "2000-05-23"), (slice(300), "2001-02-23")])
def test_a_benchmark_that_does_not_cover_the_span_is_refused(rows, remedy):
    with pytest.raises(DataError, match=f"does not cover.*{remedy}"):
        run_portfolio(make_assets(2), benchmark=make_random_bars(400, 9)[rows])


def write_trending_files(directory, slopes):
    """Write three years of daily closes for each symbol, with one slope before 2022 and another after."""
    dates = pd.bdate_range("2020-01-01", "2022-12-30", name="date")
    for symbol, (early_slope, late_slope) in slopes.items():
        closes = 100 * np.exp(np.cumsum(np.where(dates < "2022", early_slope, late_slope)))
        pd.Series(closes, dates, name="close").to_csv(directory / f"{symbol}.csv")


def test_the_faber_study_holds_a_fifth_in_each_rising_asset(tmp_path):
    write_trending_files(
        tmp_path, {"SPY": (1e-3, -2e-3), "EFA": (-1e-3, 2e-3)} | dict.fromkeys(["IEF", "DBC", "VNQ"], (1e-4, 1e-4))
    )
    weights = get_weights(marules.backtest(tmp_path, str(STRATEGIES / "faber.toml"), fill="close"))
    assert weights.loc["2021-12-31"].to_dict() == approx({"SPY": 0.2, "EFA": 0, "IEF": 0.2, "DBC": 0.2, "VNQ": 0.2})
    assert weights.loc["2022-11-30", ["SPY", "EFA"]].tolist() == approx([0, 0.2])


def test_the_dual_momentum_study_holds_the_stronger_market_or_else_bonds(tmp_path):
    write_trending_files(tmp_path, {"SPY": (1e-3, -2e-3), "EFA": (5e-4, -2e-3), "AGG": (1e-4, 1e-4)})
    weights = get_weights(marules.backtest(tmp_path, str(STRATEGIES / "dual-momentum.toml"), fill="close"))
    assert weights.loc["2021-12-31"].to_dict() == approx({"SPY": 1, "EFA": 0, "AGG": 0})
    assert weights.loc["2022-11-30"].to_dict() == approx({"SPY": 0, "EFA": 0, "AGG": 1})
