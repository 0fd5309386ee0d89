"""Finds closes that are likely data errors: bad bars, unadjusted splits and bad adjustments.

Each candidate is compared with its own bar's fields, its neighbors, its volume and the usual moves around it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
lazy from shlex import quote

import numpy as np

from marules._internal.arrays import BoolArray, IndexArray
from marules.errors import DataError
from marules.prices.adjustments import format_split_option
from marules.prices.frequency import infer_frequency
from marules.prices.history import Columns, History, mask_halts
from marules.prices.moves import (
    compute_gap,
    compute_usual_gap,
    compute_usual_move,
    has_ordinary_range,
    has_volume_evidence,
    has_volume_surge,
)
from marules.prices.spacing import get_max_gap

# Sizes of moves, as factors. Each allows for an ordinary move on the same bar.
_SCREENING_FACTOR = 1.2
_SPIKE_FACTOR = 1.3  # a bar that is wrong by a factor of 1.5
_NOTABLE_FACTOR = 1.4
_THREE_FOR_TWO_FACTOR = 1.44
_TWO_FOR_ONE_FACTOR = 1.8
_EXTREME_FACTOR = 3.0
_UNIT_CHANGE_FACTOR = 50.0
_MAX_ADJUSTMENT_ERROR = math.log(1.1)
_MIN_RANGE_ERROR = math.log(1.05)
# Sizes of moves, in multiples of the usual move.
_MIN_SPIKE_MULTIPLE = 8
_MIN_JUMP_MULTIPLE = 12
_MAX_SPIKE_BARS = 3
_MAX_LISTED_ANOMALIES = 50


@dataclass(frozen=True)
class Anomaly:
    """A suspicious bar. `fix` is the option that corrects it, or None if the move is plausible enough to load."""

    row: int
    description: str
    fix: str | None = None
    bad_bar_count: int = 0  # from `row`; 0 for a lasting jump


def find_large_moves(values: Columns) -> IndexArray:
    """Return the rows whose close differs from the previous one by at least _SCREENING_FACTOR."""
    ratios = values["close"][1:] / values["close"][:-1]
    return np.flatnonzero((ratios >= _SCREENING_FACTOR) | (ratios <= 1 / _SCREENING_FACTOR)) + 1


def find_bad_closes(history: History, rows: IndexArray) -> Iterator[Anomaly]:
    """Yield those of `rows` whose close is far outside the bar's range, while both neighbors agree with the range."""
    values = history.values
    if "high" not in values or "low" not in values or not len(rows):
        return
    close = values["close"]
    bounds = np.clip(close[rows], *np.sort([values["low"][rows], values["high"][rows]], axis=0))
    errors = np.abs(np.log(close[rows] / bounds))
    for index in np.flatnonzero(errors >= _MIN_RANGE_ERROR):
        row = int(rows[index])
        neighbors = close[[other for other in (row - 1, row + 1) if 0 <= other < len(close)]]
        agrees_with_range = np.abs(np.log(neighbors / bounds[index])) < np.abs(np.log(neighbors / close[row]))
        if agrees_with_range.all() and errors[index] >= 5 * compute_usual_move(values, row):
            description = (
                f"the close of {close[row]:.6g} lies outside the low and high of {values['low'][row]:.6g} and"
                f" {values['high'][row]:.6g}"
            )
            yield _make_bad_bars(history, row, description)


def find_bad_adjustments(history: History) -> Iterator[Anomaly]:
    """Yield the rows where the adjusted close moves much further than the close, which no dividend or split causes."""
    if "adjusted" not in history.values:
        return
    close, adjusted = history.values["close"], history.values["adjusted"]
    factors = adjusted / close
    ratios = factors[1:] / factors[:-1]
    for row in (np.flatnonzero((ratios > 1.1) | (ratios < 1 / 1.1)) + 1).tolist():
        close_move = math.log(close[row] / close[row - 1])
        if abs(math.log(adjusted[row] / adjusted[row - 1])) - abs(close_move) >= _MAX_ADJUSTMENT_ERROR:
            description = (
                f"the adjusted close goes from {adjusted[row - 1]:.6g} to {adjusted[row]:.6g}, while the close goes"
                f" from {close[row - 1]:.6g} to {close[row]:.6g}"
            )
            yield Anomaly(row, description, f"--price-column {quote(history.names.get('close', 'Close'))}")


def find_bad_moves(history: History, rows: IndexArray, is_adjusted_only: bool) -> Iterator[Anomaly]:
    """Yield the spikes and jumps among `rows`. `is_adjusted_only` says that the source has only an adjusted close."""
    if not len(rows):
        return
    is_halted = mask_halts(history.values)
    # A split within a week or month hides inside that bar's range, so the closes alone are checked as well.
    spans_days = infer_frequency(history.dates) in ("weekly", "monthly")
    views = [history, replace(history, values={"close": history.values["close"]})] if spans_days else [history]
    last_explained_row = 0
    for row in rows.tolist():
        if row <= last_explained_row:
            continue
        spikes = (_classify_spike(history, row, bar_count) for bar_count in range(1, _MAX_SPIKE_BARS + 1))
        jumps = (_classify_jump(view, row, is_halted, is_adjusted_only) for view in views)
        if anomaly := next(filter(None, chain(spikes, jumps)), None):
            last_explained_row = anomaly.row + anomaly.bad_bar_count
            yield anomaly


def _classify_spike(history: History, row: int, bar_count: int) -> Anomaly | None:
    """Return an anomaly if the `bar_count` closes from `row` depart from both neighbors by moves that did not trade."""
    values, next_row = history.values, row + bar_count
    if next_row >= len(history.dates):
        return None
    close = values["close"]
    move_in, move_out = math.log(close[row] / close[row - 1]), math.log(close[next_row] / close[next_row - 1])
    size = min(abs(move_in), abs(move_out))
    if size < math.log(_SPIKE_FACTOR) or abs(math.log(close[next_row] / close[row - 1])) > size / 2:
        return None
    is_gap = [
        abs(compute_gap(values, other)) >= max(size / 2, _MIN_SPIKE_MULTIPLE * compute_usual_gap(values, other))
        for other in (row, next_row)
    ]
    if move_in * move_out > 0 or not (any(is_gap) if bar_count == 1 else all(is_gap)):
        return None
    duration = f" for {bar_count} bars" if bar_count > 1 else ""
    description = (
        f"the close is {close[row]:.6g}{duration}, between closes of {close[row - 1]:.6g} and {close[next_row]:.6g}"
    )
    return _make_bad_bars(history, row, description, bar_count)


def _classify_jump(history: History, row: int, is_halted: BoolArray, is_adjusted_only: bool) -> Anomaly | None:
    """Return an anomaly if the move into `row` is a large gap. It has no fix if the evidence favors a real move."""
    values = history.values
    before, close = values["close"][row - 1 : row + 1]
    gap = compute_gap(values, row)
    size = math.exp(abs(gap))
    if size < _NOTABLE_FACTOR or math.log(close / before) / gap < 0.5:
        return None
    description = f"the price jumps from {before:.6g} to {before * math.exp(gap):.6g} ({math.expm1(gap):+.0%})"
    if size >= _UNIT_CHANGE_FACTOR:
        return _make_jump(history, row, gap, f"{description}, like a split or a change of unit")
    if abs(gap) < _MIN_JUMP_MULTIPLE * compute_usual_gap(values, row) and size < _EXTREME_FACTOR:
        return Anomaly(row, f"{description}, among other large moves")
    if has_volume_surge(values, row, gap) and not (size >= _EXTREME_FACTOR and has_ordinary_range(values, row)):
        return Anomaly(row, f"{description} on heavy volume")
    follows_pause = is_halted[row - 1] or np.diff(history.dates.asi8[row - 1 : row + 1])[0] > get_max_gap(history.dates)
    if follows_pause or is_adjusted_only:
        is_error = size >= _EXTREME_FACTOR
    elif has_volume_evidence(values, row):
        is_error = size >= _THREE_FOR_TWO_FACTOR
    else:
        is_error = size >= _TWO_FOR_ONE_FACTOR or (abs(size / 1.5 - 1) < 0.02 and has_ordinary_range(values, row))
    return _make_jump(history, row, gap, f"{description}, like a split") if is_error else Anomaly(row, description)


def _make_jump(history: History, row: int, gap: float, description: str) -> Anomaly:
    """Return the anomaly for an erroneous jump. At either end of a history, a bad bar is likelier than a split."""
    last_row = len(history.dates) - 1
    if row in (1, last_row) and last_row > 5:
        bad_row = last_row if row == last_row else 0
        return _make_bad_bars(history, bad_row, f"{description} or a bad bar")
    return Anomaly(row, description, format_split_option(history, row, gap))


def _make_bad_bars(history: History, row: int, description: str, bar_count: int = 1) -> Anomaly:
    fix = " ".join(f"--drop-date {history.format_option_date(bad_row)}" for bad_row in range(row, row + bar_count))
    return Anomaly(row, description, fix, bar_count)


def make_anomaly_error(history: History, anomalies: list[Anomaly]) -> DataError:
    """Return one error that lists `anomalies` with the options that fix or accept them."""
    listed = anomalies[:_MAX_LISTED_ANOMALIES]
    fixes = " ".join(dict.fromkeys(anomaly.fix for anomaly in listed if anomaly.fix))
    acceptances = " ".join(f"--trust-date {history.format_option_date(anomaly.row)}" for anomaly in listed)
    if len(anomalies) == 1:
        remedy = f"If the data is wrong, give {fixes}; if the move is real, give {acceptances}."
        return history.make_error(listed[0].row, f"{listed[0].description}. {remedy}")
    lines = [f"{history.source_label} has {len(anomalies):,} suspicious dates:"]
    lines += [f"  {history.format_date(anomaly.row)}: {anomaly.description}." for anomaly in listed]
    if len(anomalies) > len(listed):
        lines.append(
            f"  and {len(anomalies) - len(listed):,} more. Check the source, or give --trust-prices to accept all."
        )
    lines.append(f"Where the data is wrong, give {fixes}")
    lines.append(f"Where a move is real, give {acceptances}")
    return DataError("\n".join(lines))
