"""The signal matrix S (rows x rules) of ±1, stored as the rows at which each rule switches."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from marules._internal.arrays import FloatArray, IndexArray, SignArray
from marules.errors import DataError
from marules.rules import matrix_kernels, selection_kernels
from marules.rules.matrix_kernels import EdgeArray


class DistinctRows(NamedTuple):
    """The distinct rows of a matrix in order of first occurrence, and each original row's index among them."""

    signals: SignalMatrix
    indices: IndexArray


@dataclass(frozen=True, eq=False)
class SignalMatrix:
    """A run-length encoded matrix of ±1. A product with it costs a few look-ups per rule instead of one per row.

    Rule j is +1 on the rows [edges[k], edges[k+1]) for k = offsets[j], offsets[j]+2, ... below offsets[j+1], and −1
    elsewhere. Runs are never empty or adjacent, so equal columns have equal edges.
    """

    offsets: IndexArray
    edges: EdgeArray
    row_count: int
    names: Sequence[str]

    @classmethod
    def from_array(cls, signals: Any) -> Self:
        """Encode an array or DataFrame of ±1. A `SignalMatrix` is returned as it is."""
        if isinstance(signals, cls):
            return signals
        values = np.asarray(signals)
        if values.ndim != 2 or not values.size:
            raise DataError(f"signals need a row per bar and a column per rule, but their shape is {values.shape}.")
        is_positive = values == 1
        is_valid = is_positive | (values == -1)
        if not is_valid.all():
            row, column = np.argwhere(~is_valid)[0]
            raise DataError(f"signals must be +1 or -1, but row {row}, column {column} holds {values[row, column]}.")
        row_count, rule_count = values.shape
        rule_indices, edges = np.nonzero(np.diff(is_positive.T, axis=1, prepend=False, append=False))
        labels = getattr(signals, "columns", (f"x{index}" for index in range(rule_count)))
        offsets = np.searchsorted(rule_indices, np.arange(rule_count + 1))
        return cls(offsets, edges.astype(np.uint32), row_count, [str(label) for label in labels])

    @classmethod
    def stack_columns(cls, parts: Sequence[Self]) -> Self:
        """Concatenate the rules of `parts`, which have the same rows."""
        if len(parts) == 1:
            return parts[0]
        edge_counts = np.concatenate([[0], *(part.offsets[1:] - part.offsets[:-1] for part in parts)])
        edges = np.concatenate([part.edges for part in parts])
        names = [name for part in parts for name in part.names]
        return cls(np.cumsum(edge_counts), edges, parts[0].row_count, names)

    @classmethod
    def stack_rows(cls, parts: Sequence[Self]) -> Self:
        """Concatenate the rows of `parts`, which have the same rules."""
        if any(part.rule_count != parts[0].rule_count for part in parts):
            raise ValueError("every part must have the same number of rules")
        row_starts = np.cumsum([0, *(part.row_count for part in parts)])
        if row_starts[-1] > np.iinfo(np.uint32).max:
            raise OverflowError(f"{row_starts[-1]:,} rows exceed the range of the edge indices")
        edge_starts = np.cumsum([0, *(part.offsets[-1] for part in parts[:-1])])
        part_offsets = np.stack([part.offsets for part in parts]) + edge_starts[:, None]
        part_edges = np.concatenate([part.edges[: part.offsets[-1]] for part in parts])
        offsets, edges = selection_kernels.stack_rows(part_offsets, part_edges, row_starts)
        return cls(offsets, edges, int(row_starts[-1]), parts[0].names)

    def __len__(self) -> int:
        return self.row_count

    @property
    def rule_count(self) -> int:
        return len(self.offsets) - 1

    @property
    def shape(self) -> tuple[int, int]:
        return self.row_count, self.rule_count

    @cached_property
    def distinct_rows(self) -> DistinctRows:
        """The matrix with equal rows merged."""
        indices, first_rows = selection_kernels.index_distinct_rows(self.offsets, self.edges, self.row_count)
        # `replace` makes a new object, so that the cached value holds no reference cycle when all rows are distinct.
        return DistinctRows(replace(self.select_rows(first_rows)), indices)

    def dot(self, vector: ArrayLike) -> FloatArray:
        """Return Sᵀv, where `vector` has one value per row."""
        return matrix_kernels.multiply_transposed(self.offsets, self.edges, _to_vector(vector, self.row_count))

    def combine_rules(self, weights: ArrayLike) -> FloatArray:
        """Return Sw, where `weights` has one value per rule."""
        vector = _to_vector(weights, self.rule_count)
        return matrix_kernels.combine_rules(self.offsets, self.edges, vector, self.row_count)

    def compute_vote(self, weights: ArrayLike) -> FloatArray:
        """Return Sw / Σ|w|, which is exactly 0 for a tie. The value of a row does not depend on any other row."""
        vector = _to_vector(weights, self.rule_count)
        return matrix_kernels.compute_vote(self.offsets, self.edges, vector, self.row_count)

    def sum_at_switches(self, vector: ArrayLike) -> FloatArray:
        """Return, per rule, the sum of `vector` over the rows at which the rule differs from the previous row."""
        return matrix_kernels.sum_at_switches(self.offsets, self.edges, _to_vector(vector, self.row_count))

    def select_rows(self, rows: ArrayLike) -> SignalMatrix:
        """Return the matrix of `rows`, which are sorted and may repeat."""
        return _RowSelector(self).select_rows(rows)

    def slice_rows(self, start: int, stop: int) -> SignalMatrix:
        """Return the rows from `start` up to, but not including, `stop`."""
        return _RowSelector(self).slice_rows(start, stop)

    def select_each(self, row_sets: Iterable[ArrayLike]) -> Iterator[SignalMatrix]:
        """Yield `select_rows` of each of `row_sets`, which is faster where they move forward in time."""
        return map(_RowSelector(self).select_rows, row_sets)

    def slice_from(self, first_row: int) -> SignalMatrix:
        """Return the rows from `first_row` to the end."""
        return self.slice_rows(first_row, self.row_count)

    def select_rules(self, rule_indices: ArrayLike) -> SignalMatrix:
        """Return the columns `rule_indices`, in that order."""
        indices = np.ascontiguousarray(rule_indices, np.int64)
        names = [self.names[index] for index in indices.tolist()]
        offsets, edges = selection_kernels.select_rules(self.offsets, self.edges, indices % self.rule_count)
        return SignalMatrix(offsets, edges, self.row_count, names)

    def to_dense(self) -> SignArray:
        """Return S as an array in column-major order."""
        return selection_kernels.decode_runs(self.offsets, self.edges, self.row_count).T

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.to_dense(), dtype)


class _RowSelector:
    """Selects rows of `matrix`. It resumes from its previous selection if the next starts and stops no earlier."""

    def __init__(self, matrix: SignalMatrix) -> None:
        self._matrix = matrix
        self._spans = np.empty((matrix.rule_count, 2), np.uint64)
        self._start = self._stop = matrix.row_count + 1

    def select_rows(self, rows: ArrayLike) -> SignalMatrix:
        """Return the matrix of `rows`, which are sorted and may repeat."""
        matrix = self._matrix
        indices = np.ascontiguousarray(rows, np.int64)
        if not len(indices):
            return self.slice_rows(0, 0)
        start, stop = indices.item(0), indices.item(-1) + 1
        if start < 0 or stop > matrix.row_count:
            raise IndexError(f"rows must be at least 0 and less than {matrix.row_count}")
        if selection_kernels.are_consecutive(indices):
            return self.slice_rows(start, stop)
        ranks = np.zeros(max(stop - start, 0) + 1, np.uint32)
        if not selection_kernels.write_ranks(indices, ranks):
            raise IndexError("rows must be sorted")
        offsets, edges = self._allocate_runs(start, stop)
        selection_kernels.resample_runs(matrix.edges, self._spans, start, ranks, offsets, edges)
        return SignalMatrix(offsets, edges[: offsets[-1]], len(indices), matrix.names)

    def slice_rows(self, start: int, stop: int) -> SignalMatrix:
        """Return the rows from `start` up to, but not including, `stop`."""
        matrix = self._matrix
        if not 0 <= start <= stop <= matrix.row_count:
            raise IndexError(f"the rows {start}:{stop} are not within 0:{matrix.row_count}")
        if stop - start == matrix.row_count:
            return matrix
        if start == stop:
            return SignalMatrix(np.zeros_like(matrix.offsets), matrix.edges[:0], 0, matrix.names)
        offsets, edges = self._allocate_runs(start, stop)
        selection_kernels.copy_runs(matrix.edges, self._spans, start, stop, offsets, edges)
        return SignalMatrix(offsets, edges, int(stop - start), matrix.names)

    def _allocate_runs(self, start: int, stop: int) -> tuple[IndexArray, EdgeArray]:
        """Move the spans to the rows from `start` up to `stop`, and return offsets and edges with room for them."""
        matrix = self._matrix
        resumes = bool(start >= self._start and stop >= self._stop)
        edge_count = selection_kernels.find_spans(matrix.offsets, matrix.edges, start, stop, resumes, self._spans)
        self._start, self._stop = start, stop
        return np.empty(len(matrix.offsets), np.int64), np.empty(edge_count, np.uint32)


def _to_vector(values: ArrayLike, length: int) -> FloatArray:
    vector = np.ascontiguousarray(values, np.float64)
    if vector.shape != (length,):
        raise ValueError(f"expected {length} values, but got the shape {vector.shape}")
    return vector
