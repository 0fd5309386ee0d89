"""The sweep of the 704 `paper` rules, with its metrics, against raptorbt, vectorbt and plain NumPy.

Each side starts from the prices of nya.csv, trades long or cash at the signal's close for 0.1% a side, and returns each
rule's total return, Sharpe ratio, maximum drawdown and trade count. Each may use all cores. The peers get their signals
from NumPy, with each average and each gap computed once. All sides must give the same returns and trade counts.
"""

import numpy as np

import marules
from benchmarks.peers.sweep import COST, measure_sweep
from benchmarks.timing import (
    call_isolated_peer,
    find_data_path,
    make_argument_parser,
    measure_best_time,
    print_comparison,
)
from marules.rules import grid

PEER_TARGET = "benchmarks.peers.sweep:measure_sweep"


def main():
    path = find_data_path(make_argument_parser(__doc__).parse_args().data, "markets/nya.csv")
    if not path:
        return
    prices = marules.load(path)
    rules = grid("paper")

    def run_sweep():
        return marules.sweep(prices, "paper", fill="close", cost=COST).leaderboard

    expected = run_sweep().loc[[rule.name for rule in rules]]
    arguments = (prices.index.to_numpy(), prices["close"].to_numpy(), [(*rule.lengths, rule.band) for rule in rules])
    peer_results = {
        "raptorbt": call_isolated_peer(PEER_TARGET, "raptorbt", *arguments),
        "vectorbt": call_isolated_peer(PEER_TARGET, "vectorbt", *arguments),
        "NumPy": measure_sweep("numpy", *arguments),
    }
    own_seconds = measure_best_time(run_sweep, 30)
    for peer, result in peer_results.items():
        if result:
            total_returns, trade_counts, peer_seconds = result
            np.testing.assert_allclose(np.log1p(total_returns), expected["log_return"], atol=1e-6)
            np.testing.assert_array_equal(trade_counts, expected["trades"])
            print_comparison(f"sweep, {len(rules)} rules on {len(prices):,} bars", own_seconds, peer, peer_seconds)


if __name__ == "__main__":
    main()
