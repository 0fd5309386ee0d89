"""The type aliases that annotate the keywords of the Python API."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from os import PathLike
from typing import Any, Protocol

lazy import numpy as np
lazy import pandas as pd


class Estimator(Protocol):
    """A combiner or a scikit-learn estimator."""

    def fit(self, X: Any, y: Any, /) -> Any: ...


type PathName = str | PathLike[str]
type DateLike = str | int | date | np.datetime64
type Table = pd.DataFrame | pd.Series
type Source = PathName | Table
type Sources = Source | Sequence[Source] | Mapping[str, Table]
type CustomSignal = Table | np.ndarray | Callable[[pd.DataFrame], Any]
type StrategySpec = PathName | Estimator | CustomSignal
type Strategy = StrategySpec | Mapping[str, StrategySpec]  # the key is a display name
type Strategies = Strategy | Sequence[Strategy]
type FixedWeights = Mapping[str, float | str]
type TargetWeights = Source | Callable[[pd.DataFrame], pd.DataFrame]
type Rules = str | CustomSignal | Sequence[str | CustomSignal]
