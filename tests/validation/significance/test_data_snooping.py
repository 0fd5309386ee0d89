import json

import numpy as np
import pandas as pd
import pytest
from arch.bootstrap import MCS, SPA, StepM
from scipy import stats

from marules._internal.parallel import limit_threads
from marules.errors import MarulesError
from marules.validation import confidence_set, reality_check, spa, stepm
from marules.validation.significance.accumulators import SpaAccumulator
from marules.validation.significance.bootstrap import StationaryBootstrap, compute_tail_probability


def make_excess_returns(bars, edges, seed=0):
    """Return correlated, autocorrelated series of unequal volatility, whose means are about `edges` standard errors."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(bars + 1, len(edges))) + rng.normal(size=(bars + 1, 1))
    noise = noise[1:] + 0.3 * noise[:-1]
    return (noise - noise.mean(axis=0) + np.array(edges) * 1.8 / bars**0.5) * rng.uniform(0.005, 0.02, len(edges))


def run_arch_test(test):
    test.compute()
    return test


@pytest.mark.parametrize(("bars", "block"), [(250, 1), (300, 15), (3000, 20)])
def test_p_values_agree_with_arch(bars, block):
    excess = make_excess_returns(bars, [1.7, 1, 0, -1, -1.2, -4])
    settings = {"block_size": block, "reps": 2000, "seed": 0}
    arch_result = run_arch_test(SPA(np.zeros(bars), -excess, **settings)).pvalues
    result = spa(excess, 10_000, block)
    assert [result.bounds[0], result.p_value, result.bounds[1]] == pytest.approx(arch_result.tolist(), abs=0.025)
    arch_result = run_arch_test(SPA(np.zeros(bars), -excess, studentize=False, **settings)).pvalues
    assert reality_check(excess, 10_000, block).p_value == pytest.approx(arch_result["upper"], abs=0.03)


def test_stepm_selects_what_arch_selects():
    excess = pd.DataFrame(make_excess_returns(600, [6, 0, 4, -3, 3.5, 1, 0.5]), columns=list("abcdefg"))
    arch_result = run_arch_test(StepM(np.zeros(600), -excess, block_size=8, reps=500, seed=0))
    assert stepm(excess, block=8).selected == arch_result.superior_models == ["a", "c", "e"]


@pytest.mark.parametrize("bars", [500, 3000])
def test_the_confidence_set_agrees_with_arch(bars):
    returns = pd.DataFrame(
        make_excess_returns(bars, [0, 2, 1.5, -4, 2.5, -3, 1, 2.2], seed=1), columns=list("abcdefgh")
    )
    arch_result = run_arch_test(MCS(-returns, 0.05, reps=3000, block_size=20, seed=0))
    result = confidence_set(returns, 10_000, 20)
    assert result.p_values.to_dict() == pytest.approx(arch_result.pvalues.Pvalue.to_dict(), abs=0.035)
    assert result.selected == arch_result.included


def test_the_confidence_set_includes_equal_trials_and_excludes_a_dominated_one():
    returns = make_excess_returns(300, [3, 0])
    result = confidence_set(np.column_stack([returns[:, 0], returns[:, 0], returns[:, 0] - 1e-4]))
    assert result.selected == [0, 1]
    assert result.p_values[:2].tolist() == [1, 1]


def test_the_spa_test_is_one_sided():
    returns = np.tile([0.02, 0.01, 0.03, -0.01, 0.02, 0.01, 0, 0.02], 5)
    assert spa(returns, 2000, block=2).p_value < 0.01
    assert spa(-returns, 2000, block=2).p_value > 0.5


def test_resamples_are_centred_on_the_mean_of_the_history():
    assert reality_check([0.05, -0.02, 0.02, -0.04], 50_000, block=1).p_value == pytest.approx(116 / 256, abs=0.007)


def test_a_trial_without_variance_is_counted_and_changes_nothing():
    excess = make_excess_returns(400, [2, 0])
    padded = spa(np.column_stack([excess, np.zeros(400), np.full(400, 0.1)]))
    assert (padded.p_value, padded.best, padded.trials) == (spa(excess).p_value, 0, 4)
    assert spa(np.zeros((50, 2))).p_value == 1


@pytest.mark.parametrize("losses", [1, 2, 3, 4])
def test_a_trial_that_is_nonzero_on_a_few_bars_does_not_hide_a_winner(losses):
    sparse = np.random.default_rng(0).normal(0, 1e-7, 1000)
    sparse[200 * np.arange(1, losses + 1)] = -0.01
    assert spa(np.column_stack([make_excess_returns(1000, [3.5]), sparse])).p_value < 0.02


@pytest.mark.parametrize(("bars", "block"), [(203, 1), (202, 10), (4001, 30)])
def test_each_resample_matches_a_reference_implementation(bars, block):
    bootstrap = StationaryBootstrap(bars, 5, block)
    aggregated = bootstrap.aggregate_series(make_excess_returns(bars, [1]).T)
    cells, distribution = bootstrap.cell_count, bootstrap.resample_means(aggregated)
    lags = np.abs(np.arange(cells)[:, None] - np.arange(cells))
    weights = (1 - bars / cells / block) ** np.minimum(lags, cells - lags)
    drawn = aggregated.cell_sums[0][bootstrap.paths]
    centred = drawn - drawn.mean(axis=1, keepdims=True)
    errors = np.sqrt(((centred @ weights) * centred).sum(axis=1)) / bars
    assert distribution.standard_error[0] * np.append(1, distribution.relative_errors[0]) == pytest.approx(
        errors, rel=2e-3
    )
    assert distribution.mean_shifts[0] == pytest.approx(drawn[1:].sum(axis=1) / bars, abs=1e-8)


def test_blocks_have_the_mean_length_requested_and_sample_bars_uniformly():
    paths = StationaryBootstrap(200, 2000, 10).paths[1:].astype(int)
    assert np.mean(np.diff(paths) % 200 != 1) == pytest.approx(0.1, abs=0.003)
    assert np.bincount(paths.ravel()) == pytest.approx(2000, rel=0.1)


def test_retaining_few_trials_never_lowers_a_p_value_and_leaves_the_best_exact():
    bootstrap = StationaryBootstrap(300)
    excess = make_excess_returns(300, np.linspace(-2, 4, 60)).T
    exact, bounded = SpaAccumulator(bootstrap), SpaAccumulator(bootstrap, retained_count=5)
    for first in range(0, 60, 7):
        for accumulator in (exact, bounded):
            accumulator.add_batch(bootstrap.resample_means(bootstrap.aggregate_series(excess[first : first + 7])))
    assert (bounded.compute_p_values() >= exact.compute_p_values()).all()
    assert np.sort(bounded.compute_p_values())[:5].tolist() == np.sort(exact.compute_p_values())[:5].tolist()


def test_the_tail_beyond_the_resamples_is_students():
    assert compute_tail_probability(5, 250) == pytest.approx(stats.t.sf(5 * (1 - 2 / 250) ** 0.5, 250), rel=0.02)


@pytest.mark.parametrize("test", [spa, reality_check, stepm, confidence_set])
def test_results_are_strict_json_and_the_same_on_any_threads(test):
    excess = make_excess_returns(100, np.zeros(300))
    with limit_threads(1):
        serial_json = json.dumps(test(excess, 100).to_dict(), allow_nan=False)
    with limit_threads(3):
        assert json.dumps(test(excess, 100).to_dict()) == serial_json


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: spa(pd.DataFrame({"a": [1, np.nan, 2]})), "row 1, column 'a' is nan"),
        (lambda: spa(pd.DataFrame({"day": ["Mon", "Tue", "Wed"]})), "must hold numbers"),
        (lambda: spa([1.0, 2.0]), "at least 3 bars"),
        (lambda: spa(np.ones(10), block=11), "block is 11"),
        (lambda: spa(np.ones(10), resamples=0), "resamples is 0"),
        (lambda: stepm(np.ones(10), level=5), "level is 5"),
    ],
)
def test_invalid_input_raises_an_error_that_names_it(call, message):
    with pytest.raises(MarulesError, match=message):
        call()
