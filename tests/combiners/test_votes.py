"""The combiners that weigh the rules' votes: committee, Bayes, both AdaBoosts and the best rule."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from marules.combiners import AdaBoost, AdaBoostSequential, Bayes, BestRule, Committee
from tests.combiners.samples import compute_signs, make_independent_signals, make_random_walk_sample

X = np.array([[1, 1, -1], [1, -1, -1], [-1, -1, 1], [1, -1, 1]])
Y = np.array([0.02, 0.01, -0.01, 0.0])


def run_reference_boosting(X, y, rounds, sequential=False):
    labels, weights, steps = compute_signs(y), np.full(len(y), 1 / len(y)), []
    for step in range(rounds):
        errors = weights @ (labels[:, None] != X)
        rule = step if sequential else np.flatnonzero(errors <= errors.min() + 1e-12)[0]
        if not sequential and errors[rule] >= 0.5 - 1e-12:
            break
        error = np.clip(errors[rule], 1e-10, 1 - 1e-10)
        alpha = np.log((1 - error) / error) / 2
        weights = weights * np.exp(-alpha * labels * X[:, rule])
        weights /= weights.sum()
        steps.append((rule, alpha))
    return [rule for rule, _ in steps], np.array([alpha for _, alpha in steps])


def test_the_committee_is_the_mean_signal():
    assert_allclose(Committee().fit(X, Y).decision_function(X), [1 / 3, -1 / 3, -1 / 3, 1 / 3])


def test_bayes_weighs_each_rule_by_its_correct_calls_and_a_zero_return_counts_as_down():
    model = Bayes().fit(X, Y)
    assert_array_equal(model.weights_, [3, 3, 0])
    assert_allclose(model.decision_function(X), [1, 0, -1, 0])


def test_a_tied_vote_keeps_the_previous_side():
    assert_array_equal(Bayes().fit(X, Y).predict(X), [1, 1, -1, -1])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("choppy", [False, True])
def test_adaboost_matches_a_plain_reference_round_by_round(seed, choppy):
    X, y = make_independent_signals(300, 60, seed) if choppy else make_random_walk_sample(seed=seed)
    dense = np.asarray(X)
    rules, alphas = run_reference_boosting(dense, y, 50)
    model = AdaBoost().fit(X, y)
    assert model.chosen_.tolist() == rules
    assert_allclose(model.alphas_, alphas, atol=1e-12)
    assert_allclose(model.decision_function(X), dense[:, rules] @ alphas / (alphas.sum() or 1), atol=1e-9)


@pytest.mark.parametrize("choppy", [False, True])
def test_sequential_adaboost_matches_a_plain_reference_round_by_round(choppy):
    X, y = make_independent_signals(300, 60) if choppy else make_random_walk_sample()
    dense = np.asarray(X)[:200]
    _, alphas = run_reference_boosting(dense, y[:200], dense.shape[1], sequential=True)
    model = AdaBoostSequential().fit(dense, y[:200])
    assert alphas.min() < 0
    assert_allclose(model.alphas_, alphas, atol=1e-10)
    assert_allclose(model.decision_function(X), np.asarray(X) @ alphas / np.abs(alphas).sum(), atol=1e-9)


def test_adaboost_scores_zero_when_no_rule_beats_chance():
    model = AdaBoost().fit(np.column_stack([-compute_signs(Y), -compute_signs(Y)]), Y)
    assert len(model.chosen_) == 0
    assert not model.decision_function(X[:, :2]).any()


@pytest.mark.parametrize("model", [AdaBoost(rounds=2000), AdaBoostSequential()])
def test_a_perfect_rule_leaves_boosting_finite(model):
    signals = np.column_stack([X, *[compute_signs(Y)] * 300])
    assert_array_equal(np.sign(model.fit(signals, Y).decision_function(signals)), compute_signs(Y))
    assert model.alphas_.max() == pytest.approx(np.log(1e10) / 2)


@pytest.mark.parametrize("sides", ["long", "long-short"])
@pytest.mark.parametrize("cost", [0, 0.001, 0.02])
def test_the_best_rule_earned_most_after_costs(sides, cost):
    X, y = make_random_walk_sample()
    positions = np.maximum(X.to_dense(), 0 if sides == "long" else -1)
    compute_net_returns = y @ positions - cost * np.abs(np.diff(positions, axis=0)).sum(axis=0)
    assert_array_equal(
        BestRule(cost, sides).fit(X, y).decision_function(X), X.to_dense()[:, compute_net_returns.argmax()]
    )


def test_the_best_rule_pays_for_no_switch_across_a_gap_in_time():
    signals, returns = np.array([[1, 1], [1, 1], [1, -1], [1, -1]]), [0.01, 0.01, -0.001, -0.001]
    assert BestRule(cost=0.01).fit(signals, returns).weights_.argmax() == 0
    assert BestRule(cost=0.01).fit(signals, returns, rows=[0, 1, 8, 9]).weights_.argmax() == 1
