import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import LeaveOneOut, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.error_table import LeastSquares, simulate_case
from marules._internal.parallel import limit_threads
from marules.combiners import AdaBoost
from marules.errors import MarulesError
from marules.resampling import Bootstrap
from marules.rules import SignalMatrix
from marules.validation import estimate_error
from marules.validation.prediction_error.estimates import compute_e632plus, estimate_errors


def make_regression_data(rows=30, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    return X, X @ [1, -1] + rng.normal(size=rows)


def test_e632plus_matches_the_worked_value():
    assert compute_e632plus(0.1, 0.3, 0.5) == pytest.approx(0.254902, abs=5e-7)


def test_e632plus_is_e632_for_a_model_that_does_not_overfit():
    assert compute_e632plus(0.1, 0.3, 0.1) == pytest.approx(0.2264)
    assert compute_e632plus(0.3, 0.1, 0.5) == pytest.approx(0.1736)


@pytest.mark.parametrize(
    ("loss", "reference_loss"),
    [
        ("squared", lambda y, p: (y - p) ** 2),
        ("absolute", lambda y, p: abs(y - p)),
        ("sign", lambda y, p: y * p <= 0),
        ("label", lambda y, p: (y > 0) != (p > 0)),
        (lambda y, p: (y - p) ** 4, lambda y, p: (y - p) ** 4),
    ],
)
def test_each_estimate_follows_its_definition(loss, reference_loss):
    X, y = make_regression_data()
    fitted = LeastSquares().fit(X, y).predict(X)
    draws = [train for train, _ in Bootstrap(40, seed=3).split(X)]
    losses = np.array([reference_loss(y, LeastSquares().fit(X[train], y[train]).predict(X)) for train in draws], float)
    copies = np.array([np.bincount(train, minlength=30) for train in draws])
    apparent, e0, gamma = (
        reference_loss(y, fitted).mean(),
        losses[copies == 0].mean(),
        reference_loss(y[:, None], fitted).mean(),
    )

    result = estimate_error(LeastSquares(), X, y, loss=loss, resamples=40, seed=3)
    assert result.apparent == pytest.approx(apparent)
    assert result.bootstrap == pytest.approx(apparent + ((1 - copies) * losses).mean())
    assert result.e0 == pytest.approx(e0)
    assert result.e632 == pytest.approx(0.632 * e0 + 0.368 * apparent)
    assert result.no_information == pytest.approx(gamma)
    assert result.e632plus == pytest.approx(compute_e632plus(apparent, e0, gamma))


def test_leave_one_out_and_its_standard_error_match_scikit_learn():
    X, y = make_regression_data()
    losses = -cross_val_score(LinearRegression(), X, y, cv=LeaveOneOut(), scoring="neg_mean_squared_error")
    result = estimate_error(LinearRegression(), pd.DataFrame(X), pd.Series(y), folds="loo", resamples=0)
    assert result.cv == pytest.approx(losses.mean())
    assert result.standard_errors["cv"] == pytest.approx(losses.std(ddof=1) / np.sqrt(30))


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("regression, n 15", [1.165, 1.180, 1.126, 1.371, 1.185]),
        ("regression, n 100", [1.019, 1.021, 1.019, 1.041, 1.018]),
        ("classes, n 15, d 0", [0.500, 0.503, 0.460, 0.501, 0.452]),
        ("classes, n 15, d 1", [0.0064, 0.0067, 0.0062, 0.0104, 0.0078]),
    ],
)
def test_simulated_means_are_the_known_ones(case, expected):
    means, errors = simulate_case(case, trials=40 if "100" in case else 150, resamples=30)
    assert (np.abs(means[:5] - expected) <= 3 * errors[:5] + 1e-9).all()


def test_e632plus_is_unbiased_for_a_model_that_memorises_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 2)), rng.choice(["up", "down"], 200)
    result = estimate_error(KNeighborsClassifier(1), X, y, loss="zero-one", folds=StratifiedKFold(4), resamples=20)
    assert result.apparent == 0
    assert result.e632 < 0.36
    assert [result.e632plus, result.cv] == pytest.approx([0.5, 0.5], abs=0.08)


def test_training_rows_of_one_class_predict_that_class():
    X, y = np.arange(6.0)[:, None], np.array([1, 1, 1, 1, 1, -1])
    result = estimate_error(LogisticRegression(), X, y, loss="sign", folds="loo", resamples=20)
    assert result.cv >= 1 / 6
    assert 0 < result.e0 < 1


def test_a_horizon_removes_the_optimistic_bias_of_overlapping_labels():
    steps = np.random.default_rng(0).normal(size=609)
    X, y = np.arange(600.0)[:, None], np.sign(np.convolve(steps, np.ones(10), "valid"))
    leaky = estimate_error(KNeighborsClassifier(1), X, y, loss="sign", folds=None, resamples=20)
    purged = estimate_error(KNeighborsClassifier(1), X, y, loss="sign", folds=None, resamples=20, block=40, horizon=10)
    assert leaky.e0 < 0.25 < 0.4 < purged.e0


def test_a_combiner_gets_the_same_estimates_from_any_form_of_signals_on_any_threads():
    rng = np.random.default_rng(0)
    X, y = rng.choice([-1, 1], (200, 12)), rng.normal(size=200)
    settings = {"loss": "label", "resamples": 40, "block": 20, "rows": np.arange(500, 700)}
    with limit_threads(1):
        serial_result = estimate_error(AdaBoost(5), X, y, **settings)
    with limit_threads(3):
        assert estimate_error(AdaBoost(5), SignalMatrix.from_array(X), y, **settings) == serial_result


def test_quantiles_approximate_very_many_pairings():
    X, y = make_regression_data(4000)
    exact = estimate_error(LeastSquares(), X, y, folds=None, resamples=0)
    approximate = estimate_error(LeastSquares(), X, y, loss=lambda y, p: (y - p) ** 2, folds=None, resamples=0)
    assert approximate.no_information == pytest.approx(exact.no_information, rel=0.01)


def test_a_skipped_estimate_is_null_in_json():
    result = estimate_error(LeastSquares(), *make_regression_data(), folds=None, resamples=0).to_dict()
    assert json.loads(json.dumps(result, allow_nan=False))["apparent"] > 0
    assert [result[name] for name in ("cv", "bootstrap", "e0", "e632", "e632plus")] == [None] * 5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"loss": "sqared"}, "Did you mean 'squared'"),
        ({"loss": lambda y, p: 0.0}, "a value per row"),
        ({"folds": "all"}, "folds is 'all'"),
        ({"folds": 31}, "30 rows cannot make 31 folds"),
        ({"resamples": -1}, "resamples is -1"),
        ({"y": np.ones(29)}, "X has 30 rows"),
        ({"y": np.full(30, np.nan)}, "missing at row 0"),
        ({"y": np.full(30, "up")}, "zero-one"),
    ],
)
def test_invalid_input_raises_an_error_that_names_it(change, message):
    X, y = make_regression_data()
    with pytest.raises(MarulesError, match=message):
        estimate_error(LeastSquares(), X, **{"y": y, **change})


def test_models_that_share_resamples_get_the_estimates_that_each_gets_alone():
    rng = np.random.default_rng(0)
    X = rng.choice([-1, 1], (80, 6))
    y = rng.choice([-1.0, 1.0], 80)
    models = [AdaBoost(5), LinearRegression(), KNeighborsClassifier(3)]
    options = {"loss": "label", "folds": 4, "resamples": 20, "seed": 1, "block": 5, "horizon": 1, "rows": None}
    assert estimate_errors(models, X, y, **options) == [estimate_error(model, X, y, **options) for model in models]
