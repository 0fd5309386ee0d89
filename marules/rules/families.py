"""A rule and the rule families. A family computes a relative gap per bar, whose sign is the signal."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from marules._internal.arrays import FloatArray
from marules.rules.average_kernels import compute_ema
from marules.rules.averages import AVERAGES, count_warm_up_bars, smooth_series
from marules.rules.signal_kernels import compute_prior_maximum, compute_relative_gap

type AverageGetter = Callable[[int], FloatArray]  # length -> the moving average of the close


class Family(NamedTuple):
    """A rule family.

    The first `average_count` of `length_names` are lengths of averages of the close, and must be increasing.
    `compute_gap` takes an `AverageGetter` and the lengths. `count_extra_warm_up` takes the lengths, and returns the
    warm-up in addition to that of the slowest average. `compute_strength` replaces the gap where assets are ranked.
    """

    length_names: tuple[str, ...]
    average_count: int
    compute_gap: Callable[..., FloatArray]
    default_average: str
    count_extra_warm_up: Callable[..., int] = lambda *lengths: 0
    compute_strength: Callable[..., FloatArray] | None = None


def _compute_crossover_gap(get_average: AverageGetter, fast: int, slow: int) -> FloatArray:
    return compute_relative_gap(get_average(fast), get_average(slow))


def _compute_triple_gap(get_average: AverageGetter, fast: int, middle: int, slow: int) -> FloatArray:
    """Return the smaller of the two crossover gaps where their signs agree, and 0 elsewhere."""
    fast_gap = _compute_crossover_gap(get_average, fast, middle)
    slow_gap = _compute_crossover_gap(get_average, middle, slow)
    return np.clip(0.0, np.minimum(fast_gap, slow_gap), np.maximum(fast_gap, slow_gap))


def _compute_macd_gap(get_average: AverageGetter, fast: int, slow: int, signal: int) -> FloatArray:
    macd_line = get_average(fast) - get_average(slow)
    return (macd_line - smooth_series(compute_ema, macd_line, signal)) / np.abs(get_average(slow))


def _compute_slope_gap(get_average: AverageGetter, length: int, lag: int) -> FloatArray:
    current = get_average(length)
    lagged = np.concatenate([np.full(min(lag, len(current)), np.nan), current[:-lag]])
    return compute_relative_gap(current, lagged)


def _compute_momentum_gap(get_average: AverageGetter, length: int) -> FloatArray:
    return _compute_slope_gap(get_average, 1, length)


def _compute_channel(close: FloatArray, entry: int, exit: int) -> tuple[FloatArray, FloatArray]:
    """Return the highest of the `entry` closes before each bar, and the lowest of the `exit` closes."""
    return compute_prior_maximum(close, entry), -compute_prior_maximum(-close, exit)


def _compute_breakout_gap(get_average: AverageGetter, entry: int, exit: int) -> FloatArray:
    """Return the relative distance of the close from the Donchian channel, which is 0 inside it."""
    close = get_average(1)
    upper, lower = _compute_channel(close, entry, exit)
    return compute_relative_gap(close, np.clip(close, lower, upper))


def _compute_breakout_strength(get_average: AverageGetter, entry: int, exit: int) -> FloatArray:
    """Return the relative distance of the close from the channel's midpoint, since the gap is 0 on most bars."""
    close = get_average(1)
    upper, lower = _compute_channel(close, entry, exit)
    return compute_relative_gap(close, (upper + lower) / 2)


FAMILIES = frozendict(
    {kind: Family(("fast", "slow"), 2, _compute_crossover_gap, kind) for kind in AVERAGES},
    macd=Family(("fast", "slow", "signal"), 2, _compute_macd_gap, "ema", lambda fast, slow, signal: signal - 1),
    triple=Family(("fast", "middle", "slow"), 3, _compute_triple_gap, "sma"),
    slope=Family(("length", "lag"), 1, _compute_slope_gap, "sma", lambda length, lag: lag),
    momentum=Family(("length",), 0, _compute_momentum_gap, "sma", lambda length: length),
    breakout=Family(("entry", "exit"), 0, _compute_breakout_gap, "sma", max, _compute_breakout_strength),
)


def accepts_average(family_name: str) -> bool:
    """Return whether the family `family_name` has the parameter `average`."""
    return family_name not in AVERAGES and FAMILIES[family_name].average_count > 0


@dataclass(frozen=True)
class Rule:
    """A signal that is +1 where the gap > `band`, −1 where it is < −`band`, and otherwise unchanged (initially −1).

    A new signal takes effect once it has lasted `delay` bars, and is then kept for at least `hold` bars.
    """

    family: str
    lengths: tuple[int, ...]
    average: str
    band: float = 0.0
    delay: int = 1
    hold: int = 1

    @cached_property
    def name(self) -> str:
        """The canonical text of the rule, without the parameters that have their default values."""
        arguments = [str(length) for length in self.lengths]
        if self.average != FAMILIES[self.family].default_average:
            arguments.append(f"average={self.average}")
        if self.band:
            arguments.append(f"band={self.band:.10f}".rstrip("0"))
        if self.delay > 1:
            arguments.append(f"delay={self.delay}")
        if self.hold > 1:
            arguments.append(f"hold={self.hold}")
        return f"{self.family}({','.join(arguments)})"

    @property
    def parameters(self) -> dict[str, str | float]:
        """The family and every parameter that it accepts, by name."""
        family = FAMILIES[self.family]
        parameters: dict[str, str | float] = {"family": self.family}
        parameters.update(zip(family.length_names, self.lengths, strict=True))
        if accepts_average(self.family):
            parameters["average"] = self.average
        return parameters | {"band": self.band, "delay": self.delay, "hold": self.hold}

    @property
    def average_lengths(self) -> tuple[int, ...]:
        """The lengths of the averages of the close that the rule compares."""
        return self.lengths[: FAMILIES[self.family].average_count]

    @property
    def has_increasing_lengths(self) -> bool:
        return all(shorter < longer for shorter, longer in pairwise(self.average_lengths))

    @cached_property
    def warm_up(self) -> int:
        """The index of the first bar that has a signal."""
        average_warm_up = count_warm_up_bars(self.average, max(self.average_lengths, default=1))
        return average_warm_up + FAMILIES[self.family].count_extra_warm_up(*self.lengths)
