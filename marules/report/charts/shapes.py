"""The coordinates of common shapes, as the `x` and `y` of a mark."""

import numpy as np
from numpy.typing import ArrayLike

from marules._internal.arrays import FloatArray
from marules.report.charts.axes import to_float_array

type Coordinates = tuple[FloatArray, FloatArray]


def outline_rectangles(lefts: ArrayLike, rights: ArrayLike, bottoms: ArrayLike, tops: ArrayLike) -> Coordinates:
    """Return a row of four corners for each rectangle. Scalars are broadcast."""
    left, right, bottom, top = np.broadcast_arrays(*map(to_float_array, (lefts, rights, bottoms, tops)))
    return np.column_stack([left, right, right, left]), np.column_stack([bottom, bottom, top, top])


def outline_year_bars(years: ArrayLike, values: object, slot: int = 0, slot_count: int = 1) -> Coordinates:
    """Return a bar at each of `years`, which is number `slot` of the `slot_count` bars that share that year."""
    width = 0.8 / slot_count
    lefts = to_float_array(years) - 0.4 + slot * width
    return outline_rectangles(lefts, lefts + width, 0, np.nan_to_num(to_float_array(values)))


def outline_band(x: FloatArray, lows: object, highs: object) -> Coordinates:
    """Return the polygon between `lows` and `highs`, either of which may be a scalar."""
    low, high = (np.broadcast_to(to_float_array(edge), x.shape) for edge in (lows, highs))
    return np.append(x, x[::-1]), np.append(high, low[::-1])


def outline_steps(edges: ArrayLike, heights: ArrayLike) -> Coordinates:
    """Return the outline of a histogram, from 0 at its first edge to 0 at its last."""
    return np.repeat(to_float_array(edges), 2), np.pad(np.repeat(to_float_array(heights), 2), 1)


def join_row_segments(starts: ArrayLike, ends: ArrayLike) -> Coordinates:
    """Return a horizontal segment in each of the rows 0, 1, ..., separated by NaN."""
    x = np.column_stack([starts, ends, np.full(np.size(starts), np.nan)])
    return x.ravel(), np.repeat(np.arange(len(x), dtype=np.float64), 3)
