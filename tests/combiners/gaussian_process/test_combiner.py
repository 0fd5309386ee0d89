import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

from marules import rules
from marules.combiners.gaussian_process import GP, lapack
from marules.combiners.gaussian_process.basis import MAX_BASIS_ROWS, select_basis
from marules.gp import RBF, GaussianProcess, Linear, White
from tests.support import make_bars, make_random_bars

EFFECTS = {
    "none": lambda X: 0.0,
    "linear": lambda X: 0.004 * X[:, 0],
    "interaction": lambda X: 0.01 * X[:, 0] * X[:, 1],
}


def make_sample(effect, count=200, rule_count=6, seed=0):
    """Signals that flip rarely, so that many rows are equal."""
    rng = np.random.default_rng(seed)
    X = np.cumprod(np.where(rng.random((count, rule_count)) < 0.5 / rule_count, -1, 1), axis=0)
    return X, EFFECTS[effect](X) + rng.normal(0, 0.01, count)


def make_choppy_sample(bar_count):
    """Return signals on prices whose moves mostly reverse, so that most rows are distinct, and the next returns."""
    shocks = np.random.default_rng(0).normal(0, 0.01, bar_count + 1)
    bars = make_bars(100 * np.exp(np.cumsum(shocks[1:] - 0.9 * shocks[:-1])))
    X = rules.signals(bars, "paper").to_numpy()[:-1]
    return X, bars["close"].pct_change().to_numpy()[-len(X) :]


def compute_reference_scores(process, X):
    return 2 * norm.cdf(process.predict(X) / np.sqrt(process.variance(X))) - 1


@pytest.mark.parametrize("effect", EFFECTS)
@pytest.mark.parametrize("rule_count", [2, 6, 64, 130])
def test_merged_rows_give_the_scores_and_likelihood_of_the_dense_process(effect, rule_count):
    X, y = make_sample(effect, rule_count=rule_count)
    new = np.vstack([X[::9], make_sample(effect, 20, rule_count, seed=1)[0]])
    model = GP().fit(X, y)
    reference = GaussianProcess(model.kernel_, optimize=False).fit(X, y)
    assert model.log_marginal_likelihood_ == pytest.approx(reference.log_marginal_likelihood(), abs=1e-6)
    assert_allclose(model.decision_function(new), compute_reference_scores(reference, new), atol=1e-8)


@pytest.mark.parametrize("effect", EFFECTS)
@pytest.mark.parametrize("seed", range(3))
def test_the_hyperparameters_are_as_likely_as_those_of_a_general_search(effect, seed):
    X, y = make_sample(effect, seed=seed)
    general = GaussianProcess(Linear(0.001) + RBF(2.0, 0.003) + White(0.01), restarts=2).fit(X, y)
    assert GP().fit(X, y).log_marginal_likelihood_ > general.log_marginal_likelihood() - 0.05


@pytest.mark.parametrize("seed", range(3))
def test_the_search_reaches_a_local_maximum_on_almost_noiseless_returns(seed):
    rng = np.random.default_rng(seed)
    X = np.cumprod(np.where(rng.random((400, 10)) < 0.1, -1, 1), axis=0)
    y = 0.3 * (np.tanh(3 * X[:, :5].mean(axis=1)) + 1) + rng.normal(0, 0.01, 400)
    model = GP().fit(X, y)
    refined = GaussianProcess(model.kernel_).fit(X, y)
    assert model.log_marginal_likelihood_ > refined.log_marginal_likelihood() - 0.25


def test_it_learns_an_interaction_and_gives_small_scores_on_noise():
    X, y = make_sample("interaction", 600)
    assert np.mean(GP().fit(X[:400], y[:400]).decision_function(X[400:]) * X[400:, 0] * X[400:, 1]) > 0.8
    signals = rules.signals(make_random_bars(900), "paper").to_numpy()
    noise = np.random.default_rng(0).normal(0, 0.01, (5, len(signals)))
    assert np.median([np.abs(GP().fit(signals, y).decision_function(signals)) for y in noise]) < 0.2


def test_weights_are_the_mean_slope_of_the_forecast():
    X, y = make_sample("linear")
    model = GP().fit(X, y + 0.01 * X[:, 1] * X[:, 2])
    reference = GaussianProcess(model.kernel_, optimize=False).fit(X, y + 0.01 * X[:, 1] * X[:, 2])
    slopes = [np.mean(reference.predict(X + step) - reference.predict(X - step)) / 2e-5 for step in 1e-5 * np.eye(6)]
    assert_allclose(model.weights_, slopes, atol=1e-9)


def test_copies_of_a_bar_in_a_resample_count_once():
    X, y = make_sample("linear")
    rows = np.repeat(np.arange(200), 3)
    assert_array_equal(GP().fit(X[rows], y[rows], rows).decision_function(X), GP().fit(X, y).decision_function(X))


def test_scores_do_not_depend_on_the_unit_of_the_returns():
    X, y = make_sample("linear")
    assert_allclose(GP().fit(X, 1000 * y).decision_function(X), GP().fit(X, y).decision_function(X), atol=1e-6)


@pytest.mark.parametrize("value", [0.0, 0.01, -1.0])
@pytest.mark.parametrize("count", [1, 2, 50])
def test_constant_returns_give_their_sign(value, count):
    X = make_sample("none", count)[0]
    assert (np.sign(GP().fit(X, np.full(count, value)).decision_function(X)) == np.sign(value)).all()


@pytest.mark.parametrize("bar_count", [480, 1050], ids=["exact-gradient", "estimated-gradient"])
def test_a_large_basis_gives_exact_scores_at_a_maximum_of_the_likelihood(bar_count):
    X, y = make_choppy_sample(bar_count)
    model = GP().fit(X, y)
    reference = GaussianProcess(model.kernel_, optimize=False).fit(X, y)
    assert model.log_marginal_likelihood_ == pytest.approx(reference.log_marginal_likelihood(), abs=1e-6)
    assert_allclose(model.decision_function(X[::25]), compute_reference_scores(reference, X[::25]), atol=1e-8)
    assert reference.fit(X, y, optimize=True).log_marginal_likelihood() < model.log_marginal_likelihood_ + 0.25


def test_only_a_later_window_starts_from_the_previous_fit_and_it_is_as_likely_as_a_fresh_one():
    X, y = make_choppy_sample(1300)
    windows = [np.arange(start, start + 1000) for start in (21, 42, 63, 0)]
    refits = list(GP().fit_each((X[rows], y[rows], rows) for rows in windows))
    fresh_fits = [GP().fit(X[rows], y[rows]) for rows in windows]
    for refit, fresh_fit in zip(refits, fresh_fits, strict=True):
        assert refit.log_marginal_likelihood_ > fresh_fit.log_marginal_likelihood_ - 0.25
    assert refits[-1].kernel_ == fresh_fits[-1].kernel_


def test_past_the_limit_on_distinct_rows_scores_stay_near_the_exact_ones():
    X = rules.signals(make_random_bars(3900), "paper").to_numpy()
    y = 0.005 * np.sign(X.mean(axis=1)) + np.random.default_rng(0).normal(0, 0.01, len(X))
    assert len(np.unique(np.packbits(X > 0, axis=1), axis=0)) > MAX_BASIS_ROWS
    model = GP().fit(X, y)
    reference = GaussianProcess(model.kernel_, optimize=False, inducing=100).fit(X, y)
    assert np.corrcoef(model.decision_function(X[::10]), compute_reference_scores(reference, X[::10]))[0, 1] > 0.99


@pytest.mark.parametrize("rule_count", [14, 130])
def test_past_the_limit_each_row_is_represented_by_its_nearest_basis_row(rule_count):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((4000, rule_count)) < rng.random((4000, 1)) ** 0.5, 1, -1)[:, ::-1]
    X[::2] = rng.choice([-1, 1], X[::2].shape)
    basis, indices = select_basis(rules.SignalMatrix.from_array(X))
    basis_bits = np.unpackbits(basis.bits.T.copy().view(np.uint8), axis=1, count=rule_count, bitorder="little")
    assert basis.row_count <= MAX_BASIS_ROWS
    assert_array_equal(indices, (X @ (2.0 * basis_bits - 1).T).argmax(axis=1))


def test_predictions_are_the_signs_of_the_scores():
    X, y = make_sample("interaction")
    model = GP().fit(X, y)
    assert_array_equal(model.predict(X), np.sign(model.decision_function(X)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_failed_factorisation_raises(dtype):
    with pytest.raises(np.linalg.LinAlgError, match="potrf failed with info = 2"):
        lapack.factorize_in_place(np.array([[1, 2], [2, 1]], dtype, order="F"))
    with pytest.raises(np.linalg.LinAlgError, match="trtrs failed with info = 2"):
        lapack.compute_inverse(np.array([[1, 0], [2, 0]], dtype, order="F"))


@pytest.mark.parametrize("size", [1, 96, 97, 250])
def test_the_inverse_by_blocks_is_numpys(size):
    factor = np.random.default_rng(size).normal(size=(size, 2 * size))
    matrix = factor @ factor.T
    inverse = lapack.compute_inverse(np.asfortranarray(np.linalg.cholesky(matrix)))
    assert_allclose(np.tril(inverse), np.tril(np.linalg.inv(matrix)), atol=1e-12)
