import numpy as np
import pytest

from marules.validation import add_delayed_result, audit_verdict, judge
from tests.support import make_random_bars
from tests.validation.samples import compute_sharpe, make_returns, record_trials

BARS = make_random_bars(300)
HOLD, RETURNS = make_returns(foresight=0.5)
TRIALS = record_trials(HOLD, RETURNS)


def read_next_close(bars):
    return bars.close.shift(-1) > bars.close


def draw_random_signal(bars):
    return np.random.default_rng().random(len(bars))


@pytest.mark.parametrize(
    ("function", "text"), [(read_next_close, "In mine, the target at"), (draw_random_signal, "could not be audited")]
)
def test_no_test_passes_on_a_function_that_does_not_pass_the_audit(function, text):
    verdict = audit_verdict(judge(TRIALS), [("mine", function)], BARS)
    combined = judge({"a": judge(TRIALS), "b": verdict})
    for result in (verdict, combined):
        assert (result.outcome, result.beats_benchmark) == ("failed the audit", False)
        assert (result.p_value, result.alpha_p_value) == (1, 1)
        assert text in result.text


def test_a_causal_function_keeps_its_verdict():
    verdict = audit_verdict(judge(TRIALS), [("mine", lambda bars: bars.close > bars.open)], BARS)
    assert (verdict.beats_benchmark, verdict.p_value) == (True, judge(TRIALS).p_value)
    assert verdict.audit.startswith("No look-ahead found")


def test_a_pass_states_the_result_one_bar_later():
    verdict = add_delayed_result(judge(TRIALS), TRIALS, {0: RETURNS[1]}.__getitem__)
    assert verdict.delayed == {"name": "r0", "sharpe": pytest.approx(compute_sharpe(RETURNS[1]))}
    assert f"one bar later, r0 has a Sharpe ratio of {compute_sharpe(RETURNS[1]):.2f}" in verdict.text


def test_a_verdict_that_passes_no_test_costs_no_rerun():
    verdict = judge(TRIALS, focus=1)
    assert audit_verdict(verdict, [("mine", pytest.fail)], BARS) is verdict
    assert add_delayed_result(verdict, TRIALS, pytest.fail) is verdict
