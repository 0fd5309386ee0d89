"""Presents an evaluation as an `AssetResult` whose parts are computed on first use."""

from functools import cached_property

import pandas as pd

from marules._internal.parallel import limit_blas_threads, limit_threads
from marules.engine.evaluation import Evaluation
from marules.results import AssetResult, TableName
from marules.results.details import AssetDetails
from marules.results.run import tabulate_metrics
from marules.results.schema import AssetSummary
from marules.validation.schema import VerdictDict
lazy from marules.engine.chart_data import build_details
lazy from marules.engine.summary import build_summary, list_all_rules, summarize_strategy

# These tables are quick to rebuild from the simulations, so large ones are not retained.
_DERIVED_TABLES = ("positions", "weights", "scores")
_MAX_RETAINED_CELLS = 5_000_000


class LazyAssetResult(AssetResult):
    """The result of `evaluation`. Each part is computed once, on at most `jobs` threads.

    BLAS splits a long dot product among its threads, so the statistics use one: their last digits would otherwise
    depend on the core count.
    """

    def __init__(self, evaluation: Evaluation, jobs: int | None = None) -> None:
        self.symbol = evaluation.symbol
        self.table_names = evaluation.table_names
        self.evaluation = evaluation
        self._jobs = jobs
        self._tables: dict[TableName, pd.DataFrame] = {}

    @property
    def verdict(self) -> VerdictDict:
        with limit_threads(self._jobs), limit_blas_threads():
            return self.evaluation.verdict

    @cached_property
    def summary(self) -> AssetSummary:
        with limit_threads(self._jobs), limit_blas_threads():
            return build_summary(self.evaluation)

    @cached_property
    def details(self) -> AssetDetails:
        with limit_threads(self._jobs), limit_blas_threads():
            return build_details(self.evaluation)

    @property
    def notes(self) -> list[str]:
        return list(self.evaluation.notes)

    @property
    def metrics(self) -> pd.DataFrame:
        """The same table as the summary gives, without the verdict, the intervals and the error estimates."""
        evaluation = self.evaluation
        with limit_threads(self._jobs), limit_blas_threads():
            entries = [summarize_strategy(evaluation, strategy) for strategy in evaluation.ranked_strategies]
            if evaluation.command.ranks_rules:
                entries = list_all_rules(evaluation, entries)
            return tabulate_metrics([*entries, summarize_strategy(evaluation, evaluation.benchmark)])

    def get_table(self, name: TableName) -> pd.DataFrame:
        if name in self._tables:
            return self._tables[name]
        with limit_threads(self._jobs):
            table = self.evaluation.build_table(name)
        if name not in _DERIVED_TABLES or table.size <= _MAX_RETAINED_CELLS:
            self._tables[name] = table
        return table
