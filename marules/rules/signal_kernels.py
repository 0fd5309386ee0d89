"""Kernels that convert a gap series into the bars at which a signal switches.

Callers allocate the outputs where they can, since each allocation in a kernel adds to its compile time.
"""

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.jit import compile_kernel
from marules.rules.matrix_kernels import EdgeArray

TOLERANCE = 1e-10  # a gap within this distance of the band is a tie, regardless of rounding


@compile_kernel(allocates=True, error_model="numpy")
def compute_relative_gap(fast: FloatArray, slow: FloatArray) -> FloatArray:
    """Return (`fast` − `slow`) / |`slow`|."""
    out = np.empty(len(fast))
    for bar in range(len(fast)):
        out[bar] = (fast[bar] - slow[bar]) / abs(slow[bar])
    return out


@compile_kernel(allocates=True)
def compute_prior_maximum(values: FloatArray, length: int) -> FloatArray:
    """Return the maximum of the `length` values before each bar, or NaN where there are fewer, in O(n)."""
    out = np.full(len(values), np.nan)
    queue = np.empty(len(values), np.int64)  # queue[head:tail] holds the bars of a decreasing subsequence
    head = tail = 0
    for bar in range(len(values)):
        if bar >= length:
            head += queue[head] < bar - length
            out[bar] = values[queue[head]]
        while tail > head and values[queue[tail - 1]] <= values[bar]:
            tail -= 1
        queue[tail] = bar
        tail += 1
    return out


def find_switches(gap: FloatArray, bands: FloatArray) -> tuple[IndexArray, EdgeArray]:
    """Return the offsets and edges of a signal matrix on `gap`, with one rule for each of `bands`."""
    candidate_bars = np.empty(len(gap), np.uint32)
    candidate_count, max_edge_count = _find_candidate_bars(gap, float(bands.max()), candidate_bars)
    offsets = np.zeros(len(bands) + 1, np.int64)
    edges = np.empty(max_edge_count * len(bands), np.uint32)
    _apply_bands(gap, candidate_bars[:candidate_count], bands, offsets, edges)
    return offsets, edges[: offsets[-1]].copy()


@compile_kernel
def _find_candidate_bars(gap: FloatArray, max_band: float, out: EdgeArray) -> tuple[int, int]:
    """Write to `out` the bars at which a signal whose band is at most `max_band` can switch.

    They are those at which `gap` reaches a new extreme since its last change of sign, until it exceeds `max_band`.
    Return their count, and an upper bound on the number of edges of one rule.
    """
    count = 0
    max_edge_count = 2
    is_positive = False
    low = -TOLERANCE
    high = TOLERANCE
    for bar in range(len(gap)):
        value = gap[bar]
        if value > high:
            low = -TOLERANCE
            high = np.inf if value > max_band + TOLERANCE else value
        elif value < low:
            low = -np.inf if value < -max_band - TOLERANCE else value
            high = TOLERANCE
        else:
            continue
        out[count] = bar
        count += 1
        max_edge_count += (value > 0) != is_positive
        is_positive = value > 0
    return count, max_edge_count


@compile_kernel
def _apply_bands(gap: FloatArray, bars: EdgeArray, bands: FloatArray, offsets: IndexArray, edges: EdgeArray) -> None:
    """Fill `offsets` and `edges` with a rule for each of `bands`, which can switch only at `bars`."""
    for rule in range(len(bands)):
        threshold = bands[rule] + TOLERANCE
        count = offsets[rule]
        is_long = False
        for bar in bars:  # branch-free, because a branch here would be mispredicted
            edges[np.uint64(count)] = bar
            was_long = is_long
            is_long = (gap[bar] > threshold) | (is_long & (not gap[bar] < -threshold))
            count += is_long != was_long
        edges[count] = len(gap)
        offsets[rule + 1] = count + is_long


@compile_kernel
def postpone_switches(
    offsets: IndexArray, edges: EdgeArray, bar_count: int, min_durations: IndexArray, min_spacings: IndexArray
) -> None:
    """Postpone or cancel switches in place.

    A switch of rule j takes effect once it has lasted `min_durations[j]` bars, and at least `min_spacings[j]` bars
    after the previous one.
    """
    start = kept_count = 0
    for rule in range(len(min_durations)):
        stop = offsets[rule + 1]
        earliest_bar = 0
        for index in range(start, stop):
            bar = max(edges[index] + min_durations[rule] - 1, earliest_bar)
            next_switch = np.int64(edges[index + 1]) if index + 1 < stop else bar_count
            if index % 2 == kept_count % 2 and bar < next_switch:
                edges[kept_count] = bar
                kept_count += 1
                earliest_bar = bar + min_spacings[rule]
        if kept_count % 2:
            edges[kept_count] = bar_count
            kept_count += 1
        offsets[rule + 1] = kept_count
        start = stop
