import json

import numpy as np
import pandas as pd
import pytest

from marules import rules
from marules.errors import DataError, MarulesError
from marules.validation import audit
from tests.support import make_random_bars

BARS = make_random_bars(600).assign(volume=np.arange(600) % 17)


def compute_crossover(bars):
    slow = bars.close.rolling(50).mean()
    return (bars.close.rolling(10).mean() > slow).astype(float)[slow.notna()]


def require_300_bars(bars):
    if len(bars) < 300:
        raise DataError("too few bars.")
    return compute_crossover(bars)


LOOKAHEAD_STRATEGIES = {
    "the next close": lambda bars: bars.close.shift(-1) > bars.close,
    "the next open": lambda bars: bars.open.shift(-1) > bars.close,
    "the next volume": lambda bars: bars.volume.shift(-1).fillna(bars.volume) > 8,
    "a signal one bar early": lambda bars: compute_crossover(bars).shift(-1).ffill(),
    "a dropped last row": lambda bars: compute_crossover(bars).shift(-1).dropna(),
    "a centred average": lambda bars: bars.close > bars.close.rolling(21, center=True, min_periods=1).mean(),
    "the whole sample's mean": lambda bars: bars.close > bars.close.mean(),
    "the whole sample's volatility": lambda bars: compute_crossover(bars) * 0.005 / bars.close.pct_change().std(),
    "the highest close": lambda bars: bars.close < 0.9 * bars.close.max(),
    "only the next crash": lambda bars: ~(bars.close.pct_change().shift(-1) < -0.05),
    "the length of the history": lambda bars: pd.Series(np.arange(len(bars)) > len(bars) / 2, bars.index),
}


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("name", LOOKAHEAD_STRATEGIES)
def test_look_ahead_is_detected(name, seed):
    assert not audit(LOOKAHEAD_STRATEGIES[name], BARS, cuts=4, seed=seed).passed


@pytest.mark.parametrize(
    "strategy",
    [
        compute_crossover,
        lambda bars: (bars.close / bars.close.expanding().max()).to_numpy(),
        lambda bars: rules.signals(bars, ["sma(2,50)", "sma(5,20,band=0.01)"]),
    ],
)
def test_a_causal_strategy_passes(strategy):
    result = audit(strategy, BARS)
    assert (result.passed, result.cuts, result.reruns + result.refused) == (True, 8, 24)
    assert str(result).startswith("No look-ahead found")


def test_the_first_bar_that_moved_is_named_with_its_strategy():
    def compute_late_lookahead(bars):
        leaky = (bars.close.shift(-1) > bars.close) & (bars.index >= BARS.index[400])
        return pd.DataFrame({"causal": 1.0, "leaky": leaky})

    first = compute_late_lookahead(BARS).leaky.idxmax()
    result = audit(compute_late_lookahead, BARS)
    assert f"the target of leaky at {first.date()} moved from 1 to 0" in result.text
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["moved"]["bar"] == str(first.date())


def test_a_refused_short_history_is_counted_and_the_rest_still_run():
    result = audit(require_300_bars, BARS)
    assert result.passed
    assert 0 < result.refused <= 8
    assert "declined" in result.text


def test_scenarios_are_valid_bars_with_the_same_past():
    calls = []
    audit(lambda bars: calls.append(bars) or compute_crossover(bars), BARS, cuts=1)
    _, past, *futures = calls
    for bars in futures:
        pd.testing.assert_frame_equal(bars.iloc[: len(past)], past, check_exact=True)
        assert ((bars.low <= bars[["open", "close"]].min(axis=1)) & (bars.high >= bars.close)).all()
        assert (bars.close != BARS.close).iloc[len(past) :].all()


def test_a_strategy_cannot_change_the_callers_bars():
    bars = BARS.copy()
    audit(lambda bars: bars.pop("close") > 100, bars, cuts=1)
    pd.testing.assert_frame_equal(bars, BARS)


def reject_changed_bars(bars):
    if not bars.equals(BARS):
        raise DataError("not these bars.")
    return compute_crossover(bars)


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        (lambda bars: np.random.default_rng().random(len(bars)), "different targets on the same prices"),
        (lambda bars: bars.close * np.nan, "nothing to audit"),
        (lambda bars: bars.close.reset_index(drop=True), "indexed by the dates"),
        (lambda bars: pd.Series("long", bars.index), "must be numbers"),
        (reject_changed_bars, "refused every rerun"),
    ],
)
def test_what_cannot_be_audited_never_passes(strategy, message):
    with pytest.raises(MarulesError, match=message):
        audit(strategy, BARS, cuts=2)


def test_knowing_the_last_bar_of_a_month_is_not_look_ahead():
    def hold_month_end_signal(bars):
        signal = (bars.close > bars.close.rolling(5).mean()).astype(float)
        return signal.groupby(bars.index.to_period("M")).tail(1).reindex(bars.index).ffill()

    assert audit(hold_month_end_signal, BARS, cuts=30).passed


CLOSES = pd.DataFrame({f"S{seed}": make_random_bars(600, seed).close[40 * seed :] for seed in range(4)})


def select_strongest(returns):
    """Return weights that hold the symbol with the highest of `returns`, at the last bar of each month."""
    weights = (returns.rank(axis=1, ascending=False) == 1).astype(float)
    return weights.groupby(weights.index.to_period("M")).tail(1)


def test_a_causal_function_of_all_prices_passes():
    result = audit(lambda closes: select_strongest(closes / closes.shift(20)), CLOSES)
    assert (result.passed, result.reruns) == (True, 24)


@pytest.mark.parametrize(
    "compute_weights",
    [
        lambda closes: select_strongest(closes.shift(-1) / closes),
        lambda closes: select_strongest(closes.shift(-20) / closes),
        lambda closes: closes.notna() / closes.pct_change().std() / 1000,
        lambda closes: select_strongest(closes / closes.mean()),
        lambda closes: pd.DataFrame(1.0, closes.index, [closes.iloc[-1].idxmax()]),
    ],
)
def test_look_ahead_in_a_function_of_all_prices_is_detected(compute_weights):
    assert not audit(compute_weights, CLOSES).passed


def test_holding_only_the_symbols_that_survive_is_detected():
    closes = CLOSES.dropna()
    closes.iloc[300:, 0] = np.nan
    result = audit(lambda closes: pd.DataFrame(0.25, closes.index, closes.dropna(axis="columns").columns), closes)
    assert (result.moved.column, result.moved.after) == ("S0", 0.25)


def test_a_function_may_omit_the_symbols_that_it_never_holds():
    def compute_weights(closes):
        weights = select_strongest(closes / closes.shift(20))
        return weights.loc[:, weights.any()]

    assert audit(compute_weights, CLOSES, cuts=20).passed
