"""Runs several combiners through a walk-forward, and collects their out-of-sample scores and rule weights."""

from collections import ChainMap, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.parallel import limit_blas_threads, parallel_map
from marules._internal.progress import ProgressCallback
from marules.resampling import ModelGroup, WalkForward, fit_splits
from marules.rules import SignalMatrix


class WalkForwardScores(NamedTuple):
    scores: FloatArray  # one per row; 0 before the first test row
    rule_weights: FloatArray  # refits x rules


def fit_models(
    models: Mapping[str, Any],
    signals: SignalMatrix,
    returns: FloatArray,
    splitter: WalkForward,
    progress: ProgressCallback,
    rows: IndexArray | None = None,
) -> dict[str, WalkForwardScores]:
    """Refit each of `models`, unfitted combiners by name, on the splits of `splitter`. `rows` are its `groups`."""
    refit_count = splitter.get_n_splits(signals, groups=rows)
    fit_counts = dict.fromkeys(models, 0)

    def fit_group(names: list[str]) -> dict[str, WalkForwardScores]:
        def report_progress(fit_count: int) -> None:
            fit_counts.update(dict.fromkeys(names, fit_count))
            progress("refitting", sum(fit_counts.values()), len(models) * refit_count)

        scores = np.zeros((len(names), len(signals)))
        rule_weights = np.empty((len(names), refit_count, signals.rule_count))
        group = ModelGroup([models[name] for name in names])
        splits = splitter.split(signals, groups=rows)
        results = fit_splits(
            group, signals, returns, splits, rows=rows, evaluate=_read_fits, progress=report_progress, is_portable=True
        )
        for refit, result in enumerate(results):
            for index, (test_scores, weights) in enumerate(result.output):
                scores[index][result.test] = test_scores
                rule_weights[index, refit] = weights
        return dict(zip(names, map(WalkForwardScores, scores, rule_weights, strict=True), strict=True))

    return map_model_groups(fit_group, models)


def map_model_groups[Result](
    function: Callable[[list[str]], dict[str, Result]], models: Mapping[str, Any]
) -> dict[str, Result]:
    """Call `function` on groups of the names in `models`, in parallel, and merge its results by name.

    The `light` models form one group: they hold the GIL, and selecting a split's rows costs as much as their fits.
    """
    groups = defaultdict(list)
    for name, model in models.items():
        groups[model.batch_size if model.light else name].append(name)
    with limit_blas_threads():
        results = ChainMap(*parallel_map(function, groups.values()))
    return {name: results[name] for name in models}


def _read_fits(fitted_models: Sequence[Any], signals: SignalMatrix) -> list[tuple[FloatArray, FloatArray]]:
    return [(model.decision_function(signals), model.weights_) for model in fitted_models]
