"""The groups of options that commands use without a `Study`. Unlike `study`, this module does not import Numba."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from marules.prices import LoadOptions


@dataclass(frozen=True)
class RuntimeOptions:
    """Where a run is computed and written. No field changes a result."""

    jobs: int | None = None
    scheduler: str | None = None
    checkpoint: str | None = None
    out: str | None = None
    json: bool = False
    pdf: bool = False
    no_report: bool = False


def assemble_load_options(values: Mapping[str, Any]) -> LoadOptions:
    """Return those of the parsed `values` that say how prices are read."""
    return LoadOptions(**_select_fields(LoadOptions, values))


def assemble_runtime_options(values: Mapping[str, Any]) -> RuntimeOptions:
    """Return those of the parsed `values` that say where a run is computed and written."""
    return RuntimeOptions(**_select_fields(RuntimeOptions, values))


def _select_fields(group_type: type, values: Mapping[str, Any]) -> dict[str, Any]:
    return {field.name: values[field.name] for field in fields(group_type) if field.name in values}
