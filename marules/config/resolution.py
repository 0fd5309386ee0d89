"""Turns the options of a call, and of the study file that it names, into parsed values."""

from collections.abc import Mapping
from typing import Any

from marules.config.command import Command
from marules.config.option import Interface, Option
from marules.config.options import OPTIONS, get_options
from marules.config.parsers import to_list
from marules.config.requirements import Invocation
from marules.config.strategy_specs import remove_label, split_policy_suffix
from marules.config.study_file import extract_study_path, read_study_file
from marules.errors import OptionError, make_unknown_name_error
lazy from marules.combiners import find_imported_modules
lazy from marules.config.study import parse_policy_changes


def resolve_options(command: Command, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parsed value of each option that was given to `command`, or that another option implies.

    A value of None leaves an option unset. An option that can have no effect is refused. `options` override the keys
    of a study file, and the keys that have no effect on this invocation are left out.
    """
    known_options = get_options(command)
    unparsed = {name: value for name, value in options.items() if value is not None}
    for name in unparsed:
        if name not in known_options:
            raise make_unaccepted_option_error(command, name)
    path, is_strategy = extract_study_path(unparsed) if command.runs_study else (None, False)
    unset_names = {name for name, value in unparsed.items() if _requests_default(command, known_options[name], value)}
    explicit = {
        name: known_options[name].parse_value(value) for name, value in unparsed.items() if name not in unset_names
    }
    if path:
        all_file_values = read_study_file(path, is_strategy)
        file_values = {name: value for name, value in all_file_values.items() if name not in unset_names}
        file_values = _select_file_values(command, file_values, explicit)
        if not explicit.get("trust_study"):
            _check_untrusted_values(path, file_values)
    elif explicit.get("trust_study"):
        raise OptionError("--trust-study has no effect here. It applies only to a study file. Remove it.")
    else:
        file_values = {}
    values = _add_implied_values(command, file_values | explicit)
    if option := _find_ineffective_option(command, explicit, values):
        assert option.requirement is not None
        requirement = option.describe_requirement()
        raise OptionError(f"{option.flag} has no effect here. {requirement} {option.requirement.remedy}")
    for spec in map(remove_label, [explicit.get("strategy"), *explicit.get("combiners", ())]):
        if isinstance(spec, str):
            _check_own_policy(command, spec, values)
    return values


def resolve_keywords(command: Command, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Like `resolve_options`, for a Python call: an option of the command line alone, such as `json`, is refused."""
    for name in keywords:
        option = get_options(command).get(name)
        if option and Interface.COMMAND_LINE in option.interfaces and Interface.PYTHON not in option.interfaces:
            raise OptionError(f"{name} is an option of the command line only. Use the returned object.")
    return resolve_options(command, keywords)


def derive_implied_values(command: Command, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the defaults that the given `values` imply for other options of `command`."""
    implied: dict[str, Any] = {}
    portfolio = values.get("portfolio")
    if isinstance(portfolio, Mapping):
        implied["sources"] = tuple(name for name in portfolio if name not in ("cash", "Cash"))  # refused when resolved
    if portfolio == "equal-risk":
        implied |= {"sizing": "score", "rebalance": "daily"}
    if portfolio and "portfolio_volatility" in values:
        implied["rebalance"] = "daily"
    if "target_volatility" in values:
        implied["sizing"] = "volatility"
    if "weights" in values:
        implied["rules"] = "none"
    if portfolio and Invocation(command, values).has_combiner:
        implied["training"] = "pooled"
    if values.get("training", implied.get("training")) == "pooled":
        implied |= {"window": "all", "refit": "yearly"}
    return implied


def _add_implied_values(command: Command, values: Mapping[str, Any]) -> dict[str, Any]:
    return derive_implied_values(command, values) | dict(values)


def make_unaccepted_option_error(command: Command, name: str) -> OptionError:
    """Return the error for the option `name`, which is unknown or belongs to other commands than `command`."""
    rows = [option for option in OPTIONS if option.name == name]
    if not rows:
        return make_unknown_name_error("option", name, get_options(command))
    commands = ", ".join(other for other in Command if any(other in row.commands for row in rows))
    return OptionError(f"{rows[0].flag} is not an option of {command}, but of {commands}. Remove it.")


def _requests_default(command: Command, option: Option, value: Any) -> bool:
    """Whether `value` names the default of `option`. Letter case matters, since NONE and HOLD may be symbols."""
    names_benchmark = option.name == "benchmark" and command.runs_study
    words = ("none", "hold", "buy-and-hold") if names_benchmark else ("none",)
    return option.accepts_none and isinstance(value, str) and value in words


def _select_file_values(
    command: Command, file_values: Mapping[str, Any], explicit: Mapping[str, Any]
) -> dict[str, Any]:
    """Return those of `file_values` that `explicit` does not override and that have an effect on `command`."""
    overridden = set(explicit)
    if overridden & {"strategy", "combiners", "select"}:
        overridden |= {"strategy", "weights"}
    if overridden & {"json", "csv"}:
        overridden |= {"json", "csv"}
    selected = {
        name: value for name, value in file_values.items() if name in get_options(command) and name not in overridden
    }
    while True:
        values = _add_implied_values(command, {**selected, **explicit})
        option = _find_ineffective_option(command, selected, values)
        if option is None:
            return selected
        del selected[option.name]


def _find_ineffective_option(
    command: Command, candidates: Mapping[str, Any], values: Mapping[str, Any]
) -> Option | None:
    """Return the first option among `candidates` whose requirement `values` do not meet."""
    invocation = Invocation(command, values)
    options = get_options(command)
    for name, value in candidates.items():
        option = options[name]
        if option.requirement and not _is_neutral(value) and not option.requirement.is_met(invocation):
            return option
    return None


def _check_own_policy(command: Command, spec: str, values: Mapping[str, Any]) -> None:
    """Refuse an option in the square brackets of `spec` that has no effect on that strategy under `values`."""
    base_spec, unparsed = split_policy_suffix(spec)
    if not unparsed:
        return
    changes = parse_policy_changes(unparsed)
    own_values = {**values, **changes, "strategy": base_spec, "rules": "none"}
    if "sizing" in values:
        changes.pop("sizing", None)  # replacing the study's sizing is an effect
    if option := _find_ineffective_option(command, changes, own_values):
        key = option.name.replace("_", "-")
        raise OptionError(f"{key} has no effect in {spec}. {option.describe_requirement()} Remove it.")


def _is_neutral(value: Any) -> bool:
    """Whether `value` asks for nothing, as `--borrow-rate 0` and `--rules none` do."""
    if isinstance(value, str):
        return value.lower() == "none"
    return isinstance(value, int | float) and value == 0


def _check_untrusted_values(path: str, file_values: Mapping[str, Any]) -> None:
    """Refuse the values of a study file that import a module or connect to a scheduler."""
    remedy = "If you have read the file and trust it, pass --trust-study."
    strategies = [file_values.get("strategy"), *to_list(file_values.get("combiners"))]
    for spec in map(remove_label, strategies):
        if isinstance(spec, str) and (modules := find_imported_modules(spec)):
            raise OptionError(f"{path} imports the module {modules[0]}, which can run any code. {remedy}")
    if "scheduler" in file_values:
        raise OptionError(f"{path} connects to the scheduler {file_values['scheduler']}. {remedy}")
