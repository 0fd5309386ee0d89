"""Gaussian processes beside scikit-learn's GaussianProcessRegressor.

Fits: 1,000 points of sin x + 0.5x + noise, the same kernel from the same start, no restarts. Both must agree at the
start, and marules must reach at least the same likelihood.

Walk-forward: the `gp` combiner on the NASDAQ sample and the 704 rules, 1,000 rows per fit, every 21 bars. marules runs
every refit. scikit-learn runs 4 of them, evenly spaced, and its time is extrapolated. It gets the same kernel and
bounds, on scaled returns. Given marules' hyperparameters it must give the same scores, and its own search must not
exceed marules' log likelihood by more than 0.05.

Large: 100,000 points through inducing points, in a separate process, whose peak memory is measured.
"""

import multiprocessing
import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy.stats import norm
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk
from threadpoolctl import threadpool_limits

from benchmarks.timing import format_duration, make_argument_parser, measure_best_time, print_comparison
from marules import prices, rules
from marules.combiners.gaussian_process import GP
from marules.gp import RBF, GaussianProcess, Linear, Matern, White
from marules.resampling import fit_splits

PEER_REFIT_COUNT = 4


def make_observations(count):
    rng = np.random.default_rng(0)
    x = rng.uniform(-5, 5, (count, 1))
    return x, np.sin(x[:, 0]) + 0.5 * x[:, 0] + rng.normal(0, 0.2, count)


def benchmark_fit(title, kernel, peer_kernel):
    x, y = make_observations(1000)
    process, peer = GaussianProcess(kernel), GaussianProcessRegressor(peer_kernel)
    fixed_peer = GaussianProcessRegressor(peer_kernel, optimizer=None).fit(x, y)
    np.testing.assert_allclose(process.fit(x, y, optimize=False).predict(x), fixed_peer.predict(x), atol=1e-6)
    times = [measure_best_time(lambda model=model: model.fit(x, y), 2, warm_up=False) for model in (process, peer)]
    assert process.log_marginal_likelihood() > peer.log_marginal_likelihood() - 1e-3
    print_comparison(f"GP fit, 1,000 points, {title}", times[0], "scikit-learn", times[1])


def benchmark_walk_forward():
    bars = prices.load("sample:nasdaq")
    frame = rules.signals(bars, "paper").iloc[:-1]
    y = bars["close"].pct_change().shift(-1)[frame.index].to_numpy()
    signals, X = rules.SignalMatrix.from_array(frame), frame.to_numpy(float)
    splits = [(np.arange(bar - 1000, bar), np.arange(bar, min(bar + 21, len(y)))) for bar in range(1000, len(y), 21)]

    def evaluate_fit(model, rows):
        return model.decision_function(rows), model.kernel_, model.log_marginal_likelihood_

    def fit_all_splits():
        with threadpool_limits(1):
            return list(fit_splits(GP(), signals, y, splits, evaluate=evaluate_fit))

    fits = fit_all_splits()
    peer_seconds = 0.0
    differences = []
    for index in np.linspace(0, len(splits) - 1, PEER_REFIT_COUNT).astype(int):
        train, test, (scores, kernel, likelihood) = fits[index]
        linear, smooth, noise = kernel.operands
        dot = sk.DotProduct(0, "fixed")
        fitted_kernel = linear.amplitude**2 * dot + smooth.amplitude**2 * sk.RBF(smooth.length)
        fixed_peer = GaussianProcessRegressor(fitted_kernel, alpha=noise.amplitude**2, optimizer=None).fit(
            X[train], y[train]
        )
        np.testing.assert_allclose(scores, 2 * norm.cdf(np.divide(*fixed_peer.predict(X[test], True))) - 1, atol=1e-6)

        scale = np.sqrt(np.mean(y[train] ** 2))
        root = np.sqrt(X.shape[1])
        start_time = time.perf_counter()
        peer = GaussianProcessRegressor(0.1 * dot + 0.1 * sk.RBF(1.0, (0.01, 100)) + sk.WhiteKernel())
        peer.fit(X[train] / root, y[train] / scale).predict(X[test] / root, return_std=True)
        peer_seconds += (time.perf_counter() - start_time) * len(splits) / PEER_REFIT_COUNT
        differences.append(likelihood - peer.log_marginal_likelihood() + len(train) * np.log(scale))
    assert min(differences) > -0.05, differences
    print_comparison(
        f"`gp` combiner, {len(splits)} refits of 1,000 × 704",
        measure_best_time(fit_all_splits, 2, warm_up=False),
        "scikit-learn",
        peer_seconds,
    )
    print(f"Log likelihood, marules minus scikit-learn: from {min(differences):z.3f} to {max(differences):.3f}.")


def measure_large_fit():
    x, y = make_observations(100_000)
    start_time = time.perf_counter()
    process = GaussianProcess(RBF() + Linear() + White()).fit(x, y)
    duration, grid = time.perf_counter() - start_time, np.linspace(-5, 5, 200)
    assert np.abs(process.predict(grid) - np.sin(grid) - 0.5 * grid).max() < 0.02
    return duration, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def main():
    make_argument_parser(__doc__).parse_args()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        duration, peak = pool.submit(measure_large_fit).result()  # first, since a child starts with its parent's peak
    print(f"100,000 points: {format_duration(duration)}, peak {peak / 1e6:,.0f} MB.")
    warnings.simplefilter("ignore", ConvergenceWarning)  # scikit-learn warns of each hyperparameter on its bound
    benchmark_fit("RBF + White", RBF() + White(), 1.0 * sk.RBF() + sk.WhiteKernel())
    line = 1.0 * sk.DotProduct(0, "fixed")
    benchmark_fit("Matern + Linear + White", Matern() + Linear() + White(), 1.0 * sk.Matern() + line + sk.WhiteKernel())
    benchmark_walk_forward()


if __name__ == "__main__":
    main()
