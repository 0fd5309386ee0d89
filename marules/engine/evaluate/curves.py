"""The evaluation of equity curves that were made elsewhere: there are no prices, positions, trades or rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray
from marules._internal.progress import ProgressCallback
from marules._internal.serialization import to_jsonable
from marules.config.command import Command
from marules.config.study import Study
from marules.engine.evaluate.tear_sheet import (
    compute_rolling_beta,
    compute_rolling_volatility,
    compute_tear_sheet_statistics,
)
from marules.engine.evaluation import Evaluation
from marules.engine.strategy_result import StrategyResult
from marules.prices import check_rate_coverage, read_rates
from marules.results.details import AssetDetails
from marules.results.schema import BENCHMARK_NAME, StrategyKind
from marules.storage.fingerprints import hash_parts
from marules.trading.calendar import compute_accrual
from marules.trading.equity_curve import EquityCurve
from marules.trading.metrics import compute_statistics


class Curves(NamedTuple):
    """The `equity` of the strategies and of the benchmark, which is 1 on the date before the first scored bar."""

    symbol: str
    equity: pd.DataFrame
    benchmark_equity: FloatArray
    benchmark_label: str | None
    cash_returns: FloatArray
    notes: Sequence[str]
    timezone: str | None = None

    def compute_hash(self) -> str:
        labels = [self.symbol, str(self.benchmark_label), str(self.timezone), *self.equity.columns]
        return hash_parts(
            [*labels, self.equity.index, self.equity.to_numpy(), self.benchmark_equity, self.cash_returns]
        )


@dataclass(frozen=True, eq=False)
class _ImportedResult(StrategyResult):
    @cached_property
    def metrics(self) -> dict[str, float]:
        """Returns alone do not tell the number of trades."""
        return {key: value for key, value in super().metrics.items() if key != "trades"}


class CurveEvaluation(Evaluation):
    """Treats every column of `curves` as a strategy."""

    def __init__(self, study: Study, curves: Curves, progress: ProgressCallback) -> None:
        super().__init__(study, Command.EVALUATE, curves.symbol, progress)
        self.curves = curves

    @cached_property
    def benchmark(self) -> StrategyResult:
        return self._build_result(
            BENCHMARK_NAME, "benchmark", self.curves.benchmark_equity, self.curves.benchmark_label
        )

    @cached_property
    def strategies(self) -> list[StrategyResult]:
        return [
            self._build_result(str(name), "signal", column.to_numpy()) for name, column in self.curves.equity.items()
        ]

    @cached_property
    def notes(self) -> list[str]:
        return list(self.curves.notes)

    def extend_details(self, details: AssetDetails) -> None:
        focus = details["focus"]
        strategy, benchmark = self.ranked_strategies[0], self.benchmark
        curves = {strategy.name: strategy.curve, benchmark.name: benchmark.curve}
        window = focus["rolling_bars"]
        dates = benchmark.curve.dates[window:]
        statistics = {name: compute_tear_sheet_statistics(curve, benchmark.curve) for name, curve in curves.items()}
        focus["statistics"] = to_jsonable(statistics)
        volatilities = {name: compute_rolling_volatility(curve, window) for name, curve in curves.items()}
        focus["rolling_volatility"] = self.build_chart(dates, volatilities)
        beta = compute_rolling_beta(strategy.curve, benchmark.curve, window)
        if np.isfinite(beta).any():
            focus["rolling_beta"] = self.build_chart(dates, {strategy.name: beta})

    def _build_result(
        self, name: str, kind: StrategyKind, equity: FloatArray, label: str | None = None
    ) -> StrategyResult:
        cash_returns = self.curves.cash_returns
        returns, statistics = compute_statistics(equity, cash_returns)
        curve = EquityCurve(self.curves.equity.index.to_numpy(), equity, returns, cash_returns, self.curves.timezone)
        return _ImportedResult(name, kind, curve, statistics, label=label)


def compute_cash_returns(cash_rate: Any, study: Study, dates: pd.Index) -> tuple[FloatArray, list[str]]:
    """Return what cash earns between `dates` at `cash_rate`, a yearly rate or a source of rates, and any notes."""
    if isinstance(cash_rate, float):
        return compute_accrual(dates.to_numpy(), cash_rate), []
    rates = read_rates(cash_rate, study.data)
    notes = [*rates.attrs.get("notes", ()), *check_rate_coverage(rates, pd.DatetimeIndex(dates[1:]))]
    return compute_accrual(dates.to_numpy(), rates / 100), notes
