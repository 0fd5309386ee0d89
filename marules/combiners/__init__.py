"""Combiners merge the rules' ±1 signals into one score. They follow scikit-learn's conventions.

Every import is lazy, so that a command loads only the combiners that it runs.
"""

lazy from marules.combiners.adaboost import AdaBoost, AdaBoostSequential
lazy from marules.combiners.base import Combiner
lazy from marules.combiners.bayes import Bayes
lazy from marules.combiners.best_rule import BestRule
lazy from marules.combiners.committee import Committee
lazy from marules.combiners.cost_aware import CostAware
lazy from marules.combiners.estimator import Estimator
lazy from marules.combiners.gaussian_process import GP
lazy from marules.combiners.least_squares import LeastSquares
lazy from marules.combiners.registry.factory import build
lazy from marules.combiners.registry.fingerprint import fingerprint_object
lazy from marules.combiners.registry.names import COMBINERS
lazy from marules.combiners.registry.serializer import describe_object
lazy from marules.combiners.registry.spec_parser import find_imported_modules
lazy from marules.combiners.stacking import Stacking
lazy from marules.combiners.trees.bagging import Bagging, Forest
lazy from marules.combiners.trees.gradient_boosting import GradientBoosting
lazy from marules.combiners.trees.tree import Tree

__all__ = [
    "COMBINERS",
    "GP",
    "AdaBoost",
    "AdaBoostSequential",
    "Bagging",
    "Bayes",
    "BestRule",
    "Combiner",
    "Committee",
    "CostAware",
    "Estimator",
    "Forest",
    "GradientBoosting",
    "LeastSquares",
    "Stacking",
    "Tree",
    "build",
    "describe_object",
    "find_imported_modules",
    "fingerprint_object",
]
