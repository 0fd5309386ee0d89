"""`Study`: the one object that command-line options, study files and Python keywords all build."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any

from marules._internal.limits import MAX_BARS
from marules.config.groups import RuntimeOptions
from marules.config.options import get_study_options
from marules.errors import OptionError, check_known_names
from marules.prices import LoadOptions, parse_date
from marules.trading.execution import ExecutionConfig
from marules.trading.policy import PositionPolicy

EXPANDING_WINDOW = MAX_BARS  # `Study.window` for `--window all`

_DEFAULTS = {name: option.default for name, option in get_study_options().items()}


@dataclass(frozen=True, eq=False)
class Study:
    """What to run. Each field, and each field of its four groups, is the option of the same name."""

    sources: tuple[Any, ...] = _DEFAULTS["sources"]
    strategy: Any = None
    combiners: tuple[Any, ...] | None = None
    rules: Any = _DEFAULTS["rules"]
    start: str | None = None
    periods: tuple[str, ...] = ()
    cash_rate: Any = _DEFAULTS["cash_rate"]
    window: int = _DEFAULTS["window"]
    refit: int | None = _DEFAULTS["refit"]  # None is yearly
    horizon: int = _DEFAULTS["horizon"]
    select: str | None = None
    portfolio: str | frozendict[str, float] | None = None  # an allocation method, or fixed weights by name
    rebalance: str = _DEFAULTS["rebalance"]
    seed: int = _DEFAULTS["seed"]
    title: str | None = None
    training: str = _DEFAULTS["training"]
    benchmark: Any = None  # a source, or a frozendict of fixed weights by name
    holdout: str | None = None
    weights: Any = None  # a path, a table, or a function of all the prices
    top: int | None = None
    safe_asset: Any = None
    portfolio_volatility: float | None = None
    cost_table: Any = None  # the option `cost` where it is a path or a table; `execution.cost` is then 0
    data: LoadOptions = LoadOptions()
    execution: ExecutionConfig = ExecutionConfig()
    policy: PositionPolicy = PositionPolicy()
    runtime: RuntimeOptions = RuntimeOptions()

    def __post_init__(self) -> None:
        if not self.sources:
            raise OptionError("there is no source of prices. Name a file, a Yahoo symbol or sample:nasdaq.")
        end = self.data.end
        if self.start and end and _is_later_day(self.start, end):
            raise OptionError(f"--start {self.start} is after --end {end}. Swap them.")
        if self.execution.total_cost_rate * max(self.policy.leverage, 1) >= 1:
            raise OptionError("a trade would cost the whole account. Lower --cost, --slippage or --leverage.")

    @property
    def is_portfolio(self) -> bool:
        return self.portfolio is not None or self.weights is not None

    @property
    def has_expanding_window(self) -> bool:
        return self.window == EXPANDING_WINDOW

    def get_refit_bars(self, bars_per_year: float) -> int:
        """Return the number of bars between refits, for a series with `bars_per_year`."""
        return self.refit or max(round(bars_per_year), 1)

    def get_result_options(self) -> dict[str, Any]:
        """Return by name the value of every option that affects the result, as `assemble_study` takes it."""
        values = {
            name: getattr(getattr(self, group) if group else self, name) for name, group in _list_result_options()
        }
        if self.has_expanding_window:
            values["window"] = "all"
        if self.refit is None:
            values["refit"] = "yearly"
        if self.cost_table is not None:
            values["cost"] = self.cost_table
        return values


_GROUP_TYPES: frozendict[str, type] = frozendict(
    data=LoadOptions, execution=ExecutionConfig, policy=PositionPolicy, runtime=RuntimeOptions
)


def assemble_study(values: Mapping[str, Any]) -> Study:
    """Return the study that has the parsed `values`, leaving out those that are no field of a study."""
    values = dict(values)
    if values.get("window") == "all":
        values["window"] = EXPANDING_WINDOW
    if values.get("refit") == "yearly":
        values["refit"] = None
    cost_table = None
    if not isinstance(values.get("cost", 0.0), float):
        cost_table = values["cost"]
        values["cost"] = 0.0
    grouped = _group_values(values)
    study_values = grouped.pop("", {})
    groups = {group: _GROUP_TYPES[group](**group_values) for group, group_values in grouped.items()}
    return Study(**study_values, **groups, cost_table=cost_table)


def override_policy(policy: PositionPolicy, changes: Mapping[str, Any]) -> PositionPolicy:
    """Return `policy` with the unparsed `changes` of one strategy, as in `committee[filter=5]`."""
    return replace(policy, **parse_policy_changes(changes))


def parse_policy_changes(changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parsed value of each of the policy options `changes`, and of any that they imply."""
    check_known_names("option of a single strategy", changes, [field.name for field in fields(PositionPolicy)])
    options = get_study_options()
    values = {name: options[name].value_type.parse(name, value) for name, value in changes.items()}
    if "target_volatility" in values:
        values.setdefault("sizing", "volatility")
    return values


def _is_later_day(start: str, end: str) -> bool:
    """Whether `start` is after `end`. Times of day are left to be compared on the clock of each asset."""
    has_time = ":" in start or ":" in end
    return not has_time and parse_date(start, "--start") > parse_date(end, "--end", last=True)


def _group_values(values: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    group_names = _map_options_to_groups()
    grouped: dict[str, dict[str, Any]] = {}
    for name, value in values.items():
        if name in group_names:
            grouped.setdefault(group_names[name], {})[name] = value
    return grouped


@cache
def _map_options_to_groups() -> dict[str, str]:
    """Return the name of the group that holds each option; it is empty for a field of `Study` itself."""
    owners = {"": Study, **_GROUP_TYPES}
    return {field.name: group for group, owner in owners.items() for field in fields(owner) if field.name in _DEFAULTS}


@cache
def _list_result_options() -> list[tuple[str, str]]:
    """Return the name and the group of each option that affects the result."""
    options = get_study_options()
    return [(name, group) for name, group in _map_options_to_groups().items() if options[name].affects_result]
