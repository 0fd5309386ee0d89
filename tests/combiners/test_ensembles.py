"""Bagging, the forest and stacking."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from marules.combiners import AdaBoost, Bagging, Bayes, Forest, LeastSquares, Stacking, Tree
from marules.resampling import Bootstrap
from tests.combiners.samples import Memory, compute_signs, make_independent_signals, make_random_walk_sample


@pytest.mark.parametrize("horizon", [1, 3])
@pytest.mark.parametrize("base", [Tree(prune=0), Tree(4, 10, "returns", 0), Tree(), AdaBoost(rounds=5)], ids=str)
def test_bagging_is_the_vote_of_models_fitted_on_slices_and_its_error_is_that_of_those_left_out(base, horizon):
    X, y = make_random_walk_sample()
    rows = np.sort(np.random.default_rng(0).integers(1000, size=len(y)))
    base = clone(base).set_params(horizon=horizon) if isinstance(base, Tree) else base
    votes, out_of_bag_votes, has_vote = np.zeros(len(y)), np.zeros(len(y)), np.zeros(len(y), bool)
    for train, test in Bootstrap(9, 20, 4, horizon).split(X, groups=rows):
        predictions = np.sign(clone(base).fit(X.select_rows(train), y[train], rows[train]).decision_function(X))
        votes += predictions
        out_of_bag_votes[test] += predictions[test]
        has_vote[test] = True
    model = Bagging(base, 9, seed=4, horizon=horizon).fit(X, y, rows)
    assert_allclose(model.decision_function(X), votes / 9, atol=1e-15)
    assert model.oob_error_ == pytest.approx(
        np.mean(np.where(out_of_bag_votes == 0, 0.5, compute_signs(out_of_bag_votes) != compute_signs(y))[has_vote])
    )


def test_copies_of_a_drawn_row_are_never_out_of_bag():
    X, y = make_independent_signals(100, 40)
    rows = np.arange(100).repeat(3)
    assert Bagging(Memory(), 20, block=1).fit(X[rows], y[rows], rows).oob_error_ == 0.5


def test_a_forest_that_tries_every_rule_is_bagging():
    X, y = make_random_walk_sample()
    assert_array_equal(Forest(20, rules=1.0).fit(X, y).trees_, Bagging(models=20).fit(X, y).trees_)


@pytest.mark.parametrize(("rules", "share"), [(1, 1 / 16), (None, 4 / 16), (0.5, 8 / 16)])
def test_a_forest_meets_the_one_good_rule_as_often_as_its_sample_holds_it(rules, share):
    X, _ = make_independent_signals(60, 16)
    roots = Forest(1000, depth=1, rules=rules).fit(X, X[:, 9]).trees_["rule"][:, 0]
    assert np.mean(roots == 9) == pytest.approx(share, abs=0.04)


@pytest.mark.parametrize("kind", [Bagging, Forest])
def test_another_seed_gives_another_vote(kind):
    X, y = make_random_walk_sample()
    assert (kind(seed=1).fit(X, y).decision_function(X) != kind().fit(X, y).decision_function(X)).any()


@pytest.mark.parametrize("include_signals", [False, True])
def test_stacking_is_a_logistic_regression_on_scores_from_earlier_rows(include_signals):
    X, y = make_independent_signals(500, 9)
    bases = [Bayes(), LeastSquares(), Tree()]

    def score_bases(train, test):
        return np.column_stack([clone(base).fit(X[train], y[train]).decision_function(X[test]) for base in bases])

    scores = np.vstack([score_bases(slice(first), slice(first, first + 100)) for first in (100, 200, 300, 400)])
    scale = np.sqrt(np.mean(scores**2, axis=0))

    def make_features(scores, signals):  # the intercept is a column, so that it is penalised too
        return np.column_stack([np.ones(len(scores)), scores / scale, signals / 3 * include_signals])

    second = LogisticRegression(alpha=100, fit_intercept=False, tol=1e-10).fit(
        make_features(scores, X[100:]), compute_signs(y[100:])
    )
    expected = 2 * second.predict_proba(make_features(score_bases(slice(500), slice(500)), X))[:, 1] - 1
    assert_allclose(Stacking(bases, signals=include_signals).fit(X, y).decision_function(X), expected, atol=1e-5)


@pytest.mark.parametrize("copies", [1, 3])
def test_stacking_gives_no_weight_to_a_base_that_only_recalls_its_training_rows(copies):
    X, y = make_independent_signals(301, 40)
    rows = np.arange(301).repeat(copies)
    recall, skill = Stacking([Memory(), LeastSquares()]).fit(X[rows], y[rows], rows).coef_
    assert recall == 0
    assert skill > 0


def test_stacking_averages_its_bases_where_the_rows_are_too_few_to_split():
    X, y = make_independent_signals(5, 4)
    expected = np.tanh(Bayes().fit(X, y).decision_function(X) / 2)
    assert_allclose(Stacking(["bayes", "bayes"], horizon=9).fit(X, y).decision_function(X), expected)


@pytest.mark.parametrize("target", ["labels", "returns"])
def test_trees_grown_in_lockstep_equal_trees_grown_one_at_a_time(target):
    X, y = make_random_walk_sample()
    base = Tree(5, 15, target, prune=0)
    few, many = (Bagging(base, model_count).fit(X, y).trees_ for model_count in (3, 40))
    assert_array_equal(many[:3], few)
    train, _ = list(Bootstrap(40, 20).split(X))[-1]
    expected = clone(base).fit(X.select_rows(train), y[train]).trees_[0]
    assert_array_equal(many[-1][["rule", "child", "count"]], expected[["rule", "child", "count"]])
