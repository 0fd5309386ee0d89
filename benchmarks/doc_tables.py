"""Formats Markdown tables, and writes them between their markers in a page of the docs."""

import numpy as np

from benchmarks.timing import ROOT


def format_number(value, digits=2):
    """Format `value` with `digits` decimals and a minus sign; NaN is an empty cell."""
    return "" if np.isnan(value) else f"{value:z.{digits}f}".replace("-", "−")


def format_table(header, rows):
    """Return a Markdown table whose columns, but the first, are right-aligned."""
    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def write_blocks(page, blocks):
    """Print each of `blocks`, and write it between `<!-- its name -->` and the next `<!-- end -->` in docs/`page`."""
    for block in blocks.values():
        print(block, end="\n\n", flush=True)
    path = ROOT / "docs" / page
    text = path.read_text(encoding="utf-8")
    for name, block in blocks.items():
        before, marker, after = text.partition(f"<!-- {name} -->\n")
        text = f"{before}{marker}\n{block}\n\n{after[after.index('<!-- end -->') :]}"
    path.write_text(text, encoding="utf-8")
