"""Reference values on real prices. Those at the close without costs were also computed with bt 1.4.1."""

from pathlib import Path

import pandas as pd
from pytest import approx

import marules
from tests.support import get_shared_path

STRATEGIES = Path(__file__).parents[2] / "strategies"
SPAN = {"start": "2008", "end": "2024", "rules": "none"}
FIVE = ("SPY", "EFA", "IEF", "DBC", "VNQ")
FABER = {"interval": "1mo", "strategy": "sma(1,10)", "portfolio": "equal"}


def list_funds(*symbols):
    return [get_shared_path(f"etfs/{symbol}.csv") for symbol in symbols]


def check_values(sources, options, expected, row=0):
    log_return, max_drawdown, cost_free_log_return = expected
    leaderboard = marules.backtest(sources, **SPAN | options).leaderboard.loc["portfolio"]
    assert leaderboard.iloc[row][["log_return", "max_drawdown"]].tolist() == approx(
        [log_return, max_drawdown], abs=5e-7
    )
    leaderboard = marules.backtest(sources, fill="close", cost=0, **SPAN | options).leaderboard.loc["portfolio"]
    assert leaderboard.iloc[row]["log_return"] == approx(cost_free_log_return, abs=5e-7)


def list_month_ends():
    dates = marules.load(*list_funds("SPY")).index.to_series()["2007-12":"2024-11"]
    return pd.DatetimeIndex(dates.groupby(dates.dt.to_period("M")).last())


def test_fixed_weights():
    options = {"strategy": "always-long", "portfolio": "SPY=60%,IEF=40%"}
    check_values(list_funds("SPY", "IEF"), options, (1.277023, -0.317865, 1.273715))


def test_faber_and_its_benchmark():
    check_values(list_funds(*FIVE), FABER, (0.590767, -0.118612, 0.701396))
    check_values(list_funds(*FIVE), FABER, (0.816455, -0.433335, 0.814991), row=1)


def test_faber_with_a_safe_asset_inside_or_outside_the_sources():
    expected = (0.762632, -0.275597, 0.956334)
    check_values(list_funds(*FIVE), FABER | {"safe_asset": list_funds("TLT")[0]}, expected)
    check_values(list_funds(*FIVE, "TLT"), FABER | {"safe_asset": "TLT"}, expected)


def test_a_rotation_into_the_top_three():
    options = {"interval": "1mo", "strategy": "momentum(12)", "portfolio": "equal", "top": 3}
    check_values(get_shared_path("etfs"), options, (0.866433, -0.242520, 0.937813))


def test_a_leveraged_long_short_table():
    weights = pd.DataFrame({"SPY": 1.3, "EFA": -0.3}, list_month_ends())
    options = {"weights": weights, "sides": "long-short", "leverage": 1.6}
    check_values(list_funds("SPY", "EFA"), options, (2.050642, -0.506162, 2.059312))


def test_fabers_weights_as_a_function_of_daily_closes():
    def compute_weights(closes):
        monthly = closes[:"2024-11-30"].groupby(pd.Grouper(freq="ME")).tail(1)
        return ((monthly > monthly.rolling(10).mean()) / 5)["2007-12":]

    check_values(list_funds(*FIVE), {"weights": compute_weights}, (0.590767, -0.148362, 0.701396))


def test_the_trend_study_reaches_its_risk_target_on_twenty_futures():
    costs = get_shared_path("futures/costs.csv")
    study = str(STRATEGIES / "trend-following.toml")
    metrics = marules.backtest(get_shared_path("futures/core"), study, cost=costs, start="1990").to_dict()["portfolio"]
    assert metrics["strategies"][0]["sharpe"] >= 0.8
    assert metrics["strategies"][0]["volatility"] == approx(0.1, rel=0.1)
