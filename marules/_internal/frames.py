"""Builds DataFrames without pandas' type inference, which takes longer than a whole backtest."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.internals import create_dataframe_from_blocks

_STRING_DTYPE = pd.StringDtype("pyarrow", na_value=np.nan)  # pandas' default `str`
_ARROW_STRING_TYPE = pa.large_string()


def build_frame(columns: Mapping[str, np.ndarray], index: pd.Index) -> pd.DataFrame:
    """Return `pd.DataFrame(columns, index)`. A column of objects must hold only strings and None."""
    arrays = list(columns.values())
    labels, groups = _plan_blocks(tuple(columns), tuple([array.dtype for array in arrays]))
    blocks: list[tuple[Any, np.ndarray]] = []
    for positions, placement in groups:
        first = arrays[positions[0]]
        if first.dtype.hasobject:
            blocks.append(
                (pd.arrays.ArrowStringArray(pa.array(first, _ARROW_STRING_TYPE), dtype=_STRING_DTYPE), placement)
            )
        else:
            blocks.append((np.array([arrays[position] for position in positions]), placement))
    return create_dataframe_from_blocks(blocks, index, labels.view())


@lru_cache(maxsize=64)
def _plan_blocks(
    names: tuple[str, ...], dtypes: tuple[np.dtype, ...]
) -> tuple[pd.Index, list[tuple[list[int], np.ndarray]]]:
    """Return the column labels, and the positions of each block: one block per dtype, and one per string column."""
    groups: dict[object, list[int]] = {}
    for position, dtype in enumerate(dtypes):
        groups.setdefault(position if dtype.hasobject else dtype.str, []).append(position)
    return pd.Index(names), [(positions, np.array(positions)) for positions in groups.values()]
