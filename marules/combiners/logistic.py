"""The penalized logistic regression of stacking."""

import numpy as np
lazy from scipy.optimize import minimize

from marules._internal.arrays import FloatArray, SignArray
from marules._internal.parallel import load_scipy_blas
from marules.rules import SignalMatrix

_MAX_NEWTON_ITERATIONS = 20
_NEWTON_TOLERANCE = 1e-6  # of a step; the error that remains after it is a small fraction of that
_MAX_STEP_FOR_OLD_HESSIAN = 0.05  # a smaller step changes the Hessian too little to slow the convergence


def fit_logistic_regression(
    scores: FloatArray, signals: SignalMatrix | None, labels: SignArray, penalty: float
) -> FloatArray:
    """Return the intercept, then a coefficient per row of `scores`, then one per rule, all under the ridge `penalty`.

    `signals` are divided by the square root of their count, so that together they have the weight of one score.
    """
    features = np.vstack([np.ones(len(labels)), scores])
    if labels.min() == labels.max():  # one class: its log odds by Laplace's rule of succession
        coefficients = np.zeros(len(features) + (0 if signals is None else signals.rule_count))
        coefficients[0] = labels[0] * np.log(len(labels) + 1)
        return coefficients
    if signals is None and (solution := _solve_by_newton(features, labels, penalty)) is not None:
        return solution
    return _solve_by_lbfgs(features, signals, labels, penalty)


def _solve_by_newton(features: FloatArray, labels: SignArray, penalty: float) -> FloatArray | None:
    """Return the coefficients of `features` (features x rows), or None if Newton's method does not converge."""
    coefficients = np.zeros(len(features))
    penalty_matrix = penalty * np.eye(len(features))
    hessian = features @ features.T / 4 + penalty_matrix
    expected_labels = np.zeros(len(labels))
    for _ in range(_MAX_NEWTON_ITERATIONS):
        gradient = features @ (expected_labels - labels) / 2 + penalty * coefficients
        step = np.linalg.solve(hessian, gradient)
        coefficients -= step
        step_size = np.abs(step).max()
        if step_size < _NEWTON_TOLERANCE:
            return coefficients
        expected_labels = np.tanh(coefficients @ features / 2)
        if step_size > _MAX_STEP_FOR_OLD_HESSIAN:
            hessian = (features * (1 - expected_labels**2)) @ features.T / 4 + penalty_matrix
    return None


def _solve_by_lbfgs(
    features: FloatArray, signals: SignalMatrix | None, labels: SignArray, penalty: float
) -> FloatArray:
    """Return the coefficients of `features` (features x rows), then those of `signals`."""
    feature_count = len(features)
    rule_count = 0 if signals is None else signals.rule_count
    signal_scale = 1 / np.sqrt(rule_count or 1)

    def compute_loss_and_gradient(coefficients: FloatArray) -> tuple[float, FloatArray]:
        log_odds = coefficients[:feature_count] @ features
        if signals is not None:
            log_odds += signal_scale * signals.combine_rules(coefficients[feature_count:])
        losses = np.logaddexp(0, -labels * log_odds)
        residuals = labels * np.expm1(-losses)
        gradient = np.append(features @ residuals, [] if signals is None else signal_scale * signals.dot(residuals))
        loss = losses.sum() + penalty * coefficients @ coefficients / 2
        return loss / len(labels), (gradient + penalty * coefficients) / len(labels)

    start = np.zeros(feature_count + rule_count)
    options = {"gtol": 1e-7, "ftol": 1e-14}
    load_scipy_blas()
    solution = minimize(compute_loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    return np.append(solution[:feature_count], signal_scale * solution[feature_count:])
