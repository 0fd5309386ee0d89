"""Looks inside scikit-learn's meta-estimators: pipelines, searches, and whatever else holds objects as parameters."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

lazy from sklearn import get_config
lazy from sklearn.model_selection import BaseShuffleSplit

from marules._internal.arrays import IndexArray
from marules.combiners.base import Combiner
from marules.combiners.registry.serializer import is_estimator
from marules.resampling import Bootstrap, CombinatorialPurgedKFold, PurgedKFold, WalkForward


def iterate_nested_objects(value: Any) -> Iterator[Any]:
    """Yield `value` and every object among its parameters, at any depth, except those inside a combiner."""
    if isinstance(value, Mapping):
        children = list(value.values())
    elif isinstance(value, list | tuple):
        children = list(value)
    else:
        yield value
        has_children = is_estimator(value) and not isinstance(value, Combiner)
        children = list(value.get_params(deep=False).values()) if has_children else []
    for child in children:
        yield from iterate_nested_objects(child)


def seed_random_states(model: Any, seed: int) -> None:
    """Set each `random_state` that is None to `seed`, in `model` and in the estimators and splitters that it holds."""
    for item in iterate_nested_objects(model):
        if is_estimator(item):
            parameters = item.get_params(deep=False)
            if unseeded := [key for key, value in parameters.items() if key.endswith("random_state") and value is None]:
                item.set_params(**dict.fromkeys(unseeded, seed))
        elif getattr(item, "random_state", seed) is None:
            with suppress(AttributeError):  # an immutable object
                item.random_state = seed


def find_final_combiner(model: Any) -> Combiner | None:
    """Return the combiner that makes the predictions of `model`, through any pipelines and searches, or None."""
    if isinstance(model, Combiner):
        return model
    if _is_pipeline(model):
        return find_final_combiner(model.steps[-1][1])
    if _is_search(model):
        return find_final_combiner(getattr(model, "best_estimator_", model.estimator))
    return None


def route_rows(model: Any, rows: IndexArray) -> dict[str, IndexArray]:
    """Return the keywords of `model.fit` that pass `rows` to its final combiner and to marules' splitters."""
    if isinstance(model, Combiner):
        return {"rows": rows}
    if get_config()["enable_metadata_routing"]:  # scikit-learn then refuses keywords that no step has requested
        return {}
    if _is_pipeline(model):
        name, step = model.steps[-1]
        return {f"{name}__{key}": value for key, value in route_rows(step, rows).items()}
    if not _is_search(model) or isinstance(model.cv, BaseShuffleSplit):  # shuffled rows are not in time order
        return {}
    keywords = route_rows(model.estimator, rows)
    if isinstance(model.cv, WalkForward | PurgedKFold | CombinatorialPurgedKFold | Bootstrap):
        keywords["groups"] = rows
    return keywords


def _is_pipeline(model: Any) -> bool:
    steps = getattr(model, "steps", None)
    return isinstance(steps, list | tuple) and bool(steps) and isinstance(steps[-1], list | tuple)


def _is_search(model: Any) -> bool:
    return all(hasattr(model, name) for name in ("estimator", "cv", "refit"))
