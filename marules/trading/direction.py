"""The direction label of a return, and the side that a score predicts."""

import numpy as np
from numpy.typing import ArrayLike

from marules._internal.arrays import FloatArray, SignArray


def compute_direction_labels(returns: ArrayLike) -> SignArray:
    """Return +1 where `returns` is positive and −1 elsewhere."""
    return 2 * (np.asarray(returns) > 0).view(np.int8) - 1


def forward_fill(values: FloatArray, is_valid: ArrayLike) -> FloatArray:
    """Return `values` where `is_valid`, the latest valid value elsewhere, and 0 before the first valid value."""
    latest_indices = np.maximum.accumulate(np.where(is_valid, np.arange(1, len(values) + 1), 0))
    return np.concatenate([[0.0], values])[latest_indices]


def compute_sides(scores: FloatArray) -> FloatArray:
    """Return the sign of each score. A score of 0 keeps the previous side, which is 0 before any other score."""
    signs = np.sign(scores)
    return signs if signs.all() else forward_fill(signs, signs != 0)
