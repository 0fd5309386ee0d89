"""The default `compare` on the sample, against the same study built from scikit-learn, arch, vectorbt and quantstats.

Both sides start from the prices and end with a report, with their libraries imported and compiled. marules runs
`marules.compare(prices).save()`. The baseline sweeps the rules with vectorbt; fits ten combiners with scikit-learn, at
the same sizes, for each refit, resample and fold; runs arch's SPA against buy-and-hold and against cash; and writes one
quantstats report. It has no `adaboost-sequential`, `best-rule`, `cost-aware` or alpha test, which only saves it time.

The baseline's time is extrapolated. Each combiner is timed on 2 of its 275 fits, and that time is scaled to all fits
and divided by the core count, as if they ran perfectly in parallel. The SPA is timed on 1 and on 21 resamples, and
extended linearly to 1,000.
"""

import logging
import os
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import quantstats
from arch.bootstrap import SPA
from sklearn import ensemble, gaussian_process, linear_model, tree
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, WhiteKernel
from threadpoolctl import threadpool_limits

import marules
from benchmarks.peers.sweep import WARM_UP, compute_positions, find_crossings
from benchmarks.timing import (
    call_isolated_peer,
    format_duration,
    make_argument_parser,
    measure_best_time,
    print_comparison,
)
from marules.rules import grid

WINDOW = 1000
REFIT = 21
MIN_TRAINING_ROWS = 250
ERROR_ESTIMATE_FITS = 56
TIMED_FITS = 2
RESAMPLE_COUNT = 1000
TIMED_RESAMPLES = 21

measure_once = partial(measure_best_time, repeats=1, warm_up=False)


def make_estimators():
    """Return the scikit-learn counterpart of each fitted combiner, by name."""
    tree_limits = {"max_depth": 3, "min_samples_leaf": 0.05}
    single_tree = tree.DecisionTreeClassifier(criterion="entropy", **tree_limits)
    ridge = linear_model.RidgeClassifier(70_400)
    adaboost = ensemble.AdaBoostClassifier(n_estimators=3)  # marules stops after about as many rounds
    kernel = ConstantKernel() * DotProduct(0, "fixed") + ConstantKernel() * RBF(30) + WhiteKernel()
    return {
        "adaboost": adaboost,
        "least-squares": ridge,
        "tree": single_tree,
        "bagging": ensemble.BaggingClassifier(single_tree, n_estimators=100),
        "forest": ensemble.RandomForestClassifier(200, criterion="entropy", **tree_limits),
        "gradient-boosting": ensemble.HistGradientBoostingClassifier(
            max_iter=200, max_depth=2, learning_rate=0.05, min_samples_leaf=50, early_stopping=True, n_iter_no_change=20
        ),
        "stacking": ensemble.StackingClassifier(
            [("adaboost", adaboost), ("ridge", ridge), ("tree", single_tree)], cv=4
        ),
        "gp": gaussian_process.GaussianProcessRegressor(kernel, normalize_y=True),
    }


def predict_committee(train_signals, train_returns, test_signals):
    return test_signals.mean(axis=1)


def predict_bayes(train_signals, train_returns, test_signals):
    return test_signals @ ((train_signals > 0) == (train_returns[:, None] > 0)).sum(axis=0)


def predict_with_estimator(estimator, train_signals, train_returns, test_signals):
    is_regressor = isinstance(estimator, gaussian_process.GaussianProcessRegressor)
    return estimator.fit(train_signals, train_returns if is_regressor else train_returns > 0).predict(test_signals)


def estimate_fitting_times(signals, returns):
    """Return the seconds that all fits of each combiner take on one core, by name."""
    predictors = {"committee": predict_committee, "bayes": predict_bayes}
    predictors |= {name: partial(predict_with_estimator, estimator) for name, estimator in make_estimators().items()}
    fit_count = len(range(MIN_TRAINING_ROWS, len(returns), REFIT)) + ERROR_ESTIMATE_FITS
    durations = dict.fromkeys(predictors, 0.0)
    for end in np.linspace(WINDOW, len(returns) - REFIT, TIMED_FITS).astype(int):
        train = slice(end - WINDOW, end)
        for name, predict in predictors.items():
            duration = measure_once(partial(predict, signals[train], returns[train], signals[end : end + REFIT]))
            durations[name] += duration * fit_count / TIMED_FITS
    return durations


def estimate_spa_time(rule_returns, benchmark_returns):
    """Return the seconds that one SPA test of `rule_returns` against `benchmark_returns` takes in arch."""
    scaled_returns = rule_returns * (benchmark_returns.std() / rule_returns.std(axis=0))

    def run_spa(resample_count):
        SPA(-benchmark_returns, -scaled_returns, block_size=20, reps=resample_count, seed=0).compute()

    first_duration = measure_once(partial(run_spa, 1))
    duration_per_resample = (measure_once(partial(run_spa, TIMED_RESAMPLES)) - first_duration) / (TIMED_RESAMPLES - 1)
    return first_duration + max(duration_per_resample, 0) * (RESAMPLE_COUNT - 1)


def estimate_baseline_times(close, output_directory):
    """Return the seconds of each step of the baseline on the prices `close`, or None if vectorbt is absent."""
    rules = [(*rule.lengths, rule.band) for rule in grid("paper")]
    arguments = (close.index.to_numpy(), close.to_numpy(), rules)
    sweep_result = call_isolated_peer("benchmarks.peers.study:measure_rule_returns", *arguments)
    if not sweep_result:
        return None
    rule_returns, sweep_seconds = sweep_result
    benchmark_returns = close.iloc[WARM_UP:].pct_change().iloc[1:]
    signals = (2 * compute_positions(*find_crossings(close, rules)).T[:-1] - 1).astype(np.float32)
    with threadpool_limits(1):
        fitting_times = estimate_fitting_times(signals, benchmark_returns.to_numpy())
    first_rule_returns = pd.Series(rule_returns[:, 0], benchmark_returns.index)
    report_path = str(output_directory / "quantstats.html")
    write_report = partial(quantstats.reports.html, first_rule_returns, benchmark_returns, output=report_path)
    return {name: seconds / os.process_cpu_count() for name, seconds in fitting_times.items()} | {
        "sweep": sweep_seconds,
        "SPA": 2 * estimate_spa_time(rule_returns, benchmark_returns.to_numpy()),
        "report": measure_best_time(write_report, 1),
    }


def main():
    make_argument_parser(__doc__).parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)  # quantstats requests fonts that may be absent
    prices = marules.load()
    with tempfile.TemporaryDirectory() as directory:
        own_seconds = measure_best_time(lambda: marules.compare(prices).save(Path(directory) / "run"), 2)
        baseline_times = estimate_baseline_times(pd.Series(prices["close"].to_numpy(), prices.index), Path(directory))
    if baseline_times:
        job = "default `compare` with its report"
        print_comparison(job, own_seconds, "the four libraries", sum(baseline_times.values()))
        steps = ", ".join(f"{name} {format_duration(seconds)}" for name, seconds in baseline_times.items())
        print(f"The baseline's steps: {steps}")


if __name__ == "__main__":
    main()
