"""The basis of the regression: the distinct signal rows as bits, and their Hamming distances."""

from typing import NamedTuple

import numpy as np

from marules._internal.arrays import IndexArray
from marules._internal.limits import check_memory
from marules.combiners.gaussian_process import kernels
from marules.combiners.gaussian_process.kernels import BitArray, DistanceArray
from marules.gp.linear_algebra import iterate_blocks
from marules.rules import SignalMatrix

MAX_BASIS_ROWS = 1500

_MIN_SAMPLE_ROWS = 500
_SAMPLE_ROWS_PER_RULE = 12
_WORD_BITS = 64
_SEARCH_BLOCK_SIZE = 128


class PackedRows(NamedTuple):
    """Rows of signals, with one bit per rule. `bits` has the shape words x rows."""

    bits: BitArray
    rule_count: int

    @classmethod
    def from_signals(cls, signals: SignalMatrix) -> PackedRows:
        """Pack the rows of `signals`."""
        word_count = (signals.rule_count + _WORD_BITS - 1) // _WORD_BITS
        job = f"gp on {len(signals):,} rows of {signals.rule_count:,} rules"
        check_memory(16 * word_count * len(signals), job, "Use fewer rules or a shorter history.")
        bits = np.zeros((word_count, len(signals)), np.uint64)
        kernels.pack_rows(signals.offsets, signals.edges, bits)
        return cls(bits, signals.rule_count)

    @property
    def row_count(self) -> int:
        return self.bits.shape[1]

    def select_rows(self, rows: IndexArray) -> PackedRows:
        """Return the rows at the indices `rows`."""
        return PackedRows(self.bits.take(rows, axis=1), self.rule_count)

    def compute_distances(self, other: PackedRows | None = None) -> DistanceArray:
        """Return the distance of each row to each row of `other`, which defaults to these rows."""
        right = self if other is None else other
        dtype = np.uint16 if self.rule_count <= np.iinfo(np.uint16).max else np.uint32
        distances = np.zeros((self.row_count, right.row_count), dtype)
        kernels.add_distances(self.bits, right.bits, other is None, distances)
        return distances

    def count_positive_signals(self) -> IndexArray:
        """Return the number of rules that are +1 in each row."""
        return np.bitwise_count(self.bits).sum(axis=0, dtype=np.int64)


def select_basis(signals: SignalMatrix) -> tuple[PackedRows, IndexArray]:
    """Return the basis rows of `signals`, and the index of the basis row that represents each of its rows.

    The basis is the distinct rows or, if there are more than `MAX_BASIS_ROWS`, a sample of them, evenly spaced in time.
    Rows of fewer rules lie closer together, so their sample is smaller.
    """
    distinct_signals, indices = signals.distinct_rows
    rows = PackedRows.from_signals(distinct_signals)
    if rows.row_count <= MAX_BASIS_ROWS:
        return rows, indices
    sample_size = min(max(_SAMPLE_ROWS_PER_RULE * signals.rule_count, _MIN_SAMPLE_ROWS), MAX_BASIS_ROWS)
    basis = rows.select_rows(np.linspace(0, rows.row_count - 1, sample_size).astype(np.int64))
    return basis, _find_nearest_rows(rows, basis)[indices]


def _find_nearest_rows(rows: PackedRows, basis: PackedRows) -> IndexArray:
    """Return the index of the first row of `basis` at the least distance from each of `rows`.

    Two rows are at least as far apart as their counts of +1 signals. So `rows` are searched in blocks of similar
    counts, and the distance to the basis rows of those counts bounds which others need to be compared.
    """
    row_counts = rows.count_positive_signals()
    basis_counts = basis.count_positive_signals()
    order = np.argsort(row_counts)
    nearest = np.empty(rows.row_count, np.int64)
    for block in iterate_blocks(rows.row_count, _SEARCH_BLOCK_SIZE):
        indices = order[block]
        block_rows = rows.select_rows(indices)
        lower_bounds = np.maximum(row_counts[indices[0]] - basis_counts, basis_counts - row_counts[indices[-1]])
        probes = basis.select_rows(np.argsort(lower_bounds)[: _SEARCH_BLOCK_SIZE // 2])
        radius = block_rows.compute_distances(probes).min(axis=1).max()
        candidates = np.flatnonzero(lower_bounds <= radius)
        nearest[indices] = candidates[block_rows.compute_distances(basis.select_rows(candidates)).argmin(axis=1)]
    return nearest
