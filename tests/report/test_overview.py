import numpy as np
import pandas as pd
import pytest

import marules
from marules.report.asset_view import AssetView
from marules.report.charts.comparison import build_bootstrap_chart
from marules.report.sections.overview import build_banner
from marules.validation import judge
from tests.report.samples import GRID, RenderedReport, format_terminal_output, get_chart, make_returns
from tests.support import make_random_bars
from tests.validation.samples import record_trials


@pytest.mark.parametrize(("late_drift", "faded", "tone"), [(0.003, False, "good"), (-0.0005, True, "doubtful")])
def test_banner_is_green_only_while_the_lead_lasts(late_drift, faded, tone):
    drift = np.where(np.arange(1_500) < 1_000, 0.003, late_drift)
    returns = pd.Series(np.random.default_rng(0).normal(drift, 0.01), pd.bdate_range("2010-01-04", periods=1_500))
    result = marules.evaluate(returns.to_frame("fund"), unit="fractions")
    verdict, banner = result.to_dict()["verdict"], build_banner(result.run)
    assert (verdict["beats_benchmark"], verdict["recent"]["faded"], banner.tone) == (True, faded, tone)
    assert [figure.value for figure in banner.figures] == ["<0.001", "<0.001", "1"]


def test_ruined_rules_are_marked_and_rank_last():
    bars = make_random_bars(900, 3)
    bars.iloc[600:] *= np.append(np.linspace(1, 0.6, 3), np.full(297, 0.6))[:, None]
    result = marules.sweep(bars, GRID, leverage=8)
    lines = format_terminal_output(result).split("Leaderboard\n")[1].splitlines()[1:8]
    is_marked = ["(ruined) -100.0% n/a" in line for line in lines]
    assert is_marked == sorted(is_marked)
    assert sum(is_marked) == result.leaderboard["ruined"].sum() > 0


def test_heading_says_how_late_an_order_fills_without_opens():
    result = marules.backtest(make_random_bars(120, freq="ME")["close"], "sma(1,10)", rules="none")
    heading = format_terminal_output(result).split("Metrics")[0]
    assert "about 31 days after the signal (--fill close" in heading
    assert "Orders fill about 31 days after the signal" in RenderedReport(result).html_text.split("Equity against")[0]


def test_assumptions_state_the_drift_limit_of_a_leveraged_position():
    result = marules.backtest(make_random_bars(300), "sma(5,40)", rules="none", leverage=2, max_drift="5%")
    assert "leverage 2, traded back to target after a drift of 5%" in format_terminal_output(result)


def test_holdout_is_reported_and_marked_on_the_equity_chart(get_result, get_report):
    holdout = get_result("holdout").to_dict()["verdict"]["holdout"]
    row = "{selected} {total_return:z.1%} {cagr:z.1%} {sharpe:z.2f} {max_drawdown:.1%} {selection_sharpe:z.2f}"
    rank = "ranks {rank} of {of} trials".format(**holdout)
    for text in (get_report("holdout").html_text, format_terminal_output(get_result("holdout"))):
        assert row.format(**holdout) in text
        assert rank in text
    assert get_chart(get_result("holdout"), "equity").script_data["divider"][0] == holdout["start"]


def test_display_names_stand_in_tables_and_charts(get_result, get_report):
    labels = {line["label"] for line in get_chart(get_result("holdout"), "equity").script_data["lines"]}
    assert {"Vote", "Pick"} <= labels
    assert "Rule picked by Pick" in get_report("holdout").html_text


def test_return_attribution_and_periods_hold_the_results_figures(get_result, get_report):
    strategy = get_result("validate").to_dict()["assets"][0]["strategies"][0]
    split = "{name} {gross:z.1%} {costs:z.1%} {financing:z.1%} {total_return:z.1%} {long:z.1%} {short:z.1%}"
    period = "{name} {cagr:z.1%} {sharpe:z.2f} {max_drawdown:z.1%}"
    assert split.format(**strategy, **strategy["return_split"]) in get_report("validate").html_text
    assert period.format(name=strategy["name"], **strategy["by_period"]["2002"]) in get_report("validate").html_text


def test_tear_sheet_has_no_section_that_needs_prices(get_result, get_report):
    text = get_report("returns").html_text
    expected = [
        "Key figures: fund 0",
        "Monthly returns",
        "Worst drawdowns",
        "Rolling beta",
        "Best month",
        "Year to date",
    ]
    assert [title for title in expected if title not in text] == []
    assert [title for title in ("Price and trades", "Trades", "after costs", "Hit rate") if title in text] == []
    assert f"Best bar {make_returns(1).max().iloc[0]:.1%}" in text


def test_saved_runs_appear_side_by_side(get_result, tmp_path):
    directories = [get_result(kind).save(tmp_path / kind, report=False) for kind in ("backtest", "sweep")]
    result = marules.evaluate(directories)
    for text in (RenderedReport(result).html_text, format_terminal_output(result)):
        assert "backtest sma(5,40) 6 " in text
        assert f"sweep {get_result('sweep').leaderboard.index[0]} 12 " in text


@pytest.mark.parametrize(
    ("mean_return", "passes", "has_line"), [(0.0003, False, True), (0.001, True, False), (0.002, True, True)]
)
def test_the_bootstrap_chart_agrees_with_the_stepm_verdict(mean_return, passes, has_line):
    noise = np.random.default_rng(0).normal(0, 0.01, (21, 1_000))
    noise -= noise.mean(axis=1, keepdims=True)
    returns = noise[1:] + np.append(mean_return, np.full(19, 0.003))[:, None]
    verdict = judge(record_trials(noise[0], returns), "r0")
    run = marules.evaluate(make_returns(2), unit="fractions").run
    chart = build_bootstrap_chart(AssetView(run.metadata | {"verdict": verdict.to_dict()}, run.assets[0]))
    assert (verdict.beats_benchmark, verdict.needed_lead is None) == (passes, passes)
    assert (" and needed " in chart.caption, "later step of StepM" in chart.caption) == (has_line, not has_line)
    assert not has_line or (verdict.statistic > verdict.critical) == passes
