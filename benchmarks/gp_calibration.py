"""The table of docs/gp.md: the out-of-sample coverage of the default forecast's intervals on each daily market."""

import marules
from benchmarks.timing import find_data_path, make_argument_parser

EXCLUDED_FILES = ("dtb3", "eurusd_1h")  # not daily prices
END_DATES = {"wti_futures": "2020-04-17"}  # the next close is negative


def main():
    market_directory = find_data_path(make_argument_parser(__doc__).parse_args().data, "markets")
    if not market_directory:
        return
    print(
        "| market | forecasts | 95% coverage, 1 bar | 20 bars | 50% coverage, 1 bar | 20 bars | error ratio, 20 bars |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    for path in sorted(market_directory.glob("*.csv")):
        if path.stem not in EXCLUDED_FILES:
            record = marules.forecast(path, end=END_DATES.get(path.stem)).record
            coverage = " | ".join(f"{record.at[bars, key]:.1%}" for key in ("held_95", "held_50") for bars in (1, 20))
            print(f"| {path.stem} | {record.at[1, 'forecasts']:,} | {coverage} | {record.at[20, 'error_ratio']:.3f} |")


if __name__ == "__main__":
    main()
