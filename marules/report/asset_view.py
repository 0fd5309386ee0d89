"""One asset, or the portfolio, with the labels and colors that the report gives its strategies."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from marules.config.command import Command
from marules.errors import StorageError
from marules.report.blocks import Table
from marules.report.palette import BENCHMARK_COLOR, FAINT_COLOR, MEDIAN_RULE_COLOR, SERIES_COLORS
from marules.results import AssetResult, Run
from marules.results.details import AssetDetails
from marules.results.schema import (
    BENCHMARK_NAME,
    BEST_RULE_LABEL,
    MEDIAN_RULE_LABEL,
    AssetSummary,
    RunMetadata,
    StrategySummary,
)
from marules.validation.schema import BUY_AND_HOLD, OUTCOME_LOOK_AHEAD, TestsDict


@dataclass(frozen=True, eq=False)
class AssetView:
    """`colors` are those of the whole report, by label, so that a strategy has one color on every asset."""

    metadata: RunMetadata
    result: AssetResult
    colors: Mapping[str, str] = frozendict()

    @property
    def command(self) -> Command:
        return Command(self.metadata["command"])

    @cached_property
    def summary(self) -> AssetSummary:
        return self.result.summary

    @cached_property
    def details(self) -> AssetDetails:
        details = self.result.details
        if details is None:
            raise StorageError(f"the run has no chart data for {self.result.symbol}.")
        return details

    @property
    def tests(self) -> TestsDict | None:
        """The data-snooping tests. A failed audit on any asset invalidates them, since all assets share its signal."""
        return None if self.metadata["verdict"]["outcome"] == OUTCOME_LOOK_AHEAD else self.summary.get("tests")

    @property
    def has_one_strategy(self) -> bool:
        """Whether the user named one strategy, so that the report does not present the best of several."""
        if self.command.runs_study:
            return self.command.runs_one_strategy and len(self.summary["strategies"]) == 1
        return len(self.summary["strategies"]) == 1

    @property
    def compares_runs(self) -> bool:
        """Whether the strategies come from several saved runs, so that a holdout is that of only one of them."""
        return len(self.summary.get("runs", ())) > 1

    @property
    def benchmark_name(self) -> str:
        """The benchmark as a sentence names it."""
        return self.summary["benchmark"].get("label", BUY_AND_HOLD)

    @property
    def has_riskless_benchmark(self) -> bool:
        """Whether the benchmark is cash, whose returns are not worth drawing."""
        benchmark = self.summary["benchmark"]
        return benchmark["sharpe"] is None and benchmark["max_drawdown"] == 0

    @cached_property
    def hindsight_labels(self) -> dict[str, str]:
        """The labels of the rules that are among the strategies only because of their rank, by name."""
        rules = self.summary["rules"]
        if rules["count"] < 2 or self.command.runs_one_strategy:
            return {}
        median_label = {rules["median"]["name"]: MEDIAN_RULE_LABEL}
        if self.command.ranks_rules:
            return median_label
        labels = median_label | {rules["best_in_hindsight"]["name"]: BEST_RULE_LABEL}
        return labels if labels.keys() == {entry["name"] for entry in self.summary["strategies"]} else {}

    @property
    def entries(self) -> list[StrategySummary]:
        """The benchmark, followed by the strategies in rank order."""
        return [self.summary["benchmark"], *self.summary["strategies"]]

    @cached_property
    def charted_entries(self) -> dict[str, StrategySummary]:
        """Those of `entries` that have an equity curve in the chart data, by name."""
        series = self.details["equity"]["series"]
        return {entry["name"]: entry for entry in self.entries if entry["name"] in series}

    @property
    def highlighted_names(self) -> list[str]:
        return self.details["stressed"]

    def get_label(self, name: str) -> str:
        """Return the text that stands for the strategy `name` in tables and legends."""
        if name != BENCHMARK_NAME:
            return self.hindsight_labels.get(name, name)
        return f"{self.benchmark_name} (benchmark)" if "label" in self.summary["benchmark"] else BUY_AND_HOLD

    def get_color(self, name: str) -> str:
        """Return the color of the strategy `name`, which is `FAINT_COLOR` unless it is highlighted."""
        if name == BENCHMARK_NAME:
            return BENCHMARK_COLOR
        label = self.get_label(name)
        if label == MEDIAN_RULE_LABEL:
            return MEDIAN_RULE_COLOR
        is_highlighted = label in map(self.get_label, self.highlighted_names)
        return self.colors.get(label, FAINT_COLOR) if is_highlighted else FAINT_COLOR

    def color_rows(self, table: Table | None) -> Table | None:
        """Return `table` with each row marked in the color of its strategy."""
        if table is None:
            return None
        colors = [self.get_color(name) for name in table.row_keys]
        return replace(table, row_colors=[None if color == FAINT_COLOR else color for color in colors])


def get_subject[Summary](run: Run[Summary]) -> AssetResult[Summary] | None:
    """Return the one result that the report of `run` is about: the portfolio, or else the only asset."""
    return run.portfolio or (run.assets[0] if len(run.assets) == 1 else None)


def list_symbols(run: Run) -> list[str]:
    """Return the symbols of the assets of `run`. A portfolio of given weights has no results for single assets."""
    if run.portfolio and not run.assets:
        return list(run.portfolio.summary["weights"])
    return [asset.symbol for asset in run.assets]


def assign_colors(labels: Iterable[str]) -> dict[str, str]:
    """Return a color for each of the first distinct `labels`, as far as the palette reaches."""
    distinct_labels = dict.fromkeys(label for label in labels if label != MEDIAN_RULE_LABEL)
    return dict(zip(distinct_labels, SERIES_COLORS, strict=False))
