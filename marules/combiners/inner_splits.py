"""Splits of a combiner's own training rows, for pruning, early stopping and stacking."""

import math

import numpy as np

from marules._internal.arrays import IndexArray
from marules.resampling import Split, Timeline


def split_forward(rows: IndexArray, test_share: float, fold_count: int, horizon: int) -> list[Split]:
    """Return walk-forward splits that test the latest `test_share` of `rows` in `fold_count` steps.

    Copies of a row stay together. The list is empty where `rows` are too few for one split.
    """
    if not test_share:
        return []
    timeline = Timeline.from_rows(rows, rows)
    time_count = len(timeline.times)
    test_count = round(test_share * time_count)
    if not 0 < test_count < time_count:
        return []
    last_training_time = timeline.times.item(time_count - test_count - 1)
    first_test = timeline.count_until(last_training_time + timeline.get_label_delay(horizon) - 1)
    step = math.ceil(test_count / fold_count)
    splits = []
    for start in range(first_test, time_count, step):
        train = timeline.get_known_rows(timeline.times.item(start), horizon, None)
        if len(train):
            splits.append((train, timeline.get_rows(start, min(start + step, time_count))))
    return splits


def split_holdout(rows: IndexArray, holdout_share: float, horizon: int) -> Split:
    """Return the training indices and the latest `holdout_share` of `rows`. Rows too few to split are all training."""
    splits = split_forward(rows, holdout_share, 1, horizon)
    return splits[0] if splits else (np.arange(len(rows)), np.zeros(0, np.int64))
