"""Presents a run as tables, charts, HTML and PDF. This package computes no statistic.

`document` arranges `sections`, which are built from `tables` and `charts` as the data types of `blocks` and `plot`.
`render` writes those as HTML or PDF, or draws a chart as a matplotlib figure.
`terminal` uses only `tables`, so it loads none of matplotlib, Jinja and Typst.
"""

from dataclasses import replace
from typing import Any

lazy from matplotlib.figure import Figure

from marules.errors import make_unknown_name_error
lazy from marules.report.document import build_document, collect_charts
lazy from marules.report.render.figure import draw_chart
lazy from marules.report.render.html import render_html_fragment, render_html_page
lazy from marules.report.render.pdf import render_pdf
lazy from marules.report.render.template_data import serialize_document
lazy from marules.results import Run
lazy from marules.storage.run_directory import HTML_FILE, PDF_FILE


def render_documents(run: Run[Any], *, html: bool = True, pdf: bool = False) -> dict[str, bytes]:
    """Return the content of each requested report of `run`, by file name."""
    documents: dict[str, bytes] = {}
    if html or pdf:
        document = build_document(run)
        if html:
            documents[HTML_FILE] = render_html_page(serialize_document(document, "html"))
        if pdf:
            documents[PDF_FILE] = render_pdf(serialize_document(document, "pdf"))
    return documents


def render_notebook_html(run: Run[Any]) -> str:
    """Return the first page of the report of `run` as an HTML fragment."""
    document = build_document(run)
    first_page = replace(document, sections=document.sections[:1])
    return render_html_fragment(serialize_document(first_page, "html"))


def draw_figures(run: Run[Any]) -> dict[str, Figure]:
    """Return every chart of `run` as a matplotlib figure, by name."""
    return {name: draw_chart(chart) for name, chart in collect_charts(run).items()}


def draw_figure(run: Run[Any], name: str) -> Figure:
    """Return the chart `name` of `run` as a matplotlib figure."""
    charts = collect_charts(run)
    if name not in charts:
        raise make_unknown_name_error("figure", name, list(charts))
    return draw_chart(charts[name])
