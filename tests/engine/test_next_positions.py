import numpy as np
import pandas as pd
import pytest

import marules
from marules.errors import DataError
from tests.support import make_bars, make_random_bars

PRICES = make_random_bars(700, seed=4)
COMBINER_OPTIONS = {"strategy": "cost-aware", "rules": "sma(1|3,10:40:10,band=0|0.01)", "window": 120, "refit": 40}


def make_trend(log_return):
    return make_bars(100 * np.exp(log_return * np.arange(100)))


@pytest.mark.parametrize("options", [{"strategy": "sma(5,20)", "stop_loss": "1%"}, COMBINER_OPTIONS])
def test_the_signal_is_the_last_row_of_the_backtest(options):
    for end in (640, 670, 700):
        targets = marules.backtest(PRICES[:end], **options).targets.iloc[:, 0]
        row = marules.signal(PRICES[:end], **options).iloc[0]
        assert (row["target"], row["date"], row["stale"]) == (targets.iloc[-1], str(targets.index[-1].date()), True)
        assert targets[row["since"] :].nunique() == 1
        assert targets[: row["since"]].iloc[-2] != row["target"]


def test_the_previous_close_is_not_stale():
    dates = pd.bdate_range(end=pd.Timestamp.today().normalize() - pd.Timedelta(days=1), periods=100)
    assert not marules.signal(make_random_bars(100).set_axis(dates), "sma(5,20)")["stale"].item()


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_the_age_of_the_prices_is_judged_on_the_exchanges_clock(zone):
    dates = pd.date_range(end=pd.Timestamp.now(zone).normalize() - pd.Timedelta(days=1), periods=100)
    row = marules.signal(make_random_bars(100).set_axis(dates), "sma(5,20)").iloc[0]
    assert (row["age_days"], row["stale"]) == (1, False)


def test_a_last_bar_in_the_future_is_refused():
    dates = pd.date_range(end=pd.Timestamp.today().normalize() + pd.Timedelta(days=25), periods=100)
    with pytest.raises(DataError, match="in the future"):
        marules.signal(make_random_bars(100).set_axis(dates), "sma(5,20)")


def test_the_reason_names_a_stop():
    prices = make_trend(0.01)
    assert marules.signal(prices, "sma(5,20)")[["target", "reason"]].iloc[0].tolist() == [1, "signal"]
    row = marules.signal(prices, "sma(5,20)", take_profit="10%").iloc[0]
    assert (row["target"], row["score"], row["reason"]) == (0, 1, "take-profit")


@pytest.mark.parametrize(("options", "reason"), [({"filter": 50}, "filter"), ({"dead_zone": 0.2}, "dead zone")])
def test_the_reason_names_a_filter_that_ignores_the_last_score(options, reason):
    scores = pd.Series(1.0, PRICES.index)
    scores.iloc[-1] = -0.1
    row = marules.signal(PRICES, scores, **options).iloc[0]
    assert (row["target"], row["score"], row["reason"]) == (1, -0.1, reason)


def test_the_signal_of_a_portfolio_has_each_weight_and_its_reason():
    sources = {"FAST": make_trend(0.01), "SLOW": make_trend(0.002), "DOWN": make_trend(-0.01), "SAFE": make_trend(0)}
    options = {"portfolio": "equal", "safe_asset": "SAFE", "rebalance": "daily"}
    table = marules.signal(sources, "momentum(10)", top=1, **options)
    assert table["target"].to_dict() == pytest.approx({"FAST": 1, "SLOW": 0, "DOWN": 0, "SAFE": 0})
    assert table["reason"].tolist() == ["signal", "not in the top 1", "signal", "safe asset"]
    targets = marules.signal(sources, "momentum(10)", **options)["target"]
    assert targets.tolist() == pytest.approx([1 / 3, 1 / 3, 0, 1 / 3], abs=0.01)
