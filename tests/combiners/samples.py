"""Signals and returns for the combiners' tests."""

from functools import cache

import numpy as np

from marules.combiners import Combiner
from marules.resampling import fit_splits
from marules.rules import SignalMatrix, signals
from tests.support import make_random_bars


def make_independent_signals(rows, rules, seed=0):
    """Independent signals, and returns that depend on the first three."""
    rng = np.random.default_rng(seed)
    X = rng.choice([-1, 1], (rows, rules))
    return X, 0.01 * (0.4 * X[:, 0] + 0.3 * X[:, 1] * X[:, 2] + rng.normal(size=rows))


def make_market_sample(bars, rules="paper"):
    """The rules' signals at each close but the last, and the returns that followed."""
    table = signals(bars, rules).iloc[:-1]
    return table, bars["close"].pct_change().shift(-1)[table.index].to_numpy()


@cache
def make_random_walk_sample(bars=900, seed=0):
    """The 704 rules on a trendless series."""
    table, returns = make_market_sample(make_random_bars(bars, seed, drift=0))
    return SignalMatrix.from_array(table), returns


def compute_signs(values):
    return np.where(values > 0, 1, -1)


def score_splits(model, X, y, splitter):
    """The rows that a splitter tests on, and their scores."""
    fits = list(
        fit_splits(model, X, y, splitter.split(X), evaluate=lambda fitted, rows: fitted.decision_function(rows))
    )
    return np.concatenate([fit.test for fit in fits]), np.concatenate([fit.output for fit in fits])


class Memory(Combiner):
    """Recalls the label of each pattern of signals that it was fitted on, and scores 0 on any other."""

    def _fit(self, signals, returns, rows):
        self.seen_ = dict(zip(map(bytes, np.ascontiguousarray(signals)), compute_signs(returns), strict=True))
        self.weights_ = np.ones(signals.rule_count)

    def _score(self, signals):
        return np.array([self.seen_.get(bytes(row), 0.0) for row in np.ascontiguousarray(signals)], float)
