"""The tables of the combiners: error estimates, top rules and selections."""

from collections.abc import Sequence

from marules.report.asset_view import AssetView
from marules.report.blocks import Table
from marules.report.formats import format_integer, format_percent
from marules.report.tables.columns import Column, build_strategy_table
from marules.results.schema import SelectionChange

ERROR_LABELS = frozendict(
    apparent="Apparent",
    bootstrap="Bootstrap",
    e632="E632",
    e632plus=".632+",
    e0="E0",
    cv="CV",
    walk_forward="Forward",
    walk_forward_all="All",
)
_TOP_RULE_COUNT = 3
_MAX_CHANGES = 12


def build_error_table(view: AssetView) -> Table | None:
    rows = [(entry["name"], entry["errors"]) for entry in view.summary["strategies"] if "errors" in entry]
    if not rows:
        return None
    columns = [Column(label, key, _format_error_rate) for key, label in ERROR_LABELS.items() if key in rows[0][1]]
    caption = "Error rates in percent, on the latest training rows."
    if "walk_forward_all" in rows[0][1]:
        caption += ' "All" is the walk-forward error over the whole history.'
    caption += (
        ' A coin toss gets 50, and always predicting "up" often gets less. Apparent, bootstrap and E632 are'
        " optimistically biased: rely on the walk-forward error."
    )
    return build_strategy_table(view, "Error estimates", rows, columns, caption, "Combiner")


def build_top_rules_table(view: AssetView) -> Table | None:
    importance = view.details["leaning"]
    names = [name for name in view.charted_entries if name in importance and importance[name]["favourites"]]
    rows = []
    for name in names:
        top_rules = importance[name]["favourites"][:_TOP_RULE_COUNT]
        rows.append([name, ", ".join(f"{rule} {format_percent(share, 0)}" for rule, share in top_rules)])
    caption = "The share of refits at which a rule had the largest weight. A tie goes to the first rule of the grid."
    return Table("Top rules", ["Combiner", "Rules"], rows, caption, 2, row_keys=names) if rows else None


def build_selection_tables(view: AssetView) -> list[Table]:
    """Return the combiner that `--select` followed, and the rule that each best-rule picked, by date."""
    tables = []
    if changes := view.summary.get("selection"):
        caption = "Each was chosen by its estimated error on the rows known at that date."
        tables.append(_build_changes_table("Selected combiner", "Combiner", changes, caption))
    for name, importance in view.details["leaning"].items():
        if changes := importance.get("picks"):
            caption = "Each was the best on the training rows known at that date."
            tables.append(_build_changes_table(f"Rule picked by {name}", "Rule", changes, caption))
    return tables


def _build_changes_table(title: str, heading: str, changes: Sequence[SelectionChange], caption: str) -> Table:
    rows = [[change["from"], change["name"]] for change in changes[-_MAX_CHANGES:]]
    if len(rows) < len(changes):
        caption += f" These are the latest {len(rows)} of {format_integer(len(changes))} changes."
    return Table(title, ["From", heading], rows, caption, 2)


def _format_error_rate(value: float | None) -> str:
    return format_percent(value).removesuffix("%")
