"""Error rates of the price checks, in both directions, on real histories.

Detection: an unadjusted split or one bad bar is planted at a random date of a random history in markets/ or etfs/, and
counts as caught if loading is refused with that date in the message. Splits are 3-for-2 and up where the bar has volume
and 2-for-1 and up otherwise, in either direction; bad bars are wrong by a factor of 1.5 or more. Each is planted in the
file's own columns, and again in the closes alone.

False refusals: every price file under the data directory is loaded unchanged, with no option.
"""

import numpy as np
import pandas as pd

from benchmarks.timing import find_data_path, make_argument_parser
from marules.errors import DataError
from marules.prices import read_prices

SPLIT_RATIOS = (1.5, 2, 3, 4, 5, 6, 8, 10, 15, 20, 50)
BAD_BAR_FACTORS = (1.5, 1.5, 2, 3, 6, 10, 100)
CONTEXT_BAR_COUNT = 100  # on each side of the planted date; the checks read 20
# Files that are rates, or that have real errors: a negative close, a change of unit, dates damaged by a spreadsheet.
EXCLUDED_NAMES = {
    "costs", "dtb3", "expected", "investing_tr_excel_damaged", "sources", "wti_futures", "yahoo_web_negative_wti",
    "yfinance_history_100x_error",
}  # fmt: skip


def plant_split(frame, row, rng):
    """Restate the bars of `frame` before `row` as if a split had not been adjusted for."""
    has_volume = "Volume" in frame and (frame["Volume"].iloc[row - 1 : row + 1] > 0).all()
    ratio = rng.choice(SPLIT_RATIOS if has_volume else SPLIT_RATIOS[1:]) ** rng.choice([-1.0, 1.0])
    volume_factor = rng.choice([1, 1 / ratio])  # vendors differ on whether they adjust the volume
    frame.iloc[:row] *= np.where(frame.columns == "Volume", volume_factor, ratio)


def plant_bad_bar(frame, row, rng):
    """Multiply the prices of `frame` at `row`, or only its close, by a wrong factor."""
    factor = rng.choice(BAD_BAR_FACTORS) ** rng.choice([-1.0, 1.0])
    is_affected = frame.columns != "Volume" if rng.random() < 0.5 else frame.columns.str.endswith("Close")
    frame.iloc[row] *= np.where(is_affected, factor, 1)


def count_caught(frames, plant, trial_count, seed=0):
    """Return how many of `trial_count` anomalies that `plant` puts in `frames` are refused under their date."""
    rng = np.random.default_rng(seed)
    caught_count = 0
    for _ in range(trial_count):
        whole = frames[rng.integers(len(frames))]
        planted_row = rng.integers(2, len(whole) - 2)
        first_row = max(0, planted_row - CONTEXT_BAR_COUNT)
        frame = whole.iloc[first_row : planted_row + CONTEXT_BAR_COUNT].copy()
        plant(frame, planted_row - first_row, rng)
        try:
            read_prices(frame)
        except DataError as error:
            caught_count += str(whole.index[planted_row].date()) in str(error)
    return caught_count


def read_histories(data_directory):
    """Return the raw columns of each price file in markets/ and etfs/ under `data_directory`."""
    paths = [path for name in ("markets", "etfs") for path in sorted((data_directory / name).glob("*.csv"))]
    frames = [pd.read_csv(path, index_col=0, parse_dates=True) for path in paths if path.stem not in EXCLUDED_NAMES]
    return [frame.dropna(subset="Close").astype(float) for frame in frames]


def find_refused_files(data_directory):
    """Return the number of good price files under `data_directory`, and the paths of those that are refused."""
    paths = [path for path in sorted(data_directory.glob("*/**/*.*")) if path.parent.name != "yahoo"]
    paths = [path for path in paths if path.stem not in EXCLUDED_NAMES]
    refused_paths = []
    for path in paths:
        try:
            read_prices(path)
        except DataError:
            refused_paths.append(path)
    return len(paths), refused_paths


def main():
    parser = make_argument_parser(__doc__)
    parser.add_argument("--trials", type=int, default=500)
    arguments = parser.parse_args()
    if not find_data_path(arguments.data, "markets"):
        return
    frames = read_histories(arguments.data)
    for columns, variants in (("the file's columns", frames), ("closes alone", [frame[["Close"]] for frame in frames])):
        for anomaly, plant in (("unadjusted splits", plant_split), ("bad bars", plant_bad_bar)):
            caught_count = count_caught(variants, plant, arguments.trials)
            print(f"| {anomaly}, {columns} | {caught_count:,} of {arguments.trials:,} refused |", flush=True)
    file_count, refused_paths = find_refused_files(arguments.data)
    print(f"| unchanged files | {len(refused_paths)} of {file_count} refused |", *refused_paths)


if __name__ == "__main__":
    main()
