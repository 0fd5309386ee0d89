import shutil

import pandas as pd
import pytest

from tests.report.samples import MARKUP_STRATEGY_NAME

CHROMIUM_ARGUMENTS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]

# Returns the text of each cell, key figure or axis label that is clipped, off the screen or broken across lines.
FIND_CUT_NUMBERS = """() => {
  const elements = document.querySelectorAll("td:not(.text), .figures b, .key-figures b, .plot text, .tip b");
  return [...elements].filter((element) => {
    const range = document.createRange();
    range.selectNodeContents(element);
    const box = element.tagName === "text" ? element.getBoundingClientRect() : range.getBoundingClientRect();
    const frame = element.closest("td, .plot, .banner, .key-figures").getBoundingClientRect();
    const right = Math.min(frame.right, element.closest(".scroll")?.getBoundingClientRect().right ?? innerWidth);
    const lineCount = new Set([...range.getClientRects()].map((rect) => Math.round(rect.top))).size;
    const isBroken = element.tagName !== "text" && lineCount > 1;
    return box.width > 0 && (box.left < frame.left - 1 || box.right > right + 1 || isBroken);
  }).map((element) => element.textContent);
}"""


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_ARGUMENTS)


@pytest.fixture
def open_report(browser, get_report, tmp_path):
    """Opens a report. The test then fails on any console message, dialog, or request but that for the file itself."""
    page = browser.new_page(has_touch=True)
    events, expected_requests = [], []
    for event_name in ("console", "pageerror", "dialog"):
        page.on(event_name, lambda event: events.append(event))
    page.on("request", lambda request: events.append(request.url))

    def open_page(kind, width=1100):
        path = tmp_path / f"{kind}.html"
        path.write_text(get_report(kind).html, "utf-8")
        expected_requests.append(path.as_uri())
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert events == expected_requests


class ChartDriver:
    """Operates one chart over dates with the mouse."""

    def __init__(self, page, name):
        self.page = page
        self.figure = page.locator(f'[data-chart="{name}"]')

    def hover(self, fraction):
        """Move the pointer to `fraction` of the plot area's width, and return the date in the tooltip."""
        self.figure.scroll_into_view_if_needed()
        left, width, top = self.figure.locator(".plot > svg > svg").evaluate(
            "area => { const box = area.parentNode.getBoundingClientRect();"
            " return [box.left + area.x.baseVal.value, area.width.baseVal.value, box.top]; }"
        )
        self.page.mouse.move(left + fraction * width, top + 40)
        return self.figure.locator(".tip strong").inner_text()

    def drag(self, start_fraction, end_fraction):
        self.hover(start_fraction)
        self.page.mouse.down()
        self.hover(end_fraction)
        self.page.mouse.up()

    def read_tooltip(self):
        rows = (text.rsplit("\n", 1) for text in self.figure.locator(".tip div").all_inner_texts())
        return dict(rows)

    def click_button(self, name, **options):
        self.figure.get_by_role("button", name=name, exact=True).click(**options)

    def count_lines(self):
        return self.figure.locator("path.line").count()


def test_tooltip_gives_the_equity_and_dragging_zooms(open_report, get_result):
    chart = ChartDriver(open_report("validate"), "equity")
    start = chart.hover(0.5)
    assert float(chart.read_tooltip()["buy-and-hold"]) == pytest.approx(
        get_result("validate").equity["hold"][start], 1e-4
    )
    end = chart.hover(0.7)
    chart.drag(0.7, 0.5)
    assert start < chart.hover(0.2) < chart.hover(0.9) < end
    chart.click_button("Show all")
    assert chart.hover(0.5) == start


def test_click_isolates_a_series_and_show_all_restores_the_others(open_report):
    chart = ChartDriver(open_report("validate"), "equity")
    assert chart.count_lines() == 4
    for label in ("committee", "bayes"):
        chart.click_button(label)
        chart.hover(0.5)
        assert (chart.count_lines(), list(chart.read_tooltip())) == (1, [label])
    chart.click_button("buy-and-hold", modifiers=["Shift"])
    assert chart.count_lines() == 2
    chart.click_button("Show all")
    assert chart.count_lines() == 4


def test_headings_sort_a_table_and_then_restore_it(open_report):
    table = open_report("validate").locator("table").first

    def read_drawdowns():
        return [float(text.rstrip("%")) for text in table.locator("td:nth-child(4)").all_inner_texts()]

    original = read_drawdowns()
    for expected in (sorted(original, reverse=True), sorted(original), original):
        table.get_by_text("Drawdown").click()
        assert read_drawdowns() == expected


def test_position_tooltip_gives_the_date_under_the_pointer_and_its_position(open_report, get_result):
    chart, targets = ChartDriver(open_report("backtest"), "position"), get_result("backtest").targets["sma(5,40)"]
    start, end = pd.Timestamp(chart.hover(0)), pd.Timestamp(chart.hover(1))
    positions = set()
    for step in range(1, 20):
        date = pd.Timestamp(chart.hover(step / 20))
        assert abs(date - (start + (end - start) * step / 20)) < pd.Timedelta(days=5)
        assert chart.read_tooltip() == {"sma(5,40)": f"{targets[date]:.0%}"}
        positions.add(targets[date])
    assert positions == {-1, 1}


def test_click_on_a_trade_zooms_the_price_chart_to_it(open_report):
    page = open_report("backtest")
    chart, row = ChartDriver(page, "price"), page.locator("tr[data-start]").nth(3)
    entry_date, exit_date = (pd.Timestamp(text) for text in row.locator("td").all_inner_texts()[:2])
    row.click()
    assert chart.figure.evaluate("figure => figure.getBoundingClientRect().top") > -1
    margin = max((exit_date - entry_date) / 4, pd.Timedelta(days=15))
    assert entry_date - margin < pd.Timestamp(chart.hover(0)) < entry_date
    assert exit_date < pd.Timestamp(chart.hover(1)) < exit_date + margin


def test_zoomed_chart_draws_every_bar(open_report, get_result):
    chart, dates = ChartDriver(open_report("backtest"), "equity"), get_result("backtest").equity.index
    chart.drag(0.5, 0.6)
    bar_count = len(dates[(dates >= chart.hover(0)) & (dates <= chart.hover(1))])
    point_count = chart.figure.locator("path.line").first.get_attribute("d").count("L") + 1
    assert 150 < bar_count <= point_count <= bar_count + 2
    assert "Thinned" not in chart.figure.inner_text()


@pytest.mark.parametrize(("width", "action"), [(1100, "hover"), (360, "tap")])
def test_heat_map_cell_gives_the_figures_of_its_rules(open_report, get_result, width, action):
    page, leaderboard = open_report("sweep", width), get_result("sweep").leaderboard
    figure = page.locator('[data-chart="grid-sma"]')
    figure.scroll_into_view_if_needed()
    box = figure.locator(".plot-area").bounding_box()
    position = (box["x"] + box["width"] * 5 / 6, box["y"] + box["height"] * 3 / 4)
    (page.mouse.move if action == "hover" else page.touchscreen.tap)(*position)
    rules = leaderboard[leaderboard.index.isin(["sma(5,60)", "sma(5,60,band=0.01)"])]
    expected_rows = [
        f"{name} {row.cagr:z.1%} {row.sharpe:z.2f} {row.max_drawdown:.1%}" for name, row in rules.iterrows()
    ]
    assert [" ".join(text.split()) for text in figure.locator(".tip tr").all_inner_texts()[1:]] == expected_rows
    assert figure.locator(".tip b").inner_text() == f"{rules['sharpe'].median():z.2f}"
    assert page.evaluate(FIND_CUT_NUMBERS) == []
    if action == "tap":
        assert page.locator(".searchable tbody td:first-child").all_inner_texts() == list(rules.index)


def test_allocation_tooltip_gives_the_weights_held(open_report, get_result):
    chart = ChartDriver(open_report("weights"), "allocation")
    date = chart.hover(0.5)
    weights = get_result("weights").weights.xs(date, level="date").iloc[:, 0]
    tooltip = chart.read_tooltip()
    for symbol in "ab":
        assert float(tooltip[symbol].rstrip("%")) == pytest.approx(100 * weights[symbol], rel=5e-3)


def test_verdict_of_a_comparison_names_the_best_combiner(open_report, get_result):
    leaderboard = get_result("validate").leaderboard
    name = leaderboard["sharpe"][["committee", "bayes", "select(cv)"]].idxmax()
    assert name in open_report("validate").locator(".banner p").inner_text()


def test_every_rule_can_be_looked_up(open_report, get_result):
    search, leaderboard = open_report("sweep").locator(".searchable"), get_result("sweep").leaderboard
    for rank, (name, metrics) in enumerate(leaderboard.iterrows(), 1):
        search.locator("input").fill(name.upper().replace(",", ", "))
        expected = [name, str(rank), f"{metrics['cagr']:z.1%}", f"{metrics['sharpe']:z.2f}"]
        assert search.locator("tbody td").all_inner_texts()[:4] == expected


@pytest.mark.parametrize(
    "kind", ["validate", "backtest", "sweep", "forecast", "portfolio", "holdout", "returns", "markup"]
)
def test_no_number_is_cut_at_360_pixels(open_report, kind):
    page = open_report(kind, 360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("[...document.querySelectorAll('.scroll')].filter(e => e.scrollWidth > e.clientWidth)") == []
    assert page.evaluate(FIND_CUT_NUMBERS) == []


def test_markup_in_names_stays_text_in_the_legend(open_report):
    assert open_report("markup").locator(".legend button").first.inner_text() == MARKUP_STRATEGY_NAME
