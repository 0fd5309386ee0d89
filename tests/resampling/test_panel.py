import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from marules.resampling import Bootstrap, CombinatorialPurgedKFold, Panel, PanelRows, PurgedKFold, WalkForward


def make_rows(horizon=1, seed=0):
    """Return the rows of three assets with holidays and different spans."""
    rng = np.random.default_rng(seed)
    calendars = [np.arange(*span)[rng.random(span[1] - span[0]) > 0.15] for span in ((0, 300), (90, 300), (10, 200))]
    dates = np.concatenate([calendar[:-horizon] for calendar in calendars])
    label_ends = np.concatenate([calendar[horizon:] for calendar in calendars])
    return PanelRows.from_indices(Panel(dates, label_ends, np.ones(len(dates))), np.arange(len(dates)))


@pytest.mark.parametrize("horizon", [1, 4])
@pytest.mark.parametrize("is_resampled", [False, True])
def test_no_training_label_of_any_asset_shares_a_date_with_a_test_label(horizon, is_resampled):
    rows = make_rows(horizon)
    if is_resampled:
        rows = rows[next(Bootstrap(1, 30).split(rows, groups=rows))[0]]
    starts, ends = rows.panel.dates[rows], rows.panel.label_ends[rows]
    for splitter in (
        WalkForward(60, 25, 40, horizon),
        WalkForward(None, 25, 40, horizon),
        PurgedKFold(4, horizon, embargo=2),
        CombinatorialPurgedKFold(5, 2, horizon),
        Bootstrap(10, 30, 0, horizon),
    ):
        splits = list(splitter.split(rows, groups=rows))
        assert len(splits) == splitter.get_n_splits(rows, groups=rows)
        assert any(len(test) for _, test in splits)
        for train, test in splits:
            assert ((ends[train, None] < starts[test]) | (starts[train, None] > ends[test])).all()
            assert np.isin(starts, starts[test]).sum() == len(test)


def test_folds_test_each_row_once_in_contiguous_blocks_of_dates():
    rows = make_rows()
    tests = [test for _, test in PurgedKFold(4).split(rows, groups=rows)]
    assert_array_equal(np.sort(np.concatenate(tests)), rows)
    assert (np.diff(np.concatenate([np.unique(rows.panel.dates[test]) for test in tests])) > 0).all()


def test_a_resample_draws_all_assets_of_a_date_equally_often():
    rows = make_rows()
    dates = rows.panel.dates
    for train, _ in Bootstrap(5, 10).split(rows, groups=rows):
        counts = np.bincount(train, minlength=len(rows))
        counts_by_date = dict(zip(dates, counts, strict=True))
        assert_array_equal(counts, [counts_by_date[date] for date in dates])
        assert sum(counts_by_date.values()) == len(counts_by_date)


def test_the_panel_survives_selection_and_pickling_but_not_arithmetic():
    rows = make_rows()
    assert_array_equal(pickle.loads(pickle.dumps(rows[5:9])).panel.dates, rows.panel.dates)
    assert rows[[1, 1, 3]].panel is rows.panel
    assert type(rows + 1) is np.ndarray
