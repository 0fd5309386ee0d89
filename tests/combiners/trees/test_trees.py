import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from marules.combiners import GradientBoosting, Tree
from marules.combiners.inner_splits import split_forward, split_holdout
from tests.combiners.samples import compute_signs, make_independent_signals, make_random_walk_sample


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("depth", "leaf"), [(1, 1), (3, 50), (4, 0.04)])
def test_splits_by_information_gain_give_scikit_learns_probabilities(seed, depth, leaf):
    X, y = make_independent_signals(2000, 12, seed)
    reference = DecisionTreeClassifier(criterion="entropy", max_depth=depth, min_samples_leaf=leaf).fit(
        X, compute_signs(y)
    )
    model, fresh = Tree(depth, leaf, prune=0).fit(X, y), make_independent_signals(300, 12, 99)[0]
    assert_allclose(model.decision_function(fresh), 2 * reference.predict_proba(fresh)[:, 1] - 1, atol=1e-12)
    assert_allclose(model.weights_, reference.feature_importances_, atol=1e-9)


@pytest.mark.parametrize("choppy", [False, True])
@pytest.mark.parametrize(("depth", "leaf"), [(3, 20), (7, 5), (100, 1)])
def test_splits_by_variance_give_scikit_learns_predictions(choppy, depth, leaf):
    X, y = make_independent_signals(500, 12) if choppy else make_random_walk_sample(600)
    reference = (
        DecisionTreeRegressor(max_depth=depth, min_samples_leaf=leaf).fit(np.asarray(X), y).predict(np.asarray(X))
    )
    model = Tree(depth, leaf, "returns", prune=0).fit(X, y)
    assert_allclose(model.decision_function(X), np.tanh(reference / y.std()), atol=1e-9)


@pytest.mark.parametrize("scale", [1e-12, 1e9])
def test_the_unit_of_the_returns_changes_no_score(scale):
    X, y = make_independent_signals(300, 8)
    for model in (Tree(target="returns"), GradientBoosting(loss="squared")):
        assert_allclose(model.fit(X, y * scale).decision_function(X), model.fit(X, y).decision_function(X), atol=1e-9)


@pytest.mark.parametrize("row_count", [12, 300, 70_000])
@pytest.mark.parametrize(("target", "mean"), [("labels", 0), ("labels", 2), ("returns", 0), ("returns", -1000)])
def test_the_split_has_the_highest_gain_among_nearly_equal_rules(row_count, target, mean):
    rng = np.random.default_rng(row_count)
    X = rng.choice([-1, 1], (row_count, 1)) * np.where(rng.random((row_count, 60)) < 3 / row_count, -1, 1)
    y = mean + 0.5 * X[:, 0] + rng.normal(size=row_count)

    def compute_impurity(values):
        if target == "returns":
            return len(values) * values.var()
        counts = np.bincount(values > 0)
        return -np.sum(counts[counts > 0] * np.log(counts[counts > 0] / len(values)))

    impurities = [compute_impurity(y[signal > 0]) + compute_impurity(y[signal < 0]) for signal in X.T]
    root = Tree(1, 1, target, prune=0).fit(X, y).trees_[0, 0]
    assert impurities[root["rule"]] == pytest.approx(min(impurities), rel=1e-9 if mean >= 0 else 1e-6)


def test_a_tree_learns_an_exclusive_or_whose_first_split_gains_nothing():
    X = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]] * 5)
    assert_array_equal(Tree(prune=0).fit(X, X[:, 0] * X[:, 1]).decision_function(X), X[:, 0] * X[:, 1])


def test_the_first_of_equal_rules_is_chosen():
    X, y = make_independent_signals(300, 4)
    assert not Tree(target="returns", prune=0).fit(np.tile(X, 2), y).weights_[4:].any()


def test_pruning_keeps_a_split_that_lasts_and_cuts_one_that_fails_on_the_latest_rows():
    X = make_independent_signals(400, 3)[0][:, :2]
    y = X[:, 0] + 0.5 * X[:, 1] * np.where(np.arange(400) < 300, 1, -1)
    assert Tree(target="returns", prune=0).fit(X, y).weights_.all()
    assert_array_equal(Tree(target="returns").fit(X, y).weights_, [1, 0])


@pytest.mark.parametrize("seed", range(5))
def test_pruning_matches_a_plain_reference_that_never_sees_the_held_back_rows_while_growing(seed):
    X, y = make_independent_signals(800, 10, seed)
    grown = DecisionTreeRegressor(max_depth=5, min_samples_leaf=15).fit(X[:600], y[:600]).tree_

    def predict_pruned(node):
        alone = np.full(len(X), grown.value[node].item())
        if grown.children_left[node] < 0:
            return alone
        up = X[:, grown.feature[node]] > 0
        split = np.where(up, predict_pruned(grown.children_right[node]), predict_pruned(grown.children_left[node]))
        holdout_rows = grown.decision_path(X.astype(np.float32))[:, node].toarray().ravel() * (np.arange(800) >= 600)
        return split if holdout_rows @ (y - split) ** 2 < holdout_rows @ (y - alone) ** 2 else alone

    model = Tree(5, 15, "returns", prune=0.25).fit(X, y)
    assert_allclose(model.decision_function(X), np.tanh(predict_pruned(0) / y.std()), atol=1e-9)


def test_a_tree_prints_in_the_names_of_the_rules():
    X = pd.DataFrame({"sma(1,50)": [1, 1, 1, 1, -1, -1], "sma(2,90)": [1, 1, -1, -1, 1, 1]})
    assert Tree(leaf=2, prune=0).fit(X, [1, 1, 1, -1, -1, -1]).describe().splitlines() == [
        "all rows: 6 rows, 50.0% rose",
        "  sma(1,50) is +1: 4 rows, 75.0% rose",
        "    sma(2,90) is +1: 2 rows, 100.0% rose -> up",
        "    sma(2,90) is -1: 2 rows, 50.0% rose -> no call",
        "  sma(1,50) is -1: 2 rows, 0.0% rose -> down",
    ]


@pytest.mark.parametrize("choppy", [False, True])
def test_squared_boosting_gives_scikit_learns_predictions(choppy):
    X, y = make_independent_signals(500, 12) if choppy else make_random_walk_sample(500)
    reference = GradientBoostingRegressor(n_estimators=20, max_depth=3, min_samples_leaf=20, learning_rate=0.1)
    expected = reference.fit(np.asarray(X), y).predict(np.asarray(X))
    model = GradientBoosting(20, 3, 20, 0.1, "squared", stop=0).fit(X, y)
    assert_allclose(model.decision_function(X), np.tanh(expected / y.std()), atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_logistic_boosting_gives_scikit_learns_probabilities(seed):
    X, y = make_independent_signals(1000, 12, seed)
    reference = GradientBoostingClassifier(n_estimators=30, max_depth=2, min_samples_leaf=50, learning_rate=0.1)
    expected = 2 * reference.fit(X, compute_signs(y)).predict_proba(X)[:, 1] - 1
    assert_allclose(GradientBoosting(30, 2, 50, 0.1, stop=0).fit(X, y).decision_function(X), expected, atol=1e-9)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_early_stopping_takes_the_number_of_trees_that_did_best_on_the_latest_rows(loss):
    X, y = make_independent_signals(800, 12)
    settings = {"n_estimators": 40, "max_depth": 2, "min_samples_leaf": 40, "learning_rate": 0.3}
    if loss == "squared":
        stages = GradientBoostingRegressor(**settings).fit(X[:600], y[:600]).staged_predict(X[600:])
        losses = [np.sum((stage - y[600:]) ** 2) for stage in stages]
    else:
        stages = (
            GradientBoostingClassifier(**settings)
            .fit(X[:600], compute_signs(y[:600]))
            .staged_decision_function(X[600:])
        )
        losses = [np.logaddexp(0, -compute_signs(y[600:]) * stage.ravel()).sum() for stage in stages]
    best = int(np.argmin(losses)) + 1
    model = GradientBoosting(40, rate=0.3, loss=loss).fit(X, y)
    assert len(model.trees_) == best < 40
    on_all_rows = GradientBoosting(best, rate=0.3, loss=loss, stop=0).fit(X, y)
    assert_array_equal(model.decision_function(X), on_all_rows.decision_function(X))


def test_boosting_stays_finite_on_labels_that_it_fits_perfectly():
    X, _ = make_independent_signals(100, 4)
    assert_allclose(GradientBoosting(2000, rate=1, stop=0).fit(X, X[:, 0]).decision_function(X), X[:, 0])


@pytest.mark.parametrize("horizon", [1, 5])
@pytest.mark.parametrize("seed", range(5))
def test_inner_splits_run_forward_in_time_and_keep_copies_of_a_row_together(horizon, seed):
    rows = np.sort(np.random.default_rng(seed).integers(100, size=300))
    holdout_split = split_holdout(rows, 0.25, horizon)
    splits = split_forward(rows, 0.8, 4, horizon)
    assert len(splits) == 4
    for train, test in [*splits, holdout_split]:
        assert rows[train].max() + horizon <= rows[test].min()
        assert np.isin(rows, rows[test]).sum() == len(test)


def test_rows_too_few_to_split_are_all_grown_on():
    train, holdout_rows = split_holdout(np.array([3, 3, 4, 5]), 0.4, horizon=10)
    assert train.tolist() == [0, 1, 2, 3]
    assert not len(holdout_rows)
