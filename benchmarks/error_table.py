"""The error estimates beside the true error, in simulations where that is known.

The model is least squares without an intercept; cross-validation leaves one row out, and the bootstrap draws 200
resamples. Regression: y = x1 − x2 + noise, all standard normal, under the squared loss. Classification: x1 and x2 have
unit variance and correlation 0.7071, and the class ±1 shifts them by (∓d, ±d), under the sign loss. The true error of
each fit is computed exactly. `python -m benchmarks.error_table [TRIALS]` prints means with their standard errors.
"""

import math
import sys
from statistics import NormalDist

import numpy as np

from marules._internal.parallel import limit_threads
from marules.validation import estimate_error

COLUMNS = ("cv", "bootstrap", "e0", "e632", "e632plus")
CASES = {
    "regression, n 15": (15, None),
    "regression, n 100": (100, None),
    "classes, n 15, d 0": (15, 0.0),
    "classes, n 15, d 1": (15, 1.0),
}
MIXING = np.array([[1, 0.7071], [0, 0.7071]])


class LeastSquares:
    def fit(self, X, y):
        self.slopes = np.linalg.lstsq(X, y)[0]
        return self

    def fit_each(self, samples):
        return (LeastSquares().fit(sample.X, sample.y) for sample in samples)

    def predict(self, X):
        return X @ self.slopes


def run_trial(rng, row_count, shift, resamples):
    """Return the true error of one fit, and then each estimate of it."""
    X = rng.normal(size=(row_count, 2))
    if shift is None:
        y, loss = X @ [1, -1] + rng.normal(size=row_count), "squared"
        true = 1 + ((LeastSquares().fit(X, y).slopes - [1, -1]) ** 2).sum()
    else:
        y, loss = rng.choice([-1.0, 1.0], row_count), "sign"
        X = X @ MIXING + np.outer(y, [-shift, shift])
        slopes = LeastSquares().fit(X, y).slopes
        true = NormalDist().cdf(-(slopes @ [-shift, shift]) / np.linalg.norm(MIXING @ slopes))
    seed = int(rng.integers(2**31))
    result = estimate_error(LeastSquares(), X, y, loss=loss, folds="loo", resamples=resamples, seed=seed)
    return [true, *(getattr(result, name) for name in COLUMNS)]


def simulate_case(case, trials, resamples=200):
    """Return the means of the true error and the estimates, and their standard errors."""
    rng = np.random.default_rng(0)
    with limit_threads(1):
        results = np.array([run_trial(rng, *CASES[case], resamples) for _ in range(trials)])
    return results.mean(axis=0), results.std(axis=0, ddof=1) / math.sqrt(trials)


def main(trials=1000):
    print("| case | true |", " | ".join(COLUMNS), "|\n|---|" + "--:|" * (1 + len(COLUMNS)))
    for case in CASES:
        means, errors = simulate_case(case, trials)
        digits = 4 if means[0] < 0.1 else 3
        cells = (f"{mean:.{digits}f} ± {error:.{digits}f}" for mean, error in zip(means, errors, strict=True))
        print(f"| {case} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
