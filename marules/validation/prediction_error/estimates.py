"""Estimates of a model's out-of-sample error: cross-validation, the bootstrap, E0, E632 and .632+."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, tee
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.parameter_checks import check_integers
from marules._internal.progress import ProgressCallback, ignore_progress
from marules._internal.serialization import to_jsonable
from marules.errors import DataError, OptionError
from marules.resampling import Bootstrap, ModelGroup, PurgedKFold, Timeline, fit_splits
from marules.trading.direction import compute_direction_labels
from marules.validation.prediction_error.losses import Loss, LossFunction, resolve_loss
from marules.validation.schema import ErrorEstimatesDict


@dataclass(frozen=True)
class ErrorEstimates:
    """Mean losses; NaN where an estimate was skipped or no row was held out. `no_information` is γ of .632+."""

    apparent: float
    cv: float
    bootstrap: float
    e0: float
    e632: float
    e632plus: float
    no_information: float
    standard_errors: dict[str, float]

    def to_dict(self) -> ErrorEstimatesDict:
        return to_jsonable(self)


class _FitTask(NamedTuple):
    """The row indices that one fit trains on, that it predicts, and that are out of sample for it."""

    train: IndexArray
    predict: IndexArray
    out_of_sample: IndexArray


class _LossAccumulator:
    """The out-of-sample losses of each row, which may be held out any number of times."""

    def __init__(self, row_count: int) -> None:
        self._sums = np.zeros(row_count)
        self._counts = np.zeros(row_count)

    def add_losses(self, rows: IndexArray, losses: FloatArray) -> None:
        np.add.at(self._sums, rows, losses)
        np.add.at(self._counts, rows, 1.0)

    def compute_row_contributions(self) -> FloatArray:
        """Return a value per row whose mean is the pooled mean loss, and whose variance gives its standard error."""
        if not self._counts.any():
            return np.full(len(self._sums), math.nan)
        mean = self._sums.sum() / self._counts.sum()
        return mean + (self._sums - mean * self._counts) / self._counts.mean()


class _ModelLosses:
    """The losses of one model on each row: in sample, and summed over the resamples and the folds."""

    def __init__(self, compute_losses: Loss, y: np.ndarray, in_sample_predictions: np.ndarray) -> None:
        self.apparent = compute_losses(y, in_sample_predictions)
        self.no_information = compute_losses.compute_no_information_rate(y, in_sample_predictions)
        self.optimism = np.zeros(len(y))
        self.out_of_bag = _LossAccumulator(len(y))
        self.out_of_fold = _LossAccumulator(len(y))

    def compute_estimates(self, resample_count: int, block_ids: IndexArray) -> ErrorEstimates:
        """Return the estimates, with standard errors that are clustered by the blocks of time `block_ids`."""
        e0 = self.out_of_bag.compute_row_contributions()
        contributions = {
            "apparent": self.apparent,
            "cv": self.out_of_fold.compute_row_contributions(),
            "bootstrap": self.apparent + self.optimism / (resample_count or math.nan),
            "e0": e0,
            "e632": _compute_e632(self.apparent, e0),
            "e632plus": _compute_e632plus_contributions(self.apparent, e0, self.no_information),
        }
        standard_errors = {name: _compute_standard_error(values, block_ids) for name, values in contributions.items()}
        means = {name: float(values.mean()) for name, values in contributions.items()}
        return ErrorEstimates(**means, no_information=self.no_information, standard_errors=standard_errors)


def estimate_error(
    model: Any,
    X: Any,
    y: ArrayLike,
    *,
    loss: str | LossFunction = "squared",
    folds: Any = 5,
    resamples: int = 200,
    seed: int = 0,
    block: int | None = None,
    horizon: int = 1,
    rows: ArrayLike | None = None,
) -> ErrorEstimates:
    """Compute every estimate for a `model` with `fit` and `predict`. All bootstrap estimates share one set of fits.

    `folds` is a number of contiguous folds, "loo", any splitter, or None to skip cross-validation; `resamples=0` skips
    the bootstrap. Time series take a `block` length, their labels' `horizon`, and each row's time index as `rows`.
    """
    (estimates,) = estimate_errors(
        [model], X, y, loss=loss, folds=folds, resamples=resamples, seed=seed, block=block, horizon=horizon, rows=rows
    )
    return estimates


def estimate_errors(
    models: Sequence[Any],
    X: Any,
    y: ArrayLike,
    *,
    loss: str | LossFunction,
    folds: Any,
    resamples: int,
    seed: int,
    block: int | None,
    horizon: int,
    rows: ArrayLike | None,
    progress: ProgressCallback = ignore_progress,
) -> list[ErrorEstimates]:
    """Return `estimate_error` for each of `models`. Each fold and resample is built once for all of them."""
    X = X if hasattr(X, "shape") else np.asarray(X)
    y = _check_labels(y, X.shape[0])
    compute_losses = resolve_loss(loss)
    if y.dtype.kind not in "biuf" and not (callable(loss) or loss == "zero-one"):
        raise OptionError(f"the {loss} loss needs numbers, and y holds {y[0]!r}. Use loss='zero-one' for classes.")
    block = 1 if block is None else block
    check_integers(0, resamples=resamples)
    check_integers(1, block=block)
    row_count = len(y)
    time_indices = None if rows is None else np.asanyarray(rows)
    timeline = Timeline.from_rows(y, time_indices)
    time_count = len(timeline.times)

    splitter = _resolve_splitter(folds, time_count, horizon)
    fold_splits = splitter.split(X, y, time_indices) if splitter else ()
    bootstrap_splits = Bootstrap(resamples, block, seed, horizon).split(X, y, time_indices) if resamples else ()
    all_rows = np.arange(row_count)
    tasks = chain(
        [_FitTask(all_rows, all_rows, all_rows[:0])],
        (_FitTask(train, all_rows, test) for train, test in bootstrap_splits),
        (_FitTask(np.sort(train), np.sort(test), np.sort(test)) for train, test in fold_splits),
    )
    classes = compute_direction_labels(y) if loss == "label" else y
    outputs = _iterate_predictions(models, X, y, tasks, time_indices, classes)

    _, in_sample_predictions = next(outputs)
    accumulators = [_ModelLosses(compute_losses, y, predictions) for predictions in in_sample_predictions]
    for resample, (task, predictions_by_model) in enumerate(islice(outputs, resamples)):
        progress("estimating errors", resample, resamples)
        optimism_weights = 1.0 - np.bincount(task.train, minlength=row_count)
        for accumulator, predictions in zip(accumulators, predictions_by_model, strict=True):
            losses = compute_losses(y, predictions)
            accumulator.optimism += optimism_weights * losses
            accumulator.out_of_bag.add_losses(task.out_of_sample, losses[task.out_of_sample])
    for task, predictions_by_model in outputs:
        for accumulator, predictions in zip(accumulators, predictions_by_model, strict=True):
            accumulator.out_of_fold.add_losses(task.out_of_sample, compute_losses(y[task.out_of_sample], predictions))

    block_length = min(max(block, horizon), max(1, time_count // 4))
    block_ids = timeline.row_times // block_length
    return [accumulator.compute_estimates(resamples, block_ids) for accumulator in accumulators]


def compute_e632plus(apparent: float, e0: float, no_information: float) -> float:
    """Return Efron and Tibshirani's .632+ estimate: E632, moved toward `e0` by the relative overfitting rate."""
    gap = min(e0, no_information) - apparent
    overfitting_rate = min(max(gap / (no_information - apparent), 0.0), 1.0) if no_information > apparent else 0.0
    return _compute_e632(apparent, e0) + gap * 0.368 * 0.632 * overfitting_rate / (1 - 0.368 * overfitting_rate)


def _compute_e632[Value: (float, FloatArray)](apparent: Value, e0: Value) -> Value:
    return 0.632 * e0 + 0.368 * apparent


def _compute_e632plus_contributions(apparent: FloatArray, e0: FloatArray, no_information: float) -> FloatArray:
    """Return each row's contribution to the .632+ estimate, with the weight on `e0` held fixed."""
    e632 = _compute_e632(apparent, e0)
    correction = compute_e632plus(apparent.mean(), e0.mean(), no_information) - e632.mean()
    gap = e0.mean() - apparent.mean()
    return e632 + correction / gap * (e0 - apparent) if gap > 1e-12 * abs(e0.mean()) else e632


def _iterate_predictions(
    models: Sequence[Any],
    X: Any,
    y: np.ndarray,
    tasks: Iterable[_FitTask],
    time_indices: IndexArray | None,
    classes: np.ndarray,
) -> Iterator[tuple[_FitTask, list[np.ndarray]]]:
    """Yield each task with the predictions of `models`. One that rejects rows of one class predicts that class."""

    def has_several_classes(task: _FitTask) -> bool:
        return (classes[task.train] != classes[task.train[0]]).any()

    def predict_single_class(model: Any, task: _FitTask) -> Any:
        try:
            return next(fit_splits(model, X, y, [(task.train, task.predict)], rows=time_indices)).output
        except Exception:  # each library raises its own type, and any other fault also occurs in the other fits
            return np.full(len(task.predict), y[task.train[0]])

    tasks_to_fit, tasks_to_yield = tee((task, has_several_classes(task)) for task in tasks)
    splits = ((task.train, task.predict) for task, is_multiclass in tasks_to_fit if is_multiclass)
    results = fit_splits(ModelGroup(models), X, y, splits, rows=time_indices, evaluate=_predict_each, is_portable=True)
    for task, is_multiclass in tasks_to_yield:
        outputs = next(results).output if is_multiclass else [predict_single_class(model, task) for model in models]
        predictions_by_model = [np.ravel(output) for output in outputs]
        for predictions in predictions_by_model:
            if len(predictions) != len(task.predict):
                raise DataError(f"the model returned {len(predictions):,} predictions for {len(task.predict):,} rows.")
        yield task, predictions_by_model


def _predict_each(fitted_models: Sequence[Any], X: Any) -> list[Any]:
    return [model.predict(X) for model in fitted_models]


def _compute_standard_error(values: FloatArray, block_ids: IndexArray) -> float:
    """Return the standard error of the mean of `values`, from their sums over the blocks of time `block_ids`."""
    sums = np.bincount(block_ids, values - values.mean())
    if len(sums) < 2:
        return math.nan
    return math.sqrt(sums @ sums * len(sums) / (len(sums) - 1)) / len(values)


def _resolve_splitter(folds: Any, time_count: int, horizon: int) -> Any:
    if isinstance(folds, str):
        if folds != "loo":
            raise OptionError(f"folds is {folds!r}. Give a number of folds, 'loo', a splitter or None.")
        return PurgedKFold(time_count, horizon)
    return folds if folds is None or hasattr(folds, "split") else PurgedKFold(folds, horizon)


def _check_labels(y: ArrayLike, row_count: int) -> np.ndarray:
    values = np.asarray(y)
    if values.shape != (row_count,) or row_count < 2:
        raise DataError(
            f"X has {row_count:,} rows and y the shape {values.shape}. Give a value per row, for 2 or more rows."
        )
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise DataError(f"y is missing at row {np.argmin(np.isfinite(values))}. Drop that row from X and y.")
    return values
