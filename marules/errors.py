"""The errors that a user can fix. Each message names the source, the value and the remedy."""

from collections.abc import Collection, Iterable
lazy from difflib import get_close_matches


class MarulesError(Exception):
    """An expected error: the command line prints it without a traceback and exits with status 2."""


class DataError(MarulesError, ValueError):
    """Prices or other data cannot be read, or fail validation."""


class EmptyRangeError(DataError):
    """A source is valid, but has no bar in the requested date range."""


class OptionError(MarulesError, ValueError):
    """An option, a name or a parameter is invalid."""


class LimitError(MarulesError):
    """The job exceeds a documented limit."""


class StorageError(MarulesError):
    """A run directory or a cache file cannot be written or read."""


def make_unknown_name_error(kind: str, name: str, known: Iterable[str]) -> OptionError:
    """Return the error for `name`, a `kind` that is not in `known`, with the closest match as a suggestion."""
    known_names = list(known)
    matches = get_close_matches(name.lower(), known_names, n=1)
    remedy = f"Did you mean {matches[0]!r}?" if matches else f"Choose from: {', '.join(known_names)}."
    return OptionError(f"unknown {kind} {name!r}. {remedy}")


def check_known_names(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    """Raise OptionError for the first of `names` that is not in `known`; `kind` says what the names are."""
    for name in names:
        if name not in known:
            raise make_unknown_name_error(kind, name, known)
