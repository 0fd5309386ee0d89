import json
import pickle
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path
from typing import get_type_hints

import numpy as np
import pytest

from marules._internal.parallel import limit_threads
from marules.errors import MarulesError
from marules.report.formats import format_p_value
from marules.validation import (
    DeepTrials,
    Trials,
    Verdict,
    confidence_set,
    deflated_sharpe,
    effective_trials,
    intervals,
    judge,
    overfitting_probability,
    reality_check,
    spa,
    stepm,
)
from marules.validation.schema import VerdictDict
from tests.validation.samples import compute_sharpe, make_dates, make_returns, record_trials


def subtract_benchmark(hold, returns):
    return (returns * hold.std() / returns.std(axis=1, keepdims=True) - hold).T


def test_the_p_value_is_the_larger_of_the_tests_against_the_benchmark_and_cash():
    hold, returns = make_returns(foresight=0.05)
    verdict = judge(record_trials(hold + 1e-4, returns + 1e-4, cash=np.full(2000, 1e-4)))
    expected = {"hold": spa(subtract_benchmark(hold, returns)).p_value, "cash": spa(returns.T).p_value}
    assert verdict.p_values == pytest.approx(expected, abs=0.002)
    assert verdict.p_value == max(verdict.p_values.values())
    assert sum(verdict.luck["counts"]) == 1000


def test_real_foresight_beats_the_benchmark():
    hold, returns = make_returns(foresight=0.3)
    verdict = judge(record_trials(hold, returns))
    assert (verdict.beats_benchmark, verdict.outcome, verdict.winner, verdict.trials) == (
        True,
        "beats holding",
        "r0",
        20,
    )
    assert verdict.sharpe == pytest.approx(returns[0].mean() / returns[0].std(ddof=1) * 252**0.5)
    assert verdict.statistic > verdict.critical
    assert str(verdict).startswith("Beats buy-and-hold: of 20 strategies tried over 7.9 years, r0 stood out")


def test_holding_cash_in_a_falling_market_is_not_skill():
    hold, returns = make_returns(drift=-0.002)
    verdict = judge(record_trials(hold, returns * (np.arange(2000) % 8 == 0)))
    assert verdict.p_values["hold"] < 0.05
    assert (verdict.beats_benchmark, verdict.outcome, verdict.p_value) == (False, "cash beat everything", 1)


def test_the_false_positive_rate_is_at_most_the_significance_level():
    false_positives = [
        judge(record_trials(*make_returns(500, 0, 16, seed=seed), resamples=200)).beats_benchmark for seed in range(200)
    ]
    assert np.mean(false_positives) <= 0.05


def test_a_winner_picked_from_many_is_judged_among_them():
    hold, returns = make_returns(drift=0, count=200, seed=1)
    sweep_verdict = judge(trials := record_trials(hold, returns))
    focus_verdict = judge(trials, focus=sweep_verdict.winner)
    single_verdict = judge(record_trials(hold, returns[[int(sweep_verdict.winner[1:])]]))
    assert single_verdict.beats_benchmark
    assert "chosen before seeing these prices" in single_verdict.text
    assert focus_verdict.p_value >= sweep_verdict.p_value > 0.05
    assert "counting all 200 strategies that it could have been picked from" in focus_verdict.text
    assert "A history this long can confirm only" in sweep_verdict.text


def test_a_focus_gets_its_stepm_p_value_and_not_the_winners():
    hold, returns = make_returns(foresight=0.3)
    verdict, expected = judge(record_trials(hold, returns), focus="r1"), stepm(returns.T).p_values[1]
    assert (verdict.beats_benchmark, verdict.winner, verdict.focus) == (False, "r0", "r1")
    assert verdict.p_values["cash"] == expected


def test_under_a_year_is_too_short_whatever_the_p_value():
    verdict = judge(record_trials(*make_returns(200, foresight=1)))
    assert verdict.p_value < 0.05
    assert (verdict.beats_benchmark, verdict.outcome) == (False, "too short to tell")


def test_trials_that_never_trade_or_equal_the_benchmark_are_counted_but_not_tested():
    hold, returns = make_returns(foresight=0.3)
    cash = np.random.default_rng(0).uniform(1e-4, 3e-4, 2000)
    idle = (1 + cash) * 3 / 3 - 1
    trials = record_trials(hold + cash, np.vstack([returns + cash, idle, hold + cash]), cash=cash)
    assert (judge(trials).winner, judge(trials).trials, judge(trials).beats_benchmark) == ("r0", 22, True)
    assert [judge(trials, name).outcome for name in ("r20", "r21")] == ["nothing traded", "holding won"]
    assert [judge(trials, name).p_value for name in ("r20", "r21")] == [1, 1]


@pytest.mark.parametrize("bars", [1, 2, 3, 17, 400])
@pytest.mark.parametrize("scales", [(1, 1), (1, 0), (0, 0)])
def test_any_length_and_flat_returns_give_strict_json(bars, scales):
    hold, returns = make_returns(bars, count=3)
    result = record_trials(hold * scales[0], returns * scales[1], trials_class=DeepTrials, resamples=50).examine()
    assert not json.loads(json.dumps(result, allow_nan=False))["verdict"]["beats_benchmark"]
    assert len(json.loads(json.dumps(intervals(returns * scales[1], 0, bars / 252), allow_nan=False))) == 3


def test_the_verdict_is_independent_of_batch_size_and_thread_count():
    hold, returns = make_returns(300, count=1300)
    with limit_threads(1):
        whole = judge(record_trials(hold, returns, 1300, resamples=100))
    with limit_threads(3):
        assert judge(record_trials(hold, returns, 37, resamples=100)) == whole


def test_memory_is_bounded_as_trials_are_added():
    hold, returns = make_returns(100, count=1024)
    trials, memory_usage = Trials(hold, 0, 1, resamples=200), []
    tracemalloc.start()
    for _ in range(20):
        trials.add(["r"] * 1024, returns)
        memory_usage.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(memory_usage[10:]) - max(memory_usage[:10]) < 100 * 10 * 1024


def test_many_assets_count_as_trials():
    lucky = judge(record_trials(*make_returns(foresight=0.15, seed=1)))
    others = {f"s{seed}": record_trials(*make_returns(500, seed=seed), resamples=100) for seed in range(30)}
    combined = judge({"lucky": lucky, **others, "new": record_trials(*make_returns(100, foresight=1))})
    assert combined.p_value == pytest.approx(min(1, 31 * lucky.p_value))
    assert (combined.symbol, combined.trials, combined.assets["new"]) == ("lucky", 32 * 20, 1)
    assert "under a year of bars: 1 of the assets." in combined.text


def test_a_strong_edge_survives_more_assets_than_the_resamples_can_resolve():
    strong, ordinary = judge(record_trials(*make_returns(foresight=0.5))), judge(record_trials(*make_returns(500)))
    combined = judge({**{f"s{number}": ordinary for number in range(499)}, "strong": strong})
    assert combined.text.startswith("Beats buy-and-hold on 1 of 500 assets: the strongest case is r0 on strong")


@pytest.mark.parametrize(
    ("settings", "outcome"),
    [
        ({"drift": -0.003}, "cash beat everything"),
        ({"drift": 0.004}, "holding won"),
        ({"bars": 50}, "too short to tell"),
        ({"drift": 0}, "could be luck"),
    ],
)
def test_assets_that_agree_keep_their_outcome(settings, outcome):
    verdict = judge(record_trials(*make_returns(**settings)))
    combined = judge({"a": verdict, "b": verdict})
    assert verdict.outcome == combined.outcome == outcome
    assert "2 assets" in combined.text
    assert judge({"a": verdict}).text == verdict.text


def test_a_verdict_round_trips_through_json_and_pickle():
    trials = record_trials(*make_returns())
    verdict = judge(trials)
    stored = json.loads(json.dumps(verdict.to_dict(), allow_nan=False))
    assert Verdict.from_dict(stored) == pickle.loads(pickle.dumps(verdict)) == verdict
    assert len(json.dumps(stored)) < 2500
    assert judge({"a": stored, "b": verdict}) == judge({"a": trials, "b": trials})


def test_examine_agrees_with_the_public_tests():
    hold, returns = make_returns(1000, foresight=0.4)
    result = record_trials(hold, returns, 7, DeepTrials).examine({"oracle": np.sign(hold)}, hold)
    scaled = subtract_benchmark(hold, returns)
    members = confidence_set(np.column_stack([np.zeros(1000), scaled]))
    assert result["verdict"] == judge(record_trials(hold, returns)).to_dict()
    assert result["reality_check"] == {"p_value": pytest.approx(reality_check(scaled).p_value), "best": "r0"}
    assert result["stepm"]["selected"] == ["r0"]
    assert result["confidence_set"]["selected"][0] == "r0"
    assert result["confidence_set"]["count"] == len(set(members.selected) - {0})
    assert result["confidence_set"]["hold_p_value"] == pytest.approx(members.p_values[0], abs=0.002)
    assert result["deflated_sharpe"]["probability"] == pytest.approx(deflated_sharpe(returns.T).probability)
    assert result["overfitting"] == pytest.approx(overfitting_probability(returns.T).to_dict())
    assert result["effective_trials"] == pytest.approx(effective_trials(returns.T))
    assert result["direction"]["oracle"]["hit_rate"] == 1


def test_examine_reports_where_it_used_only_the_leading_trials():
    result = record_trials(*make_returns(60, count=2600), trials_class=DeepTrials, resamples=20).examine()
    assert (result["trials"], result["confidence_set"]["used"], result["stepm"]["used"]) == (2600, 1000, 2500)


def test_intervals_have_the_textbook_width_on_independent_returns():
    returns = np.random.default_rng(0).normal(0.0005, 0.01, (1, 25_200))
    result = intervals(returns, 1e-4, 100, resamples=4000)[0]
    sharpe, growth = (returns.mean() - 1e-4) / returns.std() * 252**0.5, np.log1p(returns).mean() * 252
    assert result["sharpe"] == pytest.approx([sharpe - 0.196, sharpe + 0.196], abs=0.03)
    assert np.log1p(result["cagr"]) == pytest.approx([growth - 0.0311, growth + 0.0311], abs=0.005)


def test_intervals_are_missing_where_the_figure_is():
    hold, _ = make_returns(500)
    idle, ruined = intervals([np.zeros(500), np.where(np.arange(500) == 499, -1, hold)], 0, 2)
    assert (idle, ruined["cagr"]) == ({"sharpe": None, "cagr": [0, 0]}, None)
    assert intervals([hold], 0, 0.5)[0]["cagr"] is None


def test_the_verdict_imports_no_heavy_library():
    code = (
        "import sys, numpy as np; from marules.validation import Trials, judge;"
        "r = np.sin(np.arange(300.0)); t = Trials(r, 0, 2); t.add(['a'], r[None] ** 2); judge(t);"
        "print([name for name in ('arch', 'sklearn', 'scipy.stats') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Trials(np.zeros(5), np.zeros(4), 1), "each of the 5 bars"),
        (lambda: Trials(np.zeros(5), 0, 0), "years is 0"),
        (lambda: Trials(np.zeros(5), 0, 1).add(["a"], np.zeros((2, 5))), "1 names and 2 rows"),
        (lambda: Trials(np.zeros(5), 0, 1).add(["a"], np.zeros((1, 4))), "5 bars each"),
        (lambda: Trials(np.zeros(2), 0, 1).add(["a"], np.array([[0, np.nan]])), "at bar 1 is nan"),
        (lambda: judge(Trials(np.zeros(5), 0, 1)), "no trials"),
        (lambda: judge({}), "no assets"),
        (lambda: judge([0.1]), "trials is a list"),
        (lambda: Trials(np.zeros(2520), cash=0.04, years=10), "likely a yearly rate"),
        (lambda: Trials(np.zeros(120), cash=0.04, years=10), "likely a yearly rate"),
        (lambda: Trials(np.zeros(2520), cash=np.full(2520, 0.04), years=10), "likely a yearly rate"),
        (lambda: intervals(np.zeros((1, 2520)), cash=0.001, years=10), "likely a yearly rate"),
        (lambda: Trials(np.zeros(5), 0, 1, dates=make_dates(4)), "4 dates for 5 bars"),
        (lambda: judge(record_trials(*make_returns(50)), focus=20), "ids run from 0 to 19"),
        (lambda: judge(record_trials(*make_returns(50)), focus="r200"), "Did you mean 'r20?'"),
    ],
)
def test_invalid_input_raises_an_error_that_names_it(call, message):
    with pytest.raises(MarulesError, match=message):
        call()


def make_ruined_returns():
    """Return benchmark returns, and trials of which the first has perfect foresight until it loses everything."""
    hold, returns = make_returns(foresight=1)
    returns[0] *= 4
    returns[0, -2:] = -1, 0
    return hold, returns


def test_a_ruined_trial_is_counted_but_cannot_win():
    hold, returns = make_ruined_returns()
    assert compute_sharpe(returns[0]) > 3
    trials = record_trials(hold, returns, trials_class=DeepTrials)
    verdict, tests = judge(trials), trials.run_tests()
    assert (verdict.trials, verdict.ruined_trials, verdict.passes_any_test) == (20, 1, False)
    assert "r0" not in [verdict.winner, verdict.alpha["name"], *tests["confidence_set"]["selected"]]
    assert "r0" not in [tests[name]["best"] for name in ("reality_check", "deflated_sharpe")]
    assert tests["stepm"]["count"] == 0
    assert intervals(returns[:1], 0, 8) == [{"sharpe": None, "cagr": None}]


def test_a_ruined_strategy_has_no_verdict():
    hold, returns = make_ruined_returns()
    for verdict in (judge(record_trials(hold, returns), focus=0), judge(record_trials(hold, returns[:1]))):
        assert (verdict.outcome, verdict.sharpe, verdict.p_value, verdict.alpha_p_value) == ("ruined", None, 1, 1)
        assert verdict.text.startswith("Ruined: ")
        assert judge({"a": verdict, "b": verdict}).outcome == "ruined"
        json.dumps(verdict.to_dict(), allow_nan=False)


def test_ruined_trials_still_raise_the_p_value_of_a_survivor():
    hold, returns = make_returns(drift=0, count=200, seed=1)
    best_id = judge(record_trials(hold, returns)).trial_id
    returns[np.arange(200) != best_id] *= 20
    returns[np.arange(200) != best_id, -1] = -1
    assert judge(record_trials(hold, returns[[best_id]])).beats_benchmark
    assert judge(record_trials(hold, returns)).outcome == "could be luck"


def test_a_high_sharpe_ratio_that_compounds_to_a_loss_is_stated():
    returns = np.tile([0.9, -0.6], 300)
    verdict = judge(record_trials(make_returns(600)[0], returns[None]))
    assert verdict.sharpe > 3
    assert "Despite its Sharpe ratio, r0 lost 100.0% of its equity." in verdict.text


def test_trials_with_the_same_name_are_found_by_id():
    hold, returns = make_returns(count=2, foresight=0.3)
    trials = Trials(hold, 0, 2000 / 252)
    assert [trials.add(["<lambda>"], row[None]) for row in returns] == [range(1), range(1, 2)]
    assert [judge(trials, index).sharpe for index in (0, 1)] == pytest.approx(list(map(compute_sharpe, returns)))
    with pytest.raises(MarulesError, match="the name of 2 trials"):
        judge(trials, "<lambda>")


def test_later_changes_to_the_benchmark_array_do_not_reach_the_verdict():
    hold, returns = make_returns(500)
    expected = judge(record_trials(hold, returns))
    trials = record_trials(hold, returns)
    hold[:] = 0
    assert judge(trials) == expected


@pytest.mark.parametrize("settings", [{"foresight": 0.3}, {"drift": 0}, {"drift": 0.004}, {"drift": -0.003}])
def test_the_text_names_the_chosen_benchmark(settings):
    verdict = judge(record_trials(*make_returns(**settings), benchmark_name="60% SPY, 40% IEF"))
    for text in (verdict.text, judge({"a": verdict, "b": verdict}).text):
        assert "60% SPY, 40% IEF" in text
        assert "buy-and-hold" not in text


@pytest.mark.parametrize(
    ("drift", "outcome"), [(0.001, "beats holding"), (0.0002, "could be luck"), (-0.003, "cash beat everything")]
)
def test_against_cash_the_three_tests_are_one(drift, outcome):
    returns = make_returns(drift=drift)[1]
    verdict = judge(record_trials(np.zeros(2000), returns, benchmark_name="cash"))
    assert verdict.outcome == outcome
    assert verdict.p_values == {"hold": verdict.alpha_p_value, "cash": verdict.alpha_p_value}
    assert "n/a" not in verdict.text


def test_the_text_names_the_best_combiner():
    hold, returns = make_returns(count=3, foresight=0.3)
    trials = record_trials(hold, returns[:1])
    trials.add(["first", "second"], returns[1:], kind="combiner")
    sharpe, name = max(zip(map(compute_sharpe, returns[1:]), ["first", "second"], strict=True))
    assert f"The best combiner was {name}, with a Sharpe ratio of {sharpe:.2f}." in judge(trials).text


@pytest.mark.parametrize(("remaining_lead", "has_faded"), [(0.0, True), (0.15, True), (0.2, False), (1.0, False)])
def test_a_lead_has_faded_if_under_a_quarter_is_left_in_the_last_third(remaining_lead, has_faded):
    """With x of the early edge in the last third, x / ((2 + x) / 3) of the lead is left: a quarter at x = 2 / 11."""
    hold = make_returns(3000)[0]
    returns = hold + 0.001 * np.repeat([1, remaining_lead], [2000, 1000]) + 1e-5 * np.sin(np.arange(3000) / 9)
    verdict = judge(record_trials(hold, returns[None], dates=make_dates(3000)))
    assert verdict.recent == {
        "start": "2007-09-03",
        "sharpe": pytest.approx(compute_sharpe(returns[2000:])),
        "benchmark_sharpe": pytest.approx(compute_sharpe(hold[2000:])),
        "faded": has_faded,
    }
    assert verdict.beats_benchmark
    assert ("faded" in verdict.text.split(". ")[0]) == has_faded


def test_a_strategy_without_a_lead_has_not_faded():
    hold = make_returns(3000)[0]
    assert not judge(record_trials(hold, hold[None] - 0.001)).recent["faded"]


def test_a_verdict_saved_in_format_1_opens():
    stored = json.loads((Path(__file__).parents[1] / "stored/run-1/result.json").read_text())["verdict"]
    restored = Verdict.from_dict(stored).to_dict()
    assert {key: restored[key] for key in stored if key != "text"} == {k: stored[k] for k in stored if k != "text"}
    assert (restored["alpha_p_value"], restored["recent"]) == (None, None)


def test_the_stored_schema_has_the_fields_and_types_of_the_verdict():
    assert get_type_hints(VerdictDict) == get_type_hints(Verdict) | {"text": str}
    assert set(judge(record_trials(*make_returns(50))).to_dict()) == set(get_type_hints(VerdictDict))


def test_a_field_that_a_stored_verdict_may_lack_has_a_default():
    stored = judge(record_trials(*make_returns(50))).to_dict()
    assert Verdict.from_dict({key: stored[key] for key in VerdictDict.__required_keys__}).text


def test_the_critical_value_is_the_highest_statistic_that_fails():
    trials = record_trials(*make_returns(300))
    verdict = judge(trials)
    null_maxima = trials.get_accumulators()[verdict.against].compute_null_maxima()
    # 49 exceedances give p = 50/1001, which passes, and 50 give 51/1001.
    assert (np.sum(null_maxima > verdict.critical), np.sum(null_maxima >= verdict.critical)) == (49, 50)


@pytest.mark.parametrize(
    ("p_value", "expected"),
    [
        (50 / 1001, "4.995% of the time (p = 0.04995)"),
        (0.0496, "4.96% of the time (p = 0.0496)"),
        (49 / 1001, "4.9% of the time (p = 0.049)"),
        (0.05, "5.0% of the time (p = 0.050)"),
    ],
)
def test_a_passing_p_value_is_not_rounded_up_to_the_level(p_value, expected):
    verdict = replace(judge(record_trials(*make_returns(foresight=0.3))), p_value=p_value)
    assert expected in verdict.text
    assert expected.endswith(f"= {format_p_value(p_value)})")
