"""Removes directories from text, so that a report does not disclose the layout of its author's file system."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath, PureWindowsPath

_PATH_OPTIONS = ("sources", "benchmark", "safe_asset", "portfolio", "weights", "cost", "cash_rate")
_PATH_START = r"(?<![\w.:/\\~-])"


def get_file_name(source: str) -> str:
    """Return `source` without its directory, whichever platform it was written on."""
    return PureWindowsPath(source).name or source


def remove_directories(text: str, study: Mapping[str, object]) -> str:
    """Return `text` with each absolute path among the options of `study` reduced to its last component."""
    paths = (path for option in _PATH_OPTIONS for path in _iterate_paths(study.get(option)))
    directories = {_get_directory(path) for path in paths if _is_absolute(path)}
    if not directories:
        return text
    # shlex.join spells an apostrophe in the repeat command as '"'"'.
    spellings = directories | {directory.replace("'", "'\"'\"'") for directory in directories}
    alternatives = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    return re.sub(f"{_PATH_START}(?:{alternatives})(?=\\S)", "", text)


def _iterate_paths(value: object) -> Iterator[str]:
    """Yield the strings in an option's `value`, and each name in a list of weights such as `A=60%,B=40%`."""
    if isinstance(value, str):
        yield from re.split(r"=[^,=/\\]*(?:,\s*|$)", value)
    elif isinstance(value, list | tuple | Mapping):
        for item in value:
            yield from _iterate_paths(item)


def _is_absolute(path: str) -> bool:
    return PurePosixPath(path).is_absolute() or PureWindowsPath(path).is_absolute()


def _get_directory(path: str) -> str:
    """Return `path` up to and including the separator before its last component."""
    return path.rstrip("/\\").removesuffix(get_file_name(path))
