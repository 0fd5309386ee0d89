"""Renders a serialized document as a self-contained HTML page, or as a fragment for a notebook."""

import re
from functools import cache
from typing import Any

import jinja2

from marules.report.render.template_data import TEMPLATE_DIRECTORY


def render_html_page(document: dict[str, Any]) -> bytes:
    return _create_environment().get_template("report.html").render(document).encode()


def render_html_fragment(document: dict[str, Any]) -> str:
    """Return the first section of `document`, with no script and no style that applies outside it."""
    return _create_environment().get_template("notebook.html").render(document)


@cache
def _create_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATE_DIRECTORY),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals["read_static_file"] = _read_static_file
    environment.filters["strip_namespace"] = _strip_namespace
    return environment


def _read_static_file(name: str) -> str:
    return (TEMPLATE_DIRECTORY / name).read_text(encoding="utf-8")


def _strip_namespace(svg: str) -> str:
    """Remove the XML namespace declaration from `svg`, which HTML does not need."""
    return re.sub(r' xmlns="[^"]*"', "", svg, count=1)
