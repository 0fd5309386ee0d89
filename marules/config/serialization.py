"""The options of a run as JSON, and as the command line that repeats the run."""

import shlex
from collections.abc import Mapping
from typing import Any

from marules.config.command import Command
from marules.config.option import Option
from marules.config.options import get_options
from marules.config.parsers import is_data
from marules.config.resolution import derive_implied_values
from marules.config.strategy_specs import LabeledStrategy
from marules.config.value_types import format_percentage
lazy from marules.combiners import describe_object

PYTHON_OBJECT_PREFIX = "python:"

_LABEL_DELIMITERS = frozenset("=()[],")
_WEIGHT_DELIMITERS = frozenset(",;%")


def serialize_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return `options` as strict JSON, in which a Python object is described and not stored."""
    return {name: _serialize_value(value) for name, value in options.items()}


def format_repeat_command(command: Command, options: Mapping[str, Any]) -> str | None:
    """Return the command line that runs `command` with `options`, or None if a value has no form as text."""
    if not all(map(_has_text_form, options.values())):
        return None
    known_options = get_options(command)
    values = {name: value for name, value in options.items() if name in known_options and name != "sources"}
    changed = {name: value for name, value in values.items() if value != known_options[name].default}
    implied = derive_implied_values(command, changed)
    # A value that equals the table's default must be stated where another option implies a different one.
    restated = {name: values[name] for name in implied if values.get(name) not in (None, implied[name])}
    implied = derive_implied_values(command, changed | restated)
    arguments = ["marules", str(command), *map(_escape_source, options["sources"])]
    for name, value in values.items():
        if value != implied.get(name, known_options[name].default):
            arguments += _format_arguments(known_options[name], _serialize_value(value))
    return shlex.join(arguments)


def _escape_source(source: str) -> str:
    """Keep a path that starts with a hyphen from being read as an option."""
    return f"./{source}" if source.startswith("-") else source


def _format_arguments(option: Option, value: Any) -> list[str]:
    if option.value_type.is_flag:
        return [option.flag]
    if option.value_type.is_repeatable:
        return [argument for item in value for argument in (option.flag, item)]
    return [option.flag, option.format_value(value)]


def _serialize_value(value: Any) -> Any:
    if _is_scalar(value):
        return value
    if isinstance(value, list | tuple):
        return [_serialize_value(item) for item in value]
    if isinstance(value, LabeledStrategy):
        return f"{value.label}={_serialize_value(value.spec)}"
    if isinstance(value, frozendict):
        return ",".join(f"{name}={format_percentage(weight)}" for name, weight in value.items())
    return PYTHON_OBJECT_PREFIX + (type(value).__name__ if is_data(value) else describe_object(value))


def _has_text_form(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_has_text_form, value))
    if isinstance(value, LabeledStrategy):
        return isinstance(value.spec, str) and _LABEL_DELIMITERS.isdisjoint(value.label)
    if isinstance(value, frozendict):
        return _WEIGHT_DELIMITERS.isdisjoint("".join(value))
    return _is_scalar(value)


def _is_scalar(value: Any) -> bool:
    return value is None or isinstance(value, str | int | float)
