"""Every combiner on each of 15 markets, and an ablation of cost-aware.

`python -m benchmarks.markets --data DIR` rewrites those tables of docs/results.md from DIR/markets. Runs are long or
cash, at 0.1% a side, filled at the next close, from 1975 at the earliest.

Highly correlated markets form a family. The families are in the alphabetical order of their first file, and every
third is a holdout, on which no design or default may depend. Means exclude the hourly market, whose costs dominate.
"""

import re
import sys

import numpy as np
import pandas as pd

import marules
from benchmarks.doc_tables import format_number, format_table, write_blocks
from benchmarks.timing import find_data_path, make_argument_parser
from marules.combiners import COMBINERS, CostAware
from marules.results.schema import MEDIAN_RULE_LABEL

FAMILIES = (
    ("aapl",),
    ("brent_spot_eia", "wti_futures"),
    ("btcusd",),
    ("dax",),
    ("djia", "nya", "sp500", "spy", "sample:nasdaq"),
    ("eurusd_1h", "eurusd_fred"),
    ("gold_futures",),
    ("jpm",),
    ("nikkei225",),
)
HOLDOUT_MARKETS = [market for family in FAMILIES[2::3] for market in family]
DEVELOPMENT_MARKETS = [market for family in FAMILIES for market in family if market not in HOLDOUT_MARKETS]
HOURLY_MARKET = "eurusd_1h"
END_DATES = {"wti_futures": "2020-04-17"}  # the next close is negative

VOLATILITY_SCALED = "always-long[target-volatility=15%]"
BASELINES = {
    "buy-and-hold": "hold",
    "always long, at 15% volatility": VOLATILITY_SCALED,
    "always long, sized as `cost-aware`": "SizedHold",
    MEDIAN_RULE_LABEL: MEDIAN_RULE_LABEL,
}
ABLATION_STEPS = {
    "`committee`": "committee",
    "the vote share as the position": "cost-aware(tilt=0,lean=0,caution=0,patience=0)",
    "+ `tilt`": "cost-aware(lean=0,caution=0,patience=0)",
    "+ `lean`": "cost-aware(caution=0,patience=0)",
    "+ `caution`": "cost-aware(patience=0)",
    "+ `patience` = **`cost-aware`**": "cost-aware",
}


class SizedHold(CostAware):
    """The position sizing of cost-aware, with a constant score of 1."""

    def _score(self, signals):
        return np.ones(len(signals))


def run_market(market, directory):
    """Return the leaderboard of `market`, with each strategy's yearly sum of target changes as `turnover`."""
    source = market if ":" in market else directory / f"{market}.csv"
    strategies = [*dict.fromkeys([*COMBINERS, *ABLATION_STEPS.values()]), VOLATILITY_SCALED, SizedHold()]
    result = marules.compare(source, combiners=strategies, fill="next-close", start="1975", end=END_DATES.get(market))
    targets = result.targets
    year_count = (targets.index[-1] - targets.index[0]).days / 365.25
    print("finished", market, file=sys.stderr, flush=True)
    return result.leaderboard.assign(turnover=targets.diff().abs().sum() / year_count)


def average_markets(values):
    return values.drop(HOURLY_MARKET, errors="ignore").mean()


def format_market_table(leaderboards):
    """Return the table of each strategy's Sharpe ratio by market."""
    sharpe = leaderboards["sharpe"].unstack()
    ranking = average_markets(sharpe[list(COMBINERS)]).sort_values(ascending=False).index
    rows = [
        [label, *map(format_number, sharpe[name]), format_number(average_markets(sharpe[name]), 3)]
        for label, name in (BASELINES | {f"`{name}`": name for name in ranking}).items()
    ]
    markets = [re.sub("sample:|_(spot|fut|fred).*", "", market) for market in sharpe.index]
    return format_table(["net Sharpe ratio", *markets, "mean"], rows)


def format_ablation_table(leaderboards, title):
    """Return the table of the baselines and of each step from the committee to cost-aware."""
    sharpe, drawdown, turnover = (leaderboards[key].unstack() for key in ("sharpe", "max_drawdown", "turnover"))
    rows = []
    for label, name in (BASELINES | ABLATION_STEPS).items():
        win_count = (sharpe[name] > sharpe[MEDIAN_RULE_LABEL]).sum()
        rows.append(
            [
                label,
                format_number(average_markets(sharpe[name]), 3),
                "" if name == MEDIAN_RULE_LABEL else f"{win_count} of {len(sharpe)}",
                format_number(average_markets(drawdown[name] / drawdown["hold"])),
                format_number(average_markets(turnover[name]), 1),
            ]
        )
    return format_table([title, "mean Sharpe", "above the median rule", "relative drawdown", "turnover a year"], rows)


def main():
    directory = find_data_path(make_argument_parser(__doc__).parse_args().data, "markets")
    if directory is None:
        return
    groups = {
        title: pd.concat({market: run_market(market, directory) for market in markets})
        for title, markets in (("development", DEVELOPMENT_MARKETS), ("holdout", HOLDOUT_MARKETS))
    }
    blocks = {title: format_market_table(leaderboards) for title, leaderboards in groups.items()}
    blocks["ablation"] = "\n\n".join(format_ablation_table(group, title) for title, group in groups.items())
    write_blocks("results.md", blocks)


if __name__ == "__main__":
    main()
