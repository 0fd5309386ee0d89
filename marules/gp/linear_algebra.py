"""Linear-algebra helpers shared by the Gaussian-process models."""

from collections.abc import Iterator
from typing import Any

import numpy as np
lazy from scipy.linalg import lapack, solve_triangular

from marules._internal.arrays import FloatArray


def check_lapack_status(routine: str, info: int) -> None:
    """Raise `LinAlgError` unless `info`, the status that the LAPACK `routine` returned, is 0."""
    if info:
        raise np.linalg.LinAlgError(f"the LAPACK routine {routine} failed with info = {info}")


def call_lapack(routine: str, *arguments: Any, **keywords: Any) -> FloatArray:
    """Return the result of SciPy's wrapper of the LAPACK `routine`, after checking its status."""
    result, info = getattr(lapack, routine)(*arguments, **keywords)
    check_lapack_status(routine, info)
    return result


def solve_lower_triangular(lower: FloatArray, right: FloatArray, transpose: bool = False) -> FloatArray:
    """Return L⁻¹·`right`, or L⁻ᵀ·`right` if `transpose` is true, where L is `lower`."""
    return solve_triangular(lower, right, lower=True, trans=int(transpose), check_finite=False)


def iterate_blocks(count: int, block_size: int = 1024) -> Iterator[slice]:
    """Yield slices of `block_size` that cover `count` rows, so that temporary arrays have a bounded size."""
    return (slice(start, start + block_size) for start in range(0, count, block_size))
