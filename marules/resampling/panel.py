"""The rows of several assets in one matrix, for pooled training."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray


@dataclass(frozen=True, eq=False)
class Panel:
    """What is known of each row of a matrix that holds one asset's rows after another's.

    `dates` and `label_ends` index a calendar that all assets share: the row's close, and the close that ends its label.
    `cost_factors` convert a combiner's cost rate into the unit of the row's return.
    """

    dates: IndexArray
    label_ends: IndexArray
    cost_factors: FloatArray


class PanelRows(np.ndarray):
    """Sorted indices of rows of `panel`, with repeats allowed. A selection from it is a `PanelRows` too.

    It is an array so that it passes through scikit-learn's `groups` and a combiner's `rows`. A splitter that receives
    it splits by date across all assets.
    """

    panel: Panel

    @classmethod
    def from_indices(cls, panel: Panel, indices: IndexArray) -> Self:
        """Return the rows of `panel` at `indices`."""
        rows = np.asarray(indices, np.int64).view(cls)
        rows.panel = panel
        return rows

    def __array_finalize__(self, source: Any) -> None:
        if isinstance(source, PanelRows) and hasattr(source, "panel"):
            self.panel = source.panel

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """Return the result of arithmetic as a plain array, since it no longer indexes the panel."""
        plain_array = np.asarray(array)
        return plain_array[()] if return_scalar else plain_array

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_indices, (self.panel, np.asarray(self))
