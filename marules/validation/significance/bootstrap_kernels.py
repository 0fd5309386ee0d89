"""Kernels of the stationary bootstrap. A cell is a run of consecutive bars that are resampled together."""

import numpy as np
from numpy.typing import NDArray

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.jit import compile_kernel

type Float32Array = NDArray[np.float32]
type PathArray = NDArray[np.uint32]


@compile_kernel
def sum_cells(
    series: FloatArray, baseline: FloatArray, bounds: IndexArray, sums: FloatArray, squares: FloatArray
) -> None:
    """Write each row's sum and sum of squares of `series` − `baseline` between consecutive `bounds`."""
    for row in range(series.shape[0]):
        values = series[row]
        for cell in range(len(bounds) - 1):
            total = 0.0
            sum_of_squares = 0.0
            for bar in range(np.uint64(bounds[cell]), np.uint64(bounds[cell + 1])):
                value = values[bar] - baseline[bar]
                total += value
                sum_of_squares += value * value
            sums[row, cell] = total
            squares[row, cell] = sum_of_squares


@compile_kernel(fastmath={"reassoc"})
def compound_rows(returns: FloatArray, out: FloatArray) -> None:
    """Write the total return of each row of the simple `returns` to `out`."""
    for row in range(len(out)):
        growth = 1.0
        for bar in range(returns.shape[1]):
            growth *= 1 + returns[row, bar]
        out[row] = growth - 1


@compile_kernel
def convert_draws_to_cells(draws: PathArray) -> None:
    """In place: a draw below the cell count starts a block at that cell, and any other draw continues the block."""
    cell_count = draws.shape[1]
    for path in range(len(draws)):
        cell = 0
        for step in range(cell_count):
            cell = cell + 1 if cell + 1 < cell_count else 0
            cell = draws[path, step] if draws[path, step] < cell_count else cell
            draws[path, step] = cell


@compile_kernel(fastmath={"contract"})
def accumulate_paths(
    table: Float32Array,
    factors: Float32Array | None,
    paths: PathArray,
    decays: Float32Array,
    first_step: int,
    filtered: Float32Array,
    moments: Float32Array,
) -> None:
    """Along each path through the rows of `table`, write the sums of x, u², u·a and u·b to `moments[0:4, path]`.

    x is a column of `table`, and u its filtered value: u ← `decays[step]`·u + x, held in `filtered`. a and b are the
    two columns of `factors`, filtered alike. The steps before `first_step` only initialize the filters. Columns are the
    inner loop and steps are unrolled by four, so that the loop compiles to vector instructions. Without `factors`,
    numba compiles a faster version that leaves out their products.
    """
    for path in range(paths.shape[0]):
        cells = paths[path]
        sums, squares, a_products, b_products = moments[0, path], moments[1, path], moments[2, path], moments[3, path]
        a3 = b3 = np.float32(0)
        for step in range(0, len(cells), 4):
            cell0, cell1, cell2, cell3 = cells[step], cells[step + 1], cells[step + 2], cells[step + 3]
            decay0, decay1, decay2, decay3 = decays[step], decays[step + 1], decays[step + 2], decays[step + 3]
            if factors is not None:
                a0, b0 = decay0 * a3 + factors[cell0, 0], decay0 * b3 + factors[cell0, 1]
                a1, b1 = decay1 * a0 + factors[cell1, 0], decay1 * b0 + factors[cell1, 1]
                a2, b2 = decay2 * a1 + factors[cell2, 0], decay2 * b1 + factors[cell2, 1]
                a3, b3 = decay3 * a2 + factors[cell3, 0], decay3 * b2 + factors[cell3, 1]
            carry = np.float32(step > first_step)
            for column in range(table.shape[1]):
                x0, x1, x2, x3 = table[cell0, column], table[cell1, column], table[cell2, column], table[cell3, column]
                u0 = decay0 * filtered[column] + x0
                u1 = decay1 * u0 + x1
                u2 = decay2 * u1 + x2
                u3 = decay3 * u2 + x3
                filtered[column] = u3
                sums[column] = carry * sums[column] + ((x0 + x1) + (x2 + x3))
                squares[column] = carry * squares[column] + (u0 * u0 + u1 * u1 + u2 * u2 + u3 * u3)
                if factors is not None:
                    a_products[column] = carry * a_products[column] + (u0 * a0 + u1 * a1 + u2 * a2 + u3 * a3)
                    b_products[column] = carry * b_products[column] + (u0 * b0 + u1 * b1 + u2 * b2 + u3 * b3)


@compile_kernel
def count_range_exceedances(
    mean_shifts: Float32Array,
    scales: Float32Array,
    statistics: FloatArray,
    ranges: Float32Array,
    exceedance_counts: IndexArray,
) -> None:
    """For each row i, count the resamples whose range statistic over the rows from i on reaches `statistics[i]`.

    The range statistic is the largest difference between two rows of `mean_shifts`, times their entry in `scales`.
    `ranges` has a zero per resample, and is overwritten.
    """
    row_count, resample_count = mean_shifts.shape
    for row in range(row_count - 1, -1, -1):
        for other_row in range(row + 1, row_count):
            scale = scales[row, other_row]
            for resample in range(resample_count):
                difference = abs(mean_shifts[row, resample] - mean_shifts[other_row, resample]) * scale
                ranges[resample] = difference if difference > ranges[resample] else ranges[resample]
        for resample in range(resample_count):
            exceedance_counts[row] += ranges[resample] >= statistics[row]
