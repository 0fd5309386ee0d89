import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import marules
from marules.errors import OptionError
from tests.support import make_random_bars

SOURCES = {symbol: make_random_bars(400, seed) for seed, symbol in enumerate("AB")}
GRID = "sma(1|2,5|10|20)"


def test_weights_are_those_really_held_and_survive_saving(tmp_path):
    result = marules.backtest(
        SOURCES["A"], "always-long", rules="none", leverage=2, cost=0, margin_rate=0, fill="close"
    )
    weights = result.weights["always-long"]
    growth = 1 + SOURCES["A"]["close"].pct_change().loc[weights.index[0]]
    assert weights.iloc[0] == pytest.approx(2 * growth / (2 * growth - 1))
    assert_frame_equal(marules.open_run(result.save(tmp_path / "run", report=False)).weights, result.weights)


@pytest.mark.parametrize(
    "options",
    [
        {"strategy": "always-long", "portfolio": {"A": 0.6, "B": 0.3}},
        {"weights": pd.DataFrame({"A": 0.6, "B": 0.3}, SOURCES["A"].index[::50])},
    ],
)
def test_a_portfolio_has_weights_and_contributions_by_symbol(options, tmp_path):
    result = marules.backtest(SOURCES, rules="none", cash_rate="3%", **options)
    for view in (result, marules.open_run(result.save(tmp_path / "run", report=False))):
        assert_allclose(view.weights.iloc[:, 0].groupby("symbol").median(), [0.6, 0.3], atol=0.03)
        assert list(view.contributions.index) == ["A", "B", "cash"]
        total_returns = view.equity.loc["portfolio"].iloc[-1] - 1
        assert_allclose(view.contributions.sum(), total_returns[view.contributions.columns])
    assert marules.runs(tmp_path)["source"].item() == "A, B"


def test_a_single_asset_has_no_contributions():
    with pytest.raises(OptionError, match="Run the study with portfolio or weights"):
        _ = marules.backtest(SOURCES["A"], "sma(1,5)").contributions


def test_the_pick_of_best_rule_explains_its_weights_and_scores():
    result = marules.backtest(SOURCES["A"], {"Pick": "best-rule"}, rules=GRID, window=100, refit=50)
    picks = result.picks["Pick"]
    assert list(result.rule_weights.loc["Pick"].idxmax(axis=1)) == list(picks)
    signals = marules.rules.signals(SOURCES["A"], GRID)
    scores = result.scores["Pick"]
    expected = [signals.loc[date, picks.asof(date)] for date in scores.index]
    assert_allclose(np.sign(scores), expected)


def test_plot_draws_one_chart_that_a_notebook_can_show():
    result = marules.backtest(SOURCES["A"], "sma(1,5)", rules="none")
    assert result.plot("equity")._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(OptionError, match="Did you mean 'drawdown'"):
        result.plot("drawdwn")
