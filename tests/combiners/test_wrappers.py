"""A combiner inside scikit-learn's meta-estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV, ShuffleSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.tree import ExtraTreeRegressor

import marules
from marules.combiners import AdaBoost, BestRule, CostAware, Forest, Tree, build
from marules.resampling import PurgedKFold
from tests.combiners.samples import make_independent_signals, make_random_walk_sample
from tests.support import make_random_bars

CONTEXT = {"cost": 0.004, "sides": "long-short", "horizon": 3, "seed": 5}
WRAPPERS = {
    "pipeline": lambda model: make_pipeline("passthrough", model),
    "search": lambda model: GridSearchCV(model, {}, cv=2),
    "shuffled search": lambda model: GridSearchCV(model, {}, cv=ShuffleSplit(2)),
    "pipeline in a search": lambda model: GridSearchCV(make_pipeline(model), {}, cv=PurgedKFold(2)),
    "search in a pipeline": lambda model: make_pipeline(GridSearchCV(model, {}, cv=PurgedKFold(2))),
    "candidate of a search": lambda model: GridSearchCV(Pipeline([("step", AdaBoost())]), {"step": [model]}, cv=2),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("combiner", [BestRule(), Tree(target="returns"), Forest(5)], ids=repr)
def test_a_wrapped_combiner_learns_and_scores_as_it_does_alone(wrapper, combiner):
    X, y = make_random_walk_sample(500)
    expected = build(combiner, **CONTEXT)[1].fit(X, y)
    wrapped = build(WRAPPERS[wrapper](combiner), **CONTEXT)[1].fit(X, y)
    assert_allclose(wrapped.decision_function(X), expected.decision_function(X), atol=1e-12)
    assert_allclose(wrapped.weights_, expected.weights_)
    assert combiner.horizon == 1


@pytest.mark.parametrize("wrapper", ["pipeline", "search", "pipeline in a search", "search in a pipeline"])
def test_a_wrapped_combiner_receives_the_positions_of_its_rows(wrapper):
    X, y = make_random_walk_sample(500)
    rows = np.sort(np.random.default_rng(0).integers(len(y), size=len(y)))
    sample = X.select_rows(rows), y[rows], rows
    wrapped = build(WRAPPERS[wrapper](CostAware()))[1].fit(*sample)
    assert_allclose(wrapped.weights_, CostAware().fit(*sample).weights_)
    assert not np.allclose(wrapped.weights_, CostAware().fit(*sample[:2]).weights_)


@pytest.mark.parametrize("combiner", [BestRule(), CostAware()], ids=repr)
def test_a_wrapped_combiner_trades_as_it_does_alone(combiner):
    bars = make_random_bars(900)
    options = {"rules": "sma(1:5,20:60:10)", "cost": "0.3%", "refit": 100}
    expected = marules.backtest(bars, combiner, **options).targets
    assert_array_equal(marules.backtest(bars, make_pipeline(combiner), **options).targets, expected)


@pytest.mark.parametrize(
    "search",
    [
        GridSearchCV(Ridge(), {"alpha": [1, 100]}, cv=KFold(3, shuffle=True)),
        RandomizedSearchCV(Ridge(), {"alpha": np.arange(1.0, 50)}, n_iter=2, cv=ShuffleSplit(2)),
        GridSearchCV(Pipeline([("step", Ridge())]), {"step": [ExtraTreeRegressor(max_depth=2, max_features=1)]}, cv=2),
    ],
    ids=["splitter", "sampler", "candidate"],
)
def test_the_seed_fixes_every_random_part_of_a_search(search):
    X, y = make_independent_signals(120, 6)
    first, second, reseeded = (
        build(search, seed=seed)[1].fit(X, y).model_.cv_results_["mean_test_score"] for seed in (1, 1, 2)
    )
    assert_array_equal(first, second)
    assert (first != reseeded).any()
    assert getattr(search.cv, "random_state", None) is None
