"""Pooled training: every combiner on 40 futures, the variants tried against the equal vote, and trendless panels.

`python -m benchmarks.pooled --data DIR [TABLE...]` rewrites those tables of docs/results.md from DIR/futures. The study
is strategies/trend-following.toml from 1990, with the costs of costs.csv. It takes about ten minutes of CPU.
"""

import numpy as np
import pandas as pd

import marules
from benchmarks.doc_tables import format_number, format_table, write_blocks
from benchmarks.timing import ROOT, find_data_path, make_argument_parser
from benchmarks.vote_variants import FINALISTS, VARIANTS
from marules.combiners import COMBINERS, build
from marules.resampling import Panel, PanelRows
from marules.rules import SignalMatrix, build_signal_matrix, grid
from marules.validation import estimate_error

STUDY = ROOT / "strategies" / "trend-following.toml"
RECENT_START = "2010"
PANEL_COUNT = 200
PANEL_ASSET_COUNT = 6
PANEL_ROW_COUNT = 500  # per asset
PANEL_CORRELATION = 0.5
PANEL_RESAMPLE_COUNT = 10


def compute_sharpe(returns):
    year_count = (returns.index[-1] - returns.index[0]).days / 365.25
    return returns.mean() / returns.std() * np.sqrt(len(returns) / year_count)


def format_sharpes(returns):
    """Return the cells of the Sharpe ratio of `returns` over all years and from RECENT_START."""
    return [format_number(compute_sharpe(part)) for part in (returns, returns[RECENT_START:])]


def run_strategy(directory, groups, strategy, **options):
    """Return the portfolio's result for `strategy` on the futures of `groups`."""
    sources = [STUDY, *(directory / group for group in groups)]
    return marules.backtest(sources, strategy, cost=directory / "costs.csv", start="1990", **options)


def get_portfolio_returns(result):
    return result.returns.loc["portfolio"].iloc[:, 0]


def format_system_table(directory):
    """Return the table of the ready study and of its benchmark, on the core markets and on all."""
    rows = []
    for label, groups in (("core", ["core"]), ("all 40", ["core", "more"])):
        result = run_strategy(directory, groups, "committee")
        portfolio = result.to_dict()["portfolio"]
        p_values = [format_number(portfolio["verdict"][key], 3) for key in ("p_value", "alpha_p_value")]
        entries = {"trend following": portfolio["strategies"][0], "always long": portfolio["benchmark"]}
        for name, entry in entries.items():
            returns = result.returns.loc["portfolio", entry["name"]]
            risk = [f"{entry['volatility']:.1%}", format_number(100 * entry["max_drawdown"], 0) + "%"]
            rows.append([label, name, *format_sharpes(returns), *risk, f"{entry['turnover']:.0f}", *p_values])
            p_values = ["", ""]
    header = ["markets", "", "Sharpe", f"from {RECENT_START}", "volatility", "drawdown", "turnover a year"]
    return format_table([*header, "`p_value`", "`alpha_p_value`"], rows)


def format_combiner_table(directory):
    """Return the table of every combiner on all 40 futures, pooled and per asset."""
    returns = {
        (name, training): get_portfolio_returns(run_strategy(directory, ["core", "more"], name, training=training))
        for name in COMBINERS
        for training in ("pooled", "per-asset")
    }
    ranking = sorted(COMBINERS, key=lambda name: -compute_sharpe(returns[name, "pooled"]))
    rows = [
        [f"`{name}`", *format_sharpes(returns[name, "pooled"]), *format_sharpes(returns[name, "per-asset"])]
        for name in ranking
    ]
    return format_table(
        ["net Sharpe ratio", "pooled", f"from {RECENT_START}", "per asset", f"from {RECENT_START}"], rows
    )


def format_variant_table(directory):
    """Return the table of the variants on the core markets, and of the finalists on the others."""
    votes = {group: get_portfolio_returns(run_strategy(directory, [group], "committee")) for group in ("core", "more")}

    def format_comparison(group, combiner, horizon):
        returns = get_portfolio_returns(run_strategy(directory, [group], combiner, horizon=horizon))
        differences = (returns / returns.std() - votes[group] / votes[group].std()).dropna()
        return [*format_sharpes(returns), format_number(differences.mean() / differences.sem(), 1)]

    rows = [["the equal vote", *format_sharpes(votes["core"]), "", *format_sharpes(votes["more"]), ""]]
    for name, variant in VARIANTS.items():
        holdout_cells = format_comparison("more", *variant) if name in FINALISTS else ["", "", ""]
        rows.append([name, *format_comparison("core", *variant), *holdout_cells])
    recent = f"from {RECENT_START}"
    return format_table(["net Sharpe ratio", "core", recent, "t", "more", recent, "t"], rows)


def make_trendless_panel(seed):
    """Return the signals, returns and rows of correlated random walks without drift."""
    rules = grid("trend")
    warm_up = max(rule.warm_up for rule in rules)
    shocks = np.random.default_rng(seed).normal(size=(PANEL_ASSET_COUNT + 1, warm_up + PANEL_ROW_COUNT + 1))
    moves = np.sqrt(PANEL_CORRELATION) * shocks[0] + np.sqrt(1 - PANEL_CORRELATION) * shocks[1:]
    closes = 100 * np.exp(np.cumsum(0.01 * moves, axis=1))
    signals = SignalMatrix.stack_rows([build_signal_matrix(close[:-1], rules).slice_from(warm_up) for close in closes])
    returns = (closes[:, warm_up + 1 :] / closes[:, warm_up:-1] - 1).ravel()
    dates = np.tile(np.arange(PANEL_ROW_COUNT), PANEL_ASSET_COUNT)
    panel = Panel(dates, dates + 1, (dates > 0).astype(np.float64))
    return signals, returns, PanelRows.from_indices(panel, np.arange(len(dates)))


def format_trendless_table(_directory):
    """Return the table of each pooled combiner's mean error estimates on trendless panels."""
    records = []
    for seed in range(PANEL_COUNT):
        signals, returns, rows = make_trendless_panel(seed)
        for name in COMBINERS:
            options = {"loss": "label", "resamples": PANEL_RESAMPLE_COUNT, "block": 20, "rows": rows}
            estimates = estimate_error(build(name)[1], signals, returns, **options)
            records.append((name, estimates.apparent, estimates.cv, estimates.e0))
    groups = pd.DataFrame(records).groupby(0, sort=False)
    rows = [
        [f"`{name}`", *(f"{mean:.4f} ± {error:.4f}" for mean, error in zip(means, groups.sem().loc[name], strict=True))]
        for name, means in groups.mean().iterrows()
    ]
    return format_table(["error rate", "apparent", "CV", "E0"], rows)


TABLES = {
    "system": format_system_table,
    "combiners": format_combiner_table,
    "variants": format_variant_table,
    "trendless": format_trendless_table,
}


def main():
    parser = make_argument_parser(__doc__)
    parser.add_argument("tables", nargs="*", choices=list(TABLES), help="the tables to rewrite; all by default")
    arguments = parser.parse_args()
    if directory := find_data_path(arguments.data, "futures"):
        for name in arguments.tables or TABLES:
            write_blocks("results.md", {name: TABLES[name](directory)})


if __name__ == "__main__":
    main()
