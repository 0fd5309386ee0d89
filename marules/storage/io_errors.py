"""Translates low-level I/O and parsing errors into StorageError."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from marules.errors import MarulesError, StorageError


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Raise StorageError, naming `path`, for an OSError in the block."""
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise StorageError(f"cannot write {path}: {reason}. Free some space, or name another --out.") from None


@contextmanager
def translate_read_errors(directory: Path) -> Iterator[None]:
    """Raise StorageError, naming `directory`, for any error in the block that malformed stored data can cause."""
    try:
        yield
    except MarulesError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise make_damaged_run_error(directory, f"{type(error).__name__}: {error}") from None


def make_damaged_run_error(directory: Path, cause: str) -> StorageError:
    """Return the error for the run in `directory`, which `cause` makes unreadable."""
    return StorageError(f"{directory} is damaged ({cause}). Run its study again.")
