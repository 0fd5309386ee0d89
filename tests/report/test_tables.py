import pytest

import marules
from marules.report import formats
from marules.report.asset_view import AssetView
from marules.report.notes import group_notes
from marules.report.paths import remove_directories
from marules.report.tables.performance import build_leaderboard
from marules.report.terminal import build_terminal_output
from marules.results import MaterializedAssetResult
from tests.engine.test_ruin import make_crash_bars
from tests.report.samples import GRID, format_terminal_output, make_returns
from tests.support import make_random_bars


def get_leaderboard(result):
    return build_leaderboard(AssetView(result.run.metadata, result.run.assets[0]), max_rules=20)


def get_row_labels(result):
    return [row[0] for row in get_leaderboard(result).rows]


def make_results_with_notes(**notes_by_symbol):
    return [MaterializedAssetResult(symbol, {"notes": notes}) for symbol, notes in notes_by_symbol.items()]


@pytest.mark.parametrize(
    ("format_value", "value", "expected"),
    [
        (formats.format_percent, None, "n/a"),
        (formats.format_percent, -0.0001, "0.0%"),
        (formats.format_percent, 12.345, "1,234%"),
        (formats.format_number, -0.001, "0.00"),
        (formats.format_p_value, 0.0009, "<0.001"),
        (formats.format_price, 2506.849, "2,506.85"),
        (formats.format_price, 0.000123456, "0.00012346"),
    ],
)
def test_number_formats(format_value, value, expected):
    assert format_value(value) == expected


def test_short_history_shows_its_best_rule_only_as_hindsight(get_result):
    labels = get_row_labels(get_result("short"))
    assert labels[-1] == "best rule in hindsight"
    assert sorted(labels[:-1]) == ["buy-and-hold", "median rule"]
    assert "best rule in hindsight" in format_terminal_output(get_result("short"))


def test_rules_that_never_traded_are_shown_only_as_hindsight():
    result = marules.compare(make_random_bars(100), rules="sma(2|5,50,band=0.9)")
    assert get_row_labels(result) == ["buy-and-hold", "median rule", "best rule in hindsight"]


def test_named_rule_keeps_its_name_when_it_is_the_best_of_the_grid():
    bars = make_random_bars(900)
    best_rule = marules.sweep(bars, GRID).leaderboard.index[0]
    assert best_rule in get_row_labels(marules.compare(bars, rules=GRID, combiners=[best_rule, "sma(3,30)"]))


def test_sweep_says_that_its_ranking_is_hindsight(get_result):
    table = get_leaderboard(get_result("sweep"))
    assert "ranked in hindsight" in table.caption
    assert len(table.rows) == 12 + 1


def test_note_that_assets_share_is_given_once():
    assert group_notes(make_results_with_notes(a=["x", "y"], b=["x"]), {}) == [("a, b", "x"), ("a", "y")]


def test_notes_that_differ_only_in_numbers_and_symbol_merge_into_one():
    results = make_results_with_notes(
        SPY=["SPY: dropped 1 row, on 2020-03-02.", "SPY: dropped 7 rows, on 2021-01-04.", "No opens."],
        IEF=["IEF: dropped 12 rows, on 2019-01-02 and 2019-05-06."],
    )
    merged, second, other = group_notes(results, {}, merge_similar=True)
    assert merged.symbols == "SPY, IEF"
    assert merged.text.startswith("SPY: dropped 1 row, on 2020-03-02. (That is SPY's note")
    assert (second.text, other.text) == ("SPY: dropped 7 rows, on 2021-01-04.", "No opens.")


@pytest.mark.parametrize(
    ("study", "text", "expected"),
    [
        ({"sources": ["/home/ann/etfs/"]}, "/home/ann/etfs/SPY.csv: no opens", "etfs/SPY.csv: no opens"),
        ({"sources": [r"C:\Users\Ann Lee\a.csv"]}, r"marules sweep 'C:\Users\Ann Lee\a.csv'", "marules sweep 'a.csv'"),
        ({"benchmark": "/x/a.csv=60%,/y/z/b.csv=40%"}, "/x/a.csv=60%,/y/z/b.csv=40%", "a.csv=60%,b.csv=40%"),
        ({"portfolio": {"/x/a.csv": 1.0}}, "holds /x/a.csv", "holds a.csv"),
        ({"sources": ["/a.csv"]}, "long/short on /a.csv, 1 / 2", "long/short on a.csv, 1 / 2"),
        ({"sources": ["data/a.csv"]}, "data/a.csv", "data/a.csv"),
    ],
)
def test_absolute_paths_lose_their_directories(study, text, expected):
    assert remove_directories(text, study) == expected


@pytest.mark.parametrize(("width", "column_count"), [(100, 9), (70, 8), (40, 4)])
def test_forecast_table_drops_columns_to_fit_the_terminal(get_result, width, column_count):
    blocks = build_terminal_output(get_result("forecast").run, width)
    table = next(block for block in blocks if getattr(block, "title", "").startswith("Forecast to"))
    assert len(table.header) == column_count
    assert len("  ".join(table.rows[-1])) <= width


def test_a_portfolios_notes_on_its_assets_merge_with_theirs():
    summary = {"notes": ["TLT: No opens.", "SPY: No opens.", "Sold: TLT."], "weights": {"EFA": 0, "SPY": 1, "TLT": 0}}
    results = [*make_results_with_notes(EFA=["No opens."]), MaterializedAssetResult("portfolio", summary)]
    assert group_notes(results, {}) == [("EFA, TLT, SPY", "No opens."), ("portfolio", "Sold: TLT.")]


def test_the_tables_across_assets_show_ruin():
    sources = {"crash": make_crash_bars(), "rise": make_random_bars(1_000, drift=0.004)}
    result = marules.backtest(sources, "sma(2,20)", leverage=8, rules="none", trust_prices=True)
    tables = {block.title: block for block in build_terminal_output(result.run) if hasattr(block, "rows")}
    assert [row[1] for row in tables["Assets"].rows] == ["sma(2,20) (ruined)", "sma(2,20)"]
    means = tables["Across the assets"]
    assert means.header[-2:] == ["Assets", "Ruined"]
    assert [(row[0], *row[-2:]) for row in means.rows] == [("buy-and-hold", "2", "0"), ("sma(2,20)", "1", "1")]


def test_a_risky_benchmark_named_cash_keeps_its_own_test():
    result = marules.evaluate(make_returns(2), unit="fractions", benchmark=make_returns(3)["fund 2"].rename("cash"))
    output = format_terminal_output(result)
    assert "SPA against cash (benchmark) p" in output
    assert "SPA against cash p" in output
