"""A run and its per-asset results, whose parts may be computed or read from disk on first use."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self, cast

import pandas as pd

from marules.results.details import AssetDetails
from marules.results.schema import AssetSummary, RunMetadata, SourceFailure, StrategySummary

FORMAT = 1

_SPLIT_COLUMNS = frozendict(
    gross="gross_return",
    costs="cost_return",
    financing="financing_return",
    long="long_return",
    short="short_return",
    cash="cash_return",
)

type TableName = Literal[
    "leaderboard",
    "positions",
    "returns",
    "trades",
    "weights",  # the fractions of equity really held; a portfolio's are indexed by symbol and date
    "scores",
    "rule_weights",  # by strategy and refit date, with a column per rule
    "picks",  # the rule that each `best-rule` combiner chose, by refit date
    "member_targets",  # with the next two, an asset's input to a portfolio, which a checkpoint must keep
    "member_scores",
    "member_sides",
]

# The tables that a run directory has, as NAME.csv.
TABLE_NAMES: tuple[TableName, ...] = ("leaderboard", "positions", "returns", "trades", "weights", "scores", "picks")


def tabulate_metrics(entries: Sequence[StrategySummary]) -> pd.DataFrame:
    """Return the numeric values of `entries`, with a row per entry. `ruined` is a column only if some entry is."""
    rows = {}
    for entry in entries:
        row = {key: value for key, value in entry.items() if not isinstance(value, dict | list | str)}
        rows[entry["name"]] = row | {_SPLIT_COLUMNS[key]: value for key, value in entry.get("return_split", {}).items()}
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("name").apply(pd.to_numeric)
    return table if any(entry.get("ruined") for entry in entries) else table.drop(columns="ruined", errors="ignore")


class AssetResult[Summary = AssetSummary](ABC):
    """The result for one asset or a portfolio. It pickles as a `MaterializedAssetResult`.

    Subclasses compute the parts on first use (`engine`), or read them from disk (`storage`).
    """

    symbol: str
    table_names: Sequence[TableName]

    @property
    @abstractmethod
    def summary(self) -> Summary:
        """The asset's entry in result.json."""

    @property
    @abstractmethod
    def details(self) -> AssetDetails | None:
        """The asset's line of details.jsonl; None for a forecast."""

    @abstractmethod
    def get_table(self, name: TableName) -> pd.DataFrame:
        """Return the table `name`, which must be one of `table_names`."""

    @property
    def notes(self) -> list[str]:
        """The summary's `notes`. A lazy subclass returns them without computing the summary."""
        return list(cast(AssetSummary, self.summary).get("notes", ()))

    @property
    def metrics(self) -> pd.DataFrame:
        """The numeric entries of the summary, with a row per strategy and a last row for the benchmark."""
        summary = cast(AssetSummary, self.summary)
        return tabulate_metrics([*summary["strategies"], summary["benchmark"]])

    def materialize_parts(self) -> MaterializedAssetResult[Summary]:
        """Compute or read every part, and return a result that holds them in memory."""
        tables = {name: self.get_table(name) for name in self.table_names}
        return MaterializedAssetResult(self.symbol, self.summary, self.details, tables)

    def __reduce__(self) -> tuple[Any, ...]:
        result = self.materialize_parts()
        return MaterializedAssetResult, (result.symbol, result.summary, result.details, result.tables)


class MaterializedAssetResult[Summary = AssetSummary](AssetResult[Summary]):
    """An asset's result with every part in memory."""

    def __init__(
        self,
        symbol: str,
        summary: Summary,
        details: AssetDetails | None = None,
        tables: Mapping[TableName, pd.DataFrame] = frozendict(),
    ) -> None:
        self.symbol = symbol
        self.tables = dict(tables)
        self.table_names = tuple(tables)
        self._summary = summary
        self._details = details

    @property
    def summary(self) -> Summary:
        return self._summary

    @property
    def details(self) -> AssetDetails | None:
        return self._details

    def get_table(self, name: TableName) -> pd.DataFrame:
        return self.tables[name]


class Run[Summary = AssetSummary]:
    """The result of one command. `build_metadata` is called on first use, since it needs the verdict and the hashes."""

    def __init__(
        self,
        command: str,
        build_metadata: Callable[[], RunMetadata],
        assets: Sequence[AssetResult[Summary]],
        portfolio: AssetResult[Summary] | None = None,
        failures: Sequence[SourceFailure] = (),
    ) -> None:
        self.command = command
        self.assets = assets
        self.portfolio = portfolio
        self.failures = failures
        self._build_metadata = build_metadata

    @classmethod
    def from_metadata(
        cls,
        metadata: RunMetadata,
        assets: Sequence[AssetResult[Summary]],
        portfolio: AssetResult[Summary] | None = None,
    ) -> Self:
        """Create a run whose `metadata` is already known."""
        return cls(metadata["command"], metadata.copy, assets, portfolio, metadata.get("failures", ()))

    @cached_property
    def metadata(self) -> RunMetadata:
        """result.json without `assets` and `portfolio`."""
        return self._build_metadata()

    @property
    def results(self) -> list[AssetResult[Summary]]:
        """The assets, followed by the portfolio if there is one."""
        return [*self.assets] if self.portfolio is None else [*self.assets, self.portfolio]

    def to_dict(self) -> dict[str, Any]:
        """Return the content of result.json."""
        document = {**self.metadata, "assets": [asset.summary for asset in self.assets]}
        if self.portfolio is not None:
            document["portfolio"] = self.portfolio.summary
        return document

    def __reduce__(self) -> tuple[Any, ...]:
        return Run.from_metadata, (self.metadata, list(self.assets), self.portfolio)
