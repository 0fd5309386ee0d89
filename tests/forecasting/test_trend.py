import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

from marules.errors import DataError, OptionError
from marules.forecasting import ForecastModel, trend_scores
from marules.gp import GaussianProcess
from tests.support import make_random_bars


def make_closes(count=700, seed=0, drift=0.002):
    return make_random_bars(count, seed, drift)["close"].to_numpy()


@pytest.mark.parametrize("cutoff", [100, 249, 250, 270, 500])
def test_later_prices_never_change_earlier_scores(cutoff):
    close = make_closes()
    changed = np.append(close[: cutoff + 1], close[cutoff + 1 :] * 3)
    for other in (changed, close[: cutoff + 1]):
        assert_array_equal(trend_scores(other, 300)[: cutoff + 1], trend_scores(close, 300)[: cutoff + 1])


@pytest.mark.parametrize(("window", "first"), [(1000, 249), (60, 59)])
def test_scores_start_once_there_is_enough_history(window, first):
    scores = trend_scores(make_closes(), window)
    assert np.isnan(scores[:first]).all()
    assert (np.abs(scores[first:]) <= 1).all()


def test_the_score_is_the_probability_that_the_latent_price_rises():
    close = make_closes() * np.exp(np.random.default_rng(1).normal(0, 0.01, 700))
    path = np.log(close)
    kernel = ForecastModel("wiener+linear+white", 200).fit(np.diff(path[21:221]), np.array([1]))[0].kernel
    process = GaussianProcess(kernel, optimize=False).fit(np.arange(1, 200), path[27:226] - path[26])
    change = np.array([-1, 1])
    mean, variance = change @ process.predict([199, 204]), change @ process.covariance([199, 204]) @ change
    score = trend_scores(close, window=200, refit=21, horizon=5)[225]
    assert score == pytest.approx(2 * norm.cdf(mean / np.sqrt(variance)) - 1, abs=1e-8)
    assert score > 0.1


def test_scores_follow_the_drift_whatever_the_unit_of_price():
    close = make_closes()
    assert np.nanmin(trend_scores(close)) > 0
    assert_allclose(trend_scores(1000 / close), -trend_scores(close), atol=1e-9)


def test_prices_without_randomness_score_zero_or_one():
    assert (trend_scores(np.full(300, 7.0))[249:] == 0).all()
    assert_allclose(trend_scores(1.01 ** np.arange(300))[249:], 1)
    assert trend_scores([]).shape == (0,)


def test_bad_input_is_refused():
    with pytest.raises(DataError, match="close 1 is -2"):
        trend_scores([1, -2, 3])
    with pytest.raises(OptionError, match="refit is 0"):
        trend_scores(make_closes(), refit=0)
