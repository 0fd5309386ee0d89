"""Splitters of rows, and the one loop that fits a model over their splits."""

from marules.resampling.fitting import ModelGroup, Split, SplitResult, TrainingSample, fit_splits
from marules.resampling.panel import Panel, PanelRows
from marules.resampling.splitters import Bootstrap, CombinatorialPurgedKFold, PurgedKFold, WalkForward
from marules.resampling.timeline import Timeline

__all__ = [
    "Bootstrap",
    "CombinatorialPurgedKFold",
    "ModelGroup",
    "Panel",
    "PanelRows",
    "PurgedKFold",
    "Split",
    "SplitResult",
    "Timeline",
    "TrainingSample",
    "WalkForward",
    "fit_splits",
]
