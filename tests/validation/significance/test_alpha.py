import numpy as np
import pytest
from arch import arch_model

from benchmarks.false_positives import simulate_noise
from marules.validation import judge, spa
from marules.validation.significance.alpha import forecast_variance
from tests.validation.samples import make_returns, record_trials


def test_the_alpha_test_is_spa_on_the_intercept_plus_residual_of_least_squares():
    hold, returns = make_returns(foresight=0.08)
    cash = np.linspace(0, 2e-4, 2000)
    regressors = np.column_stack([hold, hold / forecast_variance(hold)])
    coefficients = np.linalg.lstsq(np.column_stack([np.ones(2000), regressors]), returns.T)[0]
    expected = spa(returns.T - regressors @ coefficients[1:])
    verdict = judge(record_trials(hold + cash, returns + cash, cash=cash))
    assert 0.002 < expected.p_value < 0.9
    assert verdict.alpha_p_value == pytest.approx(expected.p_value, abs=0.002)
    assert verdict.alpha["alpha"] == pytest.approx(252 * coefficients[0, expected.best])


@pytest.mark.parametrize("is_asymmetric", [False, True])
def test_the_variance_forecast_agrees_with_arch(is_asymmetric):
    returns = simulate_noise(np.random.default_rng(0), 5000, 1, is_asymmetric)[:, 0]
    fit = arch_model(100 * returns, o=1).fit(disp="off")
    assert np.corrcoef(np.log(forecast_variance(returns)), np.log(fit.conditional_volatility))[0, 1] > 0.97


def test_an_uncorrelated_strategy_adds_to_a_benchmark_that_it_does_not_beat():
    hold, returns = np.random.default_rng(0).normal([[0.001], [0.0007]], 0.01, (2, 5000))
    verdict = judge(record_trials(hold, returns[None]))
    assert not verdict.beats_benchmark
    assert verdict.alpha_p_value < 0.01
    assert verdict.text.split(". ")[1].startswith("Adds to buy-and-hold")


def test_leverage_and_volatility_timing_have_no_alpha():
    hold = 0.002 + simulate_noise(np.random.default_rng(0), 5000, 1, is_asymmetric=True)[:, 0]
    verdict = judge(record_trials(hold, np.array([hold, 2 * hold, hold / forecast_variance(hold)])))
    assert (verdict.alpha_p_value, verdict.alpha) == (1, None)
