"""Selects one trial on the bars before a holdout, and measures it on the holdout."""

import math
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from marules._internal.arrays import BoolArray, FloatArray
from marules._internal.serialization import to_jsonable
from marules.errors import OptionError
from marules.prices import format_dates, parse_date
from marules.trading.metrics import compute_headline_metrics, compute_statistics
from marules.validation.schema import HoldoutDict
from marules.validation.significance.deflation import find_best_index
from marules.validation.significance.moments import compute_span_sharpes, find_ruined_rows

_DURATION_PATTERN = re.compile(r"(\d+(?:\.\d+)?)\s*(?:(y|yrs?|years?)|mo|months?)", re.IGNORECASE)
_MIN_BARS = 3
_MAX_MONTHS = 12_000


class Holdout(NamedTuple):
    """The holdout begins at the scored bar `start_index`. `focus` is the id of a trial that was chosen in advance."""

    start_index: int
    focus: int | None = None


def find_holdout_start(holdout: str, dates: ArrayLike, timezone: str | None = None) -> int:
    """Return the index in `dates` of the first bar of `holdout`: a start date, or a final span such as 5y or 18mo.

    `timezone` is that of `dates`, to which a start with a UTC offset is converted.
    """
    index = pd.DatetimeIndex(dates)
    if duration := _DURATION_PATTERN.fullmatch(holdout.strip()):
        month_count = round(float(duration[1]) * (12 if duration[2] else 1))
        start_index = index.searchsorted(index[-1] - pd.DateOffset(months=min(month_count, _MAX_MONTHS)), "right")
    else:
        try:
            start_index = index.searchsorted(parse_date(holdout, "--holdout", timezone=timezone))
        except OptionError as error:
            raise OptionError(f"{error} A final span is written as 5y or 18mo.") from None
    if not _MIN_BARS <= start_index <= len(index) - _MIN_BARS:
        first, last = format_dates(index[[0, -1]])
        raise OptionError(
            f"--holdout {holdout} leaves {start_index:,} bars to select on and {len(index) - start_index:,} to test on,"
            f" and each needs at least {_MIN_BARS}. The scored bars run from {first} to {last}."
        )
    return int(start_index)


class HoldoutSelection:
    """Follows the trial with the highest Sharpe ratio before the holdout, and retains its returns in the holdout.

    `cash_returns` and `dates` cover all scored bars, which span `years`.
    """

    def __init__(
        self, holdout: Holdout, cash_returns: FloatArray, years: float, dates: pd.DatetimeIndex | None
    ) -> None:
        bar_count = len(cash_returns)
        if not 0 < holdout.start_index < bar_count:
            raise OptionError(
                f"the holdout starts at bar {holdout.start_index}, and must be within {bar_count:,} bars."
            )
        self.start_index = holdout.start_index
        self.focus = holdout.focus
        self.years = years * (1 - self.start_index / bar_count)
        if dates is not None and years >= 1:
            days = (dates[-1] - dates[self.start_index - 1]) / pd.Timedelta(days=1)
            self.years = max(days / 365.25, 1.0) if days >= 365 else days / 365.25
        self.selected_id = 0
        self.selected_returns = np.zeros(bar_count - self.start_index)
        self._is_ruined_before_start = False
        self._cash_returns = cash_returns
        self._dates = dates
        self._selection_years = max(years - self.years, years / bar_count)
        self._best_sharpe = -math.inf
        self._trial_count = 0
        self._selection_sharpes: list[FloatArray] = []
        self._holdout_sharpes: list[FloatArray] = []
        self._is_ruined: list[BoolArray] = []

    @property
    def selection_sharpes(self) -> FloatArray:
        """Each trial's annualized Sharpe ratio before the holdout; NaN without variance or after ruin."""
        return np.concatenate(self._selection_sharpes)

    @property
    def holdout_sharpes(self) -> FloatArray:
        """Each trial's annualized Sharpe ratio in the holdout; NaN without variance or after ruin."""
        return np.concatenate(self._holdout_sharpes)

    def add_batch(self, returns: FloatArray) -> None:
        """Add the next trials, whose `returns` cover all scored bars."""
        sharpes = self._compute_selection_sharpes(returns)
        row = find_best_index(sharpes) if self.focus is None else self.focus - self._trial_count
        if self.focus is None:
            is_selected = not self._trial_count or sharpes[row] > self._best_sharpe
        else:
            is_selected = 0 <= row < len(returns)
        if is_selected:
            self.selected_id = self._trial_count + row
            self._is_ruined_before_start = bool(find_ruined_rows(returns[[row], : self.start_index])[0])
            self.selected_returns = np.where(self._is_ruined_before_start, 0.0, returns[row, self.start_index :])
            self._best_sharpe = np.nan_to_num(sharpes[row], nan=-np.inf)
        self._trial_count += len(returns)
        self._selection_sharpes.append(sharpes)
        is_ruined = find_ruined_rows(returns)
        holdout_sharpes = compute_span_sharpes(returns, self._cash_returns, self.start_index, returns.shape[1])
        annualization = math.sqrt(len(self.selected_returns) / self.years)
        self._holdout_sharpes.append(np.where(is_ruined, np.nan, holdout_sharpes * annualization))
        self._is_ruined.append(is_ruined)

    def summarize_selection(self, names: list[str], benchmark_returns: FloatArray) -> HoldoutDict:
        """Return the rank and the metrics of the selected trial, beside those of `benchmark_returns` (all bars)."""
        # A trial that stays in cash ranks as a Sharpe ratio of 0, and a ruined one ranks last.
        scores = np.where(np.concatenate(self._is_ruined), -np.inf, np.nan_to_num(self.holdout_sharpes))
        start, end = (None, None) if self._dates is None else format_dates(self._dates[[self.start_index, -1]])
        selected_metrics = self._compute_holdout_metrics(self.selected_returns)
        benchmark_metrics = self._compute_holdout_metrics(benchmark_returns[self.start_index :])
        return to_jsonable(
            {
                "start": start,
                "end": end,
                "bars": len(self.selected_returns),
                "selected": names[self.selected_id],
                "rank": 1 + np.count_nonzero(scores > scores[self.selected_id]),
                "of": len(scores),
                "selection_years": self._selection_years,
                "selection_sharpe": self.selection_sharpes[self.selected_id],
                "selection_benchmark_sharpe": self._compute_selection_sharpes(benchmark_returns[None])[0],
                **(dict.fromkeys(selected_metrics) if self._is_ruined_before_start else selected_metrics),
                **{f"benchmark_{key}": value for key, value in benchmark_metrics.items()},
            }
        )

    def _compute_selection_sharpes(self, returns: FloatArray) -> FloatArray:
        sharpes = compute_span_sharpes(returns, self._cash_returns, 0, self.start_index)
        sharpes[find_ruined_rows(returns[:, : self.start_index])] = np.nan
        return sharpes * math.sqrt(self.start_index / self._selection_years)

    def _compute_holdout_metrics(self, returns: FloatArray) -> dict[str, FloatArray]:
        equity = np.concatenate([[1.0], np.cumprod(np.maximum(1 + returns, 0))])
        _, statistics = compute_statistics(equity, self._cash_returns[self.start_index :])
        metrics = compute_headline_metrics(statistics, len(returns), self.years, len(returns) / self.years)
        return {key: metrics[key] for key in ("total_return", "cagr", "sharpe", "max_drawdown")}
