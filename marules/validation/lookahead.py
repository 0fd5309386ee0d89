"""The look-ahead audit: reruns a strategy with later prices removed or replaced, and compares its earlier targets."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from marules._internal.parameter_checks import check_integers
from marules._internal.progress import ProgressCallback, ignore_progress
from marules._internal.serialization import to_jsonable
from marules.errors import DataError, MarulesError
from marules.validation.scenarios import TRUNCATION, check_audited_prices, freeze_prices, generate_scenarios
from marules.validation.schema import AuditDict, TargetChangeDict

type StrategyFunction = Callable[[pd.DataFrame], Any]

_RERUNS_PER_CUT = 3


@dataclass(frozen=True)
class TargetChange:
    """The target of `column` at `bar` went from `before` to `after` when `change` was applied after the bar `cut`."""

    bar: Any
    column: Any
    before: float
    after: float
    cut: Any
    change: str

    def describe_change(self) -> str:
        target = "the target" if self.column is None else f"the target of {self.column}"
        before, after = ("none" if np.isnan(value) else f"{value:.10g}" for value in (self.before, self.after))
        return (
            f"{target} at {_format_bar(self.bar)} moved from {before} to {after} when the prices after"
            f" {_format_bar(self.cut)} were {self.change}"
        )

    def to_dict(self) -> TargetChangeDict:
        return {
            "bar": _format_bar(self.bar),
            "column": None if self.column is None else str(self.column),
            "before": to_jsonable(self.before),
            "after": to_jsonable(self.after),
            "cut": _format_bar(self.cut),
            "change": self.change,
        }


@dataclass(frozen=True)
class Audit:
    """`moved` is the earliest target that changed in any rerun. `refused` counts reruns that the strategy rejected."""

    moved: TargetChange | None
    cuts: int
    reruns: int
    refused: int

    @property
    def passed(self) -> bool:
        return self.moved is None

    @property
    def text(self) -> str:
        moved = self.moved
        if moved is None:
            text = (
                f"No look-ahead found: in {self.reruns:,} reruns, with the prices after {self.cuts:,} different bars"
                " cut off or changed, no earlier target moved."
            )
            if self.refused:
                text += f" The strategy declined {self.refused:,} more, as it may for a short history."
            return text
        return f"Look-ahead: {moved.describe_change()}. Its backtest uses what could not have been known."

    def to_dict(self) -> AuditDict:
        return {
            "passed": self.passed,
            "moved": self.moved.to_dict() if self.moved else None,
            "cuts": self.cuts,
            "reruns": self.reruns,
            "refused": self.refused,
            "text": self.text,
        }

    def __str__(self) -> str:
        return self.text


def audit(
    strategy: StrategyFunction,
    bars: pd.DataFrame,
    cuts: int = 8,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> Audit:
    """Rerun `strategy`, a function from `bars` to a Series or DataFrame of targets, three times at each of `cuts` bars.

    The bars after a cut are removed, replaced by a rally, and replaced by a fall. Half of the cuts are at bars where a
    target changes, since look-ahead shows there. `seed` determines the cuts and the replacement prices.
    `bars` may also be the closes of a portfolio, with a column per symbol; each then rallies once and falls once.
    """
    check_integers(1, cuts=cuts)
    check_integers(0, seed=seed)
    check_audited_prices(bars)
    targets = _compute_targets(strategy, bars)
    rng = np.random.default_rng(seed)
    cut_indices = _choose_cut_indices(targets, cuts, rng)
    changes: list[TargetChange] = []
    refusals: list[MarulesError] = []
    rerun_count = 0
    for cut_index in cut_indices:
        past_targets = targets.iloc[: cut_index + 1]
        for description, scenario in generate_scenarios(bars, cut_index, rng):
            try:
                change = _find_first_change(past_targets, _compute_targets(strategy, scenario), description)
                if change and description == TRUNCATION and change.bar == change.cut:
                    # Knowing whether a bar ends its month takes the next date, which is not look-ahead.
                    frozen_targets = _compute_targets(strategy, freeze_prices(bars, cut_index))
                    change = _find_first_change(past_targets, frozen_targets, "held constant")
            except MarulesError as refusal:
                refusals.append(refusal)
            else:
                rerun_count += 1
                if change:
                    changes.append(change)
            progress("auditing", rerun_count + len(refusals), _RERUNS_PER_CUT * len(cut_indices))
    if not rerun_count:
        raise DataError(f"the strategy refused every rerun, so nothing was audited: {refusals[-1]}")
    if changes and _find_first_change(targets, _compute_targets(strategy, bars), "unchanged"):
        raise DataError("the strategy gives different targets on the same prices, so it cannot be audited. Seed it.")
    earliest_change = min(changes, key=lambda change: change.bar, default=None)
    return Audit(earliest_change, len(cut_indices), rerun_count, len(refusals))


def _compute_targets(strategy: StrategyFunction, bars: pd.DataFrame) -> pd.DataFrame:
    """Call `strategy` on a copy of `bars`, and return a row for every bar, NaN where it has no target."""
    output = strategy(bars.copy())
    if isinstance(output, np.ndarray) and output.shape == (len(bars),):
        output = pd.Series(output, bars.index)
    table = output.to_frame(None) if isinstance(output, pd.Series) else output
    if not isinstance(table, pd.DataFrame) or not table.index.is_unique or not table.index.isin(bars.index).all():
        raise DataError("the strategy must return a Series or DataFrame of targets, indexed by the dates of its bars.")
    try:
        return table.astype(np.float64).reindex(bars.index)
    except (TypeError, ValueError) as error:
        raise DataError(f"the strategy's targets must be numbers or booleans ({error}).") from None


def _choose_cut_indices(targets: pd.DataFrame, count: int, rng: np.random.Generator) -> list[int]:
    """Choose `count` bars: the first change of a target, the first target, other changes, then evenly spaced bars."""
    values = targets.to_numpy()[:-1]
    defined_indices = np.flatnonzero(~np.isnan(values).all(axis=1))
    if not len(defined_indices):
        raise DataError("the strategy has no target before the last bar, so there is nothing to audit. Use more bars.")
    is_changed = (np.abs(np.diff(values[defined_indices], axis=0)) > 0).any(axis=1)
    change_indices = defined_indices[1:][is_changed]
    first_change = change_indices[:1]
    other_changes = rng.permutation(change_indices[1:])[: max(0, count // 2 - 1)]
    spaced_count = max(1, count - len(other_changes) - len(first_change))
    evenly_spaced = defined_indices[np.linspace(len(defined_indices) - 1, 0, spaced_count).round().astype(int)]
    candidates = np.concatenate([first_change, defined_indices[:1], other_changes, evenly_spaced]).astype(int)
    return sorted(list(dict.fromkeys(candidates.tolist()))[:count])


def _find_first_change(original: pd.DataFrame, rerun: pd.DataFrame, description: str) -> TargetChange | None:
    """Compare the rows of `original` with `rerun`. A column that only one of them has must hold no position there.

    After a truncation, the columns that `rerun` omits are skipped, since the history may be too short for them.
    """
    if description == TRUNCATION:
        original = original.loc[:, original.columns.isin(rerun.columns)]
    shared_columns = original.columns.intersection(rerun.columns)
    original, rerun = original.align(rerun.iloc[: len(original)], axis="columns")
    before, after = original.to_numpy(), rerun.to_numpy()
    is_changed = ~np.isclose(before, after, rtol=1e-9, atol=1e-9, equal_nan=True)
    has_position = (np.abs(before) > 0) | (np.abs(after) > 0)
    changed_cells = np.argwhere(is_changed & (has_position | original.columns.isin(shared_columns)))
    if not len(changed_cells):
        return None
    row, column = changed_cells[0]
    return TargetChange(
        bar=original.index[row],
        column=original.columns[column],
        before=float(before[row, column]),
        after=float(after[row, column]),
        cut=original.index[-1],
        change=description,
    )


def _format_bar(bar: Any) -> str:
    return str(bar.date()) if isinstance(bar, pd.Timestamp) and bar == bar.normalize() else str(bar)
