import numpy as np
import pytest

from marules import prices
from marules.forecasting import ForecastModel, evaluate_walk_forward
from marules.forecasting.windows import compute_log_returns
from marules.gp import GaussianProcess
from tests.support import get_shared_path, make_random_bars

DEFAULT = ForecastModel("wiener+linear+white", 1000)


def test_the_evaluation_equals_a_reference_loop():
    path, model = (
        np.log(make_random_bars(130, drift=0.003)["close"].to_numpy()),
        ForecastModel("wiener+linear+white", 40),
    )
    errors, coverage = [], []
    for bar in range(39, 127):
        window = path[bar - 39 : bar + 1]
        if (bar - 39) % 21 == 0:
            kernel = model.fit(np.diff(window), np.array([3]))[0].kernel
        process = GaussianProcess(kernel, optimize=False).fit(np.arange(1, 40), window[1:] - window[0])
        (low,), (high,) = process.interval([42], 0.8, noise=True)
        coverage.append(low <= path[bar + 3] - window[0] <= high)
        errors.append(path[bar + 3] - window[0] - process.predict([42])[0])
    result = evaluate_walk_forward(np.diff(path), model, 3).horizons[-1]
    assert (result.bars_ahead, result.forecast_count, result.coverage[80]) == (3, 88, pytest.approx(np.mean(coverage)))
    assert result.error == pytest.approx(np.sqrt(np.mean(np.square(errors))))
    assert result.no_change_error == pytest.approx(np.sqrt(np.mean((path[42:] - path[39:-3]) ** 2)))


def test_on_a_random_walk_each_interval_has_its_nominal_coverage():
    result = evaluate_walk_forward(compute_log_returns(make_random_bars(6000)["close"]), DEFAULT, 1).horizons[0]
    assert result.coverage == pytest.approx({50: 0.5, 80: 0.8, 95: 0.95}, abs=0.02)
    assert result.error > 0.998 * result.no_change_error


def test_a_smooth_kernel_has_a_larger_error_than_no_change():
    result = evaluate_walk_forward(
        compute_log_returns(make_random_bars(500)["close"]), ForecastModel("rbf+white", 100), 5
    ).horizons[-1]
    assert result.error > 1.1 * result.no_change_error


def test_a_real_drift_beats_no_change_and_a_random_walk_does_not():
    walks = [compute_log_returns(make_random_bars(1500, seed, drift=0.0)["close"]) for seed in range(5)]
    assert not any(evaluate_walk_forward(returns, DEFAULT, 5).horizons[-1].beats_no_change for returns in walks)
    assert evaluate_walk_forward(walks[0] + 0.003, DEFAULT, 5).horizons[-1].beats_no_change


def test_a_horizon_without_an_outcome_is_left_out():
    evaluation = evaluate_walk_forward(compute_log_returns(make_random_bars(30)["close"]), DEFAULT, 40)
    assert [result.bars_ahead for result in evaluation.horizons] == [1, 5]


@pytest.mark.parametrize("market", ["btcusd", "nya", "spy"])
def test_the_default_95_percent_interval_is_calibrated_on_real_markets(market):
    returns = compute_log_returns(prices.load(get_shared_path(f"markets/{market}.csv"))["close"])
    horizons = evaluate_walk_forward(returns, DEFAULT, 20).horizons
    assert 0.92 <= horizons[0].coverage[95] <= 0.98
    assert 0.92 <= horizons[-1].coverage[95] <= 0.98
