"""Loading prices, against pandas.

A CSV file of two million one-minute bars is written to a temporary directory, once with ISO dates and once with
American ones. `marules.load` infers its layout, parses it and runs every check. `pandas.read_csv` parses the same file,
dates included, and checks nothing; it is given the format of the American dates. Both must return the same values.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.timing import find_data_path, make_argument_parser, measure_best_time, print_comparison
from marules.prices import PRICE_COLUMNS, load

ROW_COUNT = 2_000_000
AMERICAN_FORMAT = "%m/%d/%Y %H:%M"


def write_minute_bars(path, day_format, time_format):
    """Write ROW_COUNT random one-minute bars to `path`, with timestamps in `day_format` and `time_format`."""
    rng = np.random.default_rng(0)
    closes = (100 * np.exp(np.cumsum(rng.normal(0, 0.0003, ROW_COUNT)))).round(4)
    opens = (closes * np.exp(rng.normal(0, 0.0002, ROW_COUNT))).round(4)
    days = pd.date_range("2015-01-01", periods=ROW_COUNT // 1440 + 1).strftime(day_format)
    times = pd.date_range("2015-01-01", periods=1440, freq="min").strftime(time_format).tolist()
    columns = {
        "Date": [f"{day} {time}" for day in days for time in times][:ROW_COUNT],
        "Open": opens,
        "High": np.maximum(opens, closes),
        "Low": np.minimum(opens, closes),
        "Close": closes,
        "Volume": rng.integers(1, 10_000, ROW_COUNT),
    }
    csv.write_csv(pa.table(columns), path, csv.WriteOptions(quoting_style="none"))


def compare_with_pandas(job, paths, date_format=None):
    """Check that marules and pandas read the same values from `paths`, and print their times."""

    def read_with_marules():
        return [load(path) for path in paths]

    def read_with_pandas():
        return [pd.read_csv(path, index_col="Date", parse_dates=True, date_format=date_format) for path in paths]

    for bars, expected in zip(read_with_marules(), read_with_pandas(), strict=True):
        assert (bars.index == expected.index).all()
        columns = [name for name in PRICE_COLUMNS if name.title() in expected]
        np.testing.assert_allclose(bars[columns], expected[[name.title() for name in columns]], rtol=1e-14)
    own_seconds = measure_best_time(read_with_marules, repeats=3, warm_up=False)
    print_comparison(job, own_seconds, "pandas.read_csv", measure_best_time(read_with_pandas, repeats=2, warm_up=False))


def main():
    data_directory = make_argument_parser(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "minutes.csv"
        write_minute_bars(path, "%Y-%m-%d", "%H:%M:%S")
        compare_with_pandas("load 2 million rows, ISO dates", [path])
        write_minute_bars(path, *AMERICAN_FORMAT.split())
        compare_with_pandas("load 2 million rows, American dates", [path], AMERICAN_FORMAT)
    if futures_directory := find_data_path(data_directory, "futures"):
        paths = sorted(futures_directory.glob("*/*.csv"))
        compare_with_pandas(f"load {len(paths)} files of daily closes", paths)


if __name__ == "__main__":
    main()
