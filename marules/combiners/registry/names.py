"""The names of the built-in combiners, and the parameters of estimator classes."""

import inspect
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

# Maps each name to its class in `marules.combiners`, in the order of the default comparison.
COMBINERS = frozendict(
    {
        "committee": "Committee",
        "bayes": "Bayes",
        "adaboost": "AdaBoost",
        "adaboost-sequential": "AdaBoostSequential",
        "best-rule": "BestRule",
        "least-squares": "LeastSquares",
        "tree": "Tree",
        "bagging": "Bagging",
        "forest": "Forest",
        "gradient-boosting": "GradientBoosting",
        "stacking": "Stacking",
        "gp": "GP",
        "cost-aware": "CostAware",
    }
)
BUILT_IN_CLASS_NAMES = frozendict({**COMBINERS, "estimator": "Estimator"})


def find_built_in_name(word: str) -> str | None:
    """Return the built-in name that equals `word`, ignoring letter case, hyphens and underscores."""
    normalized = re.sub("[-_]", "", word.lower())
    return next((name for name in BUILT_IN_CLASS_NAMES if name.replace("-", "") == normalized), None)


def get_parameter_defaults(estimator_class: Any) -> Mapping[str, Any]:
    """Return the default of each named constructor parameter of `estimator_class`, in declaration order."""
    return _read_parameter_defaults(estimator_class)


@lru_cache(maxsize=256)
def _read_parameter_defaults(estimator_class: Any) -> Mapping[str, Any]:
    parameters = inspect.signature(estimator_class).parameters.values()
    return frozendict(
        (parameter.name, parameter.default)
        for parameter in parameters
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    )
