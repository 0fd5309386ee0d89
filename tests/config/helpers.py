"""Helpers of the configuration tests."""

from marules.config.resolution import resolve_options
from marules.config.study import assemble_study


def build_study(command, /, **options):
    """Return the study that `options`, and any study file among them, describe for `command`."""
    return assemble_study(resolve_options(command, options))
