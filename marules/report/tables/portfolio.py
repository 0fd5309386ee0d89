"""The table of a portfolio's assets."""

from functools import partial

from marules.report.asset_view import AssetView
from marules.report.blocks import Table
from marules.report.formats import format_integer, format_number, format_percent
from marules.report.tables.columns import Column, format_cells
from marules.results.portfolio import PortfolioDetails

_COLUMNS = (
    Column("Contribution", "contribution", format_percent),
    Column("Mean weight", "mean_weight", format_percent),
    Column("Last weight", "latest_weight", format_percent),
    Column("Turnover", "turnover", partial(format_number, digits=1)),
)


def has_cash_interest(portfolio: PortfolioDetails) -> bool:
    """Whether cash earned or paid more than a rounding error."""
    return abs(portfolio["cash_contribution"]) > 1e-9


def build_holdings_table(view: AssetView, max_count: int) -> Table | None:
    """Return the contribution and weights of each asset, or of the `max_count` with the most extreme contributions."""
    if not (portfolio := view.details.get("portfolio")):
        return None
    assets = sorted(portfolio["assets"], key=lambda asset: -asset["contribution"])
    caption = (
        "A contribution is the asset's profit after its costs, as a share of the initial equity. Turnover is in"
        " multiples of equity per year."
    )
    if len(assets) > max_count:
        count = max_count // 2
        caption += f" These are the best and worst {count} of {format_integer(len(assets))}; result.json has them all."
        assets = assets[:count] + assets[-count:]
    rows = [[asset["symbol"], *format_cells(asset, _COLUMNS)] for asset in assets]
    if has_cash_interest(portfolio):
        rows.append(["Interest on cash", format_percent(portfolio["cash_contribution"]), "", "", ""])
    rows.append(["Total return", format_percent(view.charted_entries[portfolio["name"]]["total_return"]), "", "", ""])
    title = "Contribution by asset" if view.has_one_strategy else f"Contribution by asset, {portfolio['name']}"
    header = ["Symbol", *(column.label for column in _COLUMNS)]
    return Table(title, header, rows, caption, highlighted_row=len(rows) - 1)
