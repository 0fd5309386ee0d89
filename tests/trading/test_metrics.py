import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import marules
from marules.trading.account import simulate_buy_and_hold
from marules.trading.equity_curve import EquityCurve
from marules.trading.execution import ExecutionConfig
from marules.trading.market import Market
from marules.trading.metrics import compute_asset_metrics
from marules.trading.performance import solve_break_even_cost
from tests.support import get_shared_path, make_bars, make_random_bars
from tests.trading.reference import simulate_reference

COST_FREE_OPTIONS = {"fill": "close", "cost": 0, "rules": "none", "trust_prices": True}
RETURNS = [0.02, -0.01, 0.03, 0]


def compute_metrics(returns, dates, rate=0.0):
    bars = make_bars(100 * np.cumprod([1, *(1 + np.array(returns))])).set_axis(pd.DatetimeIndex(dates))
    simulation = simulate_buy_and_hold(Market(bars, 1, ExecutionConfig("close", 0), rate))
    metrics = compute_asset_metrics(simulation.market, simulation.statistics, 0)
    curve = EquityCurve.from_simulation(simulation)
    return metrics | curve.compute_risk_metrics(curve, metrics["cagr"], metrics["max_drawdown"])


def make_trading_dates(bars):
    return pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(bars + 1) * 365.25 / 252, "D")


@pytest.mark.parametrize(
    ("name", "log_return", "trades", "hit_rate", "drawdown", "next_close", "long_short"),
    [
        ("sma(10,200)", 0.826355, 8, 0.527104, -0.157503, 0.795726, 0.617682),
        ("sma(10,90,band=0.002)", 0.823353, 10, 0.527104, -0.141497, 0.807300, 0.604561),
        ("sma(1,140,band=0.005)", 0.593172, 15, 0.519876, -0.226337, 0.657338, 0.143622),
        ("sma(2,50)", 0.157784, 56, 0.501291, -0.252527, 0.110503, -0.746031),
    ],
)
def test_the_nyse_composite_gives_the_reference_values(
    name, log_return, trades, hit_rate, drawdown, next_close, long_short
):
    prices = marules.load(get_shared_path("markets/nya.csv"))
    options = {"start": "1993-01-04", "end": "2000-08-31", "cost": "0.2%", "fill": "close"}
    for run in (lambda **more: marules.backtest(prices, name, **more), lambda **more: marules.sweep(prices, **more)):
        row = run(**options).leaderboard.loc[name, ["log_return", "trades", "hit_rate", "max_drawdown"]]
        assert row.tolist() == approx([log_return, trades, hit_rate, drawdown], abs=5e-7)
        for change, expected in (({"fill": "next-close"}, next_close), ({"sides": "long-short"}, long_short)):
            assert run(**options | change).leaderboard.loc[name, "log_return"] == approx(expected, abs=5e-7)


def test_the_sweep_of_the_nyse_composite_has_the_reference_distribution():
    result = marules.sweep(
        get_shared_path("markets/nya.csv"), start="1993-01-04", end="2000-08-31", cost="20bp", fill="close"
    )
    returns, asset = result.leaderboard["log_return"], result.to_dict()["assets"][0]
    assert (returns.idxmax(), asset["bars"]) == ("sma(10,200)", 1937)
    assert (returns.min(), returns.median()) == approx((0.134767, 0.678385), abs=5e-7)
    assert asset["benchmark"]["log_return"] == approx(1.028501, abs=5e-7)
    assert_allclose(returns / result.leaderboard["ideal_profit_ratio"], 9.571374, atol=5e-7, rtol=0)


@pytest.mark.parametrize(
    ("name", "sides", "expected"),
    [
        ("sma(50,200)", "long", [1.400193, 0.072519, 0.641189, -0.197431]),
        ("sma(50,200)", "long-short", [1.411263, 0.073112, 0.528856, -0.340505]),
        ("sma(1,100,band=0.01)", "long", [0.601740, 0.030544, 0.330377, -0.468458]),
    ],
)
def test_spy_gives_the_reference_values(name, sides, expected):
    result = marules.backtest(
        get_shared_path("markets/spy.csv"), name, start="2000-01-03", end="2019-12-31", sides=sides
    )
    assert len(result.returns) == 5031
    row = result.leaderboard.loc[name, ["log_return", "cagr", "sharpe", "max_drawdown"]]
    assert row.tolist() == approx(expected, abs=5e-7)


@pytest.mark.parametrize("fill", ["next-open", "close", "next-close"])
@pytest.mark.parametrize(("sample", "sides"), [("sp500", "long"), ("nasdaq", "long-short")])
def test_the_embedded_samples_agree_with_the_reference_account(sample, sides, fill):
    bars = marules.load(f"sample:{sample}")
    gap = bars["close"].rolling(50).mean() / bars["close"].rolling(200).mean() - 1
    targets = np.where(gap > 0, 1.0, -1.0 if sides == "long-short" else 0.0)
    market = Market(bars, bars.index.searchsorted("2001-01-02"), ExecutionConfig(fill), 0.02)
    expected_equity, expected_trade_count = simulate_reference(market, targets)
    result = marules.backtest(bars, "sma(50,200)", start="2001-01-02", sides=sides, fill=fill, cash_rate="2%")
    assert_allclose(result.equity["sma(50,200)"].iloc[-len(market) :], expected_equity, rtol=1e-10)
    assert result.leaderboard.loc["sma(50,200)", "trades"] == expected_trade_count


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ("sp500", [1.158613, 0.571714, -0.203552, 10.0]),
        ("nasdaq", [1.51201, 0.585394, -0.373185, 12.0]),
        ("wti", [1.106702, 0.26467, -0.706398, 24.0]),
    ],
)
def test_the_embedded_samples_give_the_reference_values(sample, expected):
    leaderboard = marules.backtest(f"sample:{sample}", "sma(50,200)", rules="none").leaderboard
    row = leaderboard.loc["sma(50,200)", ["log_return", "sharpe", "max_drawdown", "trades"]]
    assert row.tolist() == approx(expected, abs=5e-7)


@pytest.mark.parametrize(("freq", "sharpe"), [("W", 3.95), ("ME", 1.90)])
def test_weekly_and_monthly_bars_are_not_scaled_as_daily(freq, sharpe):
    assert compute_metrics(RETURNS, pd.date_range("2024-01-01", periods=5, freq=freq))["sharpe"] == approx(
        sharpe, abs=0.015
    )


@pytest.mark.parametrize("days", [20, 520])
def test_intraday_bars_count_only_the_hours_that_trade(days):
    open_days = pd.bdate_range("2020-01-01", periods=days * 261 // 252)
    open_days = open_days[np.linspace(0, len(open_days) - 1, days).astype(int)]
    dates = [day + pd.Timedelta(minutes=600 + 30 * bar) for day in open_days for bar in range(13)]
    returns = np.resize(RETURNS, len(dates) - 1) - 0.009
    expected = returns.mean() / returns.std(ddof=1) * np.sqrt(13 * 252)
    assert compute_metrics(returns, dates)["sharpe"] == approx(expected, rel=0.005)


def test_cagr_counts_calendar_years_and_needs_at_least_one():
    assert compute_metrics([0.21, 0.21], ["2020-01-01", "2022-01-01", "2024-01-01"])["cagr"] == approx(0.1)
    assert np.isnan(compute_metrics([0.1, 0.1], ["2020-01-01", "2020-06-01", "2020-12-01"])["cagr"])


def test_the_cash_rate_is_a_yearly_one():
    assert compute_metrics(RETURNS, make_trading_dates(4), rate=0.05)["sharpe"] == approx(8.52, abs=0.005)


def test_sortino_measures_every_bar_against_the_target():
    assert compute_metrics([0.04, -0.02, 0.03, -0.02, 0.02], make_trading_dates(5))["sortino"] == approx(
        12.5499, abs=1e-4
    )


def test_without_variance_there_is_no_sharpe_ratio_and_no_first_rank():
    assert np.isnan(compute_metrics([0.1] * 3, make_trading_dates(3))["sharpe"])
    ranked = marules.sweep(make_random_bars(300, drift=-0.004), "sma(1,20,band=0.9|0)", cash_rate="3%").leaderboard
    assert ranked["sharpe"].iloc[0] < 0
    assert (ranked["trades"].iloc[1], np.isnan(ranked["sharpe"].iloc[1])) == (0, True)


def test_months_and_years_compound():
    dates, equity = np.array(["2024-01-29", "2024-01-30", "2024-01-31", "2024-02-01"], "M8[us]"), [1, 1.1, 0.99, 1.089]
    curve = EquityCurve(dates, np.array(equity), np.array([0.1, -0.1, 0.1]), np.zeros(3))
    assert curve.compute_period_returns("M") == approx({"2024-01": -0.01, "2024-02": 0.1})
    assert curve.compute_period_returns("Y") == approx({"2024": 0.089})


def test_further_metrics_match_empyrical():
    empyrical = pytest.importorskip("empyrical")
    dates = make_trading_dates(1037).normalize()  # 1,008 scored bars in exactly four years
    result = marules.backtest(make_random_bars(1038).set_axis(dates), "sma(5,30)", rules="none")
    actual, returns, market = result.metrics.iloc[0], *(result.returns[name] for name in result.returns)
    alpha, beta = empyrical.alpha_beta(returns, market)
    expected = {
        "cagr": empyrical.annual_return(returns),
        "sharpe": empyrical.sharpe_ratio(returns),
        "max_drawdown": empyrical.max_drawdown(returns),
        "volatility": empyrical.annual_volatility(returns),
        "sortino": empyrical.sortino_ratio(returns),
        "calmar": empyrical.calmar_ratio(returns),
        "value_at_risk": empyrical.value_at_risk(returns),
        "conditional_value_at_risk": empyrical.conditional_value_at_risk(returns),
        "alpha": 252 * ((1 + alpha) ** (1 / 252) - 1),  # marules does not compound it
        "beta": beta,
    }
    assert actual[list(expected)].to_dict() == approx(expected, rel=1e-6)
    assert_allclose(result.yearly.iloc[0], empyrical.aggregate_returns(returns, "yearly"))


def test_trading_metrics_worked_by_hand():
    bars = make_bars([100, 120, 120, 108, 108, 108], freq="D")
    metrics = marules.backtest(bars, pd.Series([1, 0, 1, 0, 0, 0], bars.index), **COST_FREE_OPTIONS).metrics.iloc[0]
    expected = {"exposure": 0.4, "win_rate": 0.5, "profit_factor": 0.2 / 0.12, "longest_drawdown_days": 3}
    assert metrics[list(expected)].to_dict() == approx(expected)
    assert metrics["turnover"] == approx(4 * 365.25 / 5)


@pytest.mark.parametrize(
    ("compute_log_equity", "expected", "max_call_count"),
    [
        (lambda cost: 2 - 1000 * cost, 0.002, 3),
        (lambda cost: 0.01 - 10 * cost - 1e4 * cost**2, (5**0.5 - 1) / 2000, 16),
        (lambda cost: 0.02 - 10 * cost if cost < 0.03 else -np.inf, 0.002, 8),
        (lambda cost: 2 - 1000 * cost + (1e-3 if cost < 0.002 else -1e-3), 0.002, 40),
    ],
    ids=["linear", "curved", "ruined-at-high-costs", "jump"],
)
def test_the_break_even_cost_is_found_in_few_simulations(compute_log_equity, expected, max_call_count):
    costs = []

    def compute_equity(cost):
        costs.append(cost)
        return np.exp(compute_log_equity(cost))

    assert solve_break_even_cost(compute_equity, lambda cost: 1.0) == pytest.approx(expected, abs=2e-8)
    assert len(costs) <= max_call_count


def test_at_the_break_even_cost_the_log_return_equals_that_of_buy_and_hold():
    prices = make_random_bars(1500, seed=1, drift=-0.0008)
    cost = marules.backtest(prices, "sma(5,30)", rules="none").metrics["break_even_cost"].iloc[0]
    strategy, hold = marules.backtest(prices, "sma(5,30)", cost=cost).leaderboard["log_return"]
    assert cost > 0.001
    assert strategy == approx(hold, abs=1e-6)
