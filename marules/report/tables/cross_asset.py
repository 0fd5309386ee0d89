"""The tables that summarize a run on several assets."""

from dataclasses import replace

from marules.report.asset_view import AssetView
from marules.report.blocks import Table
from marules.report.formats import format_integer, format_number, format_p_value
from marules.report.tables.columns import Column, build_strategy_table, mark_ruined
from marules.results.schema import BENCHMARK_NAME, CrossAssetSummary


def build_asset_table(view: AssetView, across: CrossAssetSummary) -> Table:
    """Return a row for each asset with its best strategy. `view` is any asset of the run."""
    has_p_values = bool(view.metadata["verdict"]["assets"])
    header = ["Symbol", "Strategy" if view.has_one_strategy else "Best", "Sharpe", "Benchmark", "Bars"]
    rows = []
    for row in across["assets"]:
        best = row["best"]
        name = mark_ruined(best["name"], best.get("ruined"))
        sharpe_ratios = [format_number(best["sharpe"]), format_number(row["benchmark"]["sharpe"])]
        rows.append([row["symbol"], name, *sharpe_ratios, format_integer(row["bars"])])
        if has_p_values:
            rows[-1].append(format_p_value(row["p_value"]))

    captions = [f"Sharpe ratios of each asset traded alone; its benchmark is {view.benchmark_name}."]
    if not view.has_one_strategy:
        captions.append("Each asset's best strategy is picked in hindsight.")
    if has_p_values:
        header.append("p")
        captions.append("p is that of the asset's strongest trial, with every trial on every asset counted.")
    return Table("Assets", header, rows, " ".join(captions), 2)


def build_mean_sharpe_table(view: AssetView, across: CrossAssetSummary) -> Table:
    """Return a row for each strategy, over all the assets. `view` is any asset of the run."""
    columns = [
        Column("Mean Sharpe", "mean_sharpe", format_number),
        Column("Above benchmark", "above_holding", format_integer),
        Column("Assets", "assets", format_integer),
    ]
    caption = "Ranked in hindsight."
    if any(row.get("ruined_assets") for row in across["strategies"]):
        columns.append(Column("Ruined", "ruined_assets", format_integer))
        caption += " The mean omits the assets on which a strategy was ruined, so it is optimistically biased."
    rows = [(row["name"], row) for row in across["strategies"]]
    table = build_strategy_table(view, "Across the assets", rows, columns, caption)
    # A rule's rank on the one asset of `view` must not label it here.
    labels = [view.get_label(name) if name == BENCHMARK_NAME else name for name in table.row_keys]
    return replace(table, rows=[[label, *row[1:]] for label, row in zip(labels, table.rows, strict=True)])
