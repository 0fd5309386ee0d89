"""Any scikit-learn classifier, regressor or pipeline, as a combiner."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
lazy from sklearn.base import clone, is_classifier

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.limits import check_memory
from marules._internal.parameter_checks import check_choice, check_integer
from marules.combiners.base import MAX_SEED, Combiner, score_predicted_returns
from marules.combiners.wrappers import find_final_combiner, route_rows, seed_random_states
from marules.errors import MarulesError, OptionError
from marules.rules import SignalMatrix
from marules.trading.direction import compute_direction_labels


class Estimator(Combiner):
    """Fits a clone of `model`, kept in `model_`, on the signals as an array of floats.

    A classifier learns the labels, as 0 and 1. A regressor learns the `target`: "returns" or "labels". A pipeline or
    search that ends in a combiner learns and scores as that combiner does. Each `random_state=None` is set to `seed`.
    """

    model_: Any

    light = False

    def __init__(self, model: Any = None, target: str = "returns", seed: int = 0) -> None:
        self.model = model
        self.target = target
        self.seed = seed

    @property
    def is_vote(self) -> bool:
        combiner = find_final_combiner(self.model)
        return combiner is not None and combiner.is_vote

    @property
    def positions(self) -> Callable[..., FloatArray]:
        """The position sizing of the final combiner of `model`. Absent, as an attribute, unless that has one."""
        return find_final_combiner(self.model).positions  # type: ignore[union-attr]

    def _check(self) -> None:
        if isinstance(self.model, type):
            raise OptionError(f"{self.model.__name__} is a class. Pass an instance: {self.model.__name__}().")
        if not all(hasattr(self.model, method) for method in ("get_params", "fit", "predict")):
            raise OptionError(
                f"{type(self.model).__name__} is not a combiner, classifier or regressor. Give a combiner's name, or an"
                " estimator with the methods get_params, fit and predict."
            )
        check_choice("target", self.target, ("labels", "returns"))
        check_integer("seed", self.seed, minimum=0, maximum=MAX_SEED)

    def _count_fits(self) -> int:
        combiner = find_final_combiner(self.model)
        return combiner._count_fits() if combiner else 1

    def _fit(self, signals: SignalMatrix, returns: FloatArray, rows: IndexArray) -> None:
        self.wraps_combiner_ = find_final_combiner(self.model) is not None
        self.is_classifier_ = not self.wraps_combiner_ and _is_classifier(self.model)
        self.return_deviation_ = float(returns.std())
        self.only_label_ = 0.0
        labels = compute_direction_labels(returns)
        if self.is_classifier_ and labels.min() == labels.max():
            self.model_ = None
            self.only_label_ = float(labels[0])
            self.weights_ = np.zeros(signals.rule_count)
            return
        target: np.ndarray = labels.astype(np.float64) if self.target == "labels" else returns
        if self.is_classifier_:
            target = (labels > 0).astype(np.int64)
        features = _convert_to_features(signals)
        with self._translate_errors():
            model = clone(self.model)
            seed_random_states(model, self.seed % 2**32)
            model.fit(features, target, **route_rows(model, rows))
        self.model_ = model
        self.weights_ = self._compute_importance(signals)

    def _compute_importance(self, signals: SignalMatrix) -> FloatArray:
        """Return the model's coefficients or importances, or else each rule's covariance with its scores."""
        combiner = find_final_combiner(self.model_)
        for name in ("weights_",) if combiner else ("coef_", "feature_importances_"):
            weights = np.ravel(getattr(combiner or self.model_, name, []))
            if len(weights) == signals.rule_count and np.isfinite(weights).all():
                return weights.astype(np.float64)
        scores = self._score(signals)
        return signals.dot(scores - scores.mean()) / len(scores)

    def _score(self, signals: SignalMatrix) -> FloatArray:
        if self.only_label_:
            return np.full(len(signals), self.only_label_)
        features = _convert_to_features(signals)
        with self._translate_errors():
            scores = np.asarray(self._predict_scores(features), np.float64).reshape(len(signals))
        if np.isnan(scores).any():
            raise OptionError(f"{type(self.model_).__name__} predicted NaN. Check its parameters.")
        return scores

    def _predict_scores(self, features: FloatArray) -> FloatArray:
        """Return the output of `model_` for `features`, on the scale of a score."""
        model = self.model_
        if self.wraps_combiner_ and hasattr(model, "decision_function"):
            return model.decision_function(features)
        if not self.is_classifier_:
            predictions = np.asarray(model.predict(features), np.float64)
            if self.target == "labels":
                return predictions
            return score_predicted_returns(predictions, self.return_deviation_)
        if hasattr(model, "predict_proba"):
            return 2 * np.asarray(model.predict_proba(features))[:, -1] - 1
        if hasattr(model, "decision_function"):
            return np.tanh(np.asarray(model.decision_function(features)) / 2)
        return np.where(np.asarray(model.predict(features)) > 0, 1.0, -1.0)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Convert any exception of the user's model to an `OptionError` that names the model."""
        try:
            yield
        except MarulesError:
            raise
        except Exception as error:
            reason = " ".join(str(error).split()).rstrip(".") or type(error).__name__
            raise OptionError(f"{type(self.model).__name__} failed: {reason}. Check its parameters.") from error


def _is_classifier(model: Any) -> bool:
    if hasattr(model, "__sklearn_tags__") and is_classifier(model):
        return True
    return hasattr(model, "predict_proba") or hasattr(model, "decision_function")


def _convert_to_features(signals: SignalMatrix) -> FloatArray:
    check_memory(
        17 * len(signals) * signals.rule_count, f"an estimator on {len(signals):,} x {signals.rule_count:,} signals"
    )
    return signals.to_dense().astype(np.float64)
