"""Study files: TOML whose keys are the names of options."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
lazy import tomllib

from marules.config.option import Interface, Option
from marules.config.options import get_study_options
from marules.config.parsers import has_path_syntax, parse_text, to_list
from marules.errors import LimitError, OptionError, make_unknown_name_error
lazy from marules.prices import is_yahoo_symbol

FORMAT_VERSION = 1
MAX_FILE_BYTES = 1_000_000


def is_study_file(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and str(value).lower().endswith(".toml")


def extract_study_path(options: dict[str, Any]) -> tuple[str | None, bool]:
    """Remove from `options` the study file that they name as `study`, as the strategy or as a source.

    Return its path, or None, and whether it was given as the strategy.
    """
    paths = [options.pop("study")] if "study" in options else []
    is_strategy = is_study_file(options.get("strategy"))
    if is_strategy:
        paths.append(options.pop("strategy"))
    sources = to_list(options.get("sources"))
    if any(map(is_study_file, sources)):
        paths += filter(is_study_file, sources)
        options["sources"] = [source for source in sources if not is_study_file(source)]
        if not options["sources"]:
            del options["sources"]
    if len(paths) > 1:
        raise OptionError(f"{paths[0]} and {paths[1]} are both study files. Give one.")
    return parse_text("--study", paths[0]) if paths else None, is_strategy


def read_study_file(path: str, requires_strategy: bool = False) -> dict[str, Any]:
    """Return the parsed options of the study file at `path`, with relative paths resolved against its directory."""
    document = _read_toml(Path(path))
    version = document.pop("format", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise OptionError(
            f"{path} has format {version!r}, and this marules reads format {FORMAT_VERSION}. Upgrade marules."
        )
    values: dict[str, Any] = {}
    for key, value in document.items():
        try:
            option = _find_option(key)
            parsed_value = option.value_type.parse(key, value)
        except OptionError as error:
            raise OptionError(f"{path}: {error}") from None
        if option.name in values:
            raise OptionError(f"{path} gives {key} twice. Keep one.")
        values[option.name] = _resolve_paths(option, parsed_value, Path(path).parent)
    if requires_strategy and not values.keys() & {"strategy", "weights"}:
        raise OptionError(f"{path} names no strategy. Add one, or run it with: marules compare {path}")
    return values


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise LimitError(f"{path} is past the limit of 1 MB for a study file.")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise OptionError(f"{path}: cannot read this study file ({error.strerror}). Check its path.") from None
    except UnicodeError:
        raise OptionError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise OptionError(f'{path} is not valid TOML: {error}. Strings need quotes, as in cost = "0.1%".') from None


def _find_option(key: str) -> Option:
    name = key.strip().lower().replace("-", "_")
    options = get_study_options()
    option = options.get("sources" if name == "source" else name)
    if option is None:
        keys = (row.name.replace("_", "-") for row in options.values() if row.interfaces & Interface.STUDY_FILE)
        raise make_unknown_name_error("key", key, keys)
    if not option.interfaces & Interface.STUDY_FILE:
        raise OptionError(f"a study file cannot set {key}. Remove that key.")
    return option


def _resolve_paths(option: Option, value: Any, directory: Path) -> Any:
    """Return the parsed `value` of `option` with each path in it joined to `directory`."""
    value_type = option.value_type
    if not value_type.is_path:
        return value
    if isinstance(value, tuple):
        return tuple(_resolve_paths(option, item, directory) for item in value)
    if isinstance(value, Mapping) and value_type.may_be_symbol:
        return frozendict({_resolve_paths(option, name, directory): weight for name, weight in value.items()})
    if not isinstance(value, str) or value in value_type.choices:
        return value
    path = directory / os.path.expanduser(value)  # noqa: PTH111 - unlike Path.expanduser, it never raises
    is_symbol = value_type.may_be_symbol and (not has_path_syntax(value) or is_yahoo_symbol(value))
    return value if is_symbol and not os.path.exists(path) else str(path)  # noqa: PTH110 - nor does this
