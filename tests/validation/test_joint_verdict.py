import json
from dataclasses import replace

import pytest

from marules.validation import judge
from marules.validation.joint_verdict import SavedVerdict, combine_run_verdicts
from tests.validation.samples import make_dates, make_returns, record_trials


def save_verdict(run_name, hold, returns):
    trials = record_trials(hold, returns, dates=make_dates(len(hold)))
    evidence = json.loads(json.dumps(trials.export_evidence(), allow_nan=False))
    return SavedVerdict(run_name, judge(trials), len(hold), evidence)


def convert_to_format_1(saved):
    return saved._replace(verdict=replace(saved.verdict, statistics={}, alpha=None, alpha_p_value=None), evidence=None)


def test_runs_on_the_same_dates_get_the_verdict_of_one_run_with_all_their_trials():
    hold, returns = make_returns(count=60, foresight=0.09)
    expected = judge(record_trials(hold, returns))
    combined = combine_run_verdicts([save_verdict("a", hold, returns[:20]), save_verdict("b", hold, returns[20:])])
    assert 0.01 < expected.p_value < 0.9
    assert combined.p_values == pytest.approx(expected.p_values, abs=0.003)
    assert combined.alpha_p_value == pytest.approx(expected.alpha_p_value, abs=0.003)
    assert (combined.trials, combined.runs) == (60, 2)
    assert "60 strategies in 2 runs" in combined.text


@pytest.mark.parametrize("is_format_1", [False, True])
@pytest.mark.parametrize("first_bar", [0, 5])
def test_a_winner_rerun_alone_is_judged_against_the_sweep_that_found_it(first_bar, is_format_1):
    hold, returns = make_returns(drift=0, count=200, seed=1)
    sweep = save_verdict("sweep", hold, returns)
    backtest = save_verdict("backtest", hold[first_bar:], returns[[sweep.verdict.trial_id], first_bar:])
    assert backtest.verdict.beats_benchmark
    combined = combine_run_verdicts(
        list(map(convert_to_format_1, [sweep, backtest])) if is_format_1 else [sweep, backtest]
    )
    assert (combined.outcome, combined.trials) == ("could be luck", 201)
    assert combined.p_value > 0.4
    assert ("errs toward" in combined.text) == is_format_1


@pytest.mark.parametrize("convert", [lambda saved: saved, convert_to_format_1])
def test_a_strong_edge_passes_among_many_runs(convert):
    strong = save_verdict("strong", *make_returns(foresight=0.5))
    ordinary = save_verdict("ordinary", *make_returns(500))
    assert combine_run_verdicts([convert(saved) for saved in [strong, *[ordinary] * 80]]).beats_benchmark


def test_a_run_that_failed_the_audit_cannot_win():
    leaky = save_verdict("leaky", *make_returns(foresight=1))
    leaky = leaky._replace(verdict=leaky.verdict.mark_audit_failed("Look-ahead."))
    combined = combine_run_verdicts([leaky, save_verdict("other", *make_returns())])
    assert not combined.passes_any_test
    assert "The results of leaky do not count" in combined.text
