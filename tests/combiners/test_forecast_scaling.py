import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import marules
from marules.combiners import Committee, LeastSquares
from marules.combiners.forecast_scaling import scale_forecasts
from tests.support import make_random_bars


def test_calibrated_scores_are_scaled_by_their_mean_magnitude_so_far():
    scores = np.array([0, 0.02, -0.02, 0, 0.08, 1.0])
    assert_allclose(scale_forecasts(LeastSquares(), scores), [0, 0.5, -0.5, 0, 0.999, 1], atol=1e-3)
    assert_array_equal(scale_forecasts(LeastSquares(), scores[:3]), scale_forecasts(LeastSquares(), scores)[:3])
    assert_array_equal(scale_forecasts(Committee(), scores), scores)


def test_a_pooled_regression_reaches_the_volatility_target_of_a_portfolio():
    prices = {name: make_random_bars(1500, seed) for seed, name in enumerate("ABC")}
    options = {"portfolio": "equal-risk", "portfolio_volatility": "10%", "futures": True, "sides": "long-short"}
    result = marules.backtest(prices, "least-squares", rules="sma(2:10:4,50:100:25)", **options)
    assert 0.08 < result.returns.loc["portfolio", "least-squares"].std() * np.sqrt(261) < 0.12
