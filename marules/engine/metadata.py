"""Builds the keys that identify a run: its study, repeat command, hashes and versions."""

import sys
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any
lazy from importlib.metadata import version

import marules
from marules.config.serialization import serialize_options
from marules.results import FORMAT
from marules.results.schema import RunMetadata
from marules.storage.fingerprints import make_run_name

_MODULE_NAMES = {"numpy": "numpy", "pandas": "pandas", "scipy": "scipy", "numba": "numba", "scikit-learn": "sklearn"}


def build_run_metadata(
    command: str, options: Mapping[str, Any], repeat: str | None, symbols: Sequence[str], data_hash: str
) -> RunMetadata:
    """Return the metadata of `command` on `symbols`. `options` are all that bear on the result, "sources" included."""
    return {
        "format": FORMAT,
        "command": str(command),
        "name": make_run_name(command, options, symbols, data_hash),
        "study": serialize_options(options),
        "repeat": repeat,
        "data_hash": data_hash,
        "versions": dict(get_versions()),
    }


@cache
def get_versions() -> Mapping[str, str]:
    """Return the versions of marules and of the libraries that its results depend on."""
    versions = {"marules": marules.__version__}
    for distribution, module_name in _MODULE_NAMES.items():
        # Parsing a distribution's metadata takes 10 ms, so an imported module is asked first.
        versions[distribution] = getattr(sys.modules.get(module_name), "__version__", None) or version(distribution)
    return frozendict(versions)
