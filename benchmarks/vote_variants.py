"""Combiners that were tried against the equal vote in pooled training. None is part of the package."""

import numpy as np
from scipy.optimize import isotonic_regression

from marules.combiners import Combiner, CostAware

VOTE_LEVEL_COUNT = 5


class Ridge(Combiner):
    """Ridge regression of the label or the return, with a `penalty` per rule and row, toward zero or equal weights."""

    is_vote = False

    def __init__(self, penalty=0.1, target="returns", prior="equal"):
        self.penalty = penalty
        self.target = target
        self.prior = prior

    def _fit(self, signals, returns, rows):
        target = returns / returns.std() if self.target == "returns" else np.where(returns > 0, 1.0, -1.0)
        dense = signals.to_dense().astype(np.float32)
        gram = (dense.T @ dense).astype(np.float64)
        moments = signals.dot(target)
        prior = np.full(signals.rule_count, moments.sum() / gram.sum() if self.prior == "equal" else 0.0)
        penalty_matrix = self.penalty * dense.size * np.eye(signals.rule_count)
        self.weights_ = prior + np.linalg.solve(gram + penalty_matrix, moments - gram @ prior)

    def _score(self, signals):
        return signals.combine_rules(self.weights_)


class TurnoverWeights(Combiner):
    """A vote in which a rule's weight is its switch count to the power of −`exponent`."""

    def __init__(self, exponent=1.0):
        self.exponent = exponent

    def _fit(self, signals, returns, rows):
        self.weights_ = (signals.sum_at_switches(np.ones(len(returns))) + 1) ** -self.exponent


class PowerResponse(Combiner):
    """The equal vote, with its magnitude raised to `exponent`."""

    def __init__(self, exponent=1.0):
        self.exponent = exponent

    def _fit(self, signals, returns, rows):
        self.weights_ = np.ones(signals.rule_count)

    def _score(self, signals):
        votes = super()._score(signals)
        return np.sign(votes) * np.abs(votes) ** self.exponent


class MonotoneResponse(Combiner):
    """The equal vote, through a symmetric response curve fitted to the returns by isotonic regression."""

    def _fit(self, signals, returns, rows):
        self.weights_ = np.ones(signals.rule_count)
        votes = super()._score(signals)
        levels = np.rint(np.abs(votes) * (VOTE_LEVEL_COUNT - 1)).astype(int)
        counts = np.bincount(levels, minlength=VOTE_LEVEL_COUNT) + 1
        mean_returns = np.bincount(levels, returns * np.sign(votes), VOTE_LEVEL_COUNT) / counts
        curve = np.maximum(isotonic_regression(mean_returns, weights=counts).x, 0)
        self.curve_ = curve / (curve.max() or 1)

    def _score(self, signals):
        votes = super()._score(signals)
        return np.sign(votes) * np.interp(np.abs(votes), np.linspace(0, 1, VOTE_LEVEL_COUNT), self.curve_)


class VoteWithDrift(Combiner):
    """The equal vote plus a long bias: the intercept over the slope of the regression of the returns on the vote."""

    def _fit(self, signals, returns, rows):
        self.weights_ = np.ones(signals.rule_count)
        slope, intercept = np.polyfit(super()._score(signals), returns, 1)
        self.bias_ = np.clip(intercept / slope, 0, 1) if slope > 0 else 0.0

    def _score(self, signals):
        return (super()._score(signals) + self.bias_) / (1 + self.bias_)


# Maps each description to its combiner and its horizon in bars.
VARIANTS = {
    "the vote plus a fitted long bias": (VoteWithDrift(), 1),
    "ridge on 21-bar returns, toward equal weights": (Ridge(), 21),
    "weights by net return": (CostAware(), 1),
    "weights by net return, a quarter as strong": (CostAware(tilt=0.25), 1),
    "ridge on 21-bar returns, toward equal weights, a tenth of the penalty": (Ridge(0.01), 21),
    "ridge on returns, toward equal weights": (Ridge(), 1),
    "ridge on returns, toward equal weights, a tenth of the penalty": (Ridge(0.01), 1),
    "ridge on returns, toward zero": (Ridge(prior="zero"), 1),
    "ridge on labels, toward zero": (Ridge(target="labels", prior="zero"), 1),
    "weights by inverse turnover": (TurnoverWeights(), 1),
    "weights by inverse root turnover": (TurnoverWeights(0.5), 1),
    "a fitted monotone response curve": (MonotoneResponse(), 1),
    "the square root of the vote": (PowerResponse(0.5), 1),
    "the square of the vote": (PowerResponse(2.0), 1),
}
FINALISTS = list(VARIANTS)[:3]  # the best on futures/core, fixed before any of them ran on futures/more
