"""Combines verdicts into one: those of the assets of a run, or those of several runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from marules._internal.arrays import FloatArray
from marules.validation import schema
from marules.validation.schema import SIGNIFICANCE_LEVEL, EvidenceDict
from marules.validation.significance.bootstrap import compute_tail_probability
from marules.validation.verdict import Verdict

_FAILING_OUTCOMES_BY_PRIORITY = (
    schema.OUTCOME_NOT_SIGNIFICANT,
    schema.OUTCOME_BENCHMARK_WON,
    schema.OUTCOME_NO_TRADES,
    schema.OUTCOME_CASH_WON,
    schema.OUTCOME_RUINED,
    schema.OUTCOME_LOOK_AHEAD,
    schema.OUTCOME_TOO_SHORT,
)


class SavedVerdict(NamedTuple):
    """The verdict on one asset of the run `run_name`, with its number of scored bars and any saved `evidence`."""

    run_name: str
    verdict: Verdict
    bar_count: int
    evidence: EvidenceDict | None


def combine_asset_verdicts(verdicts: Mapping[str, Verdict]) -> Verdict:
    """Apply Holm's correction, which holds under any dependence between assets. A short history is not judged.

    A failed audit on one asset fails the run, since all assets share its signal.
    """
    ranked = sorted(verdicts, key=lambda symbol: _get_sort_key(verdicts[symbol]))
    strongest = replace(verdicts[ranked[0]], symbol=ranked[0])
    if len(ranked) == 1:
        return strongest
    judged = [symbol for symbol in ranked if verdicts[symbol].outcome != schema.OUTCOME_TOO_SHORT]
    steps = [min((len(judged) - rank) * verdicts[symbol].p_value, 1.0) for rank, symbol in enumerate(judged)]
    adjusted = dict.fromkeys(verdicts, 1.0) | dict(zip(judged, np.maximum.accumulate(steps).tolist(), strict=True))
    combined = replace(
        _replace_p_value(strongest, adjusted[ranked[0]], verdicts.values()),
        short_assets=len(ranked) - len(judged),
        assets=adjusted,
    )
    alpha_p_values = {symbol: p for symbol in judged if (p := verdicts[symbol].alpha_p_value) is not None}
    if alpha_p_values:
        symbol = min(alpha_p_values, key=lambda symbol: (alpha_p_values[symbol], verdicts[symbol].alpha is None))
        alpha = verdicts[symbol].alpha
        combined = replace(
            combined,
            alpha_p_value=min(len(judged) * alpha_p_values[symbol], 1.0),
            alpha={**alpha, "name": f"{alpha['name']} on {symbol}"} if alpha else None,
            delayed=combined.delayed or verdicts[symbol].delayed,
        )
    for verdict in verdicts.values():
        if verdict.outcome == schema.OUTCOME_LOOK_AHEAD:
            return combined.mark_audit_failed(str(verdict.audit))
    return combined


def combine_run_verdicts(saved_verdicts: Sequence[SavedVerdict]) -> Verdict:
    """Return the strongest of `saved_verdicts`, after testing its statistic against every trial of every run.

    A later run may have been chosen from an earlier one's results, so a correction by the number of runs would not be
    enough. Runs on the same dates and resamples have an exact joint null distribution; across the others, the
    probabilities of exceeding the statistic are added.
    """
    null_distribution = _JointNullDistribution(saved_verdicts)
    verdicts = [_adjust_for_other_runs(saved, null_distribution) for saved in saved_verdicts]
    strongest = min(verdicts, key=_get_sort_key)
    combined = _replace_p_value(strongest, strongest.p_value, verdicts)
    if not strongest.beats_benchmark:  # the text describes this one trial, so it needs that trial's outcome
        combined = replace(combined, outcome=strongest.outcome)

    with_alpha = [verdict for verdict in verdicts if verdict.alpha and verdict.outcome != schema.OUTCOME_TOO_SHORT]
    best_alpha = min(with_alpha, key=lambda verdict: verdict.alpha_p_value or 0.0, default=strongest)
    notes = []
    failed = (saved.run_name for saved in saved_verdicts if saved.verdict.outcome == schema.OUTCOME_LOOK_AHEAD)
    if names := dict.fromkeys(failed):
        notes.append(f"The results of {', '.join(names)} do not count: its signal failed the look-ahead audit.")
    if names := dict.fromkeys(saved.run_name for saved in saved_verdicts if saved.evidence is None):
        notes.append(
            f"No bootstrap distribution was saved with {', '.join(names)}, so each trial there counts as independent,"
            ' which errs toward "could be luck".'
        )
    return replace(
        combined,
        alpha_p_value=best_alpha.alpha_p_value,
        alpha=best_alpha.alpha,
        delayed=strongest.delayed or best_alpha.delayed,
        runs=len({saved.run_name for saved in saved_verdicts}),
        notes=notes,
        critical=None,
        needed_lead=None,
        luck=None,
        best_combiner=None,
    )


class _JointNullDistribution:
    """An upper bound on the distribution of the largest statistic over all trials of several runs."""

    def __init__(self, saved_verdicts: Sequence[SavedVerdict]) -> None:
        self._groups: dict[str | int, list[SavedVerdict]] = {}
        self._maxima: dict[tuple[str | int, str], FloatArray] = {}
        for index, saved in enumerate(saved_verdicts):
            key = (saved.evidence and saved.evidence["resampling_key"]) or index
            self._groups.setdefault(key, []).append(saved)
            for test_name, maxima in (saved.evidence["null_maxima"] if saved.evidence else {}).items():
                self._maxima[key, test_name] = np.maximum(self._maxima.get((key, test_name), 0.0), maxima)

    def compute_p_value(self, test_name: str, statistic: float) -> float:
        total = 0.0
        for key, members in self._groups.items():
            probability = sum(_compute_bonferroni_bound(saved, statistic) for saved in members)
            if (maxima := self._maxima.get((key, test_name))) is not None:
                exceedance_count = np.count_nonzero(maxima >= statistic)
                resampled = (exceedance_count + 1) / (len(maxima) + 1)
                probability = resampled if exceedance_count else min(resampled, probability)
            total += probability
        return float(min(total, 1.0))


def _compute_bonferroni_bound(saved: SavedVerdict, statistic: float) -> float:
    if evidence := saved.evidence:
        return evidence["trials"] * compute_tail_probability(statistic, evidence["bars"] / evidence["block"])
    return saved.verdict.trials * compute_tail_probability(statistic, saved.bar_count / saved.verdict.block)


def _adjust_for_other_runs(saved: SavedVerdict, null_distribution: _JointNullDistribution) -> Verdict:
    verdict = saved.verdict

    def adjust_p_value(test_name: str, p_value: float) -> float:
        statistic = verdict.statistics.get(test_name)
        if statistic is None and test_name == verdict.against:
            statistic = verdict.statistic
        if statistic is None:  # format 1 has only one statistic, and a p-value gives a lower bound on the other
            statistic = -NormalDist().inv_cdf(min(max(p_value, 1e-300), 0.5))
        return max(p_value, null_distribution.compute_p_value(test_name, statistic))

    p_values = {name: adjust_p_value(name, p_value) for name, p_value in verdict.p_values.items()}
    against = max(p_values, key=p_values.__getitem__)
    return replace(
        verdict,
        p_value=p_values[against],
        p_values=p_values,
        against=against,
        statistic=verdict.statistics.get(against, verdict.statistic if against == verdict.against else None),
        alpha_p_value=None if verdict.alpha_p_value is None else adjust_p_value("alpha", verdict.alpha_p_value),
    )


def _get_sort_key(verdict: Verdict) -> tuple[bool, float, int]:
    """Order verdicts from the strongest case to the weakest."""
    priority = (schema.OUTCOME_BEATS_BENCHMARK, *_FAILING_OUTCOMES_BY_PRIORITY).index(verdict.outcome)
    return verdict.outcome == schema.OUTCOME_TOO_SHORT, verdict.p_value, priority


def _replace_p_value(strongest: Verdict, p_value: float, verdicts: Iterable[Verdict]) -> Verdict:
    """Return `strongest` with the adjusted `p_value`, the outcome that follows, and the trials of all `verdicts`."""
    verdicts = list(verdicts)
    outcomes = {verdict.outcome for verdict in verdicts}
    if p_value < SIGNIFICANCE_LEVEL and strongest.beats_benchmark:
        outcome = schema.OUTCOME_BEATS_BENCHMARK
    elif schema.OUTCOME_BEATS_BENCHMARK in outcomes:
        outcome = schema.OUTCOME_NOT_SIGNIFICANT
    else:
        outcome = min(outcomes, key=_FAILING_OUTCOMES_BY_PRIORITY.index)
    return replace(
        strongest,
        p_value=p_value,
        beats_benchmark=outcome == schema.OUTCOME_BEATS_BENCHMARK,
        outcome=outcome,
        trials=sum(verdict.trials for verdict in verdicts),
        ruined_trials=sum(verdict.ruined_trials for verdict in verdicts),
    )
