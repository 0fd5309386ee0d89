"""The chart data that only a portfolio has."""

from typing import TypedDict


class AllocationChart(TypedDict):
    """The weights held on evenly spaced dates: a series for each of the largest assets, and the sums of the rest."""

    dates: list[str]
    series: dict[str, list[float]]
    bar_count: int
    other_count: int
    other_long: list[float]
    other_short: list[float]


class ExposureChart(TypedDict):
    """The series "gross" and "net", on the dates of the allocation chart."""

    dates: list[str]
    series: dict[str, list[float | None]]
    bar_count: int


class AssetAttribution(TypedDict):
    symbol: str
    contribution: float  # profit after costs, in units of the initial equity
    mean_weight: float
    latest_weight: float
    turnover: float  # in multiples of equity a year


class CorrelationMatrix(TypedDict):
    """The correlations of the returns of the assets with the largest mean absolute weights."""

    symbols: list[str]
    matrix: list[list[float | None]]


class PortfolioDetails(TypedDict):
    """The holdings of the first-ranked strategy, `name`."""

    name: str
    allocation: AllocationChart
    exposure: ExposureChart
    turnover: dict[str, float]  # multiples of equity, by calendar year
    assets: list[AssetAttribution]  # by descending contribution
    cash_contribution: float
    correlations: CorrelationMatrix
