import json

import numpy as np
import pandas as pd
import pytest

from marules.errors import OptionError
from marules.validation import Holdout, Trials, find_holdout_start, judge
from tests.validation.samples import compute_sharpe, make_dates, make_returns, record_trials


@pytest.mark.parametrize("seed", range(5))
def test_no_return_in_the_holdout_changes_the_selection(seed):
    hold, returns = make_returns(600, count=40, seed=seed)
    expected_id = np.argmax([compute_sharpe(row[:300]) for row in returns])
    hold[300:], returns[:, 300:] = make_returns(300, count=40, foresight=1, seed=seed + 10)
    returns[expected_id, 400] = -1
    verdict = judge(record_trials(hold, returns, batch_size=7, holdout=Holdout(300)))
    assert (verdict.trial_id, verdict.winner, verdict.outcome) == (expected_id, f"r{expected_id}", "ruined")
    assert (verdict.holdout["rank"], verdict.holdout["total_return"]) == (40, -1)


def test_the_verdict_is_a_single_trial_test_on_the_holdout():
    hold, returns = make_returns(foresight=0.3)
    verdict = judge(record_trials(hold, returns, holdout=Holdout(1244)))
    single_verdict = judge(record_trials(hold[1244:], returns[:1, 1244:]))
    assert (verdict.p_value, verdict.alpha_p_value) == (single_verdict.p_value, single_verdict.alpha_p_value)
    assert (verdict.trials, verdict.beats_benchmark, verdict.years) == (20, True, pytest.approx(3))
    assert "in the holdout of the last 756 bars, it ranked 1 of 20" in verdict.text


def test_the_holdout_metrics_match_their_definitions():
    hold, returns = make_returns(seed=3)
    holdout = judge(record_trials(hold, returns, holdout=Holdout(1244))).holdout
    selected = returns[int(holdout["selected"][1:])]
    equity = np.cumprod(np.append(1, 1 + selected[1244:]))
    expected = {
        "rank": 1 + sum(compute_sharpe(row[1244:]) > compute_sharpe(selected[1244:]) for row in returns),
        "selection_sharpe": max(compute_sharpe(row[:1244]) for row in returns),
        "sharpe": compute_sharpe(selected[1244:]),
        "total_return": equity[-1] - 1,
        "cagr": equity[-1] ** (1 / 3) - 1,
        "max_drawdown": (equity / np.maximum.accumulate(equity)).min() - 1,
        "benchmark_sharpe": compute_sharpe(hold[1244:]),
        "selection_benchmark_sharpe": compute_sharpe(hold[:1244]),
    }
    assert {key: holdout[key] for key in expected} == pytest.approx(expected)


def test_a_focus_is_tested_in_place_of_the_winner():
    trials = record_trials(*make_returns(foresight=0.3), batch_size=7, holdout=Holdout(1000, focus=9))
    verdict = judge(trials, focus=9)
    assert (verdict.focus, verdict.holdout["selected"], verdict.beats_benchmark) == ("r9", "r9", False)
    with pytest.raises(OptionError, match="Holdout"):
        judge(trials, focus=8)


@pytest.mark.parametrize(("scale", "start_index"), [(0, 200), (1, 497)])
def test_idle_trials_and_short_holdouts_give_strict_json(scale, start_index):
    hold, returns = make_returns(500)
    verdict = judge(record_trials(hold, scale * returns, holdout=Holdout(start_index)))
    assert not json.loads(json.dumps(verdict.to_dict(), allow_nan=False))["beats_benchmark"]


@pytest.mark.parametrize(
    ("holdout", "expected"), [("2005-01-01", "2005-01-03"), ("1y", "2006-09-01"), ("18mo", "2006-03-01")]
)
def test_a_holdout_is_a_date_or_a_final_span_and_a_year_is_long_enough(holdout, expected):
    dates = make_dates(2000)
    hold, returns = make_returns()
    trials = Trials(hold, 0, 7.66, dates=dates, holdout=Holdout(find_holdout_start(holdout, dates)))
    trials.add(["a"], returns[:1])
    verdict = judge(trials)
    assert (verdict.holdout["start"], verdict.holdout["end"]) == (expected, "2007-08-31")
    assert verdict.years >= 1


@pytest.mark.parametrize("holdout", ["1999-01-01", "2030-01-01", "20y", "99999y", "0mo"])
def test_a_holdout_outside_the_bars_is_refused(holdout):
    with pytest.raises(OptionError, match="from 2000-01-03 to 2007-08-31"):
        find_holdout_start(holdout, make_dates(2000))


def test_a_start_with_an_offset_is_converted_to_the_clock_of_the_bars():
    dates = pd.date_range("2024-01-01", periods=48, freq="h")
    assert find_holdout_start("2024-01-01T03:00+00:00", dates, "Asia/Tokyo") == 12


def test_a_span_may_be_spelled_out_and_other_text_is_refused_with_both_forms():
    dates = make_dates(2000)
    assert find_holdout_start("2 Years", dates) == find_holdout_start("24 months", dates) == 1478
    with pytest.raises(OptionError, match=r"2020-12-31.*5y or 18mo"):
        find_holdout_start("18m", dates)


@pytest.mark.parametrize("later_scale", [0, 1])
def test_a_trial_that_was_ruined_before_the_holdout_is_ruined_whatever_follows(later_scale):
    hold, returns = make_returns(count=1, foresight=1)
    returns[0, 100] = -1
    returns[0, 101:] *= later_scale
    verdict = judge(record_trials(hold, returns, holdout=Holdout(1000)))
    assert (verdict.outcome, verdict.p_value, verdict.passes_any_test) == ("ruined", 1, False)
    assert [verdict.holdout[key] for key in ("total_return", "cagr", "sharpe", "max_drawdown")] == [None] * 4
    assert verdict.text.startswith("Ruined: r0 lost all its equity before the holdout")
