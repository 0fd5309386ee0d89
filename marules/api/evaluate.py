"""`marules.evaluate`: the verdict and the report for returns that were made elsewhere, or for saved runs."""

from typing import Unpack

from marules._internal.progress import ProgressCallback, ignore_progress
from marules.api.decorators import expose_options
from marules.api.result import Result
from marules.config import keywords
from marules.config.aliases import Sources
from marules.config.command import Command
from marules.config.groups import assemble_runtime_options
from marules.config.resolution import resolve_keywords
from marules.engine.evaluate.runner import evaluate_sources

__all__ = ["evaluate", "evaluate_sources"]


@expose_options(Command.EVALUATE)
def evaluate(
    source: Sources, *, progress: ProgressCallback = ignore_progress, **options: Unpack[keywords.EvaluateKeywords]
) -> Result:
    """Rank and judge the returns in `source`: a file, DataFrame or Series by date, with a column per strategy.

    `source` may also be a run directory, or a list of them, whose trials then get one verdict.
    """
    values = resolve_keywords(Command.EVALUATE, {"sources": source, **options})
    return Result(evaluate_sources(values, progress), assemble_runtime_options(values))
