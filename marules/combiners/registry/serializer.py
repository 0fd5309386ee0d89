"""The one serializer of estimators and their parameters: as a short name or a full description."""

import hashlib
import inspect
import re
from functools import partial
from typing import Any

from marules.combiners.registry.names import find_built_in_name, get_parameter_defaults
from marules.combiners.registry.spec_parser import Call

_MAX_NAME_LENGTH = 72
ADDRESS_PATTERN = re.compile(r" at 0x\w+")


def format_name(spec: Any) -> str:
    """Return the display name of a parsed `spec` as it was typed, or of an object with its non-default parameters.

    A long name is truncated, and ends in a digest of the full name so that it stays distinct.
    """
    name = _Serializer().serialize_value(spec)
    if len(name) <= _MAX_NAME_LENGTH:
        return name
    return f"{name[: _MAX_NAME_LENGTH - 9]}...{hash_text(name)[:6]}"


def describe_object(value: Any) -> str:
    """Return `value` as text: an estimator with all of its parameters, a function by its name."""
    return _Serializer(include_defaults=True).serialize_value(value)


def is_default_value(estimator: Any, parameter: str, value: Any) -> bool:
    """Return whether `value` is the default of `parameter` in the constructor of `estimator`."""
    default = get_parameter_defaults(estimator.__class__).get(parameter)
    if value is default:
        return True
    serialize_value = _Serializer().serialize_value
    return isinstance(default, int | float | str | tuple) and serialize_value(value) == serialize_value(default)


def is_estimator(value: Any) -> bool:
    """Return whether `value` is an object, not a class, with scikit-learn's `get_params`."""
    return hasattr(value, "get_params") and not isinstance(value, type)


def hash_text(text: str) -> str:
    """Return the SHA-256 digest of `text`."""
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


class _Serializer:
    """Writes values in the syntax of a spec."""

    def __init__(self, include_defaults: bool = False) -> None:
        self.include_defaults = include_defaults

    def serialize_value(self, value: Any, normalize: bool = False) -> str:
        """Return `value` as text. `normalize` lowercases words, as the parameters of a built-in combiner are."""
        if is_estimator(value):
            value = self._convert_to_call(value)
        if isinstance(value, Call):
            return self._serialize_call(value)
        if isinstance(value, partial):
            return self._serialize_call(Call(":partial", [value.func, *value.args], value.keywords))
        if isinstance(value, type) or inspect.isroutine(value):  # true of any descriptor, which may have no name
            return str(getattr(value, "__name__", type(value).__name__))
        if hasattr(value, "tolist"):
            value = value.tolist()
        if isinstance(value, list | tuple):
            return f"[{','.join(self.serialize_value(item, normalize) for item in value)}]"
        if isinstance(value, dict):
            pairs = (f"{self.serialize_value(key)}:{self.serialize_value(item)}" for key, item in value.items())
            return "{" + ",".join(pairs) + "}"
        if isinstance(value, str):
            return (find_built_in_name(value) or value.lower()) if normalize else value
        if value is None or isinstance(value, bool):
            return str(value).lower()
        return ADDRESS_PATTERN.sub("", repr(value))

    def _serialize_call(self, call: Call) -> str:
        is_built_in = ":" not in call.name
        title = self.serialize_value(call.name.rpartition(":")[2], is_built_in)
        parts = [self.serialize_value(item, is_built_in) for item in call.arguments]
        for key, item in call.keywords.items():
            parts.append(f"{key.lower() if is_built_in else key}={self.serialize_value(item, is_built_in)}")
        return f"{title}({','.join(parts)})" if parts else title

    def _convert_to_call(self, estimator: Any) -> Call:
        class_name = type(estimator).__name__
        parameters = estimator.get_params(deep=False)
        keywords = {
            key: parameters[key]
            for key in (*get_parameter_defaults(estimator.__class__), *parameters)
            if key in parameters and (self.include_defaults or not is_default_value(estimator, key, parameters[key]))
        }
        if isinstance(steps := keywords.get("steps"), list):  # a pipeline is named by its steps
            del keywords["steps"]
            return Call(f":{class_name}", [step for _, step in steps], keywords)
        is_built_in = type(estimator).__module__.startswith("marules.combiners.")
        return Call(class_name if is_built_in else f":{class_name}", [], keywords)
