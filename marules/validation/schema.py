"""The JSON form of validation results, and the constants that appear in it. An undefined number is None."""

from typing import NotRequired, TypedDict

SIGNIFICANCE_LEVEL = 0.05
PORTFOLIO_SYMBOL = "portfolio"
BUY_AND_HOLD = "buy-and-hold"
CASH_BENCHMARK_NAME = "cash"

OUTCOME_BEATS_BENCHMARK = "beats holding"
OUTCOME_NOT_SIGNIFICANT = "could be luck"
OUTCOME_BENCHMARK_WON = "holding won"
OUTCOME_CASH_WON = "cash beat everything"
OUTCOME_NO_TRADES = "nothing traded"
OUTCOME_TOO_SHORT = "too short to tell"
OUTCOME_RUINED = "ruined"
OUTCOME_LOOK_AHEAD = "failed the audit"


class HistogramDict(TypedDict):
    edges: list[float]
    counts: list[int]


class AlphaDict(TypedDict):
    """The trial that the alpha test reports, and its annualized regression intercept."""

    name: str
    trial_id: int
    alpha: float | None


class RecentDict(TypedDict):
    """The last third of the bars. `faded` is true if under a quarter of the lead in Sharpe ratio is left there."""

    start: str | None
    sharpe: float | None
    benchmark_sharpe: float | None
    faded: bool


class BestCombinerDict(TypedDict):
    name: str
    sharpe: float | None


class HoldoutDict(TypedDict):
    """The trial `selected` on the bars before `start`, and its results from `start` on. `rank` counts from 1.

    A trial that was ruined before `start` has no results.
    """

    start: str | None
    end: str | None
    bars: int
    selected: str
    rank: int
    of: int
    selection_years: float
    selection_sharpe: float | None
    selection_benchmark_sharpe: float | None
    total_return: float | None
    cagr: float | None
    sharpe: float | None
    max_drawdown: float | None
    benchmark_total_return: float | None
    benchmark_cagr: float | None
    benchmark_sharpe: float | None
    benchmark_max_drawdown: float | None


class DelayedDict(TypedDict):
    """The Sharpe ratio of the trial `name` when the user's signal takes effect one bar later."""

    name: str
    sharpe: float | None


class EvidenceDict(TypedDict):
    """The largest null statistic of each resample in each test, which lets several runs be tested jointly.

    Runs with equal `resampling_key` were resampled along the same paths through the same dates.
    """

    resampling_key: str | None
    bars: int
    block: int
    trials: int
    null_maxima: dict[str, list[float]]


class VerdictFields(TypedDict):
    """The fields of `Verdict`, which documents them. Runs saved in format 1 may lack those that are not required."""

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
    symbol: str | None
    assets: dict[str, float]
    short_assets: int
    alpha_p_value: NotRequired[float | None]
    alpha: NotRequired[AlphaDict | None]
    recent: NotRequired[RecentDict | None]
    benchmark_name: NotRequired[str | None]
    trial_id: NotRequired[int | None]
    total_return: NotRequired[float | None]
    statistics: NotRequired[dict[str, float | None]]
    ruined_trials: NotRequired[int]
    best_combiner: NotRequired[BestCombinerDict | None]
    holdout: NotRequired[HoldoutDict | None]
    delayed: NotRequired[DelayedDict | None]
    audit: NotRequired[str | None]
    runs: NotRequired[int]
    notes: NotRequired[list[str]]


class VerdictDict(VerdictFields):
    text: str


class SpaDict(TypedDict):
    p_value: float
    statistic: float | None
    best: str | None


class RealityCheckDict(TypedDict):
    p_value: float
    best: str


class StepMDict(TypedDict):
    """`used` is present where the p-values are exact for only that many leading trials."""

    count: int
    selected: list[str]
    p_values: dict[str, float]
    used: NotRequired[int]


class ConfidenceSetDict(TypedDict):
    """`used` is present where only that many leading trials were candidates."""

    count: int
    of: int
    selected: list[str]
    includes_hold: bool
    hold_p_value: float
    used: NotRequired[int]


class DeflatedSharpeDict(TypedDict):
    probability: float | None
    sharpe: float | None
    threshold: float | None
    trials: int
    best: str | None


class OverfittingDict(TypedDict):
    probability: float | None
    loss_probability: float | None
    splits: int


class DirectionTestDict(TypedDict):
    hit_rate: float
    expected: float
    statistic: float | None
    p_value: float | None


class TestsDict(TypedDict):
    """The data-snooping tests of one asset. `spa` has the keys "hold" and "cash"; `direction` is keyed by strategy."""

    trials: int
    effective_trials: float
    resamples: int
    block: int
    level: float
    spa: dict[str, SpaDict]
    reality_check: RealityCheckDict
    stepm: StepMDict
    confidence_set: ConfidenceSetDict
    deflated_sharpe: DeflatedSharpeDict
    overfitting: OverfittingDict
    direction: dict[str, DirectionTestDict]


class IntervalsDict(TypedDict):
    """The lower and upper confidence limit of each metric."""

    sharpe: list[float] | None
    cagr: list[float] | None


class ErrorEstimatesDict(TypedDict):
    apparent: float | None
    cv: float | None
    bootstrap: float | None
    e0: float | None
    e632: float | None
    e632plus: float | None
    no_information: float | None
    standard_errors: dict[str, float | None]


class TargetChangeDict(TypedDict):
    bar: str
    column: str | None
    before: float | None
    after: float | None
    cut: str
    change: str


class AuditDict(TypedDict):
    passed: bool
    moved: TargetChangeDict | None
    cuts: int
    reruns: int
    refused: int
    text: str


def has_faded(verdict: VerdictFields) -> bool:
    recent = verdict.get("recent")
    return recent is not None and recent["faded"]


def is_against_cash(verdict: VerdictFields) -> bool:
    """Return whether the benchmark is cash itself, and not a risky asset of that name."""
    return verdict.get("benchmark_name") == CASH_BENCHMARK_NAME and verdict["benchmark_sharpe"] is None
