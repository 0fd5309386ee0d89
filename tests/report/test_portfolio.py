from pathlib import Path

import pytest

import marules
from marules import report
from marules.report.sections.overview import build_banner
from marules.results import Run
from tests.report.samples import (
    MARKUP_SYMBOLS,
    RenderedReport,
    format_terminal_output,
    get_chart,
    make_assets,
    remove_whitespace,
)
from tests.support import make_random_bars

STORED_PORTFOLIO = Path(__file__).parents[1] / "stored" / "run-1"


def test_first_page_has_the_verdict_equity_key_figures_and_assumptions(get_result, get_report):
    portfolio = get_result("portfolio").to_dict()["portfolio"]
    first_page, second_page, *_ = get_report("portfolio").pdf_pages
    strategy, benchmark = portfolio["strategies"][0], portfolio["benchmark"]
    assert remove_whitespace(portfolio["verdict"]["text"]) in remove_whitespace(first_page)
    assert "Equity against 60% a, 40% b" in first_page
    assert f"CAGR {strategy['cagr']:z.1%} benchmark {benchmark['cagr']:z.1%}" in first_page
    assert "Allocation equal weights, rebalanced monthly" in first_page
    assert second_page.startswith("Holdings")


def test_sections_follow_in_order(get_report):
    titles = ["Allocation over time", "Contribution to", "Correlations", "Gross and net exposure", "Turnover"]
    titles += ["Drawdowns", "Metrics", "Monthly returns", "Leaderboard", "Supporting detail"]
    for text in (get_report("portfolio").html_text, get_report("portfolio").pdf_text):
        positions = [text.index(title) for title in titles]
        assert positions == sorted(positions)


def test_benchmark_is_named_wherever_the_portfolio_is_compared(get_result, get_report):
    text = get_report("portfolio").html_text
    assert "buy-and-hold" not in text[: text.index("Supporting detail")]
    assert "buy-and-hold" not in format_terminal_output(get_result("portfolio"))
    assert "60% a, 40% b (benchmark)" in format_terminal_output(get_result("portfolio"))


def test_terminal_gives_the_verdict_before_any_table(get_result):
    strategy = get_result("weights").to_dict()["portfolio"]["strategies"][0]
    output = format_terminal_output(get_result("weights"))
    assert output.startswith("Portfolio of ")
    assert output.index(get_result("weights").verdict.text) < output.index("Metrics")
    assert f"\na {strategy['contributions']['a']:z.1%} " in output


def test_assumptions_state_the_risk_target_and_its_no_trade_band():
    options = {"rules": "none", "portfolio": "equal-risk", "portfolio_volatility": "10%", "max_drift": "20%"}
    output = format_terminal_output(marules.backtest(make_assets("ab", 300), "sma(5,40)", **options))
    assert "gross exposure limited to 100%, a no-trade band of 20% of a full position" in output
    assert "equal risk, rebalanced daily, scaled to a volatility of 10%" in output


def test_report_holds_no_absolute_path(tmp_path):
    directory = tmp_path / "client's files"
    directory.mkdir()
    for symbol, bars in make_assets(["SPY", "EFA", "IEF", "AGG"], 400).items():
        bars.to_csv(directory / f"{symbol}.csv")
    (tmp_path / "costs.csv").write_text("symbol,cost\nSPY,0.1%\nEFA,0.1%\nIEF,0.1%\nAGG,0.1%\n")
    result = marules.backtest(
        [directory / "SPY.csv", directory / "EFA.csv"],
        "sma(5,40)",
        rules="none",
        portfolio="equal",
        safe_asset=directory / "IEF.csv",
        benchmark=f"SPY=60%,{directory / 'AGG.csv'}=40%",
        cost=tmp_path / "costs.csv",
    )
    rendered = RenderedReport(result)
    assert tmp_path.name in result.to_dict()["repeat"]
    for text in (rendered.html, remove_whitespace(rendered.pdf_text)):
        assert tmp_path.name not in text
        assert "client" not in text.replace("clientWidth", "").replace("clientX", "").replace("clientY", "")
    assert "--cost costs.csv" in rendered.html_text


def test_many_assets_are_summarized_and_their_names_stay_text():
    symbols = [*MARKUP_SYMBOLS[:5], *(f"S{index}" for index in range(45))]
    result = marules.backtest(make_assets(symbols, 120), "sma(2,10)", rules="none", portfolio="equal")
    lines = get_chart(result, "allocation").script_data["lines"]
    assert (len(lines), lines[-1]["label"]) == (13, "38 others")
    assert "best and worst 12 of 50" in get_chart(result, "contributions").caption
    rendered = RenderedReport(result)
    assert all(symbol in rendered.html_text for symbol in symbols)
    assert "<script>alert" not in rendered.html


def test_portfolio_saved_in_format_1_leads_with_the_portfolio():
    result = marules.open_run(STORED_PORTFOLIO)
    rendered = RenderedReport(result)
    assert "Key figures" in rendered.pdf_pages[0]
    assert "With every trial on every asset counted, its p-value is 1.000" in rendered.html_text
    assert {"equity", "assets", "AAA/equity"} <= set(report.draw_figures(result.run))


@pytest.mark.parametrize(("portfolio_p_value", "tone"), [(0.01, "good"), (0.6, "doubtful")])
def test_banner_of_a_format_1_run_is_not_green_when_only_an_asset_passed(portfolio_p_value, tone):
    run = marules.open_run(STORED_PORTFOLIO).run
    p_values = {"AAA": 0.01, "BBB": 1.0, "portfolio": portfolio_p_value}
    verdict = run.metadata["verdict"] | {"outcome": "beats holding", "p_value": 0.01, "assets": p_values}
    assert build_banner(Run.from_metadata(run.metadata | {"verdict": verdict}, run.assets, run.portfolio)).tone == tone


def test_a_tear_sheet_has_no_absolute_path(tmp_path):
    make_random_bars(60)["close"].pct_change().to_csv(path := tmp_path / "returns.csv")
    html = (marules.evaluate(path).save(tmp_path / "run") / "report.html").read_text()
    assert "marules evaluate returns.csv" in html
    assert tmp_path.name not in html
