"""Estimates the combiners' out-of-sample error rates."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.progress import ProgressCallback
from marules._internal.serialization import to_jsonable
from marules.combiners.walk_forward import map_model_groups
from marules.engine.training.label_errors import estimate_label_errors
from marules.engine.training.training_set import TrainingSet
from marules.engine.training.walk_forward import WalkForwardResult
from marules.results.schema import PredictionErrors
from marules.trading.direction import compute_direction_labels, compute_sides
lazy from marules.validation import ErrorEstimates

_ESTIMATOR_NAMES = ("apparent", "cv", "bootstrap", "e0", "e632", "e632plus")


class ErrorRate(NamedTuple):
    value: float
    standard_error: float


class CombinerErrors(NamedTuple):
    errors: PredictionErrors
    standard_errors: PredictionErrors


def estimate_combiner_errors(
    training_set: TrainingSet,
    models: Mapping[str, Any],
    walk_forward_results: Mapping[str, WalkForwardResult],
    progress: ProgressCallback,
) -> dict[str, CombinerErrors]:
    """Return every estimate of the error rate of each of `models`, on the latest training window."""
    last_row = training_set.last_row
    window_rows = training_set.get_window_rows(last_row)
    known_rows = np.flatnonzero(~np.isnan(training_set.returns))
    started_names: list[str] = []

    def estimate_group_errors(names: list[str]) -> dict[str, CombinerErrors]:
        progress("estimating errors", len(started_names), len(models))
        started_names.extend(names)
        group_estimates = estimate_window_errors(training_set, [models[name] for name in names], last_row)
        return {
            name: collect_errors(
                estimates,
                compute_walk_forward_error(training_set, walk_forward_results[name].scores, window_rows),
                compute_walk_forward_error(training_set, walk_forward_results[name].scores, known_rows),
            )
            for name, estimates in zip(names, group_estimates, strict=True)
        }

    return map_model_groups(estimate_group_errors, models)


def collect_errors(estimates: ErrorEstimates, window_error: ErrorRate, total_error: ErrorRate) -> CombinerErrors:
    """Return `estimates`, and the walk-forward errors on the latest window and on all rows, in their stored form."""
    serialized = cast(dict[str, Any], estimates.to_dict())
    errors = {name: serialized[name] for name in _ESTIMATOR_NAMES}
    standard_errors = serialized["standard_errors"]
    for name, error_rate in (("walk_forward", window_error), ("walk_forward_all", total_error)):
        errors[name], standard_errors[name] = error_rate
    return CombinerErrors(to_jsonable(errors), to_jsonable(standard_errors))


def estimate_window_errors(
    training_set: TrainingSet, models: Sequence[Any], decision_row: int, cv: bool = True, bootstrap: bool = True
) -> list[ErrorEstimates]:
    """Estimate the 0/1 loss of each of `models` on the window at `decision_row`, by `cv`, `bootstrap` or both."""
    study = training_set.study
    rows = training_set.get_window_rows(decision_row)
    signals, returns = training_set.signals.select_rows(rows), training_set.returns[rows]
    return estimate_label_errors(
        models, signals, returns, horizon=study.horizon, seed=study.seed, cv=cv, bootstrap=bootstrap
    )


def compute_walk_forward_error(training_set: TrainingSet, scores: FloatArray, rows: IndexArray) -> ErrorRate:
    """Return the error rate of `scores` on those of the training `rows` that have a score."""
    rows = rows[rows >= training_set.first_decision_row]
    if not len(rows):
        return ErrorRate(np.nan, np.nan)
    predictions = compute_sides(scores)[rows - training_set.first_decision_row]
    is_wrong = predictions != compute_direction_labels(training_set.returns[rows])
    independent_count = len(rows) / min(training_set.study.horizon, len(rows))
    return ErrorRate(is_wrong.mean(), is_wrong.std() / np.sqrt(independent_count))
