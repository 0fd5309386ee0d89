import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk
lazy from statsmodels.datasets import co2

from marules.errors import DataError, LimitError, OptionError
from marules.gp import RBF, GaussianProcess, Linear, Matern, Periodic, RationalQuadratic, White, Wiener
from marules.gp.exact import ExactRegression
from marules.gp.sparse import SparseRegression

KERNEL_PAIRS = [
    (RBF(0.8, 1.5), 2.25 * sk.RBF(0.8)),
    (Linear(0.7), 0.49 * sk.DotProduct(0, "fixed")),
    (RationalQuadratic(0.9, 0.6, 1.5), 2.25 * sk.RationalQuadratic(0.9, 0.6)),
    *((Matern(1.3, nu, 1.5), 2.25 * sk.Matern(1.3, nu=nu)) for nu in (0.5, 0.8, 1.5, 2.5, 4.0, np.inf)),
    ((RBF(2.0) + Linear()) * Matern(3.0), (sk.RBF(2.0) + sk.DotProduct(0, "fixed")) * sk.Matern(3.0)),
]
CASES = [(*pair, dimensions) for pair in KERNEL_PAIRS for dimensions in (1, 3)]
CASES.append((Periodic(1.2, 2.5, 1.5), 2.25 * sk.ExpSineSquared(1.2, 2.5), 1))
KERNELS = [kernel for kernel, _ in KERNEL_PAIRS] + [Periodic(1.2, 2.5, 1.5), Wiener(0.6), RBF() * Periodic() * Wiener()]
KERNELS.append(RBF(bounds={"length": "fixed"}) + White(0.2) * Linear())


def make_observations(count=40, dimensions=1, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 6, (count, dimensions))
    return x, np.sin(x).sum(axis=1) + rng.normal(0, 0.2, count)


@pytest.mark.parametrize(("kernel", "reference_kernel", "dimensions"), CASES, ids=str)
def test_means_variances_and_likelihoods_match_scikit_learn(kernel, reference_kernel, dimensions):
    x, y = make_observations(dimensions=dimensions)
    new_x = make_observations(15, dimensions, seed=1)[0]
    process = GaussianProcess(kernel + White(0.3), optimize=False).fit(x, y)
    oracle = GaussianProcessRegressor(reference_kernel + sk.WhiteKernel(0.09), optimizer=None).fit(x, y)
    mean, covariance = oracle.predict(new_x, return_cov=True)
    assert process.log_marginal_likelihood() == pytest.approx(oracle.log_marginal_likelihood(), abs=1e-6)
    assert_allclose(process.predict(new_x), mean, atol=1e-6, rtol=0)
    assert_allclose(process.covariance(new_x, noise=True), covariance, atol=1e-6, rtol=0)
    assert_allclose(process.covariance(new_x), covariance - 0.09 * np.eye(15), atol=1e-6, rtol=0)
    assert_allclose(process.variance(new_x, noise=True), covariance.diagonal(), atol=1e-6, rtol=0)
    assert_allclose(process.variance(new_x), covariance.diagonal() - 0.09, atol=1e-6, rtol=0)


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize("inducing", [None, 9])
@pytest.mark.parametrize("count", [30, 31])
def test_gradients_match_finite_differences(kernel, inducing, count):
    x, y = make_observations(count, 2)
    regression = SparseRegression(x, y, x[:inducing]) if inducing else ExactRegression(x, y)
    kernel += White(0.3)
    logs = np.log(kernel.get_free_parameters())[:, 0]

    def compute_loss(log_values):
        return regression.compute_loss(kernel.replace_free_parameters(iter(np.exp(log_values))))[0]

    numeric = [(compute_loss(logs + step) - compute_loss(logs - step)) / 2e-5 for step in 1e-5 * np.eye(len(logs))]
    assert_allclose(regression.compute_loss(kernel)[1], numeric, rtol=1e-5, atol=1e-4)


def test_mauna_loa_has_the_known_likelihood():
    monthly = co2.load_pandas().data["co2"].resample("MS").mean().dropna()
    years = monthly.index.year + (monthly.index.month - 1) / 12
    kernel = 66**2 * RBF(67) + 2.4**2 * RBF(90) * Periodic(1.3, 1) + 0.66**2 * RationalQuadratic(1.2, 0.78)
    process = GaussianProcess(kernel + 0.18**2 * RBF(0.134) + White(0.19))
    process.fit(years, monthly - monthly.mean(), optimize=False)
    assert len(monthly) == 521
    assert process.log_marginal_likelihood() == pytest.approx(-117.02, abs=0.005)


def test_wiener_and_periodic_follow_their_formulas_in_two_dimensions():
    assert_allclose(Wiener(2)([[1, 3], [2, 2]]), [[12, 8], [8, 16]])
    assert Periodic(2, 4, 3)([[0, 0]], [[1, 2]])[0, 0] == pytest.approx(9 * np.exp(-2 * (0.5 + 1) / 4))


def test_a_wiener_posterior_is_a_brownian_bridge():
    process = GaussianProcess(Wiener(), optimize=False).fit([0, 4], [0, 2])
    assert_allclose(process.predict([1, 2, 9]), [0.5, 1, 2], atol=1e-8)
    assert_allclose(process.variance([1, 2, 9]), [0.75, 1, 5], atol=1e-8)


@pytest.mark.parametrize("optimize", [False, True])
def test_without_noise_the_posterior_passes_through_the_data(optimize):
    x = np.linspace(0, 6, 9)
    process = GaussianProcess(RBF(), optimize=optimize).fit(x, np.sin(x))
    assert_allclose(process.predict(x), np.sin(x), atol=1e-4)
    assert_allclose(process.sample(x, 3), np.tile(np.sin(x), (3, 1)), atol=1e-3)


def test_repeated_inputs_without_noise_predict_their_mean():
    process = GaussianProcess(RBF(10), optimize=False).fit([10, 10, 20], [0.4, 0.6, 1.0])
    assert_allclose(process.predict([10, 20]), [0.5, 1.0], atol=1e-5)


@pytest.mark.parametrize("kernel", [RBF(1e4), Linear(), Wiener(), Periodic(), White(0), Matern(nu=3.0)], ids=str)
@pytest.mark.parametrize("x", [np.zeros(12), np.repeat([1.0, 1 + 1e-13, 2.0], 4), np.arange(12) * 1e12, [3.0]])
@pytest.mark.parametrize("inducing", [None, 5])
def test_singular_matrices_still_give_finite_answers(kernel, x, inducing):
    process = GaussianProcess(kernel, inducing=inducing).fit(x, np.cos(np.arange(len(x))))
    outputs = process.predict(x), process.variance(x), process.sample(x), process.leave_one_out()
    assert np.isfinite(process.log_marginal_likelihood())
    assert all(np.isfinite(output).all() for output in outputs)


def test_samples_have_the_moments_of_the_prior_and_of_the_posterior():
    process, new_x = GaussianProcess(RBF() + White(0.5), optimize=False), [0.0, 0.5, 7.0]
    assert_allclose(np.cov(process.sample(new_x, 40_000).T), RBF()(new_x), atol=0.03)
    draws = process.fit(*make_observations()).sample(new_x, 40_000, noise=True, seed=1)
    assert_allclose(draws.mean(axis=0), process.predict(new_x), atol=0.02)
    assert_allclose(np.cov(draws.T), process.covariance(new_x, noise=True), atol=0.03)
    assert_allclose(draws, process.sample(new_x, 40_000, noise=True, seed=1))


def test_only_the_interval_for_a_new_observation_covers_new_observations():
    process = GaussianProcess(RBF() + White()).fit(*make_observations(300))
    x, y = make_observations(3000, seed=1)
    coverage = [np.mean((low < y) & (y < high)) for low, high in (process.interval(x, 0.8, n) for n in (True, False))]
    assert coverage[0] == pytest.approx(0.8, abs=0.04)
    assert coverage[1] < 0.3


@pytest.mark.parametrize("inducing", [None, 30])
def test_leave_one_out_equals_refitting_without_each_point(inducing):
    x, y = make_observations(25)
    kernel = RBF() + White(0.3)
    mean, variance = GaussianProcess(kernel, optimize=False, inducing=inducing).fit(x, y).leave_one_out()
    for index in range(len(y)):
        refitted = GaussianProcess(kernel, optimize=False).fit(np.delete(x, index, 0), np.delete(y, index))
        assert (mean[index], variance[index]) == pytest.approx(
            (refitted.predict(x[index])[0], refitted.variance(x[index], True)[0]), 1e-4
        )


@pytest.mark.parametrize("scale", [1, 300])
def test_a_fit_is_at_least_as_likely_as_that_of_scikit_learn(scale):
    x, y = make_observations(80, 2)
    oracle = GaussianProcessRegressor(1.0 * sk.RBF() + sk.WhiteKernel()).fit(x, y)
    kernel = GaussianProcess(RBF() + White()).fit(x, scale * y).log_marginal_likelihood()
    assert kernel + 80 * np.log(scale) > oracle.log_marginal_likelihood() - 1e-6


def test_a_fit_keeps_to_bounds_and_leaves_the_given_kernel_alone():
    kernel = RBF(0.1, 2.0, bounds={"length": (0.05, 0.3), "amplitude": "fixed"}) + White()
    process = GaussianProcess(kernel, restarts=2).fit(*make_observations())
    fitted = process.kernel_.operands[0]
    assert (fitted.length, fitted.amplitude) == (pytest.approx(0.3), 2.0)
    assert process.kernel.operands[0].length == 0.1


def test_restarts_escape_a_local_optimum_and_repeat_with_their_seed():
    x, y = make_observations(60)
    fits = [GaussianProcess(Periodic(period=1.0) + White(), restarts=count).fit(x, y) for count in (0, 8, 8)]
    assert fits[1].log_marginal_likelihood() > fits[0].log_marginal_likelihood() + 10
    assert fits[1].kernel_ == fits[2].kernel_


def test_inducing_points_bound_the_likelihood_and_approach_the_exact_posterior():
    x, y = make_observations(300)
    few, many, exact = (
        GaussianProcess(RBF() + White(0.2), optimize=False, inducing=m).fit(x, y) for m in (5, 30, None)
    )
    assert few.log_marginal_likelihood() < exact.log_marginal_likelihood() - 1
    assert many.log_marginal_likelihood() == pytest.approx(exact.log_marginal_likelihood(), abs=1e-3)
    assert_allclose(many.predict(x), exact.predict(x), atol=1e-5)
    assert_allclose(many.covariance(x[:9]), exact.covariance(x[:9]), atol=1e-6)


def test_many_points_are_fitted_approximately_in_little_memory():
    x, y = make_observations(30_000)
    tracemalloc.start()
    process = GaussianProcess(RBF() + White(0.2), optimize=False).fit(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6
    assert_allclose(process.predict([1, 2, 3]), np.sin([1, 2, 3]), atol=0.02)


def test_an_approximate_fit_learns_the_noise():
    process = GaussianProcess(RBF() + White(), inducing=20).fit(*make_observations(9000))
    assert process.kernel_.operands[1].amplitude == pytest.approx(0.2, rel=0.03)


def test_a_fitted_process_survives_pickling():
    process = GaussianProcess(RBF() * Periodic() + White()).fit(*make_observations())
    assert_allclose(pickle.loads(pickle.dumps(process)).predict([1, 2]), process.predict([1, 2]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: RBF(-1), OptionError, "length of RBF is -1"),
        (lambda: RBF([1, 2]), OptionError, "one number"),
        (lambda: Matern(nu=0), OptionError, "nu of Matern"),
        (lambda: -2 * RBF(), OptionError, "factor"),
        (lambda: RBF(bounds={"lenght": "fixed"}), OptionError, "Did you mean 'length'"),
        (lambda: RBF(bounds={"length": (2, 3)}), OptionError, "within its bounds"),
        (lambda: RBF(bounds={"length": 2}), OptionError, "low, high"),
        (lambda: RBF(bounds=(1, 2)), OptionError, "Write them as"),
        (lambda: GaussianProcess("rbf"), OptionError, "Build one"),
        (lambda: GaussianProcess(RBF(), restarts=-1), OptionError, "restarts is -1"),
        (lambda: GaussianProcess(RBF()).interval([1], 95), OptionError, "level is 95"),
        (lambda: GaussianProcess(RBF()).fit([1, 2], [1, np.nan]), DataError, "y holds nan at row 1"),
        (lambda: GaussianProcess(RBF()).fit([1, 2], [1]), DataError, "one y per point"),
        (lambda: GaussianProcess(RBF()).fit([], []), DataError, "a row per point"),
        (lambda: GaussianProcess(RBF()).fit(["a"], [1]), DataError, "numbers only"),
        (lambda: GaussianProcess(RBF()).fit([1], [1]).predict([[1, 2]]), DataError, "dimensions"),
        (lambda: GaussianProcess(Wiener()).fit([-1, 2], [1, 2]), DataError, "one is -1"),
        (lambda: GaussianProcess(RBF()).log_marginal_likelihood(), DataError, "Call fit first"),
        (lambda: GaussianProcess(RBF(), inducing=None).fit(*np.ones((2, 10**6))), LimitError, "1,000,000 points"),
    ],
)
def test_bad_input_is_refused_with_its_remedy(call, error, message):
    with pytest.raises(error, match=message):
        call()
