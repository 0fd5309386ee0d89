"""The progress callback that every layer accepts."""

from collections.abc import Callable

type ProgressCallback = Callable[[str, int, int], None]  # description, completed steps, total steps


def ignore_progress(description: str, completed: int, total: int) -> None:
    """Discard a progress update; this is the default callback."""
