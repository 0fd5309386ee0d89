"""Adjusts prices for splits and dividends, each on the evidence of the prices themselves."""

import math
from dataclasses import replace

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.text import format_count
from marules.errors import OptionError
from marules.prices.history import Columns, History
from marules.prices.moves import compute_close_moves, compute_gap, compute_gaps, compute_usual_gap
from marules.prices.options import OptionLog, Split
from marules.prices.parsing.column_names import PRICE_COLUMNS

_COMMON_SPLIT_RATIOS = (1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100, 1000)
_SPLIT_TOLERANCE = math.log(1.12)  # the move that may coincide with a split, in a quiet market
_MIN_DETECTABLE_GAPS = 4  # a split must exceed this many usual gaps to show in the prices
_MIN_LOG_LIKELIHOOD_RATIO = 2.0


def apply_adjusted_close(history: History) -> History:
    """Replace the close by the adjusted close, and scale the open, high and low to match."""
    if "adjusted" not in history.values:
        return history
    values = history.values.copy()
    adjusted = values.pop("adjusted")
    values.pop("dividend", None)
    factors = adjusted / values["close"]
    if (is_blank := np.isnan(adjusted)).any():
        known_rows = np.where(is_blank, is_blank.argmin(), np.arange(len(adjusted)))
        factors = factors[np.maximum.accumulate(known_rows)]
        adjusted = np.where(is_blank, values["close"] * factors, adjusted)
        history = history.add_note(
            f"The adjusted close is blank on {format_count(int(is_blank.sum()), 'row')} from"
            f" {history.format_date(int(is_blank.argmax()))}. They keep the neighboring adjustment factor, so"
            " dividends paid on those dates may be missing."
        )
    for name in values.keys() & PRICE_COLUMNS[:3]:
        values[name] = values[name] * factors
    return replace(history, values=values | {"close": adjusted})


def apply_split_column(history: History) -> History:
    """Apply each split in the split column that the prices do not reflect yet.

    A split too small to show in the prices is treated like the nearest one that is large enough.
    """
    if "split" not in history.values:
        return history
    values = history.values.copy()
    ratios = values.pop("split")
    history = replace(history, values=values)
    rows = (np.flatnonzero((ratios[1:] > 0) & (ratios[1:] != 1) & np.isfinite(ratios[1:])) + 1).tolist()
    is_unapplied = {
        row: _is_nearer_to_split(compute_gap(values, row), ratios[row])
        for row in rows
        if abs(math.log(ratios[row])) >= min(_MIN_DETECTABLE_GAPS * compute_usual_gap(values, row), math.log(1.2))
    }
    if not is_unapplied:
        return history
    for row in rows:
        nearest_row = row if row in is_unapplied else min(is_unapplied, key=lambda other: abs(other - row))
        if is_unapplied[nearest_row]:
            history = _apply_split(history, row, ratios[row])
    return history


def apply_split_options(history: History, raw: History, splits: list[Split], log: OptionLog) -> History:
    """Apply the --split values `splits` to `history`. `raw` is the same history before any adjustment.

    A split that does not match the prices is reported to `log` and, unless that raises, ignored with a note.
    """
    for split in splits:
        key = f"--split {split.text}"
        row = int(history.dates.searchsorted(split.date))
        if not 0 < row < len(history.dates):
            history = history.add_note(f"Ignored {key}: it is outside the loaded dates.")
        elif _matches_split(history.values, row, split.ratio):
            log.matched.add(key)
            history = _apply_split(history, row, split.ratio)
        elif _matches_split(raw.values, row, split.ratio) or _is_listed_split(raw, row, split.ratio):
            log.matched.add(key)
            history = history.add_note(f"Ignored {key}: the prices are already adjusted for it.")
        else:
            log.report_mismatch(key, _make_split_mismatch_error(history, row, split))
            history = history.add_note(f"Ignored {key}: the prices show no such jump.")
    return history


def format_split_option(history: History, row: int, gap: float) -> str:
    """Return the --split option that removes the jump `gap` into `row`, with a common ratio if one is close."""
    size = math.exp(abs(gap))
    nearest = min(_COMMON_SPLIT_RATIOS, key=lambda ratio: abs(math.log(ratio / size)))
    ratio = nearest if abs(math.log(nearest / size)) < 0.1 else float(f"{size:.2g}")
    return f"--split {history.format_option_date(row)}:{'1/' if gap > 0 else ''}{ratio:g}"


def _is_nearer_to_split(gap: float, ratio: float) -> bool:
    return abs(gap + math.log(ratio)) < abs(gap)


def _matches_split(values: Columns, row: int, ratio: float) -> bool:
    """Return whether a split of `ratio` leaves only an ordinary move into `row`, and a smaller one than before."""
    gap = compute_gap(values, row)
    tolerance = min(max(_SPLIT_TOLERANCE, 6 * compute_usual_gap(values, row)), math.log(1.25))
    return _is_nearer_to_split(gap, ratio) and abs(gap + math.log(ratio)) <= tolerance


def _is_listed_split(history: History, row: int, ratio: float) -> bool:
    return "split" in history.values and math.isclose(history.values["split"][row], ratio, rel_tol=1e-3)


def _make_split_mismatch_error(history: History, row: int, split: Split) -> OptionError:
    gap = compute_gap(history.values, row)
    if abs(gap) > _SPLIT_TOLERANCE:
        remedy = f"Give {format_split_option(history, row, gap)} if that is the split, or correct the date."
    else:
        remedy = "Correct the date, or omit the option if the prices are already adjusted."
    return OptionError(
        f"{history.source_label}, {history.format_date(row)}: the split {split.text} implies a move of"
        f" {1 / split.ratio - 1:+.1%}, but the price moves {math.expm1(gap):+.1%}. {remedy}"
    )


def _apply_split(history: History, row: int, ratio: float) -> History:
    """Restate the prices and dividends before `row` per new share. Volume stays as the source gave it."""
    values = {
        role: column if role == "volume" else np.concatenate([column[:row] / ratio, column[row:]])
        for role, column in history.values.items()
    }
    return replace(history, values=values).add_note(
        f"Adjusted for a split of {ratio:g} for 1 on {history.format_date(row)}."
    )


def apply_dividends(history: History, raw: History) -> History:
    """Apply the dividend column of `history` if its closes are raw. `raw` is the history before any adjustment."""
    if "dividend" not in history.values:
        return history
    values = history.values.copy()
    yields = values.pop("dividend")[1:] / values["close"][:-1]
    history = replace(history, values=values)
    rows = np.flatnonzero((yields > 0) & (yields < 1)) + 1
    if not len(rows):
        return history
    drops = np.log1p(-yields[rows - 1])
    if not _has_raw_closes(values, raw, rows, drops):
        return history.add_note(
            "The dividend column was not applied, because the closes do not drop by the dividends and may already"
            " include them. To be sure that dividends count, supply an adjusted close."
        )
    log_factors = np.zeros(len(history.dates))
    log_factors[rows - 1] = drops
    factors = np.exp(np.cumsum(log_factors[::-1])[::-1])
    values = {role: column if role == "volume" else column * factors for role, column in values.items()}
    return replace(history, values=values).add_note(f"Adjusted for {format_count(len(rows), 'dividend')}.")


def _has_raw_closes(values: Columns, raw: History, rows: IndexArray, drops: FloatArray) -> bool:
    """Return whether the closes exclude the dividends at `rows`, whose log yields are -`drops`.

    The test is the likelihood ratio of prices that fall by each dividend against prices that do not. If that is
    inconclusive, closes in whole cents are raw, since an adjustment leaves arbitrary decimals. That is not assumed of
    yfinance's layout, whose adjusted closes may be rounded.
    """
    all_rows = slice(1, len(values["close"]))
    gaps = compute_gaps(values, all_rows)
    if not np.median(np.abs(gaps)):  # the opens copy the previous close
        gaps = compute_close_moves(values, all_rows)
    other_gaps = np.delete(gaps, rows - 1)
    scale = max(1.5 * float(np.median(np.abs(other_gaps if len(other_gaps) else gaps))), 1e-4)
    observed = gaps[rows - 1]
    log_likelihood_ratio = float(np.sum(observed**2 - (observed - drops) ** 2)) / (2 * scale**2)
    if abs(log_likelihood_ratio) >= _MIN_LOG_LIKELIHOOD_RATIO:
        return log_likelihood_ratio > 0
    cents = 100 * raw.values["close"][: rows[-1]]
    is_in_whole_cents = bool(np.mean(np.abs(cents - np.round(cents)) < 2e-7 * cents) > 0.9)
    return is_in_whole_cents and raw.names.get("split") != "Stock Splits"
