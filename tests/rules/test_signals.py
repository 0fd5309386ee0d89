from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from marules import rules
from marules.errors import MarulesError
from marules.rules import SignalMatrix, average, build_signal_matrix, grid
from tests.support import make_random_bars

CLOSE = make_random_bars(900, seed=3)["close"]
EVERY_FAMILY = (
    "sma(3,20)+ema(3,20)+wma(3,20)+dema(3,20)+tema(3,20)+hull(4,20)+kama(3,20)+macd+triple(3,9,20)+slope(20,3)"
    "+momentum(12)+breakout(20,10)+breakout(5,30)"
    "+sma(1,10,band=0|0.005|0.02,delay=1|3,hold=1|6)+triple(2,5,9,average=ema,band=0.001)"
)


def compute_reference_signal(gap, band=0.0, delay=1, hold=1):
    raw = delayed = side = -1
    duration = remaining_hold = 0
    out = []
    for value in gap:
        now = 1 if value > band + 1e-10 else -1 if value < -band - 1e-10 else raw
        duration = duration + 1 if now == raw else 1
        raw = now
        delayed = raw if duration >= delay else delayed
        remaining_hold -= 1
        if delayed != side and remaining_hold <= 0:
            side, remaining_hold = delayed, hold
        out.append(side)
    return out


def compute_signals(text, close=CLOSE):
    return build_signal_matrix(np.asarray(close, float), grid(text)).to_dense()


@pytest.mark.parametrize("length", [2, 9, 30])
@pytest.mark.parametrize("kind", ["sma", "ema", "wma", "dema", "tema", "kama"])
def test_averages_match_ta_lib(kind, length):
    talib = pytest.importorskip("talib")
    close = np.array(CLOSE)
    assert_allclose(average(kind, close, length), getattr(talib, kind.upper())(close, length), rtol=1e-10)


def test_an_average_accepts_any_sequence_and_refuses_invalid_arguments():
    assert_array_equal(average("sma", pd.Series([1, 2, 6]), 2), [np.nan, 1.5, 4])
    assert np.isnan(average("hull", [1, 2, 6], 9)).all()
    for arguments, message in [
        (("smaa", [1], 1), "'sma'"),
        (("sma", [1], 0), "length"),
        (("sma", [np.nan], 2), "finite"),
    ]:
        with pytest.raises(MarulesError, match=message):
            average(*arguments)


def test_the_hull_average_matches_pandas():
    def compute_wma(series, length):
        return series.rolling(length).apply(lambda window: np.average(window, weights=range(1, length + 1)), raw=True)

    assert_allclose(
        average("hull", np.array(CLOSE), 16),
        compute_wma(2 * compute_wma(CLOSE, 8) - compute_wma(CLOSE, 16), 4),
        rtol=1e-10,
    )


def test_crossovers_with_band_delay_and_hold_match_a_reference_loop():
    text = "sma(1|3,7|30,band=0|0.004|0.02,delay=1|2|5,hold=1|4|25)"
    for rule, column in zip(grid(text), compute_signals(text).T, strict=True):
        fast, slow = (CLOSE.rolling(length).mean() for length in rule.lengths)
        assert_array_equal(
            column, compute_reference_signal((fast - slow) / slow, rule.band, rule.delay, rule.hold), rule.name
        )


def test_macd_is_its_line_against_the_average_of_that_line():
    talib = pytest.importorskip("talib")
    close = np.array(CLOSE)
    line = talib.EMA(close, 12) - talib.EMA(close, 26)
    assert_array_equal(compute_signals("macd")[:, 0], compute_reference_signal(line - talib.EMA(line, 9)))


def test_a_triple_crossover_turns_only_when_all_three_line_up():
    fast, middle, slow = (CLOSE.rolling(length).mean() for length in (3, 9, 20))
    ordering = 1.0 * ((fast > middle) & (middle > slow)) - 1.0 * ((fast < middle) & (middle < slow))
    assert_array_equal(compute_signals("triple(3,9,20)")[:, 0], compute_reference_signal(ordering))


def test_a_slope_follows_the_change_of_its_average():
    assert_array_equal(
        compute_signals("slope(20,3,band=0.001)")[:, 0],
        compute_reference_signal(CLOSE.rolling(20).mean().pct_change(3), 1e-3),
    )


def test_momentum_is_the_sign_of_the_return_over_its_length():
    expected = compute_reference_signal(CLOSE.pct_change(12), 0.01)
    assert_array_equal(compute_signals("momentum(12,band=1%)")[:, 0], expected)


@pytest.mark.parametrize(("entry", "exit", "band"), [(20, 10, 0), (1, 1, 0), (5, 40, 0), (55, 20, 0.005)])
def test_a_breakout_enters_above_the_prior_high_and_exits_below_the_prior_low(entry, exit, band):
    close = CLOSE.round()  # rounding creates ties with the channel
    is_above = close > close.rolling(entry).max().shift() * (1 + band)
    is_below = close < close.rolling(exit).min().shift() * (1 - band)
    events = (1.0 * is_above - 1.0 * is_below).where(np.arange(len(close)) >= max(entry, exit))
    actual = compute_signals(f"breakout({entry},{exit},band={band})", close)[:, 0]
    assert_array_equal(actual, compute_reference_signal(events))


def test_strengths_are_gaps_except_that_a_breakout_uses_the_channel_midpoint():
    bar_indices = np.array([3, 100, 899])
    midpoint = (CLOSE.rolling(20).max() + CLOSE.rolling(10).min()).shift() / 2
    crossover = CLOSE / CLOSE.rolling(50).mean() - 1
    expected = np.array([crossover, crossover, CLOSE.pct_change(12), CLOSE / midpoint - 1])[:, bar_indices]
    selected_rules = grid("sma(1,50,band=0|1%)+momentum(12)+breakout(20,10)")
    assert_allclose(rules.compute_strengths(CLOSE.to_numpy(), selected_rules, bar_indices), expected)


@pytest.mark.parametrize("rule_count", [1, 5, 130])
def test_distinct_rows_reproduce_the_matrix(rule_count):
    patterns = np.random.default_rng(0).choice([-1, 1], (20, rule_count))
    dense = patterns[np.random.default_rng(1).integers(0, 20, 200)]
    distinct, indices = SignalMatrix.from_array(dense).distinct_rows
    assert len(distinct) == len(np.unique(dense, axis=0))
    assert_array_equal(distinct.to_dense()[indices], dense)


def test_a_tie_keeps_the_signal_regardless_of_rounding():
    assert compute_signals("sma(1,3)", [9, 9, 10.1, 10.3, 10.2])[-1, 0] == 1
    assert compute_signals("sma(1,3)", [12, 11, 10.3, 10.1, 10.2])[-1, 0] == -1


def test_the_unit_of_price_changes_no_signal():
    assert_array_equal(compute_signals("paper", CLOSE.round(1)), compute_signals("paper", 1000 * CLOSE.round(1)))


@pytest.mark.parametrize("text", [EVERY_FAMILY, "paper", "stw"])
def test_later_prices_change_no_earlier_signal(text):
    expected = compute_signals(text)
    for cutoff in np.random.default_rng(0).integers(5, 899, 6):
        altered = np.where(np.arange(900) > cutoff, CLOSE[::-1], CLOSE)
        assert_array_equal(compute_signals(text, altered)[: cutoff + 1], expected[: cutoff + 1])
        assert_array_equal(compute_signals(text, CLOSE[: cutoff + 1]), expected[: cutoff + 1])


@pytest.mark.parametrize("rule", grid(EVERY_FAMILY)[:13], ids=lambda rule: rule.name)
def test_a_rule_has_its_first_gap_at_the_end_of_its_warm_up(rule):
    gap = rules.FAMILIES[rule.family].compute_gap(
        lambda length: average(rule.average, np.array(CLOSE), length), *rule.lengths
    )
    assert_array_equal(np.isnan(gap), np.arange(len(gap)) < rule.warm_up)


def test_signals_begin_where_the_slowest_rule_does():
    table = rules.signals(CLOSE.to_frame(), "paper")
    assert table.shape == (701, 704)
    assert table.index[0] == CLOSE.index[199]
    assert_array_equal(table["sma(2,50)"], compute_signals("sma(2,50)")[199:, 0])


def test_a_custom_signal_takes_the_latest_value_known_at_each_bar():
    custom = pd.Series([True, False], CLOSE.index[[10, 20]] + pd.Timedelta(hours=1), name="mine")
    assert rules.signals(CLOSE.to_frame(), custom)["mine"].iloc[:12].tolist() == [1] * 10 + [-1] * 2


def test_the_matrix_agrees_with_dense_products():
    rng = np.random.default_rng(1)
    dense = rng.choice([-1, 1], (60, 9))
    matrix, rows, vector, weights = (
        SignalMatrix.from_array(dense),
        np.sort(rng.integers(5, 55, 70)),
        *rng.normal(size=(2, 60)),
    )
    assert_allclose(matrix.dot(vector), vector @ dense)
    assert_allclose(matrix.combine_rules(weights[:9]), dense @ weights[:9])
    assert_allclose(matrix.sum_at_switches(vector), vector[1:] @ (dense[1:] != dense[:-1]))
    assert_array_equal(matrix.select_rows(rows).to_dense(), dense[rows])
    assert_array_equal(matrix.select_rows(rows).edges, SignalMatrix.from_array(dense[rows]).edges)
    assert_array_equal(matrix.select_rules([4, 0]).to_dense(), dense[:, [4, 0]])


@pytest.mark.parametrize("seed", range(5))
def test_stacked_and_sliced_rows_have_the_canonical_edges(seed):
    rng = np.random.default_rng(seed)
    dense = np.cumprod(rng.choice([-1, 1], (80, 7), p=[0.2, 0.8]), axis=0)
    matrix = SignalMatrix.from_array(dense)
    boundaries = [0, *np.sort(rng.integers(0, 81, 6)), 80]
    parts = [matrix.slice_rows(start, stop) for start, stop in pairwise(boundaries)]
    assert_array_equal(np.vstack([part.to_dense() for part in parts]), dense)
    stacked = SignalMatrix.stack_rows(parts)
    assert_array_equal(stacked.offsets, matrix.offsets)
    assert_array_equal(stacked.edges, matrix.edges)


@pytest.mark.parametrize("seed", range(10))
def test_each_of_many_selections_has_the_canonical_edges_whichever_way_it_moves(seed):
    rng = np.random.default_rng(seed)
    dense = np.cumprod(rng.choice([-1, 1], (90, 7), p=[0.25, 0.75]), axis=0)
    dense[:, :2] = -1, 1
    windows = [np.arange(start, min(start + 30, 90)) for start in range(0, 90, 7)]
    ranges = [np.arange(*np.sort(rng.choice(91, 2, replace=False))) for _ in range(20)]
    resamples = [np.sort(rng.choice(rows, len(rows))) for rows in windows + ranges]
    row_sets = windows + ranges + resamples
    for rows, actual in zip(row_sets, SignalMatrix.from_array(dense).select_each(row_sets), strict=True):
        expected = SignalMatrix.from_array(dense[rows])
        assert_array_equal(actual.offsets, expected.offsets)
        assert_array_equal(actual.edges, expected.edges)


@pytest.mark.parametrize("rows", [[2, 1], [0, 9, 3], [0, 2, 1, 3], [-1, 0], [0, 4]])
def test_rows_that_are_unsorted_or_out_of_range_are_refused(rows):
    with pytest.raises(IndexError):
        SignalMatrix.from_array(np.ones((4, 2))).select_rows(rows)


def test_a_vote_is_the_weighted_mean_and_exactly_zero_for_a_tie():
    matrix = SignalMatrix.from_array([[1, 1, -1], [1, -1, -1], [-1, 1, 1]])
    assert matrix.compute_vote([0.1, 0.2, 0.3]).tolist() == [0, pytest.approx(-2 / 3), pytest.approx(2 / 3)]
    assert matrix.compute_vote([0, 0, 0]).tolist() == [0, 0, 0]


def test_signals_other_than_plus_or_minus_one_are_refused():
    with pytest.raises(MarulesError, match="row 1, column 0 holds 0"):
        SignalMatrix.from_array([[1], [0]])
