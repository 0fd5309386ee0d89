from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from marules.errors import MarulesError
from marules.validation import (
    DeflatedSharpe,
    deflated_sharpe,
    effective_trials,
    overfitting_probability,
    pesaran_timmermann,
)


def make_noise(bars, trials, seed=0):
    return np.random.default_rng(seed).normal(0, 0.01, (bars, trials))


def compute_sharpes(returns):
    return returns.mean(axis=0) / returns.std(axis=0, ddof=1)


def test_the_deflated_sharpe_ratio_matches_the_published_example():
    result = DeflatedSharpe.of(2.5 / 250**0.5, trials=100, variance=0.5 / 250, bars=1250, skew=-3, kurtosis=10)
    assert [result.threshold, result.probability] == pytest.approx([0.1132, 0.9004], abs=5e-5)


def test_a_table_is_deflated_by_its_own_moments_and_counts_idle_trials():
    returns = make_noise(500, 20) ** 3
    best = returns[:, compute_sharpes(returns).argmax()]
    moments = stats.skew(best), stats.kurtosis(best, fisher=False)
    expected = DeflatedSharpe.of(compute_sharpes(best), 21, compute_sharpes(returns).var(ddof=1), 500, *moments)
    result = deflated_sharpe(pd.DataFrame(returns).assign(idle=0.0))
    assert (result.probability, result.best) == (pytest.approx(expected.probability), compute_sharpes(returns).argmax())


def test_idle_trials_have_no_deflated_sharpe_ratio_and_no_overfitting():
    assert deflated_sharpe(np.zeros((20, 3))).to_dict()["probability"] is None
    assert overfitting_probability(np.zeros((20, 3))).to_dict()["probability"] is None


def test_the_probability_of_overfitting_matches_a_reference_implementation():
    returns, logits, losses = make_noise(240, 9), [], []
    for chosen in combinations(range(8), 4):
        is_in_sample = np.isin(np.arange(240) // 30, chosen)
        best, out_of_sample = compute_sharpes(returns[is_in_sample]).argmax(), compute_sharpes(returns[~is_in_sample])
        rank = stats.rankdata(out_of_sample)[best] / 10
        logits.append(np.log(rank / (1 - rank)))
        losses.append(out_of_sample[best] < 0)
    result = overfitting_probability(returns, parts=8)
    assert [result.probability, result.loss_probability] == pytest.approx(
        [np.mean(np.array(logits) <= 0), np.mean(losses)]
    )
    assert result.splits == 70


def test_a_real_edge_is_not_overfitting():
    assert overfitting_probability(make_noise(1000, 10) + np.eye(10)[3] * 0.004).probability == 0


@pytest.mark.parametrize(("bars", "distinct", "copies"), [(500, 1, 30), (500, 3, 10), (500, 40, 1), (100, 30, 5)])
def test_effective_trials_count_the_independent_series(bars, distinct, copies):
    table = np.column_stack([np.tile(make_noise(bars, distinct), copies), np.zeros(bars)])
    assert effective_trials(table) == pytest.approx(distinct, rel=0.05)


def test_pesaran_timmermann_follows_the_published_formula():
    calls = np.repeat([1, 1, -1, -1], [40, 20, 15, 25])
    returns = np.repeat([0.01, -0.01, 0.01, 0], [40, 20, 15, 25])
    up, rose, expected = 0.6, 0.55, 0.51
    expected_variance = (2 * rose - 1) ** 2 * up * (1 - up) + (2 * up - 1) ** 2 * rose * (1 - rose)
    expected_variance += 4 * up * rose * (1 - up) * (1 - rose) / 100
    statistic = (0.65 - expected) / np.sqrt((expected * (1 - expected) - expected_variance) / 100)
    expected_result = {
        "hit_rate": 0.65,
        "expected": expected,
        "statistic": statistic,
        "p_value": stats.norm.sf(statistic),
    }
    assert pesaran_timmermann(calls, returns).to_dict() == pytest.approx(expected_result)


def test_always_up_has_a_hit_rate_and_no_skill_to_test():
    result = pesaran_timmermann(np.ones(4), [1, 1, 1, -1]).to_dict()
    assert (result["hit_rate"], result["expected"], result["p_value"]) == (0.75, 0.75, None)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: overfitting_probability(make_noise(100, 3), parts=5), "parts is 5"),
        (lambda: overfitting_probability(make_noise(100, 1)), "at least 2 trials"),
        (lambda: pesaran_timmermann([1, 1], [0.1]), "one of each per bar"),
        (lambda: pesaran_timmermann(["up"], [0.1]), "must hold numbers"),
        (lambda: pesaran_timmermann([1, np.nan], [0.1, 0.1]), "bar 1 is missing"),
    ],
)
def test_invalid_input_raises_an_error_that_names_it(call, message):
    with pytest.raises(MarulesError, match=message):
        call()
