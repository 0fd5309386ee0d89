"""Data-snooping (multiple-testing) tests. A table has a row per bar and a column per trial, and higher is better."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress
from typing import Any

import pandas as pd

from marules._internal.arrays import BoolArray, FloatArray
from marules._internal.serialization import to_jsonable
from marules.validation.schema import SIGNIFICANCE_LEVEL
from marules.validation.significance.accumulators import RealityCheckAccumulator, SpaAccumulator
from marules.validation.significance.bootstrap import BootstrapDistribution, StationaryBootstrap
from marules.validation.significance.model_confidence_set import compute_confidence_set_p_values
from marules.validation.significance.return_table import check_level, parse_return_table


@dataclass(frozen=True)
class DataSnoopingTest:
    """`p_value` is the probability, under the null hypothesis, of a `statistic` as high as that of the trial `best`.

    Hansen's test also has `bounds` on the p-value: with no negative mean recentred, and with all of them recentred.
    """

    p_value: float
    statistic: float
    best: Any
    trials: int
    bounds: tuple[float, float] | None = None

    def to_dict(self) -> dict[str, Any]:
        return to_jsonable(self)


@dataclass(frozen=True)
class Selection:
    """The trials selected at the significance level `level`, in column order, and the p-value of every trial."""

    selected: list[Any]
    p_values: pd.Series
    level: float

    def to_dict(self) -> dict[str, Any]:
        return to_jsonable({"selected": self.selected, "p_values": self.p_values.to_dict(), "level": self.level})


def spa(excess: Any, resamples: int = 1000, block: int | None = None, seed: int = 0) -> DataSnoopingTest:
    """Run Hansen's studentized, consistent test that no column of `excess` has a positive mean.

    `excess` holds returns above a benchmark. `block` is the mean block length of the `resamples` stationary resamples.
    """
    names, bootstrap, distributions = _resample_table(excess, resamples, block, seed)
    accumulators = [SpaAccumulator(bootstrap, 1, threshold) for threshold in (0.0, None, math.inf)]
    for distribution in distributions:
        for accumulator in accumulators:
            accumulator.add_batch(distribution)
    lower, consistent, upper = (float(accumulator.compute_p_values().min()) for accumulator in accumulators)
    statistics = accumulators[0].statistics
    best_index = int(statistics.argmax())
    return DataSnoopingTest(consistent, float(statistics[best_index]), names[best_index], len(names), (lower, upper))


def reality_check(excess: Any, resamples: int = 1000, block: int | None = None, seed: int = 0) -> DataSnoopingTest:
    """Run White's test of the hypothesis of `spa`. It is not studentized, so poor or noisy trials reduce its power."""
    names, _, distributions = _resample_table(excess, resamples, block, seed)
    accumulator = RealityCheckAccumulator(resamples)
    for distribution in distributions:
        accumulator.add_batch(distribution)
    best_name = names[accumulator.best_index]
    return DataSnoopingTest(accumulator.compute_p_value(), accumulator.statistic, best_name, len(names))


def stepm(
    excess: Any, resamples: int = 1000, block: int | None = None, seed: int = 0, level: float = SIGNIFICANCE_LEVEL
) -> Selection:
    """Select the columns of `excess` with a positive mean, at the familywise error rate `level` (Romano and Wolf)."""
    check_level(level)
    names, bootstrap, distributions = _resample_table(excess, resamples, block, seed)
    accumulator = SpaAccumulator(bootstrap, retained_count=len(names))
    for distribution in distributions:
        accumulator.add_batch(distribution)
    p_values = accumulator.compute_p_values()
    return _build_selection(names, p_values, p_values < level, level)


def confidence_set(
    returns: Any, resamples: int = 1000, block: int | None = None, seed: int = 0, level: float = SIGNIFICANCE_LEVEL
) -> Selection:
    """Select a set of columns of `returns` that includes the best one with the probability 1 − `level`."""
    check_level(level)
    names, _, distributions = _resample_table(returns, resamples, block, seed)
    p_values = compute_confidence_set_p_values(distributions)
    return _build_selection(names, p_values, p_values >= level, level)


def _resample_table(
    table: Any, resample_count: int, block_length: int | None, seed: int
) -> tuple[list[Any], StationaryBootstrap, Iterable[BootstrapDistribution]]:
    returns = parse_return_table(table)
    bootstrap = StationaryBootstrap(returns.bar_count, resample_count, block_length, seed)
    return returns.names, bootstrap, bootstrap.resample_in_batches(returns.series)


def _build_selection(names: list[Any], p_values: FloatArray, is_selected: BoolArray, level: float) -> Selection:
    return Selection(list(compress(names, is_selected)), pd.Series(p_values, index=names, name="p_value"), level)
