"""Converts a `Document` to the JSON-compatible data that the templates read."""

from collections.abc import Sequence
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any, Literal

from marules._internal.text import strip_control_characters
from marules.report.blocks import Chart, Document, MediaVariants
from marules.report.render.svg import render_svg

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")

type Medium = Literal["html", "pdf"]


def serialize_document(document: Document, medium: Medium) -> dict[str, Any]:
    """Return `document` as dicts and lists, with each block's class name under `kind` and each chart as SVG."""
    return _serialize_value(document, medium)


def _serialize_value(value: Any, medium: Medium) -> Any:
    if isinstance(value, str):
        return value if value.isprintable() else strip_control_characters(value)
    if isinstance(value, Sequence):
        return [_serialize_value(item, medium) for item in _select_variants(value, medium)]
    if isinstance(value, Chart):
        return _serialize_chart(value, medium)
    if is_dataclass(value):
        values = {field.name: _serialize_value(getattr(value, field.name), medium) for field in fields(value)}
        return {"kind": type(value).__name__, **values}
    return value


def _serialize_chart(chart: Chart, medium: Medium) -> dict[str, Any]:
    """In HTML, a wide chart that no script redraws also gets a `narrow_svg`, which stays legible on a phone."""
    texts = {name: _serialize_value(getattr(chart, name), medium) for name in ("name", "title", "caption")}
    data = {"kind": "Chart", **texts, "wide": chart.wide, "svg": render_svg(chart)}
    if medium == "html":
        needs_narrow_svg = chart.wide and chart.script_data is None
        data["narrow_svg"] = render_svg(replace(chart, wide=False)) if needs_narrow_svg else ""
        data["script_data"] = chart.script_data
    return data


def _select_variants(items: Sequence[Any], medium: Medium) -> list[Any]:
    """Replace each `MediaVariants` among `items` by its block for `medium`, if it has one."""
    selected = []
    for item in items:
        if not isinstance(item, MediaVariants):
            selected.append(item)
        elif (block := getattr(item, medium)) is not None:
            selected.append(block)
    return selected
