"""The schema of result.json. Values are strict JSON: dates are ISO text, and an undefined number is None.

Keys are stored in run directories, so they keep their spelling. A key that was added after format 1 was released is
`NotRequired`, because runs that were saved earlier lack it.
"""

from typing import Any, Literal, NotRequired, TypedDict

from marules.validation.schema import IntervalsDict, TestsDict, VerdictDict

type StrategyKind = Literal["benchmark", "rule", "combiner", "signal", "forecast", "selection"]

BENCHMARK_NAME = "hold"
MEDIAN_RULE_LABEL = "median rule"
BEST_RULE_LABEL = "best rule in hindsight"


class TrialMetrics(TypedDict):
    """The metrics that every trial has. A portfolio has no `hit_rate` or `ideal_profit_ratio`."""

    name: str
    total_return: float
    log_return: float | None
    cagr: float | None
    sharpe: float | None
    max_drawdown: float
    hit_rate: NotRequired[float]
    ideal_profit_ratio: NotRequired[float | None]
    trades: int
    first_half_sharpe: float | None
    second_half_sharpe: float | None
    ruined: NotRequired[bool]  # the equity reached 0, so there is no Sharpe ratio or log return
    selection_sharpe: NotRequired[float | None]  # before the holdout, by which the strategies are then ranked
    holdout_sharpe: NotRequired[float | None]


class PeriodMetrics(TypedDict):
    """A strategy's metrics within one of `--periods`."""

    bars: int
    log_return: float | None
    sharpe: float | None
    hit_rate: NotRequired[float]
    cagr: NotRequired[float | None]
    max_drawdown: NotRequired[float | None]


class PredictionErrors(TypedDict):
    """A combiner's error rate by each estimator, or the standard errors of those rates."""

    apparent: float | None
    cv: float | None
    bootstrap: float | None
    e0: float | None
    e632: float | None
    e632plus: float | None
    walk_forward: float | None
    walk_forward_all: NotRequired[float | None]  # over the whole history, where the others use the latest window


class ReturnSplit(TypedDict):
    """Signed fractions of the initial equity. gross + costs + financing is the total return; long + short is gross."""

    gross: float
    costs: float
    financing: float
    long: float
    short: float
    cash: NotRequired[float]


class StrategySummary(TrialMetrics):
    """A strategy or the benchmark. In a sweep, only the top rules and the median rule have the optional keys."""

    kind: StrategyKind
    spec: NotRequired[str]  # the strategy's own name, where `name` is a display name
    label: NotRequired[str]  # describes a benchmark other than buy-and-hold
    volatility: NotRequired[float | None]
    sortino: NotRequired[float | None]
    calmar: NotRequired[float | None]
    longest_drawdown_days: NotRequired[float]
    mean_drawdown_days: NotRequired[float | None]
    alpha: NotRequired[float | None]
    beta: NotRequired[float | None]
    value_at_risk: NotRequired[float]
    conditional_value_at_risk: NotRequired[float]
    exposure: NotRequired[float]
    turnover: NotRequired[float]
    win_rate: NotRequired[float | None]
    profit_factor: NotRequired[float | None]
    break_even_cost: NotRequired[float | None]
    net_exposure: NotRequired[float]
    leverage_cap_share: NotRequired[float]
    return_split: NotRequired[ReturnSplit]
    contributions: NotRequired[dict[str, float]]  # of a portfolio, by symbol
    by_year: NotRequired[dict[str, float]]
    by_period: NotRequired[dict[str, PeriodMetrics | None]]
    intervals: NotRequired[IntervalsDict]
    errors: NotRequired[PredictionErrors]
    standard_errors: NotRequired[PredictionErrors]


class RuleGridSummary(TypedDict):
    """The rule grid. The optional keys are present when `count` is positive."""

    count: int
    median_sharpe: float | None
    above_holding: NotRequired[int]
    median: NotRequired[TrialMetrics]
    best_in_hindsight: NotRequired[TrialMetrics]


# The strategy or rule that is followed from a date on. The functional syntax is needed because `from` is a keyword.
SelectionChange = TypedDict("SelectionChange", {"from": str, "name": str})


class EvaluatedRun(TypedDict):
    """A saved run that `evaluate` was given."""

    name: str
    command: str
    symbol: str
    strategy: str
    start: str
    end: str
    trials: int
    sharpe: float | None
    cagr: float | None
    max_drawdown: float
    outcome: str


class SummaryExtras(TypedDict, total=False):
    """The keys of `AssetSummary` that only a single asset has, or only a portfolio."""

    frequency: str
    history_start: str
    always_up_hit_rate: float
    bars_without_open: int
    trials_start: str  # the first bar that the verdict uses
    fill_delay_days: float  # the median time from a decision to its fill, where that is a whole bar
    runs: list[EvaluatedRun]
    selection: list[SelectionChange]
    weights: dict[str, float]  # a portfolio's final allocation, by symbol


class AssetSummary(SummaryExtras):
    """An entry of `assets`, or the `portfolio`. `strategies` is in rank order."""

    symbol: str
    start: str
    end: str
    bars: int
    years: float
    bars_per_year: float
    benchmark: StrategySummary
    strategies: list[StrategySummary]
    rules: RuleGridSummary
    verdict: VerdictDict
    notes: list[str]
    tests: NotRequired[TestsDict]


class HeadlineMetrics(TypedDict):
    name: str
    cagr: float | None
    sharpe: float | None
    max_drawdown: float
    ruined: NotRequired[bool]


class CrossAssetRow(TypedDict):
    """One asset with its best strategy. `p_value` is adjusted for the other assets."""

    symbol: str
    start: str
    end: str
    bars: int
    benchmark: HeadlineMetrics
    best: HeadlineMetrics
    median_rule_sharpe: float | None
    p_value: float | None


class CrossAssetStrategyRow(TypedDict):
    """One strategy over the `assets` on which it has a Sharpe ratio. It has none on its `ruined_assets`."""

    name: str
    assets: int
    mean_sharpe: float | None
    above_holding: int
    ruined_assets: NotRequired[int]


class CrossAssetSummary(TypedDict):
    assets: list[CrossAssetRow]
    strategies: list[CrossAssetStrategyRow]


class SourceFailure(TypedDict):
    source: str
    error: str


class RunMetadata(TypedDict):
    """result.json without `assets` and `portfolio`. A forecast has none of the optional keys."""

    format: int
    command: str
    name: str
    study: dict[str, Any]
    repeat: str | None
    data_hash: str
    versions: dict[str, str]
    verdict: NotRequired[VerdictDict]
    failures: NotRequired[list[SourceFailure]]
    across: NotRequired[CrossAssetSummary]


class LatestSignal(TypedDict):
    """The target of one strategy on one asset for the next bar."""

    symbol: str
    strategy: str
    target: float
    since: str
    reason: str  # the last step that changed the target: the signal, a filter, the sizing, a stop or the allocation
    score: float | None
    date: str
    close: float
    age_days: int
    stale: bool
    notes: list[str]


class SignalReport(TypedDict):
    """The output of `marules signal --json`."""

    format: int
    command: str
    assets: list[LatestSignal]
    failures: list[SourceFailure]
