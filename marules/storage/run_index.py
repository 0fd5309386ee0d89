"""Finds the saved runs in a directory, and reads what they are about without loading them."""

import json
import re
from pathlib import Path
from typing import BinaryIO, NamedTuple

from marules.storage.run_directory import DETAILS_FILE, RESULT_FILE

_MAX_SYMBOL_BYTES = 4096
_SYMBOL_PATTERN = re.compile(rb'\{"symbol": ("(?:[^"\\]|\\.)*")')


class RunSubject(NamedTuple):
    """The command, the unique name and the symbols of a saved run."""

    command: str
    name: str
    symbols: frozenset[str]


def find_run_directories(parent: Path) -> list[Path]:
    """Return the run directories directly inside `parent`, sorted by name. Raise OSError if it cannot be listed."""
    candidates = sorted(path for path in parent.iterdir() if not path.name.startswith("."))
    return [path for path in candidates if has_run_files(path)]


def has_run_files(directory: Path) -> bool:
    return (directory / RESULT_FILE).is_file() and (directory / DETAILS_FILE).is_file()


def read_run_subject(directory: Path) -> RunSubject | None:
    """Return the subject of the run in `directory`, or None if its result.json is unreadable.

    That file has a line per key and per asset, so only the start of it is read for a run on one asset.
    """
    try:
        with (directory / RESULT_FILE).open("rb") as file:
            lines = _read_metadata_lines(file)
            asset_lines = file if b'"across"' in lines else [file.readline(_MAX_SYMBOL_BYTES)]
            symbols = frozenset(json.loads(match[1]) for match in map(_SYMBOL_PATTERN.match, asset_lines) if match)
        return RunSubject(json.loads(lines[b'"command"']), json.loads(lines[b'"name"']), symbols)
    except OSError, ValueError, KeyError:
        return None


def _read_metadata_lines(file: BinaryIO) -> dict[bytes, bytes]:
    """Return the unparsed value of each key before `assets`, and leave `file` at the first asset."""
    lines = {}
    for line in file:
        key, _, value = line.partition(b": ")
        if key == b'"assets"':
            break
        lines[key] = value.rstrip(b",\r\n")
    return lines
