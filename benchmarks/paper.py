"""The study of strategies/paper.toml beside the published figures, under other settings, and after 2002.

`python -m benchmarks.paper --data DIR` rewrites the tables of docs/paper.md from nya.csv and dtb3.csv in DIR/markets.
"""

from functools import partial
from itertools import product

import numpy as np

import marules
from benchmarks.doc_tables import format_number, format_table, write_blocks
from benchmarks.timing import ROOT, find_data_path, make_argument_parser
from marules.results.schema import MEDIAN_RULE_LABEL

FIRST_PERIOD_END = "2000-08-31"  # the end of the paper's first sub-period
BEST_RULE = "sma(10,90,band=0.002)"
PUBLISHED = {  # hit rate and net log return, to FIRST_PERIOD_END
    "hold": (np.nan, 1.0285),
    "committee": (0.5250, 0.7610),
    "committee[filter=5]": (0.5152, 0.6995),
    "bayes": (0.5250, 0.7458),
    "bayes[filter=5]": (0.5132, 0.7101),
    "adaboost-sequential": (0.5137, 0.3556),
    "adaboost-sequential[filter=5]": (0.5059, 0.6980),
    BEST_RULE: (np.nan, 0.8664),
    "sma(2,50)": (np.nan, 0.2285),
}
STRATEGIES = list(PUBLISHED)[1:]
BOOSTERS = [name + policy for name in ("adaboost-sequential", "adaboost") for policy in ("", "[filter=5]")]
WINDOWS = (50, 100, 250, 500, 1000)


def format_label(name):
    return {"hold": "buy-and-hold", MEDIAN_RULE_LABEL: MEDIAN_RULE_LABEL}.get(name, f"`{name}`")


def sum_log_returns(result, first=None, last=None):
    """Return the log returns of `result` from `first` to `last`, without a trade at either end."""
    return np.log1p(result.returns[first:last]).sum()


def format_published_table(run_study, rates):
    calendar_accrual, bar_accrual = (
        run_study(end=FIRST_PERIOD_END, cash_rate=rates * share).leaderboard for share in (1, 252 / 365)
    )
    rows = []
    for name, (hit_rate, log_return) in PUBLISHED.items():
        values = (
            hit_rate,
            calendar_accrual.hit_rate[name],
            log_return,
            calendar_accrual.log_return[name],
            bar_accrual.log_return[name],
        )
        rows.append([format_label(name), *(format_number(value, 4) for value in values)])
    return format_table(
        ["", "hit rate, published", "marules", "log return, published", "marules", "with less interest"], rows
    )


def format_period_table(result, periods):
    """Return the table of log returns in each of `periods` and of the whole run's metrics, then the verdict."""
    leaderboard, period_returns = result.leaderboard, [sum_log_returns(result, *period) for period in periods.values()]
    rows = [
        [
            format_label(name),
            *(format_number(returns.get(name, np.nan), 3) for returns in period_returns),
            format_number(leaderboard.log_return[name], 3),
            format_number(leaderboard.sharpe[name]),
            format_number(100 * leaderboard.max_drawdown[name], 0) + "%",
            f"{leaderboard.trades[name]:.0f}",
        ]
        for name in [*PUBLISHED, MEDIAN_RULE_LABEL]
    ]
    verdict = result.verdict
    outcome = "Something beats" if verdict.beats_benchmark else "Nothing beats"
    header = ["log return", *periods, "all", "Sharpe", "drawdown", "trades"]
    conclusion = f"{outcome} buy-and-hold after correcting for data snooping (p = {verdict.p_value:.2f})."
    return f"{format_table(header, rows)}\n\n{conclusion}"


def format_boosting_table(run_study):
    rows = []
    for fill, window in product(("close", "next-close"), WINDOWS):
        result = run_study(combiners=BOOSTERS, fill=fill, window=window)
        first_period, decade = sum_log_returns(result, last=FIRST_PERIOD_END), sum_log_returns(result)
        rows.append(
            [
                f"`{fill}`",
                f"{window:,}",
                *(f"{format_number(first_period[n])} / {format_number(decade[n])}" for n in BOOSTERS),
            ]
        )
    return format_table(["fill", "window", *map(format_label, BOOSTERS)], rows)


def main():
    directory = find_data_path(make_argument_parser(__doc__).parse_args().data, "markets")
    if directory is None:
        return
    rates = marules.prices.read_rates(directory / "dtb3.csv")
    sources = [ROOT / "strategies" / "paper.toml", directory / "nya.csv"]
    run_study = partial(marules.compare, sources, cash_rate=rates, combiners=STRATEGIES)
    later_periods = {
        f"{first}–{last}": (str(first), str(last)) for first, last in ((2003, 2008), (2009, 2014), (2015, 2021))
    }
    blocks = {
        "published": format_published_table(run_study, rates),
        "decade": format_period_table(
            run_study(), {"to August 2000": (None, FIRST_PERIOD_END), "from September 2000": ("2000-09-01", None)}
        ),
        "boosting": format_boosting_table(run_study),
        "later": format_period_table(run_study(start="2003", end="2021"), later_periods),
    }
    write_blocks("paper.md", blocks)


if __name__ == "__main__":
    main()
