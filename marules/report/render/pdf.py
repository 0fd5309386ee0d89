"""Renders a serialized document as PDF, with Typst."""

import json
from pathlib import Path
from typing import Any

import matplotlib as mpl
import typst

from marules.report.render.template_data import TEMPLATE_DIRECTORY


def render_pdf(document: dict[str, Any]) -> bytes:
    """Return `document` in matplotlib's DejaVu Sans and Typst's fonts. System fonts supply any other characters."""
    font_directory = Path(mpl.get_data_path(), "fonts", "ttf")
    inputs = {"report": json.dumps(document)}
    return typst.compile(TEMPLATE_DIRECTORY / "report.typ", font_paths=[font_directory], sys_inputs=inputs)
