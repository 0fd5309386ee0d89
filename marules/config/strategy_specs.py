"""Parses the options that name strategies and rules, and classifies strategies without building them."""

import re
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from os import PathLike, fspath
from typing import Any

from marules._internal.expression_parser import split_top_level
from marules._internal.text import strip_control_characters
from marules.config.parsers import copy_data, to_list
from marules.errors import OptionError
lazy from marules.combiners import COMBINERS
lazy from marules.combiners.wrappers import find_final_combiner
lazy from marules.rules import is_rule

DEFAULT_STRATEGY = "cost-aware"
TREND_STRATEGY = "gp-trend"

_ALWAYS_LONG_NAMES = ("always-long", "hold")
_OWN_SIZING_PATTERN = re.compile(r"cost[-_]*aware|:", re.IGNORECASE)  # `module:Class` is not imported to find out
_LABEL_PATTERN = re.compile(r"([^=()\[\]]+)=(.+)", re.DOTALL)
_POLICY_SUFFIX_PATTERN = re.compile(r"(.*?)\s*\[([^\[\]()]*)\]", re.DOTALL)
_TABLE_FILE_PATTERN = re.compile(r"\.(csv|tsv|txt|xlsx?|parquet|feather|json)$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class LabeledStrategy:
    """A strategy `spec` with the display name `label`."""

    label: str
    spec: Any


def parse_strategy(name: str, value: Any) -> Any:
    """Return one strategy: a string, an estimator or a custom signal, or a `LabeledStrategy` of one.

    A display name is written `LABEL=STRATEGY`, or as a mapping from the label to the strategy.
    """
    if isinstance(value, str | PathLike) and _TABLE_FILE_PATTERN.search(fspath(value)):
        raise OptionError(
            f"{name} is {fspath(value)}, which is a table and not a strategy. Give target weights to --weights, and"
            " returns to `marules evaluate`."
        )
    if isinstance(value, Mapping) and len(value) == 1:
        ((label, spec),) = value.items()
        return _attach_label(name, label, spec)
    if isinstance(value, str) and (match := _LABEL_PATTERN.fullmatch(value)):
        return _attach_label(name, match[1], match[2])
    return _parse_spec(name, value)


def parse_strategies(name: str, value: Any) -> tuple[Any, ...]:
    """Return the strategies of a list, a mapping by display name, or a comma-separated string.

    `none` stands for no strategy, and `all` for every built-in combiner.
    """
    strategies: list[Any] = []
    for item in to_list(value):
        if isinstance(item, str):
            for part in split_top_level(item):
                if part.lower() == "all":
                    strategies += COMBINERS
                elif part.lower() != "none":
                    strategies.append(parse_strategy(name, part))
        elif isinstance(item, Mapping):
            strategies += [_attach_label(name, label, spec) for label, spec in item.items()]
        else:
            strategies.append(parse_strategy(name, item))
    return tuple(strategies)


def parse_rules(name: str, value: Any) -> Any:
    """Return one grid or custom signal, or a list of them. A list of strings is joined into one grid."""
    parts = [_parse_spec(name, part) for part in to_list(value)]
    if all(isinstance(part, str) for part in parts):
        return "+".join(parts) or "none"
    return parts if isinstance(value, list | tuple) else parts[0]


def remove_label(strategy: Any) -> Any:
    return strategy.spec if isinstance(strategy, LabeledStrategy) else strategy


def split_policy_suffix(text: str) -> tuple[str, dict[str, str] | None]:
    """Split `committee[filter=5]` into `committee` and its unparsed options by name, or None if it has no brackets."""
    match = _POLICY_SUFFIX_PATTERN.fullmatch(text)
    if match is None:
        return text, None
    changes = {}
    for assignment in split_top_level(match[2].lower()):
        key, _, value = assignment.partition("=")
        changes[key.strip().replace("-", "_")] = value.strip()
    return match[1], changes


def is_plain_rule(spec: Any) -> bool:
    """Whether `spec` names a built-in rule or `always-long`, whose score is always +1 or -1."""
    return is_always_long(spec) or (isinstance(spec, str) and is_rule(spec))


def is_always_long(spec: Any) -> bool:
    return isinstance(spec, str) and _get_base_name(spec) in _ALWAYS_LONG_NAMES


def may_size_itself(spec: Any) -> bool:
    """Whether the default sizing of `spec` may be other than `sign`, as for `cost-aware` and custom signals."""
    if isinstance(spec, str):
        return not is_plain_rule(spec) and _OWN_SIZING_PATTERN.search(spec) is not None
    return not is_combiner(spec) or hasattr(spec, "positions") or hasattr(find_final_combiner(spec), "positions")


def is_trend_forecast(spec: Any) -> bool:
    return isinstance(spec, str) and _get_base_name(spec) == TREND_STRATEGY


def is_combiner(spec: Any) -> bool:
    """Whether `spec` is a model that is fitted to the signals of the rules."""
    if isinstance(spec, str):
        return not is_plain_rule(spec) and not is_trend_forecast(spec)
    return hasattr(spec, "fit")


def _get_base_name(text: str) -> str:
    """Return `text` without a policy in square brackets."""
    return text.partition("[")[0].strip().lower()


def _attach_label(name: str, label: Any, spec: Any) -> LabeledStrategy:
    text = strip_control_characters(str(label)).strip()
    if not text:
        raise OptionError(f"{name} has an empty display name. Write it as in 'Golden cross=sma(50,200)'.")
    return LabeledStrategy(text, _parse_spec(name, spec))


def _parse_spec(name: str, value: Any) -> Any:
    """Return `value`, copied so that the caller's later changes to it do not reach a lazily computed result."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, int | float | Mapping | list | tuple):
        raise OptionError(f"{name} is {value!r}. Name a rule or a combiner, such as 'sma(50,200)' or 'committee'.")
    return deepcopy(value) if hasattr(value, "get_params") else copy_data(value)
