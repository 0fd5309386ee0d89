"""The array types that the layers exchange."""

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type SignArray = NDArray[np.int8]
type IndexArray = NDArray[np.int64]
type BoolArray = NDArray[np.bool_]


def make_read_only(values: FloatArray) -> FloatArray:
    """Return a contiguous, read-only float64 view of `values`.

    pandas returns read-only arrays, and numba compiles a kernel once per mutability. Passing only read-only arrays
    avoids both a copy and a second compilation.
    """
    view = np.ascontiguousarray(values, np.float64).view()
    view.flags.writeable = False
    return view
