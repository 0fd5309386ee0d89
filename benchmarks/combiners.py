"""Walk-forward refits of the combiners against scikit-learn and LightGBM, at equal settings.

The job: from the closes of nya.csv, compute the 704 `paper` rules, then refit every 21 bars on the latest 1,000 rows
and score the next 21. Both sides run on one thread. marules is timed on all refits. A peer gets its signals from NumPy,
as single-precision floats (double for the ridge), and is timed on evenly spaced refits, at least 3 and as many as fit
in about 1.5 seconds; that time is scaled to all refits, and its signals are counted once.

Before any timing, both sides' signals must be equal, and so must their scores on one window: exactly for the tree, the
ridge and squared-loss boosting, and by correlation where resamples are random or splits are chosen differently.

AdaBoost stops once no rule beats chance, which on near-equal rules is early, so at each refit the peer gets as many
rounds as marules ran, and none where it ran none. A peer's stump may also invert a rule, so the scores differ.
A second pair of rows gives marules each rule's opposite too, which keeps it going for all 50 rounds.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from benchmarks.timing import find_data_path, make_argument_parser, measure_best_time, print_comparison
from marules import prices
from marules._internal.parallel import limit_threads
from marules.combiners import AdaBoost, Bagging, Forest, GradientBoosting, LeastSquares, Tree
from marules.resampling import WalkForward, fit_splits
from marules.rules import SignalMatrix, build_signal_matrix, grid

WARM_UP = 199
SECONDS_PER_PEER = 1.5
SPLITTER = WalkForward(window=1000, refit=21, min_rows=1000)
LIGHTGBM = {"n_jobs": 1, "verbose": -1, "force_row_wise": True, "enable_bundle": False}  # its fastest here


class Peer(NamedTuple):
    name: str
    make: Callable  # takes the rounds that AdaBoost ran, where it is AdaBoost's peer
    min_correlation: float | None = None  # the least correlation with our scores; 1 means equal


def compute_next_returns(close):
    return close[WARM_UP + 1 :] / close[WARM_UP:-1] - 1


def build_own_signals(close, opposites=False):
    signals = build_signal_matrix(close, grid("paper")).slice_rows(WARM_UP, len(close) - 1)
    return SignalMatrix.stack_columns([signals, SignalMatrix.from_array(-signals.to_dense())]) if opposites else signals


def build_numpy_signals(close):
    means = {n: pd.Series(close).rolling(n).mean().to_numpy() for n in (1, 2, 5, 10, *range(50, 201, 10))}
    columns, bars = [], np.arange(len(close))
    for rule in grid("paper"):
        fast, slow = (means[length] for length in rule.lengths)
        gap = (fast - slow) / slow
        decided = np.maximum.accumulate(np.where(np.abs(gap) > rule.band + 1e-10, bars, 0))
        columns.append(gap[decided] > 0)
    return np.where(np.column_stack(columns)[WARM_UP:-1], np.float32(1), np.float32(-1))


def run_walk_forward(model, close, opposites=False):
    """Return each refit's fitted model and scores."""
    signals = build_own_signals(close, opposites)
    splits = SPLITTER.split(signals)
    fits = fit_splits(
        model, signals, compute_next_returns(close), splits, evaluate=lambda m, X: (m, m.decision_function(X))
    )
    return [fit.output for fit in fits]


def fit_and_score_peer(model, X, y, test):
    if isinstance(model, Ridge):
        return model.fit(X.astype(float), np.where(y > 0, 1.0, -1.0)).predict(test).clip(-1, 1)
    if is_classifier(model):
        return 2 * model.fit(X, y > 0).predict_proba(test)[:, 1] - 1
    return np.tanh(model.fit(X, y).predict(test) / y.std())


def check_agreement(model, peer, X, y):
    own_scores, peer_result = model.fit(X, y).decision_function(X), fit_and_score_peer(peer.make(), X, y, X)
    if peer.min_correlation == 1:
        np.testing.assert_allclose(own_scores, peer_result, atol=1e-5)
    else:
        assert np.corrcoef(own_scores, peer_result)[0, 1] > peer.min_correlation, (
            peer.name,
            np.corrcoef(own_scores, peer_result)[0, 1],
        )


def measure_peer_time(peer, X, y, rounds):
    """Return the time of all refits, extrapolated from evenly spaced ones."""
    splits = list(SPLITTER.split(X))

    def measure_refit(index):
        train, test = splits[index]
        start_time = time.perf_counter()
        if rounds is None or rounds[index]:
            model = peer.make() if rounds is None else peer.make(rounds[index])
            fit_and_score_peer(model, X[train[0] : train[-1] + 1], y[train], X[test])
        return time.perf_counter() - start_time

    first_duration = measure_refit(0 if rounds is None else int(np.argmax(rounds)))
    count = int(np.clip(SECONDS_PER_PEER / first_duration, 3, len(splits)))
    return len(splits) * np.mean([measure_refit(int((k + 0.5) * len(splits) / count)) for k in range(count)])


def iterate_jobs():
    """Yield each job's title, its combiner and its groups of peers. A group is represented by its fastest peer."""
    tree = partial(DecisionTreeClassifier, criterion="entropy", max_depth=3, min_samples_leaf=50)
    bagging = partial(ensemble.BaggingClassifier, tree(), n_estimators=100, random_state=0)
    forest = partial(ensemble.RandomForestClassifier, 200, max_features=27, random_state=0, **tree.keywords)
    yield "tree, depth 3", Tree(prune=0), [[Peer("scikit-learn", tree, 1)]]
    yield "bagging, 100 trees", Bagging(block=1), [[Peer("scikit-learn", bagging, 0.6)]]
    yield "forest, 200 trees", Forest(block=1), [[Peer("scikit-learn", forest, 0.8)]]
    for loss, lightgbm, histogram, min_correlation in (
        ("logistic", LGBMClassifier, ensemble.HistGradientBoostingClassifier, 0.98),
        ("squared", LGBMRegressor, ensemble.HistGradientBoostingRegressor, 1),
    ):
        parameters = {"max_depth": 2, "learning_rate": 0.05}
        lightgbm = partial(lightgbm, n_estimators=100, num_leaves=4, min_child_samples=50, **parameters, **LIGHTGBM)
        histogram = partial(histogram, max_iter=100, min_samples_leaf=50, early_stopping=False, **parameters)
        peers = [
            Peer("LightGBM", lightgbm, min_correlation),
            Peer("scikit-learn, histogram", histogram, min_correlation),
        ]
        yield f"gradient boosting, {loss}, 100 trees", GradientBoosting(100, loss=loss, stop=0), [peers]
    for penalty in (70_400, 1):
        ridge = Peer("scikit-learn", partial(Ridge, penalty, fit_intercept=False), 1)
        yield f"ridge, penalty {penalty:,}", LeastSquares(penalty=penalty), [[ridge]]
    stumps = Peer("scikit-learn, stumps", lambda rounds: ensemble.AdaBoostClassifier(n_estimators=rounds))
    lightgbm = Peer("LightGBM, stumps", lambda rounds: LGBMClassifier(n_estimators=rounds, num_leaves=2, **LIGHTGBM))
    for title in ("AdaBoost", "AdaBoost with opposites"):
        yield title, AdaBoost(), [[stumps], [lightgbm]]


def main():
    path = find_data_path(make_argument_parser(__doc__).parse_args().data, "markets/nya.csv")
    if path is None:
        return
    close = prices.load(path)["close"].to_numpy()
    X, y = build_numpy_signals(close), compute_next_returns(close)
    np.testing.assert_array_equal(build_own_signals(close).to_dense(), X)
    for _, model, groups in iterate_jobs():
        for peer in (peer for peers in groups for peer in peers if peer.min_correlation):
            check_agreement(model, peer, X[:1000], y[:1000])
    signal_seconds = measure_best_time(lambda: build_numpy_signals(close), 3)
    for title, model, groups in iterate_jobs():
        run_job, rounds = partial(run_walk_forward, model, close, "opposites" in title), None
        fits = run_job()
        if isinstance(model, AdaBoost):
            rounds = [len(fitted.alphas_) for fitted, _ in fits]
            title += f", {np.mean(rounds):.1f} rounds on average"
        own_seconds = measure_best_time(
            run_job, 1 if isinstance(model, Bagging | Forest | GradientBoosting) else 3, warm_up=False
        )
        for peers in groups:
            peer_result, name = min(
                (signal_seconds + measure_peer_time(peer, X, y, rounds), peer.name) for peer in peers
            )
            print_comparison(f"{title}: {len(fits)} refits", own_seconds, name, peer_result)


if __name__ == "__main__":
    with limit_threads(1), threadpool_limits(1):
        main()
