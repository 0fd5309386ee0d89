"""Small runs of each kind, and helpers that read their reports."""

import io
from functools import cached_property
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pypdf

import marules
from marules.report import render_documents
from marules.report.blocks import Paragraph
from marules.report.document import collect_charts
from marules.report.terminal import build_terminal_output
from tests.support import make_random_bars

GRID = "sma(2|5,20|40|60)"
MARKUP_SYMBOLS = ["<script>alert(1)</script>", '#import "x"', "$x^$", "=1+1", "[bold]", "../x", "贵州茅台", "_a\x07b"]
MARKUP_STRATEGY_NAME = "_</script><b>$y^$"


def run_ruined_backtest():
    bars = make_random_bars(600, 1)
    bars.iloc[300:] *= np.linspace(1, 9, 300)[:, None]
    return marules.backtest(bars, lambda prices: pd.Series(-1.0, prices.index), sides="long-short", rules="none")


def run_backtest_with_markup_in_names():
    def compute_signal(prices):
        return pd.Series(np.where(np.arange(len(prices)) % 90 < 45, 1.0, 0.0), prices.index)

    compute_signal.__name__ = MARKUP_STRATEGY_NAME
    assets = {symbol: make_random_bars(320, seed) for seed, symbol in enumerate(MARKUP_SYMBOLS)}
    return marules.backtest(assets, compute_signal, rules="none", title=" ".join(MARKUP_SYMBOLS))


def make_assets(symbols, bar_count=800):
    return {symbol: make_random_bars(bar_count, seed) for seed, symbol in enumerate(symbols, 1)}


def make_returns(column_count):
    values = np.random.default_rng(0).normal(0.0003, 0.01, (800, column_count))
    return pd.DataFrame(values, make_random_bars(801).index[1:]).add_prefix("fund ")


def run_weights_table():
    assets = make_assets("abc")
    weights = pd.DataFrame({"a": 1.3, "b": -0.3}, assets["a"].index[20::21])
    return marules.backtest(assets, weights=weights, sides="long-short", leverage=1.6)


RUN_BUILDERS = {
    "validate": lambda: marules.validate(
        make_random_bars(900, drift=0),
        rules=GRID,
        combiners="committee,bayes",
        select="cv",
        periods="2002",
        title="A test",
    ),
    "backtest": lambda: marules.backtest(make_random_bars(2_000), "sma(5,40)", rules=GRID, sides="long-short"),
    "sweep": lambda: marules.sweep(make_random_bars(900), "sma(2|5,20|40|60,band=0|1%)"),
    "forecast": lambda: marules.forecast(make_random_bars(300), horizon=5),
    "short": lambda: marules.compare(make_random_bars(200), rules=GRID),
    "no-trades": lambda: marules.backtest(make_random_bars(200, freq="h"), "sma(2,50,band=0.9)", rules="none"),
    "ruined": run_ruined_backtest,
    "assets": lambda: marules.compare(make_assets("ab"), rules=GRID, combiners="committee"),
    "portfolio": lambda: marules.compare(
        make_assets("abc"), rules=GRID, combiners="committee,bayes", portfolio="equal", benchmark="a=60%,b=40%"
    ),
    "weights": run_weights_table,
    "holdout": lambda: marules.compare(
        make_random_bars(1_500), rules=GRID, combiners={"Vote": "committee", "Pick": "best-rule"}, holdout="2y"
    ),
    "returns": lambda: marules.evaluate(make_returns(1), unit="fractions", benchmark=make_random_bars(900, 9)),
    "markup": run_backtest_with_markup_in_names,
}


class ParsedHtml(HTMLParser):
    """The visible text of an HTML page, and its start tags with their attributes."""

    def __init__(self, html):
        super().__init__()
        self.tags = []
        self._text_parts = []
        self.feed(html)
        self.text = " ".join(" ".join(self._text_parts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.cdata_elem not in ("script", "style"):
            self._text_parts.append(data)


class RenderedReport:
    """The HTML report of `result`, and its PDF, which is rendered on first use."""

    def __init__(self, result):
        self._run = result.run
        self.html = render_documents(self._run)["report.html"].decode()
        page = ParsedHtml(self.html)
        self.tags, self.html_text = page.tags, page.text

    @cached_property
    def pdf(self):
        return pypdf.PdfReader(io.BytesIO(render_documents(self._run, html=False, pdf=True)["report.pdf"]))

    @cached_property
    def pdf_pages(self):
        return [" ".join(page.extract_text().split()) for page in self.pdf.pages]

    @property
    def pdf_text(self):
        return " ".join(self.pdf_pages)


def get_chart(result, name):
    return collect_charts(result.run)[name]


def format_terminal_output(result):
    """Return the terminal's paragraphs and tables as text, with single spaces between cells."""
    lines = []
    for block in build_terminal_output(result.run):
        if isinstance(block, Paragraph):
            lines.append(block.text)
        else:
            lines += [block.title, *(" ".join(row) for row in (block.header, *block.rows)), block.caption]
    return "\n".join(lines)


def remove_whitespace(text):
    return "".join(text.split())
