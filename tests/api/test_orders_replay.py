"""An account that follows `marules.orders` on each day of a history must track the backtest."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import marules
from tests.support import make_random_bars

STRATEGIES = Path(__file__).resolve().parents[2] / "strategies"
COST = 0.001


def make_market(symbols, bar_count, max_gap):
    """Return bars by symbol, whose opens lie within `max_gap` of the previous closes."""
    market = {}
    for seed, symbol in enumerate(symbols):
        close = make_random_bars(bar_count, seed)["close"]
        gaps = np.random.default_rng(seed).uniform(-max_gap, max_gap, bar_count)
        opens = close.shift().bfill() * (1 + gaps)
        market[symbol] = pd.DataFrame(
            {"open": opens, "high": np.fmax(opens, close), "low": np.fmin(opens, close), "close": close}
        )
    return market


def replay_orders(market, dates, fill, **options):
    """Return the equity at each of `dates` of an account that starts with 1,000,000 in cash and follows its orders."""
    closes = pd.DataFrame({symbol: bars["close"] for symbol, bars in market.items()})
    opens = pd.DataFrame({symbol: bars["open"] for symbol, bars in market.items()})
    fill_prices = {"close": closes, "next-open": opens.shift(-1), "next-close": closes.shift(-1)}[fill]
    cash = 1e6
    holdings = pd.Series(0.0, closes.columns)
    equity = pd.Series(np.nan, dates)
    for date in dates:
        equity[date] = cash + holdings @ closes.loc[date]
        history = {symbol: bars[:date] for symbol, bars in market.items()}
        orders = marules.orders(
            history, capital=equity[date], holdings=holdings, fractional=True, fill=fill, cost=COST, **options
        )
        for order in orders.itertuples():
            quantity = order.quantity if order.side == "buy" else -order.quantity
            value = quantity * fill_prices.at[date, order.symbol]
            holdings[order.symbol] += quantity
            cash -= value + COST * abs(value)
    return equity


def compute_backtest_equity(market, fill, **options):
    """Return the backtest's equity, without the last bar, on which it sells everything."""
    result = marules.backtest(market, fill=fill, cost=COST, **options)
    returns = result.returns
    if returns.index.nlevels > 1:
        returns = returns.loc["portfolio"]
    return 1e6 * (1 + returns.drop(columns="hold").iloc[:-1, 0]).cumprod()


def assert_tracks_backtest(actual, expected, tolerance):
    """Compare the growth of the equities `actual` and `expected` on their common dates after the first fill."""
    dates = actual.index[1:].intersection(expected.index)
    expected_growth = expected[dates] / expected[dates[0]]
    assert np.ptp(expected_growth) > 10 * tolerance
    assert_allclose(actual[dates] / actual[dates[0]], expected_growth, atol=tolerance, rtol=0)


@pytest.mark.parametrize("max_gap", [1e-7, 0.005])
@pytest.mark.parametrize(
    "options",
    [
        {"strategy": "sma(1,5)"},
        {"strategy": "sma(2,10)", "sides": "long-short", "sizing": "volatility"},
        {"strategy": "momentum(5)", "portfolio": "equal", "top": 2, "rebalance": "weekly"},
    ],
    ids=["long-only", "sized", "rotation"],
)
def test_orders_track_a_daily_backtest_to_within_the_overnight_gaps(options, max_gap):
    market = make_market("ABC" if "portfolio" in options else "A", 112, max_gap)
    actual = replay_orders(market, market["A"].index[90:-1], "next-open", min_order=0, **options)
    assert_tracks_backtest(actual, compute_backtest_equity(market, "next-open", **options), max(max_gap / 5, 1e-5))


def test_daily_orders_track_fabers_monthly_backtest():
    market = make_market(["SPY", "EFA", "IEF"], 350, 0.001)
    study = STRATEGIES / "faber.toml"
    actual = replay_orders(market, market["SPY"]["2001-01-26":"2001-03-30"].index, "next-open", strategy=study)
    assert_tracks_backtest(actual, compute_backtest_equity(market, "next-open", strategy=study), 2e-4)


def test_orders_track_the_trend_study_to_within_one_bars_price_changes():
    market = make_market("ABC", 760, 0.002)
    study = STRATEGIES / "trend-following.toml"
    actual = replay_orders(market, market["A"].index[738:-1], "next-close", strategy=study)
    assert_tracks_backtest(actual, compute_backtest_equity(market, "next-close", strategy=study), 1e-3)
