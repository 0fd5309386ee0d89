"""The validation pipeline: a parsed history becomes validated, adjusted bars."""

from dataclasses import replace

import numpy as np

from marules._internal.arrays import BoolArray, FloatArray
from marules._internal.text import format_count
from marules.errors import OptionError
from marules.prices import adjustments, anomalies, fields
from marules.prices.anomalies import Anomaly
from marules.prices.bars import Prices, build_bars
from marules.prices.frequency import format_dates
from marules.prices.history import History
from marules.prices.options import LoadOptions, OptionLog
from marules.prices.parsing.column_names import get_role
from marules.prices.resample import resample_prices
from marules.prices.spacing import check_constant_interval, describe_longest_gap
from marules.prices.yahoo.currencies import repair_currency_closes

_MAX_NOTES = 50


def validate_and_adjust(history: History, options: LoadOptions, strict: bool) -> Prices:
    """Return `history` validated, adjusted and resampled as `options` say.

    If `strict`, a --split, --drop-date or --trust-date that does not apply to this history raises OptionError.
    """
    log = OptionLog(strict)
    is_new = not history.provenance.is_validated
    has_adjustments = "adjusted" in history.values or "dividend" in history.values
    with np.errstate(all="ignore"):
        history = _drop_dates(history, options.drop_date, log)
        fields.check_positive_closes(history)
        check_constant_interval(history, options.interval)
        if is_new:
            history = repair_currency_closes(history)
        history = _validate_prices(history, options, log)
    notes = list(history.notes)
    if is_new:
        notes += describe_longest_gap(history.dates)
        if not has_adjustments and history.names and not fields.is_continuous_market(history):
            notes.append("There is no adjusted close, so dividends count only if the closes already include them.")
    bars = build_bars(history.dates, history.values)
    prices = Prices(
        history.symbol,
        bars,
        notes,
        history.timezone,
        history.provenance,
        matched_options=frozenset(log.matched),
        option_errors=log.errors,
    )
    return resample_prices(prices, options.interval) if options.interval else prices


def _validate_prices(history: History, options: LoadOptions, log: OptionLog) -> History:
    """Mask unusable fields, adjust the prices, and raise DataError for anomalies that the user has not accepted."""
    history = fields.mask_stale_opens(fields.mask_nonpositive_fields(history))
    is_trusted = _mask_trusted_dates(history, options.trust_date, log)
    inconsistent_rows = fields.find_inconsistent_rows(history.values)
    unchecked_rows = history.provenance.exclude_accepted(history.dates, inconsistent_rows)
    if len(unchecked_rows) and not options.trust_prices:
        fields.check_common_scale(history)
    detected = [*anomalies.find_bad_closes(history, unchecked_rows), *anomalies.find_bad_adjustments(history)]
    history = fields.mask_inconsistent_fields(history, unchecked_rows[~is_trusted[unchecked_rows]])
    history = _adjust_prices(history, options, log)
    move_rows = anomalies.find_large_moves(history.values)
    if len(unchecked_rows := history.provenance.exclude_accepted(history.dates, move_rows)):
        is_adjusted_only = len(history.values) == 1 and get_role(history.names.get("close", "")) == "adjusted"
        detected = _merge_anomalies(detected, list(anomalies.find_bad_moves(history, unchecked_rows, is_adjusted_only)))
    if detected:
        history = _resolve_anomalies(history, detected, is_trusted | options.trust_prices)
    unusual_dates = history.dates.to_numpy()[np.concatenate([inconsistent_rows, move_rows])]
    return replace(history, provenance=history.provenance.mark_validated(unusual_dates))


def _adjust_prices(raw: History, options: LoadOptions, log: OptionLog) -> History:
    """Apply the adjusted close, the split column, --split and the dividend column of `raw`, in that order."""
    history = adjustments.apply_split_column(adjustments.apply_adjusted_close(raw))
    history = adjustments.apply_split_options(history, raw, options.parse_splits(), log)
    return adjustments.apply_dividends(history, raw)


def _find_option_rows(history: History, value: str, option: str, log: OptionLog) -> range:
    """Return the rows that `value` selects. A date within the history that selects none is reported to `log`."""
    rows = history.find_rows(value, option)
    if rows:
        log.matched.add(f"{option} {value}")
    elif 0 < rows.start < len(history.dates):
        error = OptionError(
            f"{option} is {value}, and {history.source_label} has no bar then. The nearest are"
            f" {history.format_date(rows.start - 1)} and {history.format_date(rows.start)}."
        )
        log.report_mismatch(f"{option} {value}", error)
    return rows


def _drop_dates(history: History, dates: tuple[str, ...], log: OptionLog) -> History:
    """Return `history` without the bars that the --drop-date values `dates` select."""
    rows = sorted({row for value in dates for row in _find_option_rows(history, value, "--drop-date", log)})
    if not rows:
        return history
    if len(rows) == len(history.dates):
        raise OptionError(f"--drop-date selects every bar of {history.source_label}. Give single dates.")
    listed = ", ".join(format_dates(history.dates[rows[:10]])) + (", ..." if len(rows) > 10 else "")
    values = history.values.copy()
    for role, combine in (("split", np.multiply), ("dividend", np.add)):
        if role in values:
            values[role] = _move_events_forward(values[role], rows, combine)
    history = replace(history, values=values).select_rows(np.delete(np.arange(len(history.dates)), rows))
    return history.add_note(f"Dropped {format_count(len(rows), 'bar')} as requested: {listed}.")


def _move_events_forward(events: FloatArray, rows: list[int], combine: np.ufunc) -> FloatArray:
    """Return `events` with the split or dividend at each of the sorted `rows` combined into that of the next row."""
    events = events.copy()
    for row in rows:
        if row + 1 < len(events) and events[row] > 0:
            events[row + 1] = combine(events[row], events[row + 1]) if events[row + 1] > 0 else events[row]
    return events


def _mask_trusted_dates(history: History, dates: tuple[str, ...], log: OptionLog) -> BoolArray:
    is_trusted = np.zeros(len(history.dates), bool)
    for value in dates:
        is_trusted[_find_option_rows(history, value, "--trust-date", log)] = True
    return is_trusted


def _merge_anomalies(field_anomalies: list[Anomaly], move_anomalies: list[Anomaly]) -> list[Anomaly]:
    """Return one anomaly per cause: bad bars also explain the move after them. Ties go to the fields."""
    by_row: dict[int, Anomaly] = {}
    explained_rows: set[int] = set()
    for anomaly in sorted(field_anomalies + move_anomalies, key=lambda anomaly: -anomaly.bad_bar_count):
        if anomaly.row not in explained_rows:
            by_row[anomaly.row] = anomaly
            explained_rows.update(range(anomaly.row, anomaly.row + anomaly.bad_bar_count + 1))
    return list(by_row.values())


def _resolve_anomalies(history: History, detected: list[Anomaly], is_trusted: BoolArray) -> History:
    """Raise DataError for the errors in `detected` that are not trusted; otherwise add a note per anomaly."""
    detected = sorted(detected, key=lambda anomaly: anomaly.row)
    if errors := [anomaly for anomaly in detected if anomaly.fix and not is_trusted[anomaly.row]]:
        raise anomalies.make_anomaly_error(history, errors)
    notes = [
        f"Accepted as real{' on request' if anomaly.fix else ''}: on {history.format_date(anomaly.row)}"
        f" {anomaly.description}."
        for anomaly in detected[:_MAX_NOTES]
    ]
    if len(detected) > _MAX_NOTES:
        other_dates = format_dates(history.dates[[anomaly.row for anomaly in detected[_MAX_NOTES:]]])
        notes.append(f"Also accepted the jumps on {', '.join(other_dates)}.")
    return replace(history, notes=[*history.notes, *notes])
