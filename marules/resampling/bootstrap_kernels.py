"""The kernel of the circular block bootstrap."""

import numpy as np
from numpy.typing import NDArray

from marules._internal.arrays import IndexArray
from marules._internal.jit import compile_kernel

type CountArray = NDArray[np.int32]  # how often each row or date was drawn


@compile_kernel
def count_draws(block_starts: IndexArray, block_length: int, counts: CountArray) -> None:
    """Add the circular blocks at `block_starts` (resamples x blocks) to `counts` (resamples x units).

    The last block is cut so that each resample has as many draws as there are units.
    """
    unit_count = counts.shape[1]
    for resample in range(len(counts)):
        for block in range(block_starts.shape[1]):
            start = block_starts[resample, block]
            for unit in range(start, start + min(block_length, unit_count - block * block_length)):
                counts[resample, np.uint64(unit if unit < unit_count else unit - unit_count)] += 1
