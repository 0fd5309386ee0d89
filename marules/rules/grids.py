"""Parses rules and grids: `sma(50,200)`, `paper`, `ema(5:50:5,100|200,band=0|1%)`."""

from decimal import Decimal, InvalidOperation
from functools import lru_cache
from itertools import product
from math import factorial, prod
from typing import Any

from marules._internal.expression_parser import parse_call, split_top_level
from marules._internal.limits import MAX_BARS, MAX_RULES
from marules.errors import LimitError, OptionError, check_known_names, make_unknown_name_error
from marules.rules.averages import AVERAGES
from marules.rules.families import FAMILIES, Rule, accepts_average


def _format_trend_grid(fast_lengths: tuple[int, ...], slow_lengths: tuple[int, ...]) -> str:
    """Return the text of the crossovers whose slow length is at least three times the fast one."""
    return "+".join(f"sma({fast},{slow})" for fast, slow in product(fast_lengths, slow_lengths) if slow >= 3 * fast)


_STW_LENGTHS = "1|2|5|10|15|20|25|30|40|50|75|100|125|150|200|250"
GRIDS = frozendict(
    paper="sma(1|2|5|10,50:200:10,band=0:0.01:0.001)",
    stw=f"sma({_STW_LENGTHS},{_STW_LENGTHS},band=0|0.001|0.005|0.01|0.015|0.02|0.03|0.04|0.05)"
    f"+sma({_STW_LENGTHS},{_STW_LENGTHS},delay=2:5)"
    f"+sma({_STW_LENGTHS},{_STW_LENGTHS},hold=5|10|25|50)"
    "+sma(1|2|5,50|150|200,band=0.01,hold=10)",
    trend=_format_trend_grid((2, 5, 10, 20, 50), (20, 30, 50, 75, 100, 150, 200, 250, 300, 400)),
    none="",
)
# Grids whose lengths are scaled to the same spans of time, at 5 days per week and 21 per month.
_SCALED_GRIDS = frozendict(
    weekly={
        "paper": "sma(1|2,10:40:2,band=0:0.01:0.001)",
        "trend": _format_trend_grid((1, 2, 4, 10), (4, 6, 10, 15, 20, 30, 40, 50, 60, 80)),
    },
    monthly={"paper": "sma(1,2:10,band=0:0.01:0.001)", "trend": "sma(1,2|4|5|7|10|12|14|19)+sma(2,7|10|12|14|19)"},
)
_DEFAULT_LENGTHS = frozendict(macd={"fast": "12", "slow": "26", "signal": "9"}, slope={"lag": "1"})


@lru_cache(maxsize=8)
def grid(text: str, frequency: str = "daily") -> tuple[Rule, ...]:
    """Return the distinct rules of `text`, in order. Grids are joined by `+` or commas.

    `frequency` selects the lengths of the named grids that are scaled for weekly or monthly bars.
    """
    named_grids = {**GRIDS, **_SCALED_GRIDS.get(frequency, {})}
    rules: dict[Rule, None] = {}
    for part in split_top_level(text.lower(), ",+;"):
        for term in split_top_level(named_grids.get(part, part), "+"):
            rules |= dict.fromkeys(_expand_term(term))
            _check_rule_count(len(rules), text)
    return tuple(rules)


def is_rule(text: str) -> bool:
    """Return whether `text` starts with the name of a rule family."""
    return text.partition("(")[0].strip().lower() in FAMILIES


def rule(text: str) -> Rule:
    """Return the single rule that `text` names."""
    rules = grid(text)
    if len(rules) != 1:
        raise OptionError(f"{text} is {len(rules):,} rules, and one is needed. To rank a grid, sweep it with --rules.")
    return rules[0]


def _expand_term(term: str) -> list[Rule]:
    """Return a rule for each combination of the parameter values in `term` whose lengths are increasing."""
    name, argument_text = parse_call(term)
    if name not in FAMILIES:
        raise make_unknown_name_error("rule or grid", name, [*GRIDS, *FAMILIES])
    family = FAMILIES[name]
    axes = [_parse_values(key, text, term) for key, text in _parse_arguments(name, argument_text).items()]
    # Only one in k! combinations of k lengths is increasing. The factor 2 is a margin; `grid` checks the exact count.
    _check_rule_count(prod(map(len, axes)) // factorial(family.average_count) // 2, term)
    rules = []
    for *lengths, average, band, delay, hold in product(*axes):
        candidate = Rule(name, tuple(lengths), average, band, delay, hold)
        if candidate.has_increasing_lengths:
            rules.append(candidate)
    if not rules:
        order = " < ".join(family.length_names[: family.average_count])
        raise OptionError(f"{term}: the lengths must increase ({order}). Put the shortest first.")
    return rules


def _parse_arguments(name: str, argument_text: str) -> dict[str, str]:
    """Return the text of every parameter of the family `name`, in the order of the fields of `Rule`."""
    family = FAMILIES[name]
    texts = dict.fromkeys(family.length_names, "") | _DEFAULT_LENGTHS.get(name, {})
    texts |= {"average": family.default_average, "band": "0", "delay": "1", "hold": "1"}
    known_keys = [key for key in texts if key != "average" or accepts_average(name)]
    usage = f"Write {name}({','.join(family.length_names)}), then band=, delay= or hold= if needed."
    arguments: dict[str, str] = {}
    for position, argument in enumerate(split_top_level(argument_text, ",")):
        keyword, separator, text = argument.rpartition("=")
        if not separator and position >= len(family.length_names):
            raise OptionError(f"{name}({argument_text}) has too many lengths. {usage}")
        key = keyword.strip() if separator else family.length_names[position]
        check_known_names(f"parameter of {name}", [key], known_keys)
        if key in arguments:
            raise OptionError(f"{name}({argument_text}) gives {key} twice. {usage}")
        arguments[key] = text.strip()
    texts |= arguments
    if missing_keys := [key for key, text in texts.items() if not text]:
        raise OptionError(f"{name}({argument_text}) lacks {missing_keys[0]}. {usage}")
    return texts


def _parse_values(key: str, text: str, term: str) -> list[Any]:
    """Return the distinct values of the parameter `key`, whose `text` has the form `a|b|from:to:step`."""
    choices = [choice.strip() for choice in text.split("|")]
    if key == "average":
        check_known_names("average", choices, AVERAGES)
        return choices
    values: list[Decimal] = []
    for choice in choices:
        first, step, count = _parse_range(key, choice, term)
        _check_rule_count(len(values) + count, term)
        values += [first + index * step for index in range(count)]
    return list(dict.fromkeys(float(value) if key == "band" else max(int(value), 1) for value in values))


def _parse_range(key: str, text: str, term: str) -> tuple[Decimal, Decimal, int]:
    """Return the first value, the step and the count of a number or an inclusive range `from:to[:step]`."""
    numbers = [_parse_number(key, part.strip(), term) for part in text.split(":")]
    if len(numbers) == 2 and key != "band":
        numbers.append(Decimal(1))
    match numbers:
        case [value]:
            return value, Decimal(1), 1
        case [first, last, step] if step > 0 and last >= first:
            return first, step, int((last - first) / step) + 1
    raise OptionError(f"{term}: cannot parse the range {text!r}. Write from:to:step, as in 5:50:5.")


def _parse_number(key: str, text: str, term: str) -> Decimal:
    """Return the value of `text`: a fraction for the `key` band, and a number of bars for any other."""
    minimum = 0 if key in ("delay", "hold") else 1
    try:
        value = round(Decimal(text.removesuffix("%")), 12) / (100 if text.endswith("%") else 1)
        if key == "band" and 0 <= value < 1:
            return round(value, 10)
        if key != "band" and value == int(value) and minimum <= value <= MAX_BARS:
            return value
    except InvalidOperation, ValueError:
        pass
    expected = "a fraction below 1, such as 0.01 or 1%" if key == "band" else f"an integer from 1 to {MAX_BARS:,}"
    raise OptionError(f"{term}: {key} is {text!r}, and must be {expected}.")


def _check_rule_count(rule_count: int, text: str) -> None:
    if rule_count > MAX_RULES:
        raise LimitError(f"{text} is more than the limit of {MAX_RULES:,} rules. Use wider steps.")
