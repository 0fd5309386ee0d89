import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from marules.errors import LimitError, OptionError
from marules.forecasting import ForecastModel
from marules.forecasting.kernel_spec import parse_kernel
from marules.gp import GaussianProcess

STEPS = np.array([1, 2, 30])
TIMES = np.arange(1, 121)


def make_returns(drift=0.0, noise=0.0, seed=0, count=120):
    rng = np.random.default_rng(seed)
    return rng.normal(drift, 0.01, count) + np.diff(rng.normal(0, noise, count + 1))


@pytest.mark.parametrize(
    "text", ["wiener", "white+wiener", "wiener+linear", "wiener+linear+white", "rbf+white", "wiener+rbf*periodic+white"]
)
@pytest.mark.parametrize(("drift", "noise"), [(0, 0), (0.004, 0), (0, 0.01), (0.004, 0.1)])
def test_a_forecast_is_the_dense_regression_of_log_price_on_time(text, drift, noise):
    returns = make_returns(drift, noise)
    fit = ForecastModel(text, 121).fit(returns, STEPS)[0]
    reference = GaussianProcess(fit.kernel, optimize=False).fit(TIMES, np.cumsum(returns))
    assert fit.log_likelihood == pytest.approx(reference.log_marginal_likelihood(), abs=1e-6)
    assert_allclose(returns @ fit.weights, reference.predict(120 + STEPS) - returns.sum(), atol=1e-8)
    assert_allclose(fit.deviations**2, reference.variance(120 + STEPS, noise=True), rtol=1e-6)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("drift", "noise"), [(0, 0), (0.004, 0), (0, 0.01), (0.004, 0.1)])
def test_the_random_walk_fit_is_as_likely_as_a_dense_search(drift, noise, seed):
    returns = make_returns(drift, noise, seed)
    dense = GaussianProcess(parse_kernel("wiener+linear+white").build_initial_kernel(returns)).fit(
        TIMES, np.cumsum(returns)
    )
    fast = ForecastModel("wiener+linear+white", 121).fit(returns, STEPS)[0]
    assert fast.log_likelihood > dense.log_marginal_likelihood() - 1e-4


def test_auto_finds_a_cycle_and_invents_none():
    cycle = np.diff(0.05 * np.sin(2 * np.pi * np.arange(121) / 17))
    best = ForecastModel("auto", 121).fit(make_returns() + cycle, STEPS)[0]
    assert best.kernel.operands[1].period == pytest.approx(17, rel=0.02)
    assert not any(
        "periodic" in ForecastModel("auto", 121).fit(make_returns(seed=seed), STEPS)[0].name for seed in range(3)
    )


def test_values_in_the_text_stay_fixed():
    kernel = ForecastModel(" RBF(length=1e+1) + white(amplitude = 0.02)", 121).fit(make_returns(), STEPS)[0].kernel
    assert (kernel.operands[0].length, kernel.operands[1].amplitude) == (10, 0.02)


def test_products_bind_before_sums_and_brackets_before_both():
    spec = parse_kernel("wiener + (linear + rq) * matern(nu=2.5)")
    assert [len(term) for term in spec.terms] == [1, 2]
    assert str(spec) == "wiener+(linear+rational-quadratic)*matern(nu=2.5)"


@pytest.mark.parametrize("text", ["wiener+linear+white", "auto", "rbf", "linear", "white(amplitude=0)"])
@pytest.mark.parametrize("log_return", [0.0, 0.01])
def test_prices_without_randomness_have_a_finite_forecast(text, log_return):
    fit = ForecastModel(text, 31).fit(np.full(30, log_return), STEPS)[0]
    assert np.isfinite([fit.log_likelihood, *fit.weights.ravel()]).all()
    assert (fit.deviations > 0).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("weiner", "Did you mean 'wiener'"),
        ("wiener+", "missing"),
        ("wiener**white", "missing"),
        ("", "missing"),
        ("(wiener", "brackets"),
        ("rbf(3)", "cannot parse"),
        ("rbf(size=3)", "parameter of rbf"),
        ("rbf(length=1,length=2)", "repeats a parameter"),
        ("rbf(length=nan)", "length of RBF is nan"),
        ("__import__('os').getcwd()", "brackets|cannot parse"),
        ("+".join(["rbf"] * 13), "at most 12"),
        ("(" * 200 + "rbf" + ")" * 200, "short text"),
        (None, "short text"),
    ],
)
def test_a_bad_kernel_is_refused(text, message):
    with pytest.raises(OptionError, match=message):
        ForecastModel(text, 100)


def test_a_dense_kernel_has_a_limit_on_its_window():
    with pytest.raises(LimitError, match="4,000"):
        ForecastModel("rbf+white", 5000)


TOKENS = ["wiener", "rbf", "white", "matern", "periodic", "length=", "nu=", "1e9", "0", "-1", *"+*()+*,= []\0é"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(TOKENS), max_size=8).map("".join))
def test_any_text_round_trips_or_is_refused(text):
    try:
        spec = parse_kernel(text)
    except OptionError:
        return
    assert parse_kernel(str(spec)) == spec
