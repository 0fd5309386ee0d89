"""`Result`: the pandas view of a run."""

from collections.abc import Mapping
from dataclasses import replace
from os import fspath
from pathlib import Path
from typing import Any, Literal

import pandas as pd
lazy from matplotlib.figure import Figure

from marules._internal.text import format_count
from marules.api.decorators import translate_errors
from marules.api.operations import save_run
from marules.config.aliases import PathName
from marules.config.groups import RuntimeOptions
from marules.errors import OptionError
from marules.results import AssetResult, Run, TableName
lazy from marules import report
lazy from marules.validation import Verdict

_REMEDIES = frozendict(
    contributions="Run the study with --portfolio or --weights.",
    rule_weights="Only a combiner has them, and they are not saved.",
    picks="Only best-rule has them.",
)


class Result:
    """The result of a run. Each member is computed on first use, and a result can be pickled.

    With several assets, the index of each table starts with the symbol.
    """

    def __init__(self, run: Run[Any], runtime: RuntimeOptions = RuntimeOptions()) -> None:
        self.run = run
        self._runtime = runtime

    @property
    def leaderboard(self) -> pd.DataFrame:
        """A row of metrics per strategy, or per rule of a sweep."""
        return self._get_table("leaderboard")

    @property
    @translate_errors
    def verdict(self) -> Verdict:
        """Whether any strategy beats the benchmark, with every trial on every asset counted."""
        if "verdict" not in self.run.metadata:
            raise self._make_missing_error("verdict")
        return Verdict.from_dict(self.run.metadata["verdict"])

    @property
    def targets(self) -> pd.DataFrame:
        """The fraction of equity that each strategy decided on at each scored bar's close."""
        return self._get_table("positions")

    @property
    def weights(self) -> pd.DataFrame:
        """The fraction of equity that each strategy really held after each scored bar's close.

        With a portfolio it is the fraction of the whole account, indexed by symbol and date.
        """
        return self._get_table("weights")

    @property
    def scores(self) -> pd.DataFrame:
        """Each strategy's score at each scored bar's close, before position sizing."""
        return self._get_table("scores")

    @property
    def rule_weights(self) -> pd.DataFrame:
        """The weight of each rule, indexed by combiner and by the date of each refit."""
        return self._get_table("rule_weights")

    @property
    def picks(self) -> pd.DataFrame:
        """The rule that `best-rule` chose, by the date of each refit."""
        return self._get_table("picks")

    @property
    @translate_errors
    def contributions(self) -> pd.DataFrame:
        """Each symbol's profit after its costs, and the interest on cash; a column per strategy of the portfolio.

        A column adds up to that strategy's total return.
        """
        summary = self.run.portfolio.summary if self.run.portfolio else None
        entries = [*summary["strategies"], summary["benchmark"]] if summary else []
        columns = {entry["name"]: entry["contributions"] for entry in entries if "contributions" in entry}
        if not columns:
            raise self._make_missing_error("contributions")
        return pd.DataFrame(columns, dtype=float).fillna(0.0).rename_axis("symbol")

    @property
    def returns(self) -> pd.DataFrame:
        """Net simple returns, with the benchmark's in the column `hold`."""
        return self._get_table("returns")

    @property
    def equity(self) -> pd.DataFrame:
        """The value of an initial equity of 1."""
        growth = 1 + self.returns
        return growth.groupby("symbol", sort=False).cumprod() if self._has_many_assets else growth.cumprod()

    @property
    def trades(self) -> pd.DataFrame:
        """A row per trade."""
        return self._get_table("trades")

    @property
    @translate_errors
    def metrics(self) -> pd.DataFrame:
        """Every metric of each strategy and of the benchmark."""
        return self._join_tables({result.symbol: result.metrics for result in self._get_traded_results("metrics")})

    @property
    def errors(self) -> pd.DataFrame:
        """Each combiner's estimates of its prediction error rate."""
        return self._tabulate_strategies("errors")

    @property
    def yearly(self) -> pd.DataFrame:
        """Each strategy's return, with a column per calendar year."""
        return self._tabulate_strategies("by_year")

    @property
    @translate_errors
    def tests(self) -> dict[str, Any]:
        """The data-snooping tests that `validate` ran; with several assets, by symbol."""
        tests = {result.symbol: result.summary.get("tests", {}) for result in self.run.results}
        return tests if self._has_many_assets else tests.popitem()[1]

    @property
    @translate_errors
    def notes(self) -> list[str]:
        """What was dropped, adjusted or left out, and each source that failed."""
        notes = [
            f"{result.symbol}: {note}" if self._has_many_assets else note
            for result in self.run.results
            for note in result.notes
        ]
        return notes + [f"Failed: {failure['error']}" for failure in self.run.failures]

    @translate_errors
    def to_dict(self) -> dict[str, Any]:
        """Return the content of result.json."""
        return self.run.to_dict()

    @translate_errors
    def figures(self) -> dict[str, Figure]:
        """Return the report's charts by name."""
        return report.draw_figures(self.run)

    @translate_errors
    def plot(self, name: str) -> Figure:
        """Draw the chart `name`, such as "equity", which is a key of `figures()`. It displays itself in a notebook."""
        return report.draw_figure(self.run, name)

    @translate_errors
    def save(self, folder: PathName | None = None, *, pdf: bool = False, report: bool = True) -> Path:
        """Write the run atomically to the directory `folder`, by default reports/NAME-HASH, and return its path.

        `report` writes report.html, and `pdf` writes report.pdf.
        """
        runtime = replace(
            self._runtime,
            out=fspath(folder) if folder else self._runtime.out,
            pdf=pdf or self._runtime.pdf,
            no_report=not report or self._runtime.no_report,
        )
        return save_run(self.run, runtime)

    def __repr__(self) -> str:
        symbols = [result.symbol for result in self.run.assets or self.run.results]
        subject = symbols[0] if len(symbols) == 1 else format_count(len(symbols), "asset")
        return f"<Result of {self.run.command} on {subject}>"

    def _repr_html_(self) -> str:
        return report.render_notebook_html(self.run)

    @property
    def _has_many_assets(self) -> bool:
        return len(self.run.assets) > 1 or self.run.portfolio is not None

    @translate_errors
    def _get_table(self, name: TableName) -> pd.DataFrame:
        portfolio = self.run.portfolio
        if name == "weights" and portfolio and name in portfolio.table_names:
            return portfolio.get_table(name).copy(deep=False)
        tables = {result.symbol: result.get_table(name) for result in self.run.results if name in result.table_names}
        if not tables:
            raise self._make_missing_error(name)
        return self._join_tables(tables)

    def _get_traded_results(self, member_name: str) -> list[AssetResult]:
        """Return the results that have strategies; raise for `member_name` if there are none, as in a forecast."""
        results = [result for result in self.run.results if "returns" in result.table_names]
        if not results:
            raise self._make_missing_error(member_name)
        return results

    @translate_errors
    def _tabulate_strategies(self, key: Literal["errors", "by_year"]) -> pd.DataFrame:
        """Return a row per strategy, with the columns of the mapping under `key` in its summary."""
        tables = {}
        for result in self._get_traded_results("strategies"):
            entries = [*result.summary["strategies"], result.summary["benchmark"]]
            rows = {entry["name"]: entry[key] for entry in entries if entry.get(key)}
            tables[result.symbol] = pd.DataFrame.from_dict(rows, orient="index").rename_axis("name")
        return self._join_tables(tables).astype(float)

    def _join_tables(self, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        if self._has_many_assets:
            return pd.concat(tables, names=["symbol"])
        (table,) = tables.values()
        return table.copy(deep=False)

    def _make_missing_error(self, member_name: str) -> OptionError:
        message = f"this result of {self.run.command} has no {member_name}. {_REMEDIES.get(member_name, '')}"
        return OptionError(message.rstrip())
