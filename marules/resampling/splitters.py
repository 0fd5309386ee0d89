"""Splitters of rows into training and test rows, as scikit-learn's `cv=` takes them.

The label of the row at time t spans the `horizon` returns from t on, so two labels overlap when their rows are less
than `horizon` apart. `groups`, where given, are the rows' positions in time: sorted, with repeats allowed. Copies of a
row count once toward any length, and never fall on both sides of a split. Where `groups` are `PanelRows`, every
length counts dates, and all assets' rows of a date fall on one side.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, combinations
from typing import Any

import numpy as np

from marules._internal.parameter_checks import check_integers
from marules.errors import DataError, OptionError
from marules.resampling.bootstrap_kernels import CountArray, count_draws
from marules.resampling.fitting import Split
from marules.resampling.timeline import Timeline

_MAX_CHUNK_ELEMENTS = 2**18


@dataclass(frozen=True)
class WalkForward:
    """Train on the latest `window` rows whose labels are known (all of them for None), and test on the next `refit`.

    Tests begin at `start`, a row or a date of a panel: by default the first with `min_rows` rows, or a whole window,
    to train on.
    """

    window: int | None = 1000
    refit: int = 21
    min_rows: int = 250
    horizon: int = 1
    start: int | None = None

    def __post_init__(self) -> None:
        check_integers(1, refit=self.refit, min_rows=self.min_rows, horizon=self.horizon)
        if self.window is not None:
            check_integers(1, window=self.window)
        if self.start is not None:
            check_integers(0, start=self.start)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        timeline = Timeline.from_rows(X, groups)
        for first in self._find_refit_indices(timeline):
            train = timeline.get_known_rows(timeline.times.item(first), self.horizon, self.window)
            yield train, timeline.get_rows(first, min(first + self.refit, len(timeline.times)))

    def get_n_splits(self, X: Any, y: Any = None, groups: Any = None) -> int:
        return len(self._find_refit_indices(Timeline.from_rows(X, groups)))

    def _find_refit_indices(self, timeline: Timeline) -> range:
        """Return the index into `timeline.times` at which each test begins."""
        time_count = len(timeline.times)
        required_count = min(self.min_rows, self.window or self.min_rows)
        label_delay = timeline.get_label_delay(self.horizon)
        earliest = time_count
        if required_count <= time_count:
            earliest = timeline.count_until(timeline.times[required_count - 1] + label_delay - 1)
        if earliest >= time_count:
            raise DataError(
                f"walk-forward needs {required_count + label_delay:,} rows, and has {time_count:,}. Lower min_rows."
            )
        first = earliest if self.start is None else timeline.find_start_index(self.start)
        if not earliest <= first < time_count:
            valid_range = f"{timeline.get_start(earliest):,} to {timeline.get_start(time_count - 1):,}"
            raise OptionError(
                f"start is {self.start}, and must be from {valid_range}, to leave {required_count:,} rows to train on."
            )
        return range(first, time_count, self.refit)


@dataclass(frozen=True)
class PurgedKFold:
    """Test on each contiguous fold in turn. Training drops rows whose labels overlap it, and `embargo` more after."""

    folds: int = 5
    horizon: int = 1
    embargo: int = 0

    def __post_init__(self) -> None:
        check_integers(2, folds=self.folds)
        check_integers(1, horizon=self.horizon)
        check_integers(0, embargo=self.embargo)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        return CombinatorialPurgedKFold(self.folds, 1, self.horizon, self.embargo).split(X, y, groups)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.folds


@dataclass(frozen=True)
class CombinatorialPurgedKFold:
    """Test on every choice of `test_folds` of the contiguous folds, each purged and embargoed as in `PurgedKFold`."""

    folds: int = 6
    test_folds: int = 2
    horizon: int = 1
    embargo: int = 0

    def __post_init__(self) -> None:
        PurgedKFold(self.folds, self.horizon, self.embargo)
        check_integers(1, test_folds=self.test_folds)
        if self.test_folds >= self.folds:
            raise OptionError(f"test_folds is {self.test_folds}, and must be less than the {self.folds} folds.")

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        timeline = Timeline.from_rows(X, groups)
        fold_size, larger_fold_count = divmod(len(timeline.times), self.folds)
        if not fold_size:
            raise DataError(f"{len(timeline.times):,} rows cannot make {self.folds:,} folds. Use fewer folds.")
        bounds = [fold * fold_size + min(fold, larger_fold_count) for fold in range(self.folds + 1)]
        last_overlaps = timeline.find_last_overlaps(self.horizon)
        for test_folds in combinations(range(self.folds), self.test_folds):
            is_training_time = np.ones(len(timeline.times), bool)
            is_test_time = np.zeros(len(timeline.times), bool)
            for fold in test_folds:
                start, stop = bounds[fold : fold + 2]
                purge_start = last_overlaps.searchsorted(timeline.times[start])
                purge_stop = timeline.count_until(last_overlaps[stop - 1] + self.embargo)
                is_training_time[purge_start:purge_stop] = False
                is_test_time[start:stop] = True
            if not is_training_time.any():
                raise DataError(
                    f"a horizon of {self.horizon:,} and an embargo of {self.embargo:,} leave none of the"
                    f" {timeline.row_count:,} rows to train on. Shorten them, or use more rows."
                )
            yield np.flatnonzero(is_training_time[timeline.row_times]), np.flatnonzero(is_test_time[timeline.row_times])

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return math.comb(self.folds, self.test_folds)


@dataclass(frozen=True)
class Bootstrap:
    """Train on as many rows as there are, drawn in circular blocks, and test on those whose labels overlap none drawn.

    Training rows are sorted and repeat. A block is at most half of the rows, so that some can be left out; a single
    resample may still leave none.
    """

    resamples: int = 200
    block: int = 1
    seed: int = 0
    horizon: int = 1

    def __post_init__(self) -> None:
        check_integers(1, resamples=self.resamples, block=self.block, horizon=self.horizon)
        check_integers(0, seed=self.seed)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        timeline = Timeline.from_rows(X, groups)
        overlap_starts, overlap_stops = timeline.find_unit_overlaps(self.horizon)
        row_units = timeline.row_units
        rows = np.arange(timeline.row_count)
        cumulative = np.zeros(timeline.unit_count + 1, np.int64)
        for counts in chain.from_iterable(self.iterate_draw_counts(timeline.unit_count)):
            np.cumsum(counts, out=cumulative[1:])
            is_out_of_bag = cumulative[overlap_stops] == cumulative[overlap_starts]
            yield rows.repeat(counts[row_units]), np.flatnonzero(is_out_of_bag[row_units])

    def iterate_draw_counts(self, unit_count: int) -> Iterator[CountArray]:
        """Yield how often each of `unit_count` draw units is drawn, as resamples x units, some resamples at a time."""
        if not unit_count:
            raise DataError("there are no rows to resample.")
        block_length = min(int(self.block), max(1, unit_count // 2))
        rng = np.random.default_rng(self.seed)
        chunk_size = max(_MAX_CHUNK_ELEMENTS // unit_count, 1)
        for first in range(0, self.resamples, chunk_size):
            counts = np.zeros((min(chunk_size, self.resamples - first), unit_count), np.int32)
            block_starts = rng.integers(unit_count, size=(len(counts), math.ceil(unit_count / block_length)))
            count_draws(block_starts, block_length, counts)
            yield counts

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.resamples
