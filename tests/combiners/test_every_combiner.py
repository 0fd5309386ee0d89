"""What holds for every combiner."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from marules._internal.parallel import limit_threads
from marules.combiners import COMBINERS, Committee, build
from marules.errors import DataError
from marules.resampling import Bootstrap, PurgedKFold, WalkForward
from marules.rules import SignalMatrix
from tests.combiners.samples import (
    compute_signs,
    make_independent_signals,
    make_market_sample,
    make_random_walk_sample,
    score_splits,
)
from tests.support import make_random_bars

VARIANTS = [
    "least-squares(method=min-norm)",
    "least-squares(method=non-negative)",
    "tree(target=returns)",
    "gradient-boosting(loss=squared)",
    "bagging(adaboost,models=3)",
    "stacking(bayes,forest(trees=3),signals=true)",
    "sklearn.tree:ExtraTreeClassifier(max_depth=2)",
]


@pytest.fixture(params=[*COMBINERS, *VARIANTS])
def model(request):
    return build(request.param)[1]


def test_clones_and_pickles_give_the_same_scores_and_a_weight_for_each_rule(model):
    X, y = make_independent_signals(150, 10)
    settings = repr(model)
    scores = model.fit(X, y).decision_function(X)
    assert_array_equal(clone(model).fit(X, y).decision_function(X), scores)
    assert_array_equal(pickle.loads(pickle.dumps(model)).decision_function(X), scores)
    assert repr(model) == settings
    assert model.weights_.shape == (10,)
    assert np.isfinite(model.weights_).all()


@pytest.mark.parametrize("splitter", [WalkForward(80, 40, 60), PurgedKFold(2, horizon=2), Bootstrap(2, 10)], ids=str)
def test_a_grid_search_reports_the_mean_hit_rate_of_the_splits(model, splitter):
    X, y = make_independent_signals(120, 6)
    grid = {key: [value] for key, value in model.get_params(deep=False).items()}
    hit_rates = [
        np.mean(clone(model).fit(X[train], y[train]).predict(X[test]) == compute_signs(y[test]))
        for train, test in splitter.split(X)
    ]
    search = GridSearchCV(model, grid, cv=splitter, error_score="raise", refit=False).fit(X, y)
    assert search.best_score_ == pytest.approx(np.mean(hit_rates))


def test_the_score_has_the_sign_of_rules_that_are_mostly_right_and_is_at_most_one(model):
    rng = np.random.default_rng(0)
    direction = rng.choice([-1, 1], 1200)
    X = direction[:, None] * rng.choice([-1, 1], (1200, 5), p=[0.15, 0.85])
    y = 0.01 * (direction + 0.5 * rng.normal(size=1200))
    all_down, all_up = model.fit(X, y).decision_function([[-1] * 5, [1] * 5])
    assert -1 <= all_down < -0.3
    assert 0.3 < all_up <= 1
    assert model.score(X, y) > 0.75


@pytest.mark.parametrize("cutoff", [330, 371])
def test_changing_or_cutting_off_later_prices_changes_no_earlier_score(model, cutoff):
    bars = make_random_bars(420, seed=cutoff)
    altered = bars.copy()
    altered.iloc[cutoff + 1 :] = bars.iloc[cutoff].close / 100 * make_random_bars(419 - cutoff, seed=1).to_numpy()

    def score_until_cutoff(bars):
        table, returns = make_market_sample(bars, "sma(1:5,20:60:10)")
        rows, scores = score_splits(model, SignalMatrix.from_array(table), returns, WalkForward(200, 30, 200))
        return scores[table.index[rows] <= bars.index[cutoff]]

    assert_array_equal(score_until_cutoff(altered), score_until_cutoff(bars))
    # A matrix product may round its last bit differently on fewer rows.
    assert_allclose(score_until_cutoff(altered.iloc[: cutoff + 2]), score_until_cutoff(bars), rtol=1e-13)


def test_the_number_of_threads_changes_no_score(model):
    X, y = make_independent_signals(95, 6)
    runs = []
    for jobs in (1, 3):
        with limit_threads(jobs):
            runs.append(score_splits(model, X, y, WalkForward(60, 2))[1])
    assert_array_equal(*runs)


@pytest.mark.parametrize("name", ["bagging", "forest", "stacking"])
def test_batched_refits_equal_separate_fits(name):
    (X, y), model, splitter = make_random_walk_sample(), build(name)[1], WalkForward(300, 100)
    alone = [clone(model).fit(X.select_rows(a), y[a]).decision_function(X.select_rows(b)) for a, b in splitter.split(X)]
    assert_array_equal(score_splits(model, X, y, splitter)[1], np.concatenate(alone))


@pytest.mark.parametrize(
    ("X", "y", "rows"),
    [
        ([[1]], [0.01], None),
        ([[1, -1], [-1, 1]], [0.01, -0.01], None),
        ([[1, -1]] * 30, [0.01] * 30, [7] * 30),
        (np.ones((40, 3)), make_independent_signals(40, 3)[1], None),
        (-np.ones((40, 3)), make_independent_signals(40, 3)[1], None),
        (make_independent_signals(40, 3)[0], np.zeros(40), None),
    ],
    ids=["one row", "two rows", "copies of one row", "always up", "always down", "flat prices"],
)
def test_a_degenerate_sample_gives_finite_scores(model, X, y, rows):
    assert np.isfinite(model.fit(X, y, rows).decision_function(X)).all()


@pytest.mark.parametrize("name", ["tree", "bagging", "forest", "gradient-boosting", "stacking"])
@pytest.mark.parametrize("side", [-1, 1])
def test_a_model_with_an_intercept_predicts_the_only_class_that_it_saw(name, side):
    X, y = make_independent_signals(100, 5)
    assert_array_equal(np.sign(build(name)[1].fit(X, side * np.abs(y)).decision_function(X)), side)


@pytest.mark.parametrize("name", ["tree", "bagging", "forest", "gradient-boosting", "stacking"])
def test_trees_find_a_planted_interaction_that_the_committee_cannot(name):
    table, noise = make_market_sample(make_random_bars(3200, seed=3, drift=0))
    planted = table["sma(1,50)"].to_numpy() * table["sma(10,200)"].to_numpy()
    X, y = SignalMatrix.from_array(table), 0.01 * planted + noise

    def compute_hit_rate(model):
        rows, scores = score_splits(model, X, y, WalkForward(1000, 500, 1000))
        return np.mean(compute_signs(scores) == compute_signs(y[rows])), np.mean(y[rows] > 0)

    found, always_up = compute_hit_rate(build(name)[1])
    assert found > max(0.75, always_up + 0.1)
    assert compute_hit_rate(Committee())[0] < 0.6


@pytest.mark.parametrize("name", COMBINERS)
@pytest.mark.parametrize("splitter", [WalkForward(300, 250), PurgedKFold(2)], ids=["walk-forward", "cv"])
def test_no_hit_rate_on_random_walks_stands_out_from_chance(name, splitter):
    outcomes = []
    for seed in range(6):
        X, y = make_random_walk_sample(seed=seed)
        rows, scores = score_splits(build(name)[1], X, y, splitter)
        outcomes.extend(np.sign(scores) * compute_signs(y[rows]))
    assert abs(np.mean(outcomes)) < 3 / np.sqrt(len(outcomes))


@pytest.mark.parametrize(
    ("X", "y", "rows", "message"),
    [
        ([[1], [0]], [1, 1], None, "must be \\+1 or -1"),
        ([[1], [1]], [1], None, "one value for each"),
        ([[1], [1]], [1, np.nan], None, "missing at row 1"),
        ([[1], [1]], [1, 1], [5, 4], "in time order"),
    ],
)
def test_bad_training_data_is_refused(X, y, rows, message):
    with pytest.raises(DataError, match=message):
        Committee().fit(X, y, rows)


def test_scoring_needs_a_fit_on_the_same_rules():
    with pytest.raises(NotFittedError):
        Committee().decision_function([[1]])
    with pytest.raises(DataError, match="fitted on 1 rules"):
        Committee().fit([[1]], [1]).decision_function([[1, 1]])


def test_columns_in_another_order_are_refused_and_an_array_is_taken_by_position(model):
    X, y = make_independent_signals(60, 3)
    table = pd.DataFrame(X, columns=["fast", "medium", "slow"])
    model.fit(table, y)
    assert_array_equal(model.decision_function(X), model.decision_function(table))
    for method in (model.decision_function, model.predict):
        with pytest.raises(ValueError, match="column 0 of X is 'slow', but was 'fast' in fit"):
            method(table.iloc[:, ::-1])


@pytest.mark.parametrize("name", COMBINERS)
def test_the_score_of_a_row_does_not_depend_on_the_rows_before_it(name):
    X, y = make_random_walk_sample()
    fitted = build(name)[1].fit(X, y)
    assert_array_equal(fitted.decision_function(X.slice_from(333)), fitted.decision_function(X)[333:])
