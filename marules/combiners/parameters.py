"""scikit-learn's estimator protocol, without importing scikit-learn until it calls in."""

from typing import Any, Self

lazy from sklearn.base import BaseEstimator
lazy from sklearn.utils import Tags, TargetTags

from marules.combiners.registry.names import get_parameter_defaults
from marules.combiners.registry.serializer import is_default_value, is_estimator


class ParameterMixin:
    """Makes a class clonable and searchable by scikit-learn. Its constructor must store each parameter as given.

    Subclassing `BaseEstimator` would do the same, and add half a second of imports to every command.
    """

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's parameters and, if `deep`, those of nested estimators as `outer__inner`."""
        parameters: dict[str, Any] = {}
        for name in sorted(get_parameter_defaults(self.__class__)):
            value = getattr(self, name)
            if deep and is_estimator(value):
                parameters |= {f"{name}__{key}": item for key, item in value.get_params().items()}
            parameters[name] = value
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set the given `parameters`, nested ones as `outer__inner`."""
        return BaseEstimator.set_params(self, **parameters)

    @classmethod
    def _get_param_names(cls) -> list[str]:
        """Return the parameter names, which `BaseEstimator.set_params` lists in its error."""
        return sorted(get_parameter_defaults(cls))

    def __sklearn_tags__(self) -> Any:
        return Tags(estimator_type=None, target_tags=TargetTags(required=True))

    def __repr__(self) -> str:
        parameters = self.get_params(deep=False).items()
        changed = [f"{name}={value!r}" for name, value in parameters if not is_default_value(self, name, value)]
        return f"{type(self).__name__}({', '.join(changed)})"
