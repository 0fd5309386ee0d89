"""The one loop that fits a model over splits: walk-forward windows, folds and resamples."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import tee
from typing import Any, NamedTuple

import numpy as np
lazy from sklearn.base import clone

from marules._internal.arrays import IndexArray
from marules._internal.parallel import get_thread_count, parallel_map
from marules._internal.workers import call_in_worker, has_workers

type Split = tuple[IndexArray, IndexArray]

_DEFAULT_BATCH_SIZE = 16
_MIN_PARALLEL_COLUMN_COUNT = 3000
_MIN_PARALLEL_ROW_COUNT = 50_000
_MAX_BATCH_ROW_COUNT = 1_000_000  # limits the memory that the samples of one batch take


class TrainingSample(NamedTuple):
    """All that a model receives of one split: its training rows, and in `rows` their positions in time."""

    X: Any
    y: Any
    rows: IndexArray


class SplitResult(NamedTuple):
    """The row indices of one split, and the value that `evaluate` returned for it."""

    train: IndexArray
    test: IndexArray
    output: Any


class ModelGroup(NamedTuple):
    """Several models as one for `fit_splits`, which then selects the rows of each split once for all of them."""

    models: Sequence[Any]

    @property
    def batch_size(self) -> int:
        return min(map(_get_batch_size, self.models))

    @property
    def light(self) -> bool:
        return all(map(_is_light, self.models))

    def fit_each(self, samples: Iterable[TrainingSample]) -> Iterator[tuple[Any, ...]]:
        """Yield a fitted copy of each of `models` for each of `samples`."""
        if len(self.models) == 1:  # `tee` would keep every sample of the batch in memory
            return zip(_fit_samples(self.models[0], samples), strict=True)
        return zip(*map(_fit_samples, self.models, tee(samples, len(self.models)), strict=True), strict=True)


def predict_rows(fitted_model: Any, X: Any) -> Any:
    """Return the predictions of `fitted_model` for `X`."""
    return fitted_model.predict(X)


def fit_splits(
    model: Any,
    X: Any,
    y: Any,
    splits: Iterable[Split],
    *,
    rows: IndexArray | None = None,
    evaluate: Callable[[Any, Any], Any] = predict_rows,
    progress: Callable[[int], None] | None = None,
    is_portable: bool = False,
) -> Iterator[SplitResult]:
    """Fit a copy of `model` on each split's training rows, and yield `evaluate(fitted_model, test_rows)` in order.

    `rows` holds each row's position in time, where that is not its index. `progress` receives the count of finished
    fits. `is_portable` states that `evaluate` has no side effect, so that a worker process may call it.

    A model with `fit_each(samples)` receives up to `model.batch_size` consecutive samples, lazily, and yields a
    fitted copy for each, so it may reuse work between them. Batches are counted from the first split, so results do not
    depend on the thread count or on later splits. The fits of a `light` model mostly hold the GIL, so they run on one
    thread unless `X` is wide or pooled, or there are workers.
    """
    y = np.asarray(y)
    is_large = np.shape(X)[-1] >= _MIN_PARALLEL_COLUMN_COUNT or (
        rows is not None and len(rows) >= _MIN_PARALLEL_ROW_COUNT
    )
    uses_workers = is_portable and not is_large and has_workers() and get_thread_count() > 1

    def fit_batch(splits: list[Split]) -> list[SplitResult]:
        batch = _Batch(X, y, rows, splits)
        if uses_workers:
            batch = batch.crop_rows()
        if uses_workers and len(batch.y) < _MIN_PARALLEL_ROW_COUNT:
            outputs = call_in_worker(batch.fit_model, model, evaluate)
        else:
            outputs = batch.fit_model(model, evaluate)
        return [SplitResult(*split, output) for split, output in zip(splits, outputs, strict=True)]

    batches = _iterate_batches(splits, _get_batch_size(model))
    is_serial = _is_light(model) and not is_large and not uses_workers
    fit_count = 0
    for results in parallel_map(fit_batch, batches, is_serial):
        fit_count += len(results)
        if progress:
            progress(fit_count)
        yield from results


class _Batch(NamedTuple):
    """Consecutive `splits`, with the arguments of `fit_splits` that they index."""

    X: Any
    y: Any
    rows: IndexArray | None
    splits: list[Split]

    def fit_model(self, model: Any, evaluate: Callable[[Any, Any], Any]) -> list[Any]:
        """Return the value of `evaluate` for a copy of `model` on each split."""
        X, y, rows, splits = self
        trains, tests = zip(*splits, strict=True)
        samples = (
            TrainingSample(signals, y[train], train if rows is None else rows[train])
            for train, signals in zip(trains, _select_each(X, trains), strict=True)
        )
        return list(map(evaluate, _fit_samples(model, samples), _select_each(X, tests), strict=True))

    def crop_rows(self) -> _Batch:
        """Return the same batch without the rows before the first that it uses, and after the last."""
        used_rows = np.concatenate([indices for split in self.splits for indices in split])
        start = used_rows.min()
        kept = np.arange(start, used_rows.max() + 1)
        splits = [(train - start, test - start) for train, test in self.splits]
        (X,) = _select_each(self.X, [kept])
        return _Batch(X, self.y[kept], kept if self.rows is None else self.rows[kept], splits)


def _get_batch_size(model: Any) -> int:
    return getattr(model, "batch_size", _DEFAULT_BATCH_SIZE)


def _is_light(model: Any) -> bool:
    return getattr(model, "light", False)


def _iterate_batches(splits: Iterable[Split], batch_size: int) -> Iterator[list[Split]]:
    """Yield consecutive `splits` in lists of `batch_size`, or of fewer where their rows are many."""
    batch = []
    row_count = 0
    for split in splits:
        batch.append(split)
        row_count += len(split[0])
        if len(batch) == batch_size or row_count >= _MAX_BATCH_ROW_COUNT:
            yield batch
            batch = []
            row_count = 0
    if batch:
        yield batch


def _select_each(X: Any, row_sets: Iterable[IndexArray]) -> Iterator[Any]:
    """Yield the rows at each of `row_sets` of a signal matrix, a DataFrame or an array."""
    if hasattr(X, "select_each"):
        return X.select_each(row_sets)
    return (X.take(indices) if hasattr(X, "iloc") else X[indices] for indices in row_sets)


def _fit_samples(model: Any, samples: Iterable[TrainingSample]) -> Iterator[Any]:
    """Yield a fitted copy of `model` for each of `samples`."""
    if hasattr(model, "fit_each"):
        yield from model.fit_each(samples)
        return
    for sample in samples:
        fitted_model = clone(model, safe=False)
        fitted_model.fit(sample.X, sample.y)
        yield fitted_model
