"""The classical combination of forecasts, in three forms that stay stable when many rules are nearly equal."""

import numpy as np
lazy from scipy import linalg
lazy from scipy.optimize import nnls

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.limits import check_memory
from marules._internal.parallel import load_scipy_blas
from marules._internal.parameter_checks import check_choice, check_number
from marules.combiners.base import Combiner, sum_weighted_signals
from marules.combiners.least_squares_kernels import solve_ridge
from marules.errors import OptionError
from marules.resampling import PanelRows
from marules.rules import SignalMatrix
from marules.trading.direction import compute_direction_labels

_PENALTY_PER_RULE = 100.0  # the prior that all rules together explain 1% of the labels' variance
_REFERENCE_ROW_COUNT = 1000  # the default window of one asset
_MAX_ITERATIVE_CONDITION = 1e4
_MAX_CHOLESKY_CONDITION = 1e12


class LeastSquares(Combiner):
    """Regress the label on the signals, without an intercept; the score is the prediction, clipped.

    `method` is "ridge", which adds `penalty`·Σw² (by default 100 times the number of rules); "min-norm", the exact
    fit with the least Σw²; or "non-negative", with weights that sum to 1.
    """

    is_vote = False

    def __init__(self, method: str = "ridge", penalty: float | None = None) -> None:
        self.method = method
        self.penalty = penalty

    def _check(self) -> None:
        check_choice("method", self.method, ("ridge", "min-norm", "non-negative"))
        if self.penalty is not None:
            check_number("penalty", self.penalty, 0, 1e15)
            if self.method != "ridge":
                raise OptionError(f"the method {self.method} has no penalty. Leave it out, or use the method ridge.")

    def _fit(self, signals: SignalMatrix, returns: FloatArray, rows: IndexArray) -> None:
        target = compute_direction_labels(returns).astype(np.float64)
        penalty = _compute_default_penalty(signals.rule_count, rows) if self.penalty is None else self.penalty
        max_eigenvalue = len(signals) * signals.rule_count  # no eigenvalue of SᵀS is above this
        if self.method == "non-negative":
            self.weights_ = _solve_on_simplex(signals, target)
        elif self.method == "min-norm" or penalty * _MAX_CHOLESKY_CONDITION < max_eigenvalue:
            self.weights_ = _solve_by_factorization(signals, target, 0.0)
        elif penalty * _MAX_ITERATIVE_CONDITION < max_eigenvalue:
            self.weights_ = _solve_by_factorization(signals, target, penalty)
        else:
            self.weights_ = _solve_by_conjugate_gradients(signals, target, penalty)

    def _score(self, signals: SignalMatrix) -> FloatArray:
        return sum_weighted_signals(signals, self.weights_)


def _compute_default_penalty(rule_count: int, rows: IndexArray) -> float:
    """Return the default ridge penalty. Pooled `rows` are correlated, so they keep one window's penalty per row."""
    window_count = max(len(rows) / _REFERENCE_ROW_COUNT, 1.0) if isinstance(rows, PanelRows) else 1.0
    return _PENALTY_PER_RULE * rule_count * window_count


def _solve_by_conjugate_gradients(signals: SignalMatrix, target: FloatArray, penalty: float) -> FloatArray:
    """Solve (SᵀS + `penalty`)·w = Sᵀ·`target`, with S = `signals` as switch points."""
    distinct, indices = signals.distinct_rows
    counts = np.bincount(indices).astype(np.float64)
    weights = np.zeros(signals.rule_count)
    if solve_ridge(distinct.offsets, distinct.edges, counts, float(penalty), signals.dot(target), weights):
        return weights
    return _solve_by_factorization(signals, target, penalty)


def _solve_by_factorization(signals: SignalMatrix, target: FloatArray, penalty: float) -> FloatArray:
    """Merge the equal rows of S = `signals`, then factor the smaller of SᵀS and SSᵀ."""
    distinct, indices = signals.distinct_rows
    row_count, rule_count = distinct.shape
    required_bytes = 12 * row_count * rule_count + 40 * min(row_count, rule_count) ** 2
    check_memory(required_bytes, f"least squares with so small a penalty on {rule_count:,} rules")
    root_counts = np.sqrt(np.bincount(indices))
    if rule_count < row_count:
        scaled: FloatArray = root_counts[:, None] * distinct.to_dense()
        return _solve_gram_system(scaled.T @ scaled, signals.dot(target), penalty)
    dense = distinct.to_dense().astype(np.float32)  # sums of ±1 are exact in single precision
    gram = (dense @ dense.T) * root_counts
    gram *= root_counts[:, None]
    return distinct.dot(root_counts * _solve_gram_system(gram, np.bincount(indices, target) / root_counts, penalty))


def _solve_gram_system(gram: FloatArray, right_side: FloatArray, penalty: float) -> FloatArray:
    """Return (G + `penalty`)⁻¹·b or, without a penalty, G⁺·b, for G = `gram` and b = `right_side`.

    With G = LLᵀ and L = QR of full rank, G⁺·b is Q·(RRᵀ)⁻¹·Qᵀb.
    """
    load_scipy_blas()
    if penalty:
        gram.flat[:: len(gram) + 1] += penalty
        cholesky = linalg.cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
        return linalg.cho_solve(cholesky, right_side, check_finite=False)
    factor, order, rank, status = linalg.lapack.dpstrf(gram.T, tol=1e-10 * gram.diagonal().max(), lower=True)
    if status < 0:  # 1 only reports a rank below the size
        raise linalg.LinAlgError(f"argument {-status} of LAPACK's dpstrf is invalid")
    q, r = linalg.qr(np.tril(factor[:, :rank])[np.argsort(order)], mode="economic", check_finite=False)
    return q @ linalg.solve_triangular(r, linalg.solve_triangular(r, right_side @ q), trans="T")


def _solve_on_simplex(signals: SignalMatrix, target: FloatArray) -> FloatArray:
    """Return the least-squares weights on the simplex, by an active-set method that adds the steepest rule.

    With weights that sum to 1, Sw − y = (S − y)·w, and the best w is the normalised u ≥ 0 that brings
    ((S − y)·u, Σu) nearest to (0, 1).
    """
    load_scipy_blas()
    weights = np.zeros(signals.rule_count)
    active_rules = np.argmax(signals.dot(target), keepdims=True)
    least_distance = np.inf
    nnls_target = np.append(np.zeros(len(target)), 1.0)
    while True:
        residuals = (signals.select_rules(active_rules).to_dense() - target[:, None]) / np.sqrt(len(target))
        solution, distance = nnls(
            np.vstack([residuals, np.ones(len(active_rules))]), nnls_target, maxiter=30 * len(active_rules)
        )
        weights[active_rules] = solution / solution.sum()
        gradient = signals.dot(signals.combine_rules(weights) - target) / len(target)
        if gradient.min() > gradient @ weights - 1e-10 or distance >= least_distance:
            return weights
        least_distance = distance
        active_rules = np.append(active_rules[solution > 0], np.argmax(gradient <= gradient.min() + 1e-13))
