"""Qualifies a passing verdict on a user's signal, which may contain look-ahead that the engine cannot prevent."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray
from marules._internal.serialization import to_jsonable
from marules.errors import MarulesError
from marules.validation.lookahead import StrategyFunction, audit
from marules.validation.significance.moments import compute_span_sharpes, find_ruined_rows
from marules.validation.trials import Trials
from marules.validation.verdict import Verdict


def audit_verdict(
    verdict: Verdict, functions: Iterable[tuple[str, StrategyFunction]], bars: pd.DataFrame, seed: int = 0
) -> Verdict:
    """If `verdict` passes a test, audit the named `functions` on `bars`, and invalidate it unless all of them pass."""
    if not verdict.passes_any_test:
        return verdict
    for name, function in functions:
        try:
            result = audit(function, bars, seed=seed)
        except MarulesError as error:
            return verdict.mark_audit_failed(f"{name} could not be audited: {error}")
        if result.moved:
            return verdict.mark_audit_failed(f"In {name}, {result.moved.describe_change()}.")
        verdict = replace(verdict, audit=result.text)
    return verdict


def add_delayed_result(
    verdict: Verdict, trials: Trials, simulate_delayed: Callable[[int], FloatArray | None]
) -> Verdict:
    """If `verdict` passes a test, add the Sharpe ratio of the passing trial with the user's signal one bar later.

    `simulate_delayed` takes a trial id, and returns those returns on all bars of `trials`, or None if that trial does
    not depend on a signal given as data.
    """
    trial_id = verdict.alpha["trial_id"] if verdict.alpha and not verdict.beats_benchmark else verdict.trial_id
    if not verdict.passes_any_test or trial_id is None or (returns := simulate_delayed(trial_id)) is None:
        return verdict
    start = trials.holdout.start_index if trials.holdout else 0
    sharpe = compute_span_sharpes(returns[None], trials.cash_returns, start, len(returns))[0]
    annualization = np.nan if find_ruined_rows(returns[None])[0] else np.sqrt((len(returns) - start) / verdict.years)
    return replace(verdict, delayed={"name": trials.names[trial_id], "sharpe": to_jsonable(sharpe * annualization)})
