import numpy as np
import pytest
from pytest import approx

import marules
from tests.engine.helpers import compute_sharpe, get_details, get_summary
from tests.support import make_random_bars

PRICES = make_random_bars(1_500, seed=5)
RULES = "sma(1|3|5,10:80:10)"
HOLDOUT = "2004-01-01"


def perturb_holdout(seed):
    prices = PRICES.copy()
    count = len(prices[HOLDOUT:])
    prices.loc[HOLDOUT:] *= np.exp(np.cumsum(np.random.default_rng(seed).normal(0, 0.02, count)))[:, None]
    return prices


@pytest.mark.parametrize(
    ("command", "options"),
    [(marules.sweep, {}), (marules.compare, {"combiners": "committee,adaboost", "window": 100})],
    ids=["sweep", "compare"],
)
def test_no_price_in_the_holdout_changes_the_selection(command, options):
    expected = command(PRICES, rules=RULES, holdout=HOLDOUT, **options)
    selected = expected.verdict.winner
    for seed in range(3):
        result = command(perturb_holdout(seed), rules=RULES, holdout=HOLDOUT, **options)
        assert result.verdict.winner == result.leaderboard.drop("hold", errors="ignore").index[0] == selected
        assert get_details(result)["focus"]["name"] == selected
        assert result.verdict.sharpe != expected.verdict.sharpe


def test_the_leaderboard_has_the_sharpe_ratios_before_and_in_the_holdout():
    result = marules.sweep(PRICES, RULES, holdout=HOLDOUT)
    leaderboard = result.leaderboard
    in_sample = marules.sweep(PRICES[:"2003"], RULES).leaderboard
    assert leaderboard["selection_sharpe"].is_monotonic_decreasing
    assert leaderboard.index[0] == in_sample.index[0]
    assert leaderboard["selection_sharpe"].iloc[0] == approx(in_sample["sharpe"].iloc[0], abs=0.02)
    assert leaderboard["holdout_sharpe"].iloc[0] == approx(compute_sharpe(result.returns.iloc[:, 0], HOLDOUT), 1e-3)
    assert [entry["name"] for entry in get_summary(result)["strategies"]] == leaderboard.index.tolist()
