"""Builds a named, unfitted combiner from a text spec or an object."""

import sys
from collections.abc import Callable
from copy import copy, deepcopy
from importlib import import_module
from typing import Any

from marules.combiners.base import Combiner
from marules.combiners.estimator import Estimator
from marules.combiners.registry.names import BUILT_IN_CLASS_NAMES, COMBINERS, find_built_in_name, get_parameter_defaults
from marules.combiners.registry.serializer import format_name, is_default_value
from marules.combiners.registry.spec_parser import Call, parse_spec
from marules.combiners.wrappers import iterate_nested_objects
from marules.errors import MarulesError, OptionError, make_unknown_name_error

_INHERITED_PARAMETERS = ("seed", "horizon")
_MAX_FIT_COUNT = 100_000


def build(spec: Any, **context: Any) -> tuple[str, Combiner]:
    """Return the name and the unfitted combiner for `spec`: a text, a combiner or a scikit-learn estimator.

    `context` holds the study's cost, sides, horizon and seed. They fill each such parameter, in nested combiners too,
    that a text omits or an object has at its default. An object is copied, so that neither it nor a later change
    to it affects the other.
    """
    try:
        spec = parse_spec(spec) if isinstance(spec, str) else deepcopy(spec)
        return format_name(spec), build_combiner(spec, **context)
    except RecursionError:
        raise OptionError("the combiner is nested too deeply, or contains itself. Nest fewer combiners.") from None
    except OptionError as error:
        name = find_built_in_name(spec.name) if isinstance(spec, Call) else None
        raise OptionError(f"{name}: {error}") if name else error from None


def build_combiner(spec: Any, **context: Any) -> Combiner:
    """Return the unfitted combiner for `spec` and `context`, as `build` does, without a name."""
    spec = parse_spec(spec) if isinstance(spec, str) else spec
    model = _construct_estimator(spec) if isinstance(spec, Call) else spec
    explicit_keys = set()
    if isinstance(spec, Call) and isinstance(model, Combiner):
        explicit_keys = {key.lower() for key in spec.keywords}
    model = copy(model) if isinstance(model, Combiner) else Estimator(model)
    for key in (context.keys() & get_parameter_defaults(model.__class__).keys()) - explicit_keys:
        if is_default_value(model, key, getattr(model, key)):
            setattr(model, key, context[key])
    if model.member_parameter:
        return build_members(model, **context)
    model._check()
    if isinstance(model, Estimator):
        _fill_wrapped_combiners(model, context)
    return model


def _check_fit_count(model: Combiner) -> None:
    """Raise `OptionError` if one fit of the ensemble `model`, whose members are built, has too many nested fits."""
    fit_count = model._count_fits()
    if fit_count > _MAX_FIT_COUNT:
        raise OptionError(
            f"its nested models need {fit_count:,} fits at each refit, and the limit is {_MAX_FIT_COUNT:,}. Nest fewer"
            " ensembles, or lower models, trees or folds."
        )


def _fill_wrapped_combiners(wrapper: Estimator, context: dict[str, Any]) -> None:
    """Give `context` to each combiner inside the pipeline or search of `wrapper`, in a copy of it."""
    if not any(isinstance(item, Combiner) for item in iterate_nested_objects(wrapper.model)):
        return
    wrapper.model = deepcopy(wrapper.model)
    for item in iterate_nested_objects(wrapper.model):
        if isinstance(item, Combiner):
            vars(item).update(vars(build_combiner(item, **context | {"seed": wrapper.seed})))


def build_members[Ensemble: Combiner](ensemble: Ensemble, **context: Any) -> Ensemble:
    """Return a checked copy of `ensemble` whose members are combiners, with `context` and its seed and horizon."""
    ensemble = copy(ensemble)
    parameter = str(ensemble.member_parameter)
    specs = getattr(ensemble, parameter)
    context |= {key: getattr(ensemble, key) for key in _INHERITED_PARAMETERS if hasattr(ensemble, key)}
    is_list = parameter == "bases"
    if type(specs) in (list, tuple) and is_list:
        setattr(ensemble, parameter, tuple(build_combiner(spec, **context) for spec in specs))
    elif specs is not None:
        member = build_combiner(specs, **context)
        setattr(ensemble, parameter, (member,) if is_list else member)
    ensemble._check()
    _check_fit_count(ensemble)
    return ensemble


def _construct_estimator(call: Call) -> Any:
    """Return the built-in combiner or the imported estimator that `call` names."""
    if ":" in call.name:
        return _construct_imported_estimator(call)
    name = find_built_in_name(call.name)
    if name is None:
        raise make_unknown_name_error("combiner", call.name, COMBINERS)
    combiner_class = getattr(import_module("marules.combiners"), BUILT_IN_CLASS_NAMES[name])
    defaults = get_parameter_defaults(combiner_class)
    keywords = {key.lower(): value for key, value in call.keywords.items()}
    if not defaults and (keywords or call.arguments):
        raise OptionError("it takes no parameters. Write the name alone.")
    if unknown_keys := [key for key in keywords if key not in defaults]:
        raise make_unknown_name_error("parameter", unknown_keys[0], defaults)
    if call.arguments:
        positional_key = "model" if combiner_class is Estimator else combiner_class.member_parameter
        if positional_key is None or positional_key in keywords:
            raise OptionError(f"write each parameter as name=value. Choose from: {', '.join(defaults)}.")
        keywords[positional_key] = call.arguments if len(call.arguments) > 1 else call.arguments[0]
    for key in keywords:
        if key != combiner_class.member_parameter:
            keywords[key] = _construct_value(keywords[key], str.lower)
    return combiner_class(**keywords)


def _construct_value(value: Any, convert_word: Callable[[str], str] = str) -> Any:
    """Return the parsed `value` with each `package.module:Class(...)` in it constructed."""
    if isinstance(value, Call):
        if ":" not in value.name:
            raise OptionError(f"{value.name}(...) is not a value. Write a number, a word, a list or module:Class(...).")
        return _construct_imported_estimator(value)
    if isinstance(value, list | tuple):
        return type(value)(map(_construct_value, value))
    if isinstance(value, dict):
        return {key: _construct_value(item) for key, item in value.items()}
    return convert_word(value) if isinstance(value, str) else value


def _construct_imported_estimator(call: Call) -> Any:
    """Return an instance of the estimator class that `call` names. Specs come from files, so nothing else is called."""
    module_name, class_name = call.name.split(":")
    parts = module_name.split(".")
    if parts[0] in sys.stdlib_module_names or not all(parts) or any(part.startswith("__") for part in parts):
        raise OptionError(f"{module_name} is not a module of estimators. Name one, as in sklearn.svm:SVC(C=0.1).")
    try:
        module = import_module(module_name)
        estimator_class = getattr(module, class_name, None)
    except (Exception, SystemExit) as error:
        raise OptionError(
            f"cannot import {module_name}: {error}. Install it, or add its directory to PYTHONPATH."
        ) from None
    if estimator_class is None:
        class_names = [name for name, item in vars(module).items() if _is_estimator_class(item)]
        raise make_unknown_name_error(f"class of {module_name}", class_name, class_names)
    if not _is_estimator_class(estimator_class):
        raise OptionError(f"{call.name} is not an estimator class. Name a class with the methods fit and get_params.")
    arguments = _construct_value(call.arguments)
    keywords = _construct_value(call.keywords)
    try:
        return estimator_class(*arguments, **keywords)
    except MarulesError:
        raise
    except Exception as error:
        raise OptionError(f"cannot construct {class_name}: {error}. Check its parameters.") from None


def _is_estimator_class(value: Any) -> bool:
    return isinstance(value, type) and hasattr(value, "fit") and hasattr(value, "get_params")
