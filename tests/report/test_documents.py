import json
import os
import re
import subprocess
import sys
from pathlib import Path

import matplotlib as mpl
import pypdf
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import marules
from marules import report
from marules.errors import OptionError
from marules.report.document import collect_charts
from marules.report.palette import FAINT_COLOR
from marules.report.sections.assets import MAX_CHARTED_ASSETS
from tests.report.samples import (
    GRID,
    MARKUP_STRATEGY_NAME,
    MARKUP_SYMBOLS,
    RUN_BUILDERS,
    ParsedHtml,
    get_chart,
    remove_whitespace,
)
from tests.support import make_random_bars


@pytest.mark.parametrize("kind", RUN_BUILDERS)
def test_every_report_opens_with_its_conclusion_and_ends_with_its_appendix(kind, get_result, get_report):
    document, rendered = get_result(kind).to_dict(), get_report(kind)
    conclusion = document["assets"][0]["reading"][0] if kind == "forecast" else document["verdict"]["text"]
    assert remove_whitespace(conclusion.replace("\x07", "")) in remove_whitespace(rendered.html_text)
    assert remove_whitespace(conclusion)[:15] in remove_whitespace(rendered.pdf_pages[0])
    for text in (rendered.html_text, rendered.pdf_text):
        assert text.rindex("Assumptions") < text.rindex("Data notes") < text.rindex("Glossary") < text.rindex("Repeat")
        assert not re.search(r"\b(None|nan|inf)\b", text)


def test_json_html_and_pdf_hold_the_same_figures(get_result, get_report):
    (asset,) = json.loads(json.dumps(get_result("validate").to_dict()))["assets"]
    expected_rows = [f"{asset['verdict']['p_value']:.3f}"]
    for entry in (asset["benchmark"], *asset["strategies"]):
        expected_rows.append(
            "{name} {cagr:.1%} {sharpe:.2f} {max_drawdown:.1%} {trades} {hit_rate:.1%}".format(**entry)
        )
        expected_rows.append(f"{entry['by_period']['2002']['log_return']:z.4f}")
        if "errors" in entry:
            keys = ("apparent", "bootstrap", "e632", "e632plus", "e0", "cv", "walk_forward")
            expected_rows.append(" ".join([entry["name"], *(f"{100 * entry['errors'][key]:.1f}" for key in keys)]))
    assert len(expected_rows) == 11
    assert [row for row in expected_rows if row not in get_report("validate").html_text] == []
    assert [row for row in expected_rows if row not in get_report("validate").pdf_text] == []


def test_html_refers_to_nothing_outside_itself(get_report):
    rendered = get_report("validate")
    attributes = [attribute for _, tag_attributes in rendered.tags for attribute in tag_attributes.items()]
    links = [value for name, value in attributes if name.endswith(("src", "href"))]
    assert links
    assert all(link.startswith(("#", "data:")) for link in links)
    assert not re.search(r"https?://|@import", rendered.html)


def test_pdf_has_bookmarks_page_numbers_and_vector_charts_with_text(get_report):
    rendered = get_report("sweep")
    page_count = len(rendered.pdf_pages)
    assert {"The rule grid", "Comparison", "Glossary"} <= {bookmark.title for bookmark in rendered.pdf.outline}
    assert all(f"{number} / {page_count}" in text for number, text in enumerate(rendered.pdf_pages, 1))
    assert not any(page.images for page in rendered.pdf.pages)
    assert "Slow length, bars" in rendered.pdf_text


def test_markup_in_names_and_titles_stays_text(get_report):
    rendered = get_report("markup")
    for name in [*MARKUP_SYMBOLS[:-1], "_a b", MARKUP_STRATEGY_NAME]:
        assert name in rendered.html_text
        if name.isascii():  # Chinese needs a system font
            assert remove_whitespace(name) in remove_whitespace(rendered.pdf_text)
    scripts = [attributes for tag, attributes in rendered.tags if tag == "script"]
    assert scripts == [{"type": "application/json"}] * MAX_CHARTED_ASSETS + [{}]
    assert rendered.html.count("</script>") == len(scripts)
    chart_text = " ".join(ParsedHtml(svg).text for svg in re.findall(r"<svg.*?</div>", rendered.html, re.DOTALL))
    assert all(name in chart_text for name in ["<script>a…/script>", *MARKUP_SYMBOLS[1:-1], MARKUP_STRATEGY_NAME])


def test_saved_run_renders_the_same_report(get_result, get_report, tmp_path):
    get_result("portfolio").save(tmp_path / "run", report=False)
    documents = report.render_documents(marules.open_run(tmp_path / "run").run)
    assert documents == {"report.html": get_report("portfolio").html.encode()}


def test_assets_show_their_adjusted_p_values_and_not_their_own_verdicts(get_result, get_report):
    document, text = get_result("assets").to_dict(), get_report("assets").html_text
    for asset in document["assets"]:
        assert remove_whitespace(asset["verdict"]["text"]) not in remove_whitespace(text)
        assert f"its p-value is {document['verdict']['assets'][asset['symbol']]:.3f}" in text


def test_only_the_strongest_assets_are_charted_and_the_report_says_so(get_result, get_report):
    names = [name for name in collect_charts(get_result("markup").run) if name.endswith("/equity")]
    assert len(names) == 6
    assert names[0] == f"{get_result('markup').verdict.symbol}/equity"
    assert "Only the first 6 have a chart" in get_report("markup").html_text


def test_strategy_has_one_color_on_every_asset(get_result):
    charts = [get_chart(get_result("assets"), f"{symbol}/equity") for symbol in "ab"]
    colors = {(line["label"], line["color"]) for chart in charts for line in chart.script_data["lines"]}
    assert sorted(label for label, _ in colors) == ["buy-and-hold", "committee"]
    assert len({color for _, color in colors} - {FAINT_COLOR}) == 2


def test_rule_picked_in_hindsight_is_labelled_so_in_charts(get_result):
    labels = [line["label"] for line in get_chart(get_result("short"), "equity").script_data["lines"]]
    assert labels == ["best rule in hindsight", "buy-and-hold", "median rule"]


def test_ruin_is_explained(get_report):
    assert "has lost over 99%" in get_report("ruined").html_text
    assert "-100.0%" in get_report("ruined").html_text


def test_figures_have_titles_and_keep_their_labels_inside(get_result):
    figures = get_result("validate").figures()
    assert {"equity", "drawdown", "sharpe", "costs", "years", "errors", "leaning", "price", "months"} <= set(figures)
    for name, figure in figures.items():
        box = figure.get_tightbbox(FigureCanvasAgg(figure).get_renderer())
        assert figure.get_suptitle()
        assert figure.bbox_inches.padded(0.01).count_contains(box.corners()) == 4, name


def test_one_figure_is_drawn_by_name_and_displays_in_a_notebook(get_result):
    figure = report.draw_figure(get_result("backtest").run, "drawdown")
    assert figure.get_suptitle() == "Drawdowns"
    assert figure._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(OptionError, match="drawdown"):
        report.draw_figure(get_result("backtest").run, "drawdwn")


def test_rendering_neither_reads_nor_changes_the_callers_rc_params(get_result, get_report):
    expected = get_report("forecast").html.encode()
    with mpl.rc_context({"text.usetex": True, "axes.facecolor": "black", "font.size": 30, "timezone": "Asia/Tokyo"}):
        rc_params = dict(dict.items(mpl.rcParams))
        assert report.render_documents(get_result("forecast").run) == {"report.html": expected}
        assert report.draw_figure(get_result("forecast").run, "forecast").axes[0].get_facecolor() == (1, 1, 1, 1)
        assert dict(dict.items(mpl.rcParams)) == rc_params


def test_notebook_fragment_styles_only_itself(get_result):
    fragment = get_result("backtest")._repr_html_()
    tags = {tag for tag, _ in ParsedHtml(fragment).tags}
    assert {"svg", "table"} <= tags
    assert not tags & {"html", "body", "script"}
    (style,) = re.findall(r"<style.*?>(.*?)</style>", fragment, re.DOTALL)
    selector_lists = re.findall(r"([^{}]+)\{", re.sub(r"/\*.*?\*/", "", style))
    selectors = [selector.strip() for selector_list in selector_lists for selector in selector_list.split(",")]
    assert all(selector.startswith((".marules", "@media")) for selector in selectors)


def test_report_of_a_long_intraday_history_is_small_and_says_that_it_is_thinned():
    result = marules.backtest(make_random_bars(100_000, freq="min"), "sma(5,40)", rules=GRID)
    html = report.render_documents(result.run)["report.html"]
    assert len(html) < 2_000_000
    assert re.search(r"Thinned to [\d,]+ of 99,9\d\d bars", get_chart(result, "equity").caption)


def test_terminal_loads_no_drawing_library_and_reports_need_no_display(tmp_path):
    script = """
import sys
import pandas as pd
import marules
from marules.report.terminal import build_terminal_output
close = pd.Series([100.0, 101, 99, 102], pd.bdate_range("2024-01-02", periods=4))
result = marules.backtest(close, pd.Series(1.0, close.index), rules="none", cost=0, fill="close")
build_terminal_output(result.run)
assert not {"matplotlib", "jinja2", "typst"} & set(sys.modules)
result.save("run", pdf=True)
assert "matplotlib.figure" not in sys.modules
result.figures()
assert "matplotlib.pyplot" not in sys.modules
"""
    environment = {name: value for name, value in os.environ.items() if name not in ("DISPLAY", "MPLBACKEND")}
    environment["PYTHONPATH"] = str(Path(marules.__file__).parents[1])
    command = [sys.executable, "-c", script]
    process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert (process.returncode, process.stderr) == (0, "")
    html = (tmp_path / "run/report.html").read_text("utf-8")
    assert "<svg" in html
    assert "Total return 2.0% 2.0%" in ParsedHtml(html).text
    assert "buy-and-hold 2.0%" in pypdf.PdfReader(tmp_path / "run/report.pdf").pages[0].extract_text()
