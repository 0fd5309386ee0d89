"""The types of option values: how each is parsed, shown in help, annotated and written on a command line."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any

from marules._internal.limits import MAX_BARS
from marules._internal.units import parse_fraction
from marules.config import parsers, strategy_specs


def format_number(value: float) -> str:
    """Return the shortest decimal string that parses to `value`."""
    return f"{Decimal(repr(value)).normalize():f}"


def format_percentage(value: float) -> str:
    """Return the fraction `value` as a percentage that parses to the same float."""
    return f"{Decimal(repr(value)).scaleb(2).normalize():f}%"


@dataclass(frozen=True)
class ValueType:
    """The type of an option's value."""

    metavar: str
    annotation: str  # of the Python keyword
    parse: Callable[[str, Any], Any]
    format_float: Callable[[float], str] = format_number
    choices: tuple[str, ...] = ()  # for shell completion
    is_flag: bool = False
    is_repeatable: bool = False  # the flag is given once per item
    is_path: bool = False  # a path in a study file is relative to that file
    may_be_symbol: bool = False  # with `is_path`: a name that is no file there is a symbol


def make_choice_type(*choices: str) -> ValueType:
    literals = ", ".join(f'"{choice}"' for choice in choices)
    parse = partial(parsers.parse_choice, choices=choices)
    return ValueType("|".join(choices), f"Literal[{literals}]", parse, choices=choices)


def make_integer_type(metavar: str, minimum: int, maximum: int) -> ValueType:
    return ValueType(metavar, "int", partial(parsers.parse_integer, minimum=minimum, maximum=maximum))


def make_bar_count_type(word: str, minimum: int) -> ValueType:
    """Return the type of a number of bars, for which `word` may stand."""
    parse = partial(parsers.parse_integer_or_word, word=word, minimum=minimum, maximum=MAX_BARS)
    return ValueType(f"BARS|{word}", f'int | Literal["{word}"]', parse, choices=(word,))


def make_allocation_type(*choices: str) -> ValueType:
    parse = partial(parsers.parse_allocation, choices=choices)
    return ValueType("METHOD|WEIGHTS", "str | FixedWeights", parse, choices=choices, is_path=True, may_be_symbol=True)


def make_number_type(metavar: str, minimum: float, maximum: float) -> ValueType:
    return ValueType(metavar, "float", partial(parsers.parse_number, minimum=minimum, maximum=maximum))


def make_percentage_type(metavar: str, **limits: Any) -> ValueType:
    """Return the type of a fraction such as `0.001`, `0.1%` or `10bp`; `limits` are those of `parse_fraction`."""
    return ValueType(metavar, "float | str", partial(parse_fraction, **limits), format_percentage)


def make_text_type(metavar: str) -> ValueType:
    return ValueType(metavar, "str", parsers.parse_text)


def make_reader_type(metavar: str, annotation: str = "str", *, is_repeatable: bool = False) -> ValueType:
    """Return the type of a field of `LoadOptions`, which validates the value itself."""
    return ValueType(metavar, annotation, parsers.pass_through, is_repeatable=is_repeatable)


FLAG = ValueType("", "bool", parsers.parse_boolean, is_flag=True)
FRACTION = ValueType("FRACTION", "float | str", parse_fraction)
SLIPPAGE = make_percentage_type("FRACTION", unitless_limit=0.05)
COST = ValueType(
    "FRACTION|FILE", "float | Source | Mapping[str, float | str]", parsers.parse_cost, format_percentage, is_path=True
)
YEARLY_RATE = make_percentage_type("RATE", unitless_limit=0.25)
VOLATILITY = make_percentage_type("FRACTION", minimum=0.001, limit=10.0)
FILE = ValueType("FILE", "PathName", parsers.parse_text, is_path=True)
DIRECTORY = ValueType("DIR", "PathName", parsers.parse_text, is_path=True)
SOURCES = ValueType("SOURCE", "Sources", parsers.parse_sources, is_path=True, may_be_symbol=True)
STRATEGY = ValueType("STRATEGY", "Strategy", strategy_specs.parse_strategy)
STRATEGIES = ValueType("A,B", "Strategies", strategy_specs.parse_strategies)
RULES = ValueType("GRID", "Rules", strategy_specs.parse_rules)
START_DATE = ValueType("DATE", "DateLike", parsers.parse_start_date)
HOLDOUT = ValueType("DATE|DURATION", "DateLike", parsers.parse_holdout)
SOURCE = ValueType("SOURCE", "Source", parsers.parse_source, is_path=True, may_be_symbol=True)
BENCHMARK = ValueType(
    "SOURCE|WEIGHTS", "Source | FixedWeights", parsers.parse_benchmark, is_path=True, may_be_symbol=True
)
TARGET_WEIGHTS = ValueType("FILE", "TargetWeights", parsers.parse_target_weights, is_path=True)
HOLDINGS = ValueType("FILE", "Source | Mapping[str, float]", parsers.parse_holdings, is_path=True)
PERIODS = ValueType("FROM..TO,...", "str | Sequence[str]", parsers.parse_periods)
CASH_RATE = ValueType(
    "RATE", "float | Source", parsers.parse_cash_rate, format_percentage, is_path=True, may_be_symbol=True
)
