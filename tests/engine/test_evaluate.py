import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import marules
from marules.errors import MarulesError
from tests.support import make_random_bars, run_cli
from tests.validation.samples import make_dates

BARS = make_random_bars(800)
RETURNS = pd.DataFrame(np.random.default_rng(0).normal(0.0004, 0.01, (600, 3)), make_dates(700)[100:], list("abc"))
RETURNS = RETURNS.round(8).rename_axis("date")
TOTAL_RETURNS = ((1 + RETURNS).prod() - 1).to_dict()


def get_total_returns(result):
    return result.leaderboard.total_return.drop("hold").to_dict()


def test_the_metrics_match_their_definitions():
    result = marules.evaluate(RETURNS, cash_rate="4%")
    dates = make_dates(700)[99:]
    years = (dates[-1] - dates[0]).days / 365.25
    excess = RETURNS.a - 0.04 * np.diff(dates) / pd.Timedelta(days=365)
    equity = np.append(1, (1 + RETURNS.a).cumprod())
    expected = {
        "total_return": equity[-1] - 1,
        "cagr": equity[-1] ** (1 / years) - 1,
        "sharpe": excess.mean() / excess.std() * (600 / years) ** 0.5,
        "max_drawdown": (equity / np.maximum.accumulate(equity)).min() - 1,
    }
    assert result.leaderboard.loc["a", list(expected)].to_dict() == pytest.approx(expected)
    assert (result.verdict.trials, result.verdict.benchmark_name, result.tests["trials"]) == (3, "cash", 3)
    assert result.verdict.sharpe == pytest.approx(result.leaderboard.sharpe.max())


def test_an_edge_passes_against_cash_and_noise_does_not():
    noise = RETURNS - RETURNS.mean()
    assert marules.evaluate(noise.assign(edge=noise.a + 0.002)).verdict.text.startswith("Beats cash: of 4 strategies")
    assert not marules.evaluate(noise).verdict.passes_any_test


def test_the_command_prints_the_json_of_compare_and_writes_the_report(tmp_path):
    RETURNS.to_csv(tmp_path / "funds.csv")
    BARS.to_csv(tmp_path / "index.csv")
    options = ["--json", "--out", tmp_path / "run"]
    result = json.loads(
        run_cli("evaluate", tmp_path / "funds.csv", "--benchmark", tmp_path / "index.csv", *options).stdout
    )
    assert set(result) == set(marules.sweep(BARS, "sma(2,20)").to_dict())
    assert result["assets"][0]["benchmark"]["total_return"] == pytest.approx(
        BARS.close.iloc[699] / BARS.close.iloc[99] - 1
    )
    assert " for index" in result["verdict"]["text"]
    assert "funds" in (tmp_path / "run/report.html").read_text()
    assert result["repeat"].startswith("marules evaluate ")


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (RETURNS, {"sep": ";", "decimal": ","}),
        (RETURNS[::-1], {"sep": "\t", "date_format": "%d %b %Y"}),
        (RETURNS.map("{:.6%}".format), {}),
        (100 * pd.concat([RETURNS[:0].reindex(make_dates(100)[-1:], fill_value=0), RETURNS]).add(1).cumprod(), {}),
    ],
)
def test_a_file_in_another_form_gives_the_same_returns(tmp_path, table, options):
    table.to_csv(tmp_path / "returns.csv", index_label="Date", **options)
    assert get_total_returns(marules.evaluate(tmp_path / "returns.csv")) == pytest.approx(TOTAL_RETURNS)


@pytest.mark.parametrize(
    "table",
    [
        100 * RETURNS,
        10 * RETURNS,
        100 * RETURNS[:5],
        1 + RETURNS,
        (1 + RETURNS).cumprod() - 1,
        RETURNS.assign(price=BARS.close),
        RETURNS.add_suffix(" (%)"),
        RETURNS.abs() / 10 + 0.015,
    ],
)
def test_an_ambiguous_unit_is_refused(table):
    with pytest.raises(MarulesError, match=r"ambiguous.*unit"):
        marules.evaluate(table)


def test_the_unit_option_settles_it():
    assert get_total_returns(marules.evaluate(100 * RETURNS, unit="percent")) == pytest.approx(TOTAL_RETURNS)
    result = marules.evaluate(100 * RETURNS, unit="percent", benchmark=BARS.close)
    assert result.leaderboard.total_return["hold"] == pytest.approx(BARS.close.iloc[699] / BARS.close.iloc[99] - 1)


def test_series_are_aligned_on_dates():
    table = RETURNS.assign(b=RETURNS.b[50:], c=RETURNS.c.drop(RETURNS.index[200]))
    result = marules.evaluate(table, benchmark=BARS[:650])
    assert get_total_returns(result) == pytest.approx(((1 + table[50:550]).prod() - 1).to_dict())
    assert result.returns.hold.to_numpy() == pytest.approx(BARS.close.pct_change()[150:650].to_numpy())
    notes = " ".join(result.notes)
    assert all(text in notes for text in ("where b begins", "where the benchmark", "c has no value on 1 date"))


@pytest.mark.parametrize("label", ["MS", "ME", "BME"])
@pytest.mark.parametrize("is_benchmark_monthly", [False, True])
def test_monthly_returns_meet_the_same_months_of_the_benchmark(label, is_benchmark_monthly):
    returns = BARS.close.resample(label).last().pct_change()[1:-1].rename("copy")
    benchmark = BARS.close.resample("ME").last().pct_change() if is_benchmark_monthly else BARS
    result = marules.evaluate(returns, benchmark=benchmark)
    assert result.returns.hold.to_numpy() == pytest.approx(returns.to_numpy())
    assert result.verdict.years == pytest.approx(len(returns) / 12, abs=0.01)


@pytest.mark.parametrize("label", ["QS", "QE", "W-FRI"])
def test_other_periods_meet_the_same_periods_of_a_daily_benchmark(label):
    returns = BARS.close.resample(label).last().pct_change()[1:-1].rename("copy")
    assert marules.evaluate(returns, benchmark=BARS).returns.hold.to_numpy() == pytest.approx(returns.to_numpy())


@pytest.mark.parametrize("day_offset", [-5, 2], ids=["week-starting", "week-ending"])
def test_weeks_dated_by_sundays_match_only_each_other(day_offset):
    weekly_bars = BARS.resample("W-FRI").last()
    fridays = weekly_bars.close.pct_change()[1:-1].rename("copy")
    sundays = fridays.shift(day_offset, freq="D")
    sunday_bars = weekly_bars.shift(day_offset, freq="D")
    for source, benchmark in [(sundays, BARS), (fridays, sundays), (fridays, sunday_bars), ([fridays, sundays], None)]:
        with pytest.raises(MarulesError, match="weekly rows dated by Sundays"):
            marules.evaluate(source, benchmark=benchmark)
    assert marules.evaluate(sundays, benchmark=sunday_bars).returns.hold.to_numpy() == pytest.approx(fridays.to_numpy())


@pytest.mark.parametrize("frequency", ["B", "D"])
def test_weeks_dated_by_mondays_meet_a_five_day_or_seven_day_benchmark(frequency):
    bars = make_random_bars(400, freq=frequency)
    mondays = bars.close.resample("W").last().pct_change()[1:-1].shift(-6, freq="D").rename("copy")
    assert marules.evaluate(mondays, benchmark=bars).returns.hold.to_numpy() == pytest.approx(mondays.to_numpy())


def test_the_tear_sheet_statistics_match_pandas_and_scipy():
    result = marules.evaluate(RETURNS[["a", "b"]], benchmark="b")
    focus = result.run.assets[0].details["focus"]
    active = RETURNS.a - RETURNS.b
    bars_per_year = result.to_dict()["assets"][0]["bars_per_year"]
    expected = {
        "worst_month": (1 + RETURNS.a).resample("ME").prod().min() - 1,
        "positive_bars": (RETURNS.a > 0).mean(),
        "skewness": stats.skew(RETURNS.a),
        "kurtosis": stats.kurtosis(RETURNS.a),
        "correlation": RETURNS.a.corr(RETURNS.b),
        "information_ratio": active.mean() / active.std() * bars_per_year**0.5,
        "return_ytd": (1 + RETURNS.a["2002":]).prod() - 1,
        "return_1y": (1 + RETURNS.a["2001-09-07":]).prod() - 1,
        "cagr_3y": None,
    }
    assert {key: focus["statistics"]["a"][key] for key in expected} == pytest.approx(expected)
    latest = RETURNS[-focus["rolling_bars"] :]
    assert focus["rolling_beta"]["series"]["a"][-1] == pytest.approx(np.polyfit(latest.b, latest.a, 1)[0], rel=1e-3)
    volatility = latest.a.std() * bars_per_year**0.5
    assert focus["rolling_volatility"]["series"]["a"][-1] == pytest.approx(volatility, rel=1e-3)


def test_intraday_series_in_different_zones_meet_at_the_same_instants():
    returns = pd.Series(RETURNS.a.to_numpy() / 20, pd.date_range("2024-03-01", periods=600, freq="h", tz="Asia/Tokyo"))
    result = marules.evaluate(returns, benchmark=returns.tz_convert("America/New_York"))
    assert result.returns.hold.to_numpy() == pytest.approx(returns.to_numpy())
    result = marules.evaluate(returns, start="2024-03-02T00:00+00:00", end="2024-03-03T00:00+00:00")
    assert result.returns.iloc[:, 0].to_numpy() == pytest.approx(returns.to_numpy()[33:58])


def test_the_benchmark_may_be_a_column_or_fixed_weights_of_columns():
    result = marules.evaluate(RETURNS, benchmark="C")
    assert (result.verdict.trials, result.leaderboard.total_return["hold"]) == (2, pytest.approx(TOTAL_RETURNS["c"]))
    monthly_returns = (1 + RETURNS).resample("ME").prod() - 1
    result = marules.evaluate(RETURNS, benchmark="b=60%,c=30%")
    assert result.leaderboard.total_return["hold"] == pytest.approx((1 + monthly_returns @ [0, 0.6, 0.3]).prod() - 1)
    assert result.verdict.benchmark_name == "60% b, 30% c"


def test_start_end_and_holdout_select_bars():
    result = marules.evaluate(RETURNS, start="2001-01-01", end="2001-12-31", holdout="2001-07-01")
    assert get_total_returns(result) == pytest.approx(((1 + RETURNS.loc["2001"]).prod() - 1).to_dict())
    earlier = RETURNS["2001-01-01":"2001-06-30"]
    assert result.verdict.holdout["selected"] == (earlier.mean() / earlier.std()).idxmax()


def test_a_ruined_column_ranks_last_and_any_name_can_be_saved(tmp_path):
    table = RETURNS.set_axis(["hold", "symbol", "=1+1"], axis=1).assign(ruined=RETURNS.a + 0.003)
    table.iloc[-1, -1] = -1
    result = marules.open_run(marules.evaluate(table).save(tmp_path / "run", report=False))
    assert set(result.returns) == {"hold (2)", "symbol (2)", "=1+1", "ruined", "hold"}
    assert (result.leaderboard.index[-1], result.verdict.ruined_trials, result.verdict.trials) == ("ruined", 1, 4)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (100 * RETURNS, {"unit": "fractions"}, "a loss cannot exceed 100%"),
        (RETURNS, {"unit": "prices"}, "prices cannot be negative"),
        (RETURNS.replace(RETURNS.a.iloc[3], np.inf), {}, "is not finite"),
        (20 * RETURNS, {"unit": "percent", "benchmark": 5 * RETURNS.c}, "may be in fractions, or in percent"),
        (RETURNS[:2], {}, "has 2 rows"),
        (RETURNS.assign(a=RETURNS.a[:100], b=RETURNS.b[200:]), {}, "b begins on .* a ends on"),
        (RETURNS.assign(a=RETURNS.a[::21]), {"unit": "fractions"}, "a has no value on"),
        (RETURNS, {"start": "2030-01-01"}, "fewer than 3 bars"),
        (RETURNS, {"benchmark": BARS[:50]}, "covers none of the dates"),
        (RETURNS, {"benchmark": BARS[::21]}, "fewer bars per year"),
        (RETURNS, {"benchmark": RETURNS}, "several columns"),
        (RETURNS[["a"]], {"benchmark": "a"}, "no strategy is left"),
        ([], {}, "nothing to evaluate"),
    ],
)
def test_invalid_input_raises_an_error_that_names_it(table, options, message):
    with pytest.raises(MarulesError, match=message):
        marules.evaluate(table, **options)
