"""The verdict: whether any trial beats the benchmark, once every trial is counted."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from marules._internal.serialization import to_jsonable
from marules.validation.schema import (
    OUTCOME_LOOK_AHEAD,
    OUTCOME_TOO_SHORT,
    SIGNIFICANCE_LEVEL,
    AlphaDict,
    BestCombinerDict,
    DelayedDict,
    HistogramDict,
    HoldoutDict,
    RecentDict,
    VerdictDict,
    VerdictFields,
)
from marules.validation.wording import describe_verdict


@dataclass(frozen=True, repr=False)
class Verdict:
    """A small summary of the trials that pickles and converts to JSON, so it can represent its asset in `judge`.

    `p_value` is the larger of `p_values`, which are against "hold" and "cash"; `against` names that test. `statistic`,
    `critical` (its critical value), `needed_lead` (that value as a lead in Sharpe ratio) and `luck` (a histogram of the
    statistic under the null hypothesis) belong to it. `sharpe` is the annualized ratio of `focus`, or else of `winner`.
    `critical` is that of StepM's first step, so a `focus` that passes in a later step may be below it.
    For many assets, `assets` holds each one's Holm-adjusted p-value, and the details are those of `symbol`.
    With a `holdout`, the tests are of its selected trial alone, on the holdout bars.
    """

    p_value: float
    beats_benchmark: bool
    trials: int
    outcome: str
    winner: str | None
    focus: str | None
    years: float
    sharpe: float | None
    benchmark_sharpe: float | None
    p_values: dict[str, float]
    against: str
    statistic: float | None
    critical: float | None
    needed_lead: float | None
    luck: HistogramDict | None
    resamples: int
    block: int
    symbol: str | None = None
    assets: dict[str, float] = field(default_factory=dict)
    short_assets: int = 0  # the number of `assets` that have under a year of bars, and are not judged
    alpha_p_value: float | None = None
    alpha: AlphaDict | None = None
    recent: RecentDict | None = None
    benchmark_name: str | None = None  # None is buy-and-hold
    trial_id: int | None = None  # of `focus`, or else of `winner`
    total_return: float | None = None  # of that trial
    statistics: dict[str, float | None] = field(default_factory=dict)  # of the tests "hold", "cash" and "alpha"
    ruined_trials: int = 0
    best_combiner: BestCombinerDict | None = None
    holdout: HoldoutDict | None = None
    delayed: DelayedDict | None = None
    audit: str | None = None  # the result of the look-ahead audit, where a passing verdict required one
    runs: int = 1
    notes: list[str] = field(default_factory=list)

    @property
    def passes_any_test(self) -> bool:
        """Whether the test of the Sharpe ratio or the alpha test is significant."""
        has_alpha = self.alpha_p_value is not None and self.alpha_p_value < SIGNIFICANCE_LEVEL
        return self.beats_benchmark or (has_alpha and self.outcome != OUTCOME_TOO_SHORT)

    @property
    def text(self) -> str:
        return self.to_dict()["text"]

    def mark_audit_failed(self, audit_text: str) -> Self:
        """Return this verdict with no test passed, because its signal did not pass the audit of `audit_text`."""
        return replace(
            self,
            p_value=1.0,
            beats_benchmark=False,
            outcome=OUTCOME_LOOK_AHEAD,
            p_values=dict.fromkeys(self.p_values, 1.0),
            assets=dict.fromkeys(self.assets, 1.0),
            alpha_p_value=1.0,
            alpha=None,
            statistic=None,
            statistics={},
            needed_lead=None,
            luck=None,
            audit=audit_text,
        )

    def to_dict(self) -> VerdictDict:
        values: VerdictFields = to_jsonable(self)
        return {**values, "text": describe_verdict(values)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        return cls(**{item.name: data[item.name] for item in fields(cls) if item.name in data})

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Verdict({self.outcome!r}, p_value={self.p_value:.4g}, trials={self.trials}, winner={self.winner!r})"
