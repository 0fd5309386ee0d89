"""The keywords of each public function, for editors and type checkers.

Generated from the option table by `python -m marules.config.reference`. Do not edit.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from marules.config.aliases import (
    DateLike,
    FixedWeights,
    PathName,
    Rules,
    Source,
    Strategies,
    TargetWeights,
)


class PricesKeywords(TypedDict, total=False):
    data_start: DateLike | None
    end: DateLike | None
    interval: str | None
    offline: bool | None
    refresh: bool | None
    date_column: str | int | None
    price_column: str | int | None
    date_format: str | None
    decimal: str | None
    encoding: str | None
    symbol: str | None
    split: str | Sequence[str] | None
    trust_date: DateLike | Sequence[DateLike] | None
    drop_date: DateLike | Sequence[DateLike] | None
    trust_prices: bool | None


class EvaluateKeywords(TypedDict, total=False):
    start: DateLike | None
    benchmark: Source | FixedWeights | None
    holdout: DateLike | None
    periods: str | Sequence[str] | None
    unit: Literal["fractions", "percent", "prices"] | None
    seed: int | None
    cash_rate: float | Source | None
    end: DateLike | None
    offline: bool | None
    refresh: bool | None
    date_column: str | int | None
    date_format: str | None
    decimal: str | None
    encoding: str | None
    title: str | None
    out: PathName | None
    pdf: bool | None
    no_report: bool | None


class ForecastKeywords(PricesKeywords, total=False):
    out: PathName | None
    pdf: bool | None
    no_report: bool | None


class StudyKeywords(PricesKeywords, total=False):
    study: PathName | None
    trust_study: bool | None
    start: DateLike | None
    seed: int | None
    window: int | Literal["all"] | None
    refit: int | Literal["yearly"] | None
    horizon: int | None
    fill: Literal["next-open", "close", "next-close"] | None
    cost: float | Source | Mapping[str, float | str] | None
    slippage: float | str | None
    cash_rate: float | Source | None
    borrow_rate: float | str | None
    margin_rate: float | str | None
    futures: bool | None
    stop_loss: float | str | None
    trailing_stop: float | str | None
    take_profit: float | str | None
    sides: Literal["long", "long-short"] | None
    sizing: Literal["sign", "score", "share", "volatility"] | None
    target_volatility: float | str | None
    leverage: float | None
    min_trade: float | str | None
    max_drift: float | str | None
    portfolio: str | FixedWeights | None
    rebalance: Literal["daily", "weekly", "monthly", "quarterly", "yearly", "never"] | None
    top: int | None
    safe_asset: Source | None
    portfolio_volatility: float | str | None
    jobs: int | None


class SignalKeywords(StudyKeywords, total=False):
    rules: Rules | None
    training: Literal["pooled", "per-asset"] | None
    filter: float | None
    dead_zone: float | str | None
    weights: TargetWeights | None
    scheduler: str | None


class AuditKeywords(StudyKeywords, total=False):
    combiners: Strategies | None
    rules: Rules | None
    training: Literal["pooled", "per-asset"] | None
    select: Literal["e0", "e632", "cv", "walk-forward"] | None
    filter: float | None
    dead_zone: float | str | None
    weights: TargetWeights | None


class SweepKeywords(StudyKeywords, total=False):
    benchmark: Source | FixedWeights | None
    holdout: DateLike | None
    periods: str | Sequence[str] | None
    title: str | None
    out: PathName | None
    pdf: bool | None
    no_report: bool | None
    scheduler: str | None
    checkpoint: PathName | None


class OrdersKeywords(SignalKeywords, total=False):
    capital: float | None
    holdings: Source | Mapping[str, float] | None
    fractional: bool | None
    min_order: float | str | None


class BacktestKeywords(SweepKeywords, total=False):
    rules: Rules | None
    training: Literal["pooled", "per-asset"] | None
    filter: float | None
    dead_zone: float | str | None
    weights: TargetWeights | None


class CompareKeywords(SweepKeywords, total=False):
    combiners: Strategies | None
    rules: Rules | None
    training: Literal["pooled", "per-asset"] | None
    select: Literal["e0", "e632", "cv", "walk-forward"] | None
    filter: float | None
    dead_zone: float | str | None


class ValidateKeywords(CompareKeywords, total=False):
    pass
