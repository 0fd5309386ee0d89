"""`--select`: follows whichever combiner has the lowest estimated error, judged on the past alone."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from marules._internal.arrays import IndexArray
from marules._internal.progress import ProgressCallback
from marules.config.study import Study
from marules.engine.asset.preparation import PreparedAsset
from marules.engine.strategies import Strategy
from marules.engine.strategy_result import AssetStrategyResult
from marules.engine.training.error_estimates import compute_walk_forward_error, estimate_window_errors
from marules.engine.training.training_set import TrainingSet
from marules.engine.training.walk_forward import WalkForwardResult
from marules.trading.account import simulate_strategy


def select_combiners(
    training_set: TrainingSet,
    candidates: Sequence[Strategy],
    walk_forward_results: Mapping[str, WalkForwardResult],
    progress: ProgressCallback,
) -> IndexArray:
    """Return the index into `candidates` to follow at each decision. It is revised every `min_rows` decisions."""
    study = training_set.study
    estimator = str(study.select)

    def estimate_candidate_error(candidate: Strategy, row: int) -> float | None:
        if estimator == "walk-forward":
            scores = walk_forward_results[candidate.score_name].scores
            return compute_walk_forward_error(training_set, scores, training_set.get_window_rows(row)).value
        (estimates,) = estimate_window_errors(training_set, [candidate.source], row, **get_estimator_options(estimator))
        return getattr(estimates, estimator)

    decisions = range(training_set.first_decision_row, len(training_set.returns))
    return select_by_error(study, candidates, estimate_candidate_error, decisions, training_set.min_rows, progress)


def select_by_error(
    study: Study,
    candidates: Sequence[Strategy],
    estimate_error: Callable[[Strategy, int], float | None],
    decisions: range,
    interval: int,
    progress: ProgressCallback,
) -> IndexArray:
    """Return for each of `decisions` the candidate with the lowest `estimate_error`, revised at every `interval`."""
    revisions = decisions[::interval]
    selected = []
    for decision in revisions:
        errors = np.array([estimate_error(candidate, decision) for candidate in candidates], float)
        selected.append(np.nan_to_num(errors, nan=np.inf).argmin())
        progress(f"selecting by {study.select}", len(selected), len(revisions))
    return np.repeat(selected, interval)[: len(decisions)]


def get_estimator_options(estimator: str) -> dict[str, bool]:
    """Return the keywords that compute only what the error estimate named `estimator` needs."""
    return {"cv": estimator == "cv", "bootstrap": estimator != "cv"}


def backtest_selection(
    asset: PreparedAsset, candidates: Sequence[AssetStrategyResult], selected: IndexArray
) -> AssetStrategyResult:
    """Backtest the strategy that copies, at each decision, the target of the `selected` one of `candidates`."""
    name = f"select({asset.study.select})"
    cells = selected, np.arange(len(selected))
    targets = np.array([candidate.simulation.requested_targets for candidate in candidates])[cells]
    scores = np.array([candidate.scores for candidate in candidates], np.float64)[cells]
    sides = np.array([candidate.sides for candidate in candidates])[cells]
    drift_limit = asset.get_drift_limit(name)
    simulation = simulate_strategy(asset.market, targets, drift_limit, sides)
    return AssetStrategyResult.from_simulation(name, "selection", simulation, scores, sides)
