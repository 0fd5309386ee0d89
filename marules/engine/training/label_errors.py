"""The resampling estimates of a combiner's error rate, with the same folds and resamples in every run."""

from collections.abc import Sequence
from typing import Any

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.parallel import limit_blas_threads
from marules._internal.progress import ProgressCallback, ignore_progress
from marules.resampling import Timeline
from marules.rules import SignalMatrix
lazy from marules.validation.prediction_error.estimates import ErrorEstimates, estimate_errors

_FOLD_COUNT = 5
_RESAMPLE_COUNT = 50
_MIN_BLOCK_LENGTH = 20


def estimate_label_errors(
    models: Sequence[Any],
    signals: SignalMatrix,
    returns: FloatArray,
    rows: IndexArray | None = None,
    *,
    horizon: int,
    seed: int,
    cv: bool = True,
    bootstrap: bool = True,
    progress: ProgressCallback = ignore_progress,
) -> list[ErrorEstimates]:
    """Estimate the 0/1 loss of each of `models` against the signs of `returns`, by `cv`, `bootstrap` or both."""
    timeline = Timeline.from_rows(signals, rows)
    time_count = len(timeline.times)
    can_resample = time_count >= _FOLD_COUNT * timeline.get_label_delay(horizon)  # otherwise purging leaves no rows
    with limit_blas_threads():
        return estimate_errors(
            models,
            signals,
            returns,
            loss="label",
            folds=_FOLD_COUNT if cv and can_resample else None,
            resamples=_RESAMPLE_COUNT if bootstrap and can_resample else 0,
            seed=seed,
            block=min(max(_MIN_BLOCK_LENGTH, 4 * horizon), max(time_count // _FOLD_COUNT, 1)),
            horizon=horizon,
            rows=rows,
            progress=progress,
        )
