"""Kernels that select, stack and merge the rows or rules of a matrix of switch points (see `matrix_kernels`).

The longer functions allocate outside their kernels, since each kind of allocation adds to the compile time.
"""

import numpy as np
from numpy.typing import NDArray

from marules._internal.arrays import IndexArray, SignArray
from marules._internal.jit import compile_kernel
from marules.rules.matrix_kernels import EdgeArray

type SpanArray = NDArray[np.uint64]  # rules x 2: the start and the stop of a range of each rule's edges

_ONE = np.uint64(1)
_TWO = np.uint64(2)


@compile_kernel
def are_consecutive(rows: IndexArray) -> bool:
    """Return whether each of `rows` is 1 more than the previous one."""
    mismatch = 0
    for index in range(len(rows)):
        mismatch |= rows[index] - rows[0] - index
    return mismatch == 0


@compile_kernel
def write_ranks(rows: IndexArray, out: EdgeArray) -> bool:
    """Write to the zeroed `out` how many of `rows` precede each row from `rows[0]` on; return False if unsorted."""
    for index in range(len(rows)):
        if rows[index] > rows[-1] or (index and rows[index] < rows[index - 1]):
            return False
        out[np.uint64(rows[index] - rows[0] + 1)] = index + 1
    rank = np.uint32(0)
    for offset in range(len(out)):  # a running maximum fills the gaps without an unpredictable branch
        rank = out[offset] if out[offset] > rank else rank
        out[offset] = rank
    return True


@compile_kernel
def find_spans(offsets: IndexArray, edges: EdgeArray, start: int, stop: int, resumes: bool, spans: SpanArray) -> int:
    """Set `spans` to the runs that overlap the rows `start` up to `stop`, and return their number of edges.

    If it `resumes`, `spans` are those of rows that start and stop no later, and are advanced without a search.
    """
    edge_count = np.uint64(0)
    for rule in range(len(spans)):
        end = np.uint64(offsets[rule + 1])
        low = spans[rule, 0]
        high = spans[rule, 1]
        if not resumes:
            low = np.uint64(offsets[rule])
            high = end
            while start and low < high:  # bisects to the first edge after `start`
                middle = (low + high) >> _ONE
                is_after = edges[middle] > start
                low = low if is_after else middle + _ONE
                high = middle if is_after else high
            low = high = low & ~_ONE
        while low < end and edges[low + _ONE] <= start:
            low += _TWO
        if low < end and edges[end - _TWO] < stop:
            high = end
        while high < end and edges[high] < stop:
            high += _TWO
        spans[rule, 0] = low
        spans[rule, 1] = high
        edge_count += high - low
    return int(edge_count)


@compile_kernel
def copy_runs(
    edges: EdgeArray, spans: SpanArray, start: int, stop: int, new_offsets: IndexArray, new_edges: EdgeArray
) -> None:
    """Write the runs in `spans`, clipped to the rows `start` up to `stop`, to `new_offsets` and `new_edges`."""
    first = np.uint32(start)
    last = np.uint32(stop)
    edge_count = np.uint64(0)
    new_offsets[0] = 0
    for rule in range(len(spans)):
        index = spans[rule, 0]
        high = spans[rule, 1]
        while index < high:
            run_start = edges[index]
            run_stop = edges[index + _ONE]
            new_edges[edge_count] = (run_start if run_start > first else first) - first
            new_edges[edge_count + _ONE] = (run_stop if run_stop < last else last) - first
            edge_count += _TWO
            index += _TWO
        new_offsets[rule + 1] = edge_count


@compile_kernel(inline="always")
def _append_run(edges: EdgeArray, rule_start: int, edge_count: int, start: int, stop: int) -> int:
    """Append the run [`start`, `stop`) to `edges[rule_start:edge_count]`, merging it with an adjacent run.

    Return the new `edge_count`.
    """
    if edge_count == rule_start or edges[edge_count - 1] != start:
        edges[edge_count] = start
        edge_count += 2
    edges[edge_count - 1] = stop
    return edge_count


@compile_kernel
def resample_runs(
    edges: EdgeArray, spans: SpanArray, start: int, ranks: EdgeArray, new_offsets: IndexArray, new_edges: EdgeArray
) -> None:
    """Like `copy_runs`, for the rows whose `ranks` begin at `start`. Empty runs are dropped and adjacent ones merged.

    An edge cancels an equal one before it, which needs no branch.
    """
    first = np.uint64(start)
    last_rank = np.uint64(len(ranks) - 1)
    edge_count = new_offsets[0] = 0
    for rule in range(len(spans)):
        previous_rank = -1
        for index in range(spans[rule, 0], spans[rule, 1]):
            offset = edges[index] - first if edges[index] > first else np.uint64(0)
            rank = ranks[offset if offset < last_rank else last_rank]
            new_edges[np.uint64(edge_count)] = rank
            is_cancelled = rank == previous_rank
            edge_count += -1 if is_cancelled else 1
            previous_rank = -1 if is_cancelled else int(rank)
        new_offsets[rule + 1] = edge_count


@compile_kernel(allocates=True)
def stack_rows(part_offsets: IndexArray, edges: EdgeArray, row_starts: IndexArray) -> tuple[IndexArray, EdgeArray]:
    """Return the offsets and edges of several matrices stacked vertically.

    Part p has the offsets `part_offsets[p]` into `edges`, and starts at the row `row_starts[p]` of the result.
    """
    new_offsets = np.zeros(part_offsets.shape[1], np.int64)
    new_edges = np.empty(len(edges), np.uint32)
    edge_count = 0
    for rule in range(len(new_offsets) - 1):
        for part in range(len(part_offsets)):
            for index in range(part_offsets[part, rule], part_offsets[part, rule + 1], 2):
                start = row_starts[part] + edges[index]
                stop = row_starts[part] + edges[index + 1]
                edge_count = _append_run(new_edges, new_offsets[rule], edge_count, start, stop)
        new_offsets[rule + 1] = edge_count
    return new_offsets, new_edges[:edge_count]


@compile_kernel(allocates=True)
def select_rules(offsets: IndexArray, edges: EdgeArray, rule_indices: IndexArray) -> tuple[IndexArray, EdgeArray]:
    """Return the offsets and edges of the columns `rule_indices`."""
    new_offsets = np.zeros(len(rule_indices) + 1, np.int64)
    for column, rule in enumerate(rule_indices):
        new_offsets[column + 1] = new_offsets[column] + offsets[rule + 1] - offsets[rule]
    new_edges = np.empty(new_offsets[-1], np.uint32)
    for column, rule in enumerate(rule_indices):
        for index in range(offsets[rule + 1] - offsets[rule]):
            new_edges[new_offsets[column] + index] = edges[offsets[rule] + index]
    return new_offsets, new_edges


@compile_kernel(allocates=True)
def decode_runs(offsets: IndexArray, edges: EdgeArray, row_count: int) -> SignArray:
    """Return the signals as a dense array of rules x rows."""
    out = np.full((len(offsets) - 1, row_count), -1, np.int8)
    for rule in range(len(out)):
        for index in range(offsets[rule], offsets[rule + 1], 2):
            out[rule, edges[index] : edges[index + 1]] = 1
    return out


def index_distinct_rows(offsets: IndexArray, edges: EdgeArray, row_count: int) -> tuple[IndexArray, IndexArray]:
    """Return each row's index among the distinct rows, and the first occurrence of each distinct row.

    Rows are compared by their hashes. Among a million distinct rows, the probability of any collision is 3e-8.
    """
    hashes = np.zeros(row_count + 1, np.uint64)
    _hash_rows(offsets, edges, hashes)
    table = np.zeros(1 << (2 * min(row_count, len(edges) + 1)).bit_length(), np.uint32)
    indices = np.empty(row_count, np.int64)
    first_rows = np.empty(row_count, np.int64)
    distinct_count = _index_hashes(hashes, table, indices, first_rows)
    return indices, first_rows[:distinct_count]


@compile_kernel
def _hash_rows(offsets: IndexArray, edges: EdgeArray, out: NDArray[np.uint64]) -> None:
    """Write a Zobrist hash of each row to the zeroed `out`: the XOR of a pseudorandom key for each rule that is +1."""
    for rule in range(len(offsets) - 1):
        key = np.uint64(rule + 1) * np.uint64(0x9E3779B97F4A7C15)  # SplitMix64
        key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        key ^= key >> np.uint64(31)
        for index in range(np.uint64(offsets[rule]), np.uint64(offsets[rule + 1])):
            out[edges[index]] ^= key
    for row in range(1, len(out)):
        out[row] ^= out[row - 1]


@compile_kernel
def _index_hashes(
    hashes: NDArray[np.uint64], table: NDArray[np.uint32], indices: IndexArray, first_rows: IndexArray
) -> int:
    """Fill `indices` and `first_rows` from `hashes`, and return the number of distinct rows.

    `table` is a zeroed open-addressing table whose size is a power of 2. An entry is 1 + the first row with its hash.
    """
    mask = len(table) - 1
    distinct_count = 0
    for row in range(len(indices)):
        if row > 0 and hashes[row] == hashes[row - 1]:
            indices[row] = indices[row - 1]
            continue
        slot = np.int64(hashes[row]) & mask
        while table[slot] != 0 and hashes[table[slot] - 1] != hashes[row]:
            slot = (slot + 1) & mask
        if table[slot] != 0:
            indices[row] = indices[table[slot] - 1]
        else:
            table[slot] = row + 1
            indices[row] = distinct_count
            first_rows[distinct_count] = row
            distinct_count += 1
    return distinct_count
