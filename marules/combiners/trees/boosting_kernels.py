"""The loop of gradient boosting around the tree grower. Every array has a value per distinct row of the signals."""

import math
from typing import NamedTuple

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.jit import compile_kernel
from marules.combiners.trees.kernels import NodeArray, NodeIndexArray, Workspace, advance_trees
from marules.combiners.trees.split_kernels import GrowthSettings, PackedArray
from marules.rules.matrix_kernels import EdgeArray

_MAX_LOG_ODDS = 230.0  # this and the next keep boosting finite on rows that it fits perfectly
_MAX_NEWTON_STEP = 100.0
_MIN_CURVATURE = 1e-100
_MAX_ODDS = math.exp(_MAX_LOG_ODDS)


class BoostingState(NamedTuple):
    """The sample and the current fit. The target is 0 or 1 under the logistic loss."""

    packed_targets: PackedArray
    holdout_counts: FloatArray
    holdout_sums: FloatArray
    outputs: FloatArray  # the sum of the trees: log odds, or a return
    odds_against: FloatArray  # exp(−output), updated by multiplication to save an exp per row
    predictions: FloatArray  # a probability, or a return
    packed_residuals: PackedArray  # 1 x rows
    seeds: IndexArray  # one, for the grower; unused, since every rule is a candidate


class BoostingSettings(NamedTuple):
    rate: float
    is_logistic: bool
    early_stopping_rounds: int  # 0 keeps every tree
    loss_offset: float  # the sum of the squared holdout targets, under the squared loss


@compile_kernel(allocates=True, error_model="numpy")
def boost_trees(
    offsets: IndexArray,
    edges: EdgeArray,
    state: BoostingState,
    settings: tuple[GrowthSettings, BoostingSettings],
    trees: NodeArray,
    workspace: Workspace,
) -> int:
    """Fit each of `trees[1:]` to the residuals so far, and return how many give the minimum holdout loss.

    `trees[0]` stays empty, and only evaluates the constant fit.
    """
    growth, boosting = settings
    min_loss = math.inf
    best_count = 0
    for count in range(len(trees)):
        if count > 0:
            advance_trees(
                offsets, edges, state.packed_residuals, growth, state.seeds, trees[count : count + 1], workspace
            )
        loss = _add_tree(state, growth, trees[count], workspace.node_indices[0], boosting.rate, boosting.is_logistic)
        loss += boosting.loss_offset
        if loss < min_loss * (1 - 1e-12) or boosting.early_stopping_rounds == 0:
            min_loss = loss
            best_count = count
        elif count - best_count >= boosting.early_stopping_rounds:
            break
    return best_count


@compile_kernel(inline="always")
def _add_tree(
    state: BoostingState,
    settings: GrowthSettings,
    nodes: NodeArray,
    leaf_indices: NodeIndexArray,
    rate: float,
    is_logistic: bool,
) -> float:
    """Turn the mean residuals in `nodes` into steps shrunk by `rate`, add them to `state`, and return the holdout loss.

    The squared loss omits the sum of the squared targets.
    """
    count_mask = (1 << settings.count_bits) - 1
    scale = 1 / settings.target_unit
    row_count = len(state.outputs)
    factors = np.empty(len(nodes))
    if is_logistic:  # the Newton step of a leaf is Σ residual / Σ p·(1 − p)
        for node in range(len(nodes)):
            factors[node] = _MIN_CURVATURE
        for row in range(row_count):
            probability = state.predictions[row]
            count = state.packed_targets[row] & count_mask
            factors[leaf_indices[row]] += count * probability * (1 - probability)
    for node in range(len(nodes)):
        step = nodes[node].value
        if is_logistic:
            step = _clip_value(step * nodes[node].count / factors[node], -_MAX_NEWTON_STEP, _MAX_NEWTON_STEP)
            factors[node] = math.exp(-rate * step)
        nodes[node].value = rate * step

    loss = 0.0
    for row in range(row_count):
        leaf = leaf_indices[row]
        output = prediction = state.outputs[row] + nodes[leaf].value
        if is_logistic:
            output = _clip_value(output, -_MAX_LOG_ODDS, _MAX_LOG_ODDS)
            odds = state.odds_against[row] = _clip_value(
                state.odds_against[row] * factors[leaf], 1 / _MAX_ODDS, _MAX_ODDS
            )
            prediction = 1 / (1 + odds)
            if state.holdout_counts[row]:
                negative_count = state.holdout_counts[row] - state.holdout_sums[row]
                loss += state.holdout_counts[row] * math.log1p(odds) + negative_count * output
        else:
            loss += output * (state.holdout_counts[row] * output - 2 * state.holdout_sums[row])
        state.outputs[row] = output
        state.predictions[row] = prediction
        fitted_sum = (state.packed_targets[row] & count_mask) * np.int64(prediction * scale)
        state.packed_residuals[0, row] = state.packed_targets[row] - (fitted_sum << settings.count_bits)
    return loss


@compile_kernel(inline="always")
def _clip_value(value: float, minimum: float, maximum: float) -> float:
    if value < minimum:
        return minimum
    return maximum if value > maximum else value
