import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from marules.combiners import LeastSquares
from tests.combiners.samples import compute_signs, make_independent_signals, make_random_walk_sample

CASES = {
    "near-equal rules": lambda: make_random_walk_sample(600),
    "more rows than rules": lambda: make_independent_signals(300, 20),
    "more rules than rows": lambda: make_independent_signals(40, 90),
    "twin rules": lambda: (np.tile(make_independent_signals(200, 5)[0], 3), make_independent_signals(200, 5)[1]),
}


@pytest.fixture(params=CASES)
def case(request):
    X, y = CASES[request.param]()
    return np.asarray(X, float), y


@pytest.mark.parametrize("penalty", [None, 0.01, 1, 50])
def test_ridge_gives_scikit_learns_predictions(case, penalty):
    X, y = case
    reference = Ridge(penalty or 100 * X.shape[1], fit_intercept=False).fit(X, compute_signs(y))
    model = LeastSquares(penalty=penalty).fit(X, y)
    assert_allclose(model.weights_, reference.coef_, atol=1e-7)
    assert_allclose(model.decision_function(X), reference.predict(X).clip(-1, 1), atol=1e-7)


@pytest.mark.parametrize("model", [LeastSquares("min-norm"), LeastSquares(penalty=0)])
def test_minimum_norm_is_the_pseudo_inverse(case, model):
    X, y = case
    assert_allclose(model.fit(X, y).weights_, np.linalg.lstsq(X, compute_signs(y), rcond=1e-10)[0], atol=1e-7)


def test_non_negative_weights_sum_to_one_and_no_shift_of_weight_improves_them(case):
    X, y = case
    weights = LeastSquares("non-negative").fit(X, y).weights_
    slopes = X.T @ (X @ weights - compute_signs(y))
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    assert_allclose(slopes[weights > 0], slopes.min(), atol=1e-6)


def test_a_perfect_rule_takes_all_the_non_negative_weight():
    X, _ = make_independent_signals(100, 8)
    assert_allclose(LeastSquares("non-negative").fit(X, X[:, 3]).weights_, np.eye(8)[3], atol=1e-12)


def test_listing_every_rule_twice_leaves_the_default_scores_alone():
    X, y = make_independent_signals(200, 10)
    twice = np.tile(X, 2)
    assert_allclose(
        LeastSquares().fit(twice, y).decision_function(twice), LeastSquares().fit(X, y).decision_function(X)
    )
