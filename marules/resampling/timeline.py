"""The positions of rows in time, as all splitters use them: for one series, or by date across the assets of a panel."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from marules._internal.arrays import IndexArray
from marules.errors import DataError
from marules.resampling.panel import PanelRows


class Timeline(ABC):
    """The distinct positions in time of some rows, in `times`. `row_times` holds each row's index into `times`.

    A draw unit is what the bootstrap draws: a row of one series, or all rows of one date of a panel.
    """

    times: IndexArray
    row_count: int

    @staticmethod
    def from_rows(X: Any, groups: Any = None) -> Timeline:
        """Build the timeline of the rows of `X`, whose sorted positions in time are `groups` or else their indices."""
        row_count = X.shape[0] if hasattr(X, "shape") else len(X)
        positions = np.arange(row_count) if groups is None else np.asarray(groups)
        is_well_formed = positions.shape == (row_count,) and positions.dtype.kind in "iu"
        if not is_well_formed or (positions[1:] < positions[:-1]).any():
            raise DataError(f"the rows' positions in time must be {row_count:,} sorted integers, one for each row.")
        return _PanelTimeline(groups) if isinstance(groups, PanelRows) else _SeriesTimeline(positions)

    def count_until(self, time: int) -> int:
        """Return the number of `times` at or before `time`."""
        return int(self.times.searchsorted(time, "right"))

    @property
    @abstractmethod
    def row_times(self) -> IndexArray: ...

    @property
    @abstractmethod
    def row_units(self) -> IndexArray:
        """The draw unit of each row."""

    @property
    @abstractmethod
    def unit_count(self) -> int: ...

    @abstractmethod
    def get_rows(self, start: int, stop: int) -> IndexArray:
        """Return the indices of the rows at `times[start:stop]`."""

    @abstractmethod
    def get_label_delay(self, horizon: int) -> int:
        """Return the minimum time from a row until its label of `horizon` bars is known."""

    @abstractmethod
    def get_known_rows(self, time: int, horizon: int, window: int | None) -> IndexArray:
        """Return the rows whose labels are known at `time`, within the latest `window` such times."""

    @abstractmethod
    def find_last_overlaps(self, horizon: int) -> IndexArray:
        """Return, for each of `times`, the last time whose rows may overlap a label that starts at or before it."""

    @abstractmethod
    def find_unit_overlaps(self, horizon: int) -> tuple[IndexArray, IndexArray]:
        """Return, for each draw unit, the start and stop of the range of units whose labels overlap its own."""

    @abstractmethod
    def find_start_index(self, start: int) -> int:
        """Return the index into `times` of a walk-forward's `start`: a row of a series, or a date of a panel."""

    @abstractmethod
    def get_start(self, index: int) -> int:
        """Return the walk-forward `start` for `times[index]`."""

    def _find_time_overlaps(self, horizon: int) -> tuple[IndexArray, IndexArray]:
        last_overlaps = self.find_last_overlaps(horizon)
        return last_overlaps.searchsorted(self.times), self.times.searchsorted(last_overlaps, "right")


class _SeriesTimeline(Timeline):
    """Rows in time order. Those from `_bounds[i]` up to `_bounds[i + 1]` are copies of the row at `times[i]`."""

    def __init__(self, positions: IndexArray) -> None:
        self.row_count = len(positions)
        is_bound = np.ones(self.row_count + 1, bool)
        is_bound[1:-1] = positions[1:] != positions[:-1]
        self._bounds = is_bound.nonzero()[0]
        self.times = positions[self._bounds[:-1]].astype(np.int64)

    @cached_property
    def row_times(self) -> IndexArray:
        return np.repeat(np.arange(len(self.times)), np.diff(self._bounds))

    @property
    def row_units(self) -> IndexArray:
        return np.arange(self.row_count)

    @property
    def unit_count(self) -> int:
        return self.row_count

    def get_rows(self, start: int, stop: int) -> IndexArray:
        return np.arange(self._bounds.item(start), self._bounds.item(stop))

    def get_label_delay(self, horizon: int) -> int:
        return horizon

    def get_known_rows(self, time: int, horizon: int, window: int | None) -> IndexArray:
        known_count = self.count_until(time - horizon)
        return self.get_rows(max(0, known_count - window) if window else 0, known_count)

    def find_last_overlaps(self, horizon: int) -> IndexArray:
        return self.times + (horizon - 1)

    def find_unit_overlaps(self, horizon: int) -> tuple[IndexArray, IndexArray]:
        starts, stops = self._find_time_overlaps(horizon)
        return self._bounds[starts][self.row_times], self._bounds[stops][self.row_times]

    def find_start_index(self, start: int) -> int:
        return int(self._bounds.searchsorted(start))

    def get_start(self, index: int) -> int:
        return int(self._bounds[index])


class _PanelTimeline(Timeline):
    """Rows of several assets, whose times are dates.

    Markets close at different hours of a date. A label that ends on a date is therefore unknown on that date, and
    overlaps every label that starts on it.
    """

    def __init__(self, rows: PanelRows) -> None:
        self._rows = rows
        self.row_count = len(rows)
        self._dates = rows.panel.dates.take(rows)
        self._has_rows = np.bincount(self._dates) > 0
        self.times = np.flatnonzero(self._has_rows)

    @cached_property
    def _label_ends(self) -> IndexArray:
        return self._rows.panel.label_ends.take(self._rows)

    @cached_property
    def row_times(self) -> IndexArray:
        return (np.cumsum(self._has_rows) - 1)[self._dates]

    @property
    def row_units(self) -> IndexArray:
        return self.row_times

    @property
    def unit_count(self) -> int:
        return len(self.times)

    def get_rows(self, start: int, stop: int) -> IndexArray:
        if start >= stop:
            return np.zeros(0, np.int64)
        return np.flatnonzero((self._dates >= self.times[start]) & (self._dates <= self.times[stop - 1]))

    def get_label_delay(self, horizon: int) -> int:
        return horizon + 1

    def get_known_rows(self, time: int, horizon: int, window: int | None) -> IndexArray:
        is_known = self._label_ends < time
        known_count = self.count_until(time - self.get_label_delay(horizon))
        if window and window < known_count:
            is_known &= self._dates >= self.times[known_count - window]
        return np.flatnonzero(is_known)

    def find_last_overlaps(self, horizon: int) -> IndexArray:
        last_overlaps = self.times + horizon
        np.maximum.at(last_overlaps, self.row_times, self._label_ends)
        return np.maximum.accumulate(last_overlaps)

    def find_unit_overlaps(self, horizon: int) -> tuple[IndexArray, IndexArray]:
        return self._find_time_overlaps(horizon)

    def find_start_index(self, start: int) -> int:
        return int(self.times.searchsorted(start))

    def get_start(self, index: int) -> int:
        return int(self.times[index])
