"""Refits each combiner on the past alone, and collects its out-of-sample scores."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.progress import ProgressCallback
from marules.combiners.walk_forward import fit_models
from marules.engine.training.training_set import TrainingSet
from marules.resampling import WalkForward


class WalkForwardResult(NamedTuple):
    """A combiner's scores from the first decision on, with the bar index and the rule weights of each refit."""

    scores: FloatArray
    refit_indices: IndexArray
    rule_weights: FloatArray  # refits x rules


def run_walk_forward(
    training_set: TrainingSet, models: Mapping[str, Any], progress: ProgressCallback
) -> dict[str, WalkForwardResult]:
    """Return the walk-forward result of each of `models`, which are unfitted combiners by name."""
    study = training_set.study
    first_row = training_set.first_decision_row
    refit_indices = training_set.warm_up + np.arange(first_row, len(training_set.returns), training_set.refit)
    window = None if study.has_expanding_window else study.window
    splitter = WalkForward(window, training_set.refit, training_set.min_rows, study.horizon, first_row)
    results = fit_models(models, training_set.signals, training_set.returns, splitter, progress)
    return {
        name: WalkForwardResult(scores[first_row:], refit_indices, rule_weights)
        for name, (scores, rule_weights) in results.items()
    }
