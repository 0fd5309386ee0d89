"""The position to hold now: the last row of a backtest."""

from datetime import date

from marules._internal.progress import ProgressCallback
from marules.config.command import Command
from marules.config.study import Study
from marules.engine.live.next_positions import SymbolPosition, compute_next_positions
from marules.results import FORMAT
from marules.results.schema import LatestSignal, SignalReport


def compute_latest_signals(study: Study, progress: ProgressCallback, today: date | None = None) -> SignalReport:
    """Return the next target of each strategy on each asset of `study`. `today` is as in `compute_next_positions`."""
    positions, failures = compute_next_positions(study, Command.SIGNAL, progress, today)
    return {"format": FORMAT, "command": "signal", "assets": list(map(_to_signal, positions)), "failures": failures}


def _to_signal(position: SymbolPosition) -> LatestSignal:
    price = position.price
    return {
        "symbol": price.symbol,
        "strategy": position.strategy,
        "target": position.target,
        "since": position.since,
        "reason": position.reason,
        "score": position.score,
        "date": price.date,
        "close": price.close,
        "age_days": price.age_days,
        "stale": price.stale,
        "notes": price.notes,
    }
