"""The notes of a portfolio: what it holds, and which assets it could not hold throughout."""

import numpy as np

from marules._internal.text import format_count, format_name_list
from marules.config.study import Study
from marules.engine.portfolio.inputs import PortfolioInputs
from marules.engine.portfolio.result import PortfolioStrategyResult
from marules.engine.time_series import format_timestamps
from marules.portfolio.allocation import Allocator


def list_portfolio_notes(
    study: Study, inputs: PortfolioInputs, allocator: Allocator, focus: PortfolioStrategyResult
) -> list[str]:
    """Return the notes of the portfolio of `inputs`. `focus` is its first-ranked strategy."""
    notes = [_describe_allocation(study, inputs, focus), *inputs.notes, *_describe_listings(inputs, allocator)]
    if cap_share := focus.simulation.plan.leverage_cap_share:
        notes.append(
            f"--leverage {study.policy.leverage:g} capped the gross exposure of {focus.name} at {cap_share:.0%} of the"
            " rebalancings, which lowers its volatility."
        )
    # The other assets have results of their own, which carry their notes.
    for prices in inputs.traded[len(inputs.prices) :]:
        notes += [f"{prices.symbol}: {note}" for note in prices.notes]
    if inputs.weights is not None:
        notes += _describe_missing_opens(allocator)
        if not callable(study.weights):
            notes.append("A table of weights is taken on trust. Pass its function, to have it audited for look-ahead.")
    return notes + (inputs.benchmark.notes if inputs.benchmark else [])


def _describe_allocation(study: Study, inputs: PortfolioInputs, focus: PortfolioStrategyResult) -> str:
    assets = format_count(len(inputs.assets), "asset")
    decision_count = len(focus.simulation.plan.schedule.rows)
    if inputs.weights is not None:
        text = f"The portfolio trades {assets} to {format_count(decision_count, 'row')} of target weights."
    else:
        method = study.portfolio if inputs.fixed_shares is None else "fixed"
        held = f"the top {study.top:,} of {assets}" if study.top else assets
        schedule = f"rebalanced {study.rebalance} ({format_count(decision_count - 1, 'time')})"
        if focus.simulation.plan.schedule.band:
            schedule = "rebalanced daily, to the edge of a no-trade band"
        if decision_count == 1:
            schedule = "never rebalanced"
        text = f"The portfolio holds {held} with {method} weights, {schedule}."
    if inputs.fixed_shares is not None and len({prices.bars.index[0] for prices in inputs.assets}) > 1:
        youngest = max(inputs.assets, key=lambda prices: prices.bars.index[0])
        first_date = format_timestamps(youngest.bars.index[:2])[0]
        text += f" It is scored only once all can be traded, and {youngest.symbol} has no prices before {first_date}."
    if inputs.safe_asset is not None:
        text += f" {inputs.safe_asset.symbol} holds the rest."
    return f"{text} All prices are taken to be in one currency."


def _describe_listings(inputs: PortfolioInputs, allocator: Allocator) -> list[str]:
    panel = allocator.panel
    symbols = panel.symbols
    dates = np.array(format_timestamps(panel.dates[np.minimum(panel.last_rows, len(panel.dates) - 1)]))
    notes = []
    if ended := [f"{symbols[index]} ({dates[index]})" for index in np.flatnonzero(panel.last_rows < len(panel.dates))]:
        notes.append(f"Sold at their last close, because their prices end: {format_name_list(ended)}.")
    if inputs.safe_asset is not None and panel.assets[-1].dates[0] > panel.curve_dates[1]:
        start = format_timestamps(panel.assets[-1].dates[:2])[0]
        notes.append(f"The safe asset {symbols[-1]} has no prices before {start}, so cash takes its place until then.")
    if inputs.weights is not None:
        return notes
    is_live = allocator.is_live[:, : len(inputs.assets)]
    entry_rows = allocator.rows[is_live.argmax(axis=0)]
    entry_dates = format_timestamps(panel.dates[entry_rows])
    if late := [f"{symbols[index]} ({entry_dates[index]})" for index in np.flatnonzero(entry_rows)]:
        notes.append(f"Joined at the first rebalancing after their warm-up: {format_name_list(late)}.")
    if unused := [symbols[index] for index in np.flatnonzero(~is_live.any(axis=0))]:
        notes.append(f"Never held, because no rebalancing follows their warm-up: {format_name_list(unused)}.")
    return notes


def _describe_missing_opens(allocator: Allocator) -> list[str]:
    panel = allocator.panel
    if not panel.execution.fills_at_open:
        return []
    lacks_open = np.isnan(panel.get_arrays(needs_range=False).open[1:]) & panel.is_tradable[1:]
    symbols = [panel.assets[int(index)].symbol for index in np.flatnonzero(lacks_open.any(axis=0))]
    return [f"Some scored bars have no open, and trade at their close: {format_name_list(symbols)}."] if symbols else []
