"""Derives the verdict from the trials of one asset."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from marules._internal.arrays import FloatArray
from marules._internal.serialization import to_jsonable
from marules.errors import DataError, OptionError, make_unknown_name_error
from marules.prices import format_dates
from marules.validation import schema
from marules.validation.joint_verdict import combine_asset_verdicts
from marules.validation.schema import SIGNIFICANCE_LEVEL, AlphaDict, BestCombinerDict, HistogramDict, RecentDict
from marules.validation.significance.bootstrap_kernels import Float32Array
from marules.validation.significance.deflation import find_best_index
from marules.validation.trials import TrialMetrics, Trials
from marules.validation.verdict import Verdict

_SHARPE_TOLERANCE = 1e-12
_MIN_REMAINING_LEAD = 0.25  # a lead of which less is left in the last third of the bars has faded


def judge(
    trials: Trials | Mapping[str, Trials | Verdict | Mapping[str, Any]], focus: int | str | None = None
) -> Verdict:
    """Return the verdict on the best of `trials`, or on `focus`: an id from `Trials.add`, or a unique name.

    For many assets, `trials` maps each symbol to its `Trials`, its `Verdict` or that verdict's dict.
    """
    if isinstance(trials, Trials):
        return _judge_asset(trials, focus)
    if not isinstance(trials, Mapping):
        raise DataError(f"trials is a {type(trials).__name__}. Give a Trials, or a mapping from symbols to them.")
    if not trials:
        raise DataError("there are no assets to judge.")
    verdicts = {}
    for symbol, asset in trials.items():
        if isinstance(asset, Trials):
            verdicts[symbol] = _judge_asset(asset, focus)
        else:
            verdicts[symbol] = asset if isinstance(asset, Verdict) else Verdict.from_dict(asset)
    return combine_asset_verdicts(verdicts)


def _judge_asset(trials: Trials, focus: int | str | None) -> Verdict:
    if not len(trials):
        raise DataError("there are no trials to judge. Add at least one.")
    focus_id = None if focus is None else _find_trial_id(trials, focus)
    holdout = trials.holdout
    if holdout is None:
        return _run_tests(trials, focus_id)
    if focus_id not in (None, holdout.focus):
        raise OptionError(f"focus is {focus!r}, and with a holdout it must also be given as Holdout(focus=...).")
    verdict = _run_tests(trials.select_tested_trials(), None if holdout.focus is None else 0)
    is_ruined = trials.metrics.is_ruined
    if is_ruined[holdout.selected_id]:
        verdict = replace(verdict, outcome=schema.OUTCOME_RUINED, total_return=-1.0)
    return replace(
        verdict,
        trials=len(trials),
        winner=trials.names[holdout.selected_id],
        trial_id=holdout.selected_id,
        alpha={**verdict.alpha, "trial_id": holdout.selected_id} if verdict.alpha else None,
        ruined_trials=int(is_ruined.sum()),
        best_combiner=_find_best_combiner(trials, holdout.selection_sharpes),
        holdout=holdout.summarize_selection(trials.names, trials.benchmark_returns),
    )


def _find_trial_id(trials: Trials, focus: int | str) -> int:
    if not isinstance(focus, str):
        if focus not in range(len(trials)):
            raise OptionError(f"focus is {focus}, and the trial ids run from 0 to {len(trials) - 1}.")
        return int(focus)
    if focus not in trials.names:
        raise make_unknown_name_error("strategy", focus, trials.names[:1000])
    if (count := trials.names.count(focus)) > 1:
        raise OptionError(f"focus is {focus!r}, the name of {count} trials. Give the id that Trials.add returned.")
    return trials.names.index(focus)


def _run_tests(trials: Trials, focus_id: int | None) -> Verdict:
    """Return the verdict on the trial `focus_id` or, if that is None, on the best of `trials`."""
    metrics = trials.metrics
    accumulators = trials.get_accumulators()
    adjusted = trials.compute_adjusted_p_values()
    winner_id = _select_winner(metrics.sharpe, adjusted["hold"], adjusted["cash"])
    judged_id = winner_id if focus_id is None else focus_id
    tested_ids = slice(None) if focus_id is None else slice(focus_id, focus_id + 1)
    p_values = {name: float(values[tested_ids].min()) for name, values in adjusted.items()}
    statistics = {name: accumulator.statistics[tested_ids].max() for name, accumulator in accumulators.items()}
    alpha_p_value = p_values.pop("alpha")
    against = max(p_values, key=p_values.__getitem__)
    benchmark_sharpe = trials.benchmark.sharpe[0]
    outcome = _classify_outcome(p_values[against], trials.years, metrics, tested_ids, benchmark_sharpe)

    annualization = trials.annualization_factor if trials.years >= 1 else np.nan
    null_maxima = accumulators[against].compute_null_maxima()
    critical = _find_critical_value(null_maxima) if np.isfinite(null_maxima).all() else np.nan
    lead = metrics.sharpe[judged_id] - (np.nan_to_num(benchmark_sharpe) if against == "hold" else 0)
    own_statistic = accumulators[against].statistics[judged_id]
    lacks_power = p_values[against] >= SIGNIFICANCE_LEVEL and 0 < own_statistic < critical
    needed_lead = critical * lead / own_statistic * annualization if lacks_power else None
    return Verdict(
        p_value=p_values[against],
        beats_benchmark=outcome == schema.OUTCOME_BEATS_BENCHMARK,
        trials=len(trials),
        outcome=outcome,
        winner=None if np.isnan(metrics.sharpe[winner_id]) else trials.names[winner_id],
        focus=None if focus_id is None else trials.names[focus_id],
        years=trials.years,
        sharpe=to_jsonable(metrics.sharpe[judged_id] * annualization),
        benchmark_sharpe=to_jsonable(benchmark_sharpe * annualization),
        p_values=p_values,
        against=against,
        statistic=to_jsonable(statistics[against]),
        critical=to_jsonable(critical),
        needed_lead=to_jsonable(needed_lead),
        luck=_compute_histogram(null_maxima) if np.isfinite(critical) else None,
        resamples=trials.bootstrap.resample_count,
        block=trials.bootstrap.block_length,
        alpha_p_value=alpha_p_value,
        alpha=_summarize_alpha(trials, focus_id),
        recent=_summarize_recent(trials, metrics, judged_id, annualization),
        benchmark_name=trials.benchmark_name,
        trial_id=judged_id,
        total_return=to_jsonable(metrics.total_return[judged_id]),
        statistics=to_jsonable(statistics),
        ruined_trials=int(metrics.is_ruined.sum()),
        best_combiner=_find_best_combiner(trials, metrics.sharpe, annualization),
    )


def _find_critical_value(null_maxima: Float32Array) -> float:
    """Return the value of `null_maxima` that a statistic must exceed for its single-step p-value to pass."""
    attainable_p_values = np.arange(1, len(null_maxima) + 1) / (len(null_maxima) + 1)
    rank = max(int(np.count_nonzero(attainable_p_values < SIGNIFICANCE_LEVEL)), 1)
    return float(np.sort(null_maxima)[-rank])


def _select_winner(sharpes: FloatArray, hold_p_values: FloatArray, cash_p_values: FloatArray) -> int:
    """Return the id of the highest Sharpe ratio; if both tests pass, among the trials that carry the evidence."""
    if max(hold_p_values.min(), cash_p_values.min()) >= SIGNIFICANCE_LEVEL:
        return find_best_index(sharpes)
    p_values = np.maximum(hold_p_values, cash_p_values)
    has_evidence = (p_values < SIGNIFICANCE_LEVEL) | (p_values == p_values.min())
    return find_best_index(np.where(has_evidence, sharpes, np.nan))


def _classify_outcome(
    p_value: float, years: float, metrics: TrialMetrics, tested_ids: slice, benchmark_sharpe: float
) -> str:
    tested_sharpes = metrics.sharpe[tested_ids]
    has_no_sharpe = np.isnan(tested_sharpes).all()
    if has_no_sharpe and metrics.is_ruined[tested_ids].any():
        return schema.OUTCOME_RUINED
    if years < 1:
        return schema.OUTCOME_TOO_SHORT
    if p_value < SIGNIFICANCE_LEVEL:
        return schema.OUTCOME_BEATS_BENCHMARK
    is_benchmark_riskless = np.isnan(benchmark_sharpe) and not has_no_sharpe
    if (benchmark_sharpe < 0 or is_benchmark_riskless) and not (metrics.sharpe > 0).any():
        return schema.OUTCOME_CASH_WON
    if has_no_sharpe:
        return schema.OUTCOME_NO_TRADES
    if np.nanmax(tested_sharpes) <= np.nan_to_num(benchmark_sharpe) + _SHARPE_TOLERANCE:
        return schema.OUTCOME_BENCHMARK_WON
    return schema.OUTCOME_NOT_SIGNIFICANT


def _summarize_alpha(trials: Trials, focus_id: int | None) -> AlphaDict | None:
    """Return the alpha of `focus_id` or else the most significant one; None if that trial cannot be tested."""
    statistics = trials.get_accumulators()["alpha"].statistics
    trial_id = int(statistics.argmax()) if focus_id is None else focus_id
    if statistics[trial_id] == -np.inf:
        return None
    yearly_alpha = trials.alphas[trial_id] * trials.annualization_factor**2 if trials.years >= 1 else None
    return {"name": trials.names[trial_id], "trial_id": trial_id, "alpha": to_jsonable(yearly_alpha)}


def _summarize_recent(trials: Trials, metrics: TrialMetrics, trial_id: int, annualization: float) -> RecentDict:
    """Compare the lead of `trial_id` on the last third of the bars with its lead on all. Cash has a ratio of 0 here."""
    sharpe = metrics.recent_sharpe[trial_id] * annualization
    benchmark_sharpe = trials.compute_recent_sharpes(trials.benchmark_returns[None])[0] * annualization
    lead = (metrics.sharpe[trial_id] - np.nan_to_num(trials.benchmark.sharpe[0])) * annualization
    recent_lead = np.nan_to_num(sharpe) - np.nan_to_num(benchmark_sharpe)
    return {
        "start": None if trials.dates is None else format_dates(trials.dates[[trials.recent_start_index, -1]])[0],
        "sharpe": to_jsonable(sharpe),
        "benchmark_sharpe": to_jsonable(benchmark_sharpe),
        "faded": bool(lead > _SHARPE_TOLERANCE and recent_lead < _MIN_REMAINING_LEAD * lead),
    }


def _find_best_combiner(trials: Trials, sharpes: FloatArray, annualization: float = 1.0) -> BestCombinerDict | None:
    combiner_sharpes = sharpes[trials.combiner_ids]
    if np.isnan(combiner_sharpes).all():
        return None
    trial_id = trials.combiner_ids[find_best_index(combiner_sharpes)]
    return {"name": trials.names[trial_id], "sharpe": to_jsonable(sharpes[trial_id] * annualization)}


def _compute_histogram(null_maxima: Float32Array) -> HistogramDict:
    counts, edges = np.histogram(null_maxima.astype(np.float64), bins=30)
    return {"edges": edges.round(4).tolist(), "counts": counts.tolist()}
