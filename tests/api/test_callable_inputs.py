"""Any callable serves as a signal or as weights, and its arguments are part of the run's identity."""

from functools import partial

import pytest

import marules
from tests.support import make_random_bars


def compare_with_mean(table, length):
    return table > table.rolling(length).mean()


def compute_signal(bars, length):
    return compare_with_mean(bars["close"], length)


def compute_weights(closes, length):
    return compare_with_mean(closes, length).astype(float)


class BoundFunction:
    def __init__(self, function, length):
        self.function = function
        self.length = length

    def __call__(self, table):
        return self.function(table, self.length)


@pytest.mark.parametrize("bind", [partial, BoundFunction])
@pytest.mark.parametrize(("option", "function"), [("strategy", compute_signal), ("weights", compute_weights)])
def test_a_callable_with_bound_arguments_runs_and_is_saved(tmp_path, bind, option, function):
    bars = make_random_bars(100)
    short, long = (marules.backtest(bars, rules="none", **{option: bind(function, length=n)}) for n in (5, 20))
    expected = marules.backtest(bars, rules="none", **{option: lambda table: function(table, 5)})
    reopened = marules.open_run(short.save(tmp_path / "run", report=False))
    assert reopened.returns.to_numpy() == pytest.approx(expected.returns.to_numpy())
    assert short.to_dict()["name"] != long.to_dict()["name"]
