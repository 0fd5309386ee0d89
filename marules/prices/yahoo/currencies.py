"""Repairs Yahoo's daily currency bars, whose close is often a copy of the same day's open."""

from dataclasses import replace

import numpy as np
import pandas as pd

from marules._internal.text import format_count
from marules.prices.frequency import infer_frequency
from marules.prices.history import History

_MAX_BODY_FRACTION = 0.1  # of the range; about one correct bar in eight has so small a body
_MIN_AFFECTED_FRACTION = 0.45
_WINDOW = 41


def repair_currency_closes(history: History) -> History:
    """Replace each close of a daily `=X` history that is really the bar's open by the next bar's open.

    Such a bar's high and low cover the 24 hours after its close, so a signal that read them would see the future. An
    affected last bar has no next open yet, and is dropped.
    """
    values = history.values
    is_currency = history.symbol.upper().endswith("=X") and {"open", "high", "low"} <= values.keys()
    if not is_currency or len(history.dates) < 3 or infer_frequency(history.dates) != "daily":
        return history
    ranges = values["high"] - values["low"]
    has_no_body = np.abs(values["close"] - values["open"]) < _MAX_BODY_FRACTION * ranges
    # A trailing window would miss about the first 15 affected bars of each run, whose ranges would then leak. The later
    # bars decide only whether a close is repaired, and contribute no price to it beyond the next open.
    fractions = pd.Series(has_no_body).rolling(_WINDOW, min_periods=1, center=True).mean().to_numpy()
    next_opens = np.append(values["open"][1:], np.nan)
    is_affected = has_no_body & (fractions >= _MIN_AFFECTED_FRACTION)
    rows = np.flatnonzero(is_affected & (next_opens > 0))
    if not len(rows):
        return history
    close = values["close"].copy()
    close[rows] = np.clip(next_opens[rows], values["low"][rows], values["high"][rows])
    repaired = values | {"close": close}
    if "adjusted" in values:
        repaired["adjusted"] = close * (values["adjusted"] / values["close"])
    note = (
        f"Repaired {format_count(len(rows), 'close')} that Yahoo copied from the same day's open, from"
        f" {history.format_date(rows[0])} to {history.format_date(rows[-1])}: each is now the next bar's open."
    )
    history = replace(history, values=repaired, provenance=replace(history.provenance, is_continuous=True))
    if is_affected[-1]:
        history = replace(history.select_rows(slice(-1)), provenance=replace(history.provenance, next_date=None))
        note += " The last bar has no close yet, and was dropped."
    return history.add_note(note)
