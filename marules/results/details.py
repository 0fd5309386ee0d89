"""The schema of a line of details.jsonl: the data that a report draws, beyond an asset's summary."""

from typing import NotRequired, TypedDict

from marules.results.schema import SelectionChange
from marules.validation.schema import EvidenceDict
lazy from marules.results.portfolio import PortfolioDetails


class TimeSeriesChart(TypedDict):
    """Named series on shared dates. A long history is downsampled so that each series keeps its extremes."""

    dates: list[str]
    series: dict[str, list[float | None]]
    bar_count: NotRequired[int]  # the number of points before downsampling


class CostSensitivity(TypedDict):
    """Each strategy's final equity at each transaction cost per side."""

    costs: list[float]
    series: dict[str, list[float | None]]


class RuleImportance(TypedDict):
    """How a combiner's absolute weight is distributed over the rules at its refits."""

    dates: list[str]
    groups: list[str]  # up to four ranges of the rules' longest length
    shares: list[list[float]]  # dates x groups
    favourites: list[tuple[str, float]]  # a rule, and the fraction of refits at which it had the largest weight
    picks: NotRequired[list[SelectionChange]]  # of a combiner that follows one rule at a time


class SharpeHeatMap(TypedDict):
    """The median Sharpe ratio of one rule family, by ranges of its first two lengths."""

    axes: list[str]
    fast: list[str]
    slow: list[str]
    sharpe: list[list[float | None]]  # fast x slow
    rules: NotRequired[list[list[list[int]]]]  # each cell's rules, as indices into the summary's `strategies`


class RankStability(TypedDict):
    """The ranks (1 is best) of a sample of the `count` rules in each half of the bars."""

    first: list[float]
    second: list[float]
    count: int
    correlation: float | None


class GridDetails(TypedDict):
    maps: dict[str, SharpeHeatMap]  # by rule family
    halves: RankStability


class DrawdownEpisode(TypedDict):
    peak: str
    trough: str
    recovery: str | None
    depth: float
    days: float


class ReturnHistogram(TypedDict):
    """Counts of returns per bar. The outer bins include all values beyond them; bars in cash are counted apart."""

    edges: list[float]
    series: dict[str, list[int]]
    bars_in_cash: int


# A row of trades.csv. The functional syntax is needed because `return` is a keyword.
TradeRecord = TypedDict(
    "TradeRecord",
    {
        "side": str,
        "entry": str,
        "exit": str,
        "bars": int,
        "reason": str,
        "entry_price": float,
        "exit_price": float,
        "size": float,
        "gross": float,
        "costs": float,
        "financing": float,
        "profit": float,
        "return": float,
        "worst_excursion": float,
        "best_excursion": float,
        "idle_interest": float,
    },
)


class TradeDetails(TypedDict, total=False):
    """The keys of `FocusDetails` that only a single asset has."""

    price: TimeSeriesChart  # the close, and a rule's moving averages
    position: TimeSeriesChart  # the target, at each change
    trades: list[TradeRecord]  # the latest of the `trade_count` trades
    trade_count: int
    marked: int  # how many of the latest trades `price` marks


class FocusDetails(TradeDetails):
    """The first-ranked strategy in depth."""

    name: str
    months: dict[str, float]
    rolling_bars: int
    rolling_sharpe: TimeSeriesChart
    drawdowns: list[DrawdownEpisode]
    histogram: ReturnHistogram
    # The remaining keys are those of `evaluate`.
    rolling_volatility: NotRequired[TimeSeriesChart]
    rolling_beta: NotRequired[TimeSeriesChart]
    statistics: NotRequired[dict[str, dict[str, float | None]]]  # by series name, then by statistic


class AssetDetails(TypedDict):
    stressed: list[str]  # the first-ranked strategies, which the charts highlight
    equity: TimeSeriesChart  # the benchmark and every strategy; of a sweep, the highlighted rules and the median rule
    drawdown: TimeSeriesChart  # the benchmark and the highlighted strategies
    spread: TimeSeriesChart | None  # the rules' equity at the percentiles "5", "25", "50", "75" and "95"
    costs: CostSensitivity | None  # of the strategies in `equity`; None for a portfolio
    always_up_error: float | None  # the error rate of always predicting up; None without combiners
    leaning: dict[str, RuleImportance]  # by combiner
    grid: GridDetails | None  # of a sweep
    focus: FocusDetails
    portfolio: NotRequired[PortfolioDetails]
    # The remaining keys let `evaluate` judge a saved run together with others.
    evidence: NotRequired[EvidenceDict | None]
    cash_returns: NotRequired[list[float] | None]  # per scored bar; None where cash earns nothing
    timezone: NotRequired[str | None]  # of intraday dates
