import pytest
from numpy.testing import assert_allclose, assert_array_equal

import marules
from tests.support import make_random_bars


@pytest.mark.filterwarnings("ignore")
def test_a_crossovers_trades_are_those_of_backtesting_py():
    peer = pytest.importorskip("backtesting", reason="backtesting.py is a peer, and not among the dependencies")
    prices = make_random_bars(1500, seed=2)

    class Crossover(peer.Strategy):
        def init(self):
            self.gap = self.I(lambda: self.data.Close.s.rolling(10).mean() - self.data.Close.s.rolling(40).mean())

        def next(self):
            if self.gap[-1] > 0 and not self.position:
                self.buy()
            elif self.gap[-1] < 0:
                self.position.close()

    expected = peer.Backtest(prices.rename(columns=str.title), Crossover, cash=1e12, commission=0.001).run()["_trades"]
    trades = marules.backtest(prices, "sma(10,40)", start=prices.index[41]).trades  # it first decides a bar later
    actual = trades[trades["reason"] == "signal"]
    assert len(actual) > 10
    assert_array_equal(actual[["entry", "exit"]], expected[["EntryTime", "ExitTime"]])
    assert_allclose(actual[["entry_price", "exit_price"]], expected[["EntryPrice", "ExitPrice"]])
    assert_allclose(actual["profit"], expected["PnL"] / 1e12, rtol=1e-6)
