import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

from marules import forecast, open_run
from marules.cli import main
from marules.errors import OptionError
from tests.support import make_random_bars

BOUNDS = ["low_95", "low_80", "low_50", "median", "high_50", "high_80", "high_95"]


@pytest.fixture
def run_forecast(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke_command(bars, *arguments):
        bars.to_csv("walk.csv")
        return CliRunner().invoke(main, ["forecast", "walk.csv", *arguments], env={"COLUMNS": "80"})

    return invoke_command


def test_json_holds_nested_intervals_that_widen_and_their_calibration(run_forecast):
    result = run_forecast(make_random_bars(600), "--horizon", "7", "--json", "--no-report", "--out", "saved")
    document = json.loads(result.stdout)
    summary = document["assets"][0]
    table = pd.DataFrame(summary["forecast"])
    assert (document["command"], document["repeat"]) == ("forecast", "marules forecast walk.csv --horizon 7")
    assert list(table["date"]) == list(make_random_bars(607).index[600:].strftime("%Y-%m-%d"))
    assert (np.diff(table[BOUNDS], axis=1) > 0).all()
    assert (np.diff(table["high_95"] - table["low_95"]) > 0).all()
    assert [(line["bars_ahead"], line["forecasts"]) for line in summary["record"]["horizons"]] == [
        (1, 350),
        (5, 346),
        (7, 344),
    ]
    assert open_run("saved").to_dict() == document


def test_a_plain_random_walk_has_the_intervals_worked_by_hand():
    close = pd.Series(100 * np.exp(0.01 * (np.arange(41) % 2)), pd.bdate_range("2024-01-01", periods=41))
    table = forecast(close, horizon=4, kernel="wiener").table
    assert_allclose(table["median"], 100)
    assert_allclose(table.loc[4, ["low_95", "high_50"]].astype(float), 100 * np.exp([-0.0391993, 0.0134898]), 1e-6)


def test_a_forecast_up_to_a_date_ignores_later_prices():
    bars = make_random_bars(500)
    truncated, ended = forecast(bars[:400]), forecast(bars, end=bars.index[399])
    assert truncated.table.equals(ended.table)
    assert truncated.record.equals(ended.record)


@pytest.mark.parametrize(("scale", "freq"), [(1, "B"), (1000, "B"), (1e-7, "B"), (0.01, "h")])
def test_no_number_is_truncated_at_80_columns(run_forecast, scale, freq):
    bars = make_random_bars(300, freq=freq) * scale
    lines = run_forecast(bars, "--no-report").stdout.splitlines()
    last = next(line for line in lines if line.startswith("  20 ")).split()[-1]
    assert float(last.replace(",", "")) == pytest.approx(forecast(bars).table.loc[20, "high_95"], rel=1e-4)


def test_auto_lists_the_kernels_and_uses_the_one_with_most_evidence(run_forecast):
    assert "Kernels tried" in run_forecast(make_random_bars(60), "--kernel", "auto", "--no-report").stdout
    assert forecast(make_random_bars(60), kernel="auto").kernels["evidence"].is_monotonic_decreasing


@pytest.mark.parametrize(
    ("bar_count", "options", "expected_text"),
    [
        (10, {}, "untested"),
        (100, {}, "too few of them are independent"),
        (1500, {"horizon": 5}, "about right. The median has not clearly beaten"),
        (1500, {"kernel": "linear+white", "window": 60}, "far too narrow"),
    ],
)
def test_the_reading_says_how_far_to_trust_the_intervals(bar_count, options, expected_text):
    assert expected_text in " ".join(forecast(make_random_bars(bar_count), **options).to_dict()["assets"][0]["reading"])


@pytest.mark.parametrize("kernel", ["wiener+linear+white", "rbf", "linear*linear*linear", "white(amplitude=1e20)"])
@pytest.mark.parametrize("growth", [1.0, 1.05])
def test_degenerate_prices_and_kernels_still_give_strict_json(run_forecast, kernel, growth):
    close = pd.Series(growth ** np.arange(40), make_random_bars(40).index, name="close")
    result = run_forecast(close, "--kernel", kernel, "--horizon", "1000", "--json", "--no-report")
    assert len(json.loads(result.stdout)["assets"][0]["forecast"]) == 1000


@pytest.mark.parametrize(
    ("bar_count", "arguments", "expected_text"),
    [
        (50, ["--horizon", "0"], "horizon is 0"),
        (50, ["--window", "3"], "window is 3"),
        (50, ["--kernel", "weiner+white"], "Did you mean 'wiener'"),
        (5, [], "needs 10 bars, and walk has 5"),
    ],
)
def test_bad_input_is_one_line_and_status_2(run_forecast, bar_count, arguments, expected_text):
    result = run_forecast(make_random_bars(bar_count), *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert expected_text in result.stderr


def test_an_unknown_keyword_is_named():
    with pytest.raises(OptionError, match="Did you mean 'horizon'"):
        forecast(make_random_bars(50), horizons=3)


def test_the_report_has_the_fan_chart_and_the_calibration(run_forecast, tmp_path):
    assert run_forecast(make_random_bars(400), "--out", "saved").exit_code == 0
    page = (tmp_path / "saved" / "report.html").read_text(encoding="utf-8")
    assert "<svg" in page
    assert "In 95%" in page
