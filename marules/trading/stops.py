"""Checks that a strategy can re-enter after a stop."""

import numpy as np
from numpy.typing import ArrayLike

from marules.errors import OptionError
from marules.trading.execution import ExecutionConfig

MIN_CONSTANT_SIGNAL_BARS = 250  # an ordinary signal can keep one side for fewer bars, as it may on a recent listing


def check_reentry(name: str, execution: ExecutionConfig, sides: ArrayLike, min_bar_count: int = 1) -> None:
    """Raise OptionError if `execution` has stops and the strategy `name` never leaves the first side in `sides`.

    It must keep that side for at least `min_bar_count` bars.
    """
    if not execution.has_stops:
        return
    signs = np.trim_zeros(np.sign(sides), "f")
    if len(signs) >= min_bar_count and (signs == signs[0]).all():
        flags = [f"--{option.replace('_', '-')}" for option, value in execution.stops._asdict().items() if value]
        raise OptionError(
            f"{name} never changes side, so after its first exit by {' or '.join(flags)} it would never re-enter."
            ' Remove the stop, or use a strategy that gives a new entry signal, such as "sma(1,50)".'
        )
