"""Custom signals: a function of the bars, a Series, a DataFrame, or one value per bar."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray
from marules.errors import DataError, OptionError
from marules.rules.signal_alignment import SignalSchedule, build_schedule, check_coverage

type SignalUsage = Literal["rule", "strategy"]

DEFAULT_SIGNAL_NAME = "signal"

_TARGET_TOLERANCE = 1e-9
_MAX_DISCRETE_LEVELS = 10  # a signal with more distinct values is treated as continuous
_MAX_RETURN_MAGNITUDE = 0.15  # 95% of a series of returns is smaller than this
_MIN_ZERO_FRACTION = 0.1  # a non-negative indicator is 0 less often than this


@dataclass(frozen=True, eq=False)
class CustomSignal:
    """One value per bar, NaN until the first is known. True is +1 and False is −1.

    `function` is the user's function of the bars, or None if the values were given directly.
    """

    name: str
    values: FloatArray
    function: Callable[[pd.DataFrame], Any] | None = None
    notes: tuple[str, ...] = ()

    @property
    def warm_up(self) -> int:
        """The index of the first bar that has a value."""
        return int(np.isnan(self.values).sum())


def build_custom_signals(source: Any, bars: pd.DataFrame, usage: SignalUsage | None = None) -> list[CustomSignal]:
    """Return one signal per column of `source`, aligned to `bars` so that no bar uses a value before it is known.

    With a `usage`, a signal is refused if it ends early or its values do not suit that usage.
    """
    function = source if callable(source) else None
    table = _evaluate_source(source, bars)
    schedule = build_schedule(", ".join(table.columns[:3]), table.index, bars)
    signals = []
    for name, column in table.items():
        values = _convert_to_floats(name, column)
        aligned_values = _align_values(name, values, schedule, bars.index)
        notes = [f"{name}: {schedule.note}"] if schedule.note else []
        if usage:
            notes += check_coverage(name, schedule, ~np.isnan(values), bars.index)
            check_values = _check_rule_values if usage == "rule" else _check_targets
            check_values(name, aligned_values[~np.isnan(aligned_values)])
        if usage != "rule":
            aligned_values = np.clip(aligned_values, -1, 1)
        signals.append(CustomSignal(name, aligned_values, function, tuple(notes)))
    return signals


def _evaluate_source(source: Any, bars: pd.DataFrame) -> pd.DataFrame:
    """Return the values of `source` with a sorted date index and a named column per signal."""
    name = DEFAULT_SIGNAL_NAME
    values = source
    if callable(source):
        name = getattr(source, "__name__", name).replace("<lambda>", name)
        values = source(bars.copy())
    if isinstance(values, np.ndarray | list) and np.ndim(values) in (1, 2) and len(values) == len(bars):
        values = pd.DataFrame(values, bars.index).squeeze(axis="columns")
    if isinstance(values, pd.Series):
        has_own_name = not callable(source) and values.name not in (None, 0, "", *bars.columns)
        values = values.to_frame(str(values.name) if has_own_name else name)
    if not isinstance(values, pd.DataFrame) or not isinstance(values.index, pd.DatetimeIndex):
        raise OptionError(f"{name}: a signal must be a Series or DataFrame indexed by date, or one value per bar.")
    if values.empty or values.index.hasnans:
        raise DataError(f"{name}: the signal is empty or has a missing date. Give a date for each value.")
    table = values.set_axis([str(label) for label in values.columns], axis="columns").sort_index()
    if table.index.has_duplicates:
        raise DataError(f"{name}: {table.index[table.index.duplicated()][0]} occurs twice. Keep one value per date.")
    if table.columns.has_duplicates:
        duplicate = table.columns[table.columns.duplicated()][0]
        raise OptionError(f"two signals are named {duplicate!r}. Give each a distinct name.")
    return table


def _convert_to_floats(name: str, column: pd.Series) -> FloatArray:
    """Return `column` as floats, with +1 for True, −1 for False and NaN for a missing value."""
    known = column.dropna().infer_objects()
    if pd.api.types.is_bool_dtype(known):
        known = 2 * known.astype(float) - 1
    if len(known) and not pd.api.types.is_any_real_numeric_dtype(known):
        raise DataError(f"{name}: a signal must hold numbers, or True and False, but its type is {known.dtype}.")
    values = np.full(len(column), np.nan)
    values[column.notna().to_numpy()] = known.to_numpy(float)
    return values


def _align_values(name: str, values: FloatArray, schedule: SignalSchedule, dates: pd.DatetimeIndex) -> FloatArray:
    """Return, for each of `dates`, the latest of `values` that has taken effect, or NaN if none has."""
    is_known = ~np.isnan(values)
    first_bars = dates.searchsorted(schedule.effective_dates[is_known])
    known_counts = np.bincount(first_bars, minlength=len(dates) + 1)[:-1].cumsum()
    if not known_counts[-1]:
        raise DataError(f"{name}: the signal has no value on or before the last bar. Index it by the prices' dates.")
    return np.append(np.nan, values[is_known])[known_counts]


def _check_rule_values(name: str, values: FloatArray) -> None:
    """Refuse an indicator such as RSI, whose sign carries no information."""
    low, high = values.min(), values.max()
    if low == high or low < 0 < high:
        return
    is_continuous = len(np.unique(values)) > _MAX_DISCRETE_LEVELS
    if low > 0 or high <= 0 or (is_continuous and np.mean(values == 0) < _MIN_ZERO_FRACTION):
        raise DataError(
            f"{name}: a rule is +1 above zero and -1 otherwise, but the values range from {low:.4g} to {high:.4g}, so"
            " the rule would hardly ever switch. Compare them with a threshold, as in `rsi > 50`."
        )


def _check_targets(name: str, values: FloatArray) -> None:
    """Refuse values that are not target positions: those outside [−1, 1], and returns."""
    low, high = values.min(), values.max()
    if max(-low, high) > 1 + _TARGET_TOLERANCE:
        raise DataError(
            f"{name}: a strategy's values are target positions from -1 to 1, but they range from {low:.4g} to"
            f" {high:.4g}. Compare an indicator with a threshold, or use `values.clip(-1, 1)`."
            " For a position above 100%, use --leverage."
        )
    if not low < 0 < high:
        return
    typical_magnitude = np.quantile(np.abs(values[values != 0]), 0.95)
    if typical_magnitude < _MAX_RETURN_MAGNITUDE and len(np.unique(values)) > _MAX_DISCRETE_LEVELS:
        raise DataError(
            f"{name}: a strategy's values are target positions from -1 to 1, but these look like returns: 95% are"
            f" within ±{typical_magnitude:.2g}. Use `numpy.sign(values)` to trade their sign, or scale them up."
            " To assess a series of returns, use `marules.evaluate`."
        )
