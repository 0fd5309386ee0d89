import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

from marules.errors import MarulesError
from marules.resampling import Bootstrap, CombinatorialPurgedKFold, PurgedKFold, WalkForward


def make_splitters(horizon=1):
    return [
        WalkForward(30, 7, 20, horizon),
        WalkForward(None, 7, 20, horizon),
        PurgedKFold(4, horizon, embargo=2),
        CombinatorialPurgedKFold(5, 2, horizon, embargo=1),
        Bootstrap(10, 8, 0, horizon),
    ]


def list_splits(splitter, rows, groups=None):
    return [(train.tolist(), test.tolist()) for train, test in splitter.split(np.zeros((rows, 1)), groups=groups)]


def test_rows_that_share_a_return_with_the_test_labels_are_purged():
    assert list_splits(PurgedKFold(5, horizon=2), 10)[2] == ([0, 1, 2, 7, 8, 9], [4, 5])
    assert list_splits(WalkForward(None, 2, 1, horizon=2, start=4), 10)[0] == ([0, 1, 2], [4, 5])


def test_the_embargo_drops_rows_after_the_fold_only():
    assert list_splits(PurgedKFold(5, embargo=2), 10)[2] == ([0, 1, 2, 3, 8, 9], [4, 5])


def test_folds_without_overlap_are_scikit_learns():
    assert list_splits(PurgedKFold(5), 23) == list_splits(KFold(5), 23)


def test_walk_forward_grows_to_its_window_and_then_rolls():
    assert list_splits(WalkForward(4, 3, 2), 9) == [([0, 1], [2, 3, 4]), ([1, 2, 3, 4], [5, 6, 7]), ([4, 5, 6, 7], [8])]


def test_a_window_below_the_least_rows_is_enough_to_start():
    assert list_splits(WalkForward(3, 5, 250), 6) == [([0, 1, 2], [3, 4, 5])]


def test_walk_forward_does_not_depend_on_the_rows_that_follow():
    short, long = (
        list_splits(WalkForward(30, 7, 20, 3, start=25), 60),
        list_splits(WalkForward(30, 7, 20, 3, start=25), 200),
    )
    assert short == long[: len(short)]


def test_combinatorial_folds_test_each_row_equally_often():
    splits = list_splits(CombinatorialPurgedKFold(6, 2), 60)
    assert len(splits) == 15
    assert set(np.bincount(np.concatenate([test for _, test in splits]))) == {5}


@pytest.mark.parametrize("block", [1, 20])
def test_a_resample_is_sorted_full_sized_and_leaves_out_a_third(block):
    splits = list_splits(Bootstrap(100, block), 1000)
    assert all(len(train) == 1000 and train == sorted(train) for train, _ in splits)
    assert all(set(test) == set(range(1000)) - set(train) for train, test in splits)
    assert np.mean([len(test) for _, test in splits]) == pytest.approx(366, abs=10)


def test_a_seed_fixes_the_resamples():
    assert (
        list_splits(Bootstrap(3, 4, 1), 50)
        == list_splits(Bootstrap(3, 4, 1), 50)
        != list_splits(Bootstrap(3, 4, 2), 50)
    )


def test_a_block_longer_than_the_rows_still_leaves_some_out():
    assert any(test for _, test in list_splits(Bootstrap(10, 20), 12))


@pytest.mark.parametrize("horizon", [1, 3])
def test_labels_never_overlap_across_a_split_where_rows_repeat_or_skip(horizon):
    times = np.sort(np.random.default_rng(0).integers(0, 150, 150))
    for splitter in make_splitters(horizon):
        splits = list_splits(splitter, 150, times)
        assert len(splits) == splitter.get_n_splits(times, groups=times)
        assert all(np.abs(times[train][:, None] - times[test]).min() >= horizon for train, test in splits)


@pytest.mark.parametrize("splitter", make_splitters(), ids=repr)
def test_scikit_learn_accepts_the_splitter(splitter):
    X = np.random.default_rng(0).normal(size=(90, 2))
    y = X @ [1, -1]
    assert cross_val_score(Ridge(1e-6), X, y, cv=splitter).min() > 0.99
    assert GridSearchCV(Ridge(), {"alpha": [1e-6, 100]}, cv=splitter).fit(X, y).best_params_ == {"alpha": 1e-6}


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: WalkForward(window=0), "window is 0"),
        (lambda: PurgedKFold(1), "folds is 1"),
        (lambda: Bootstrap(block=2.5), "block is 2.5"),
        (lambda: CombinatorialPurgedKFold(3, 3), "test_folds is 3"),
        (lambda: list_splits(WalkForward(), 250), "needs 251 rows"),
        (lambda: list_splits(WalkForward(start=100), 300), "start is 100, and must be from 250 to 299"),
        (lambda: list_splits(PurgedKFold(5), 3), "3 rows cannot make 5 folds"),
        (lambda: list_splits(PurgedKFold(2, horizon=10), 10), "leave none"),
        (lambda: list_splits(PurgedKFold(2), 3, [2, 1, 0]), "sorted"),
    ],
)
def test_bad_settings_are_refused_by_name(attempt, message):
    with pytest.raises(MarulesError, match=message):
        attempt()
