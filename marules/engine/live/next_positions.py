"""What a study holds after its next fill, which is the last row of its backtest. `signal` and `orders` report it."""

from dataclasses import replace
from datetime import date
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray
from marules._internal.parallel import limit_threads
from marules._internal.progress import ProgressCallback
from marules.config.command import Command
from marules.config.study import Study
from marules.engine.asset.evaluation import AssetEvaluation
from marules.engine.asset.preparation import AssetInputs, prepare_asset
from marules.engine.many_assets.asset_loop import map_assets
from marules.engine.sources import SourceReader, iterate_asset_inputs, read_portfolio, read_study_tables
from marules.engine.strategies import Strategy, check_strategy_names
from marules.engine.time_series import format_timestamps
from marules.errors import DataError, OptionError
from marules.prices import Prices, has_weekend_bars, infer_frequency
from marules.results.schema import SourceFailure
from marules.trading.account import find_change_indices
from marules.trading.next_position import NextPosition, get_next_position
lazy from marules.engine.portfolio.evaluation import JointEvaluation, evaluate_portfolio

# Such a bar may be dated by its first day, and the bar after it is unfinished.
_MAX_AGE_DAYS = frozendict(weekly=13, monthly=62)
_OVERRIDING_REASONS = ("stop-loss", "trailing-stop", "take-profit", "ruin", "delisted")


class PriceStatus(NamedTuple):
    """The last bar of a symbol, its age, and the notes from reading its prices."""

    symbol: str
    date: str
    close: float
    age_days: int
    stale: bool
    notes: list[str]
    unfinished_bar: pd.Series | None  # the last period of a resampled source, which the backtest leaves out


class SymbolPosition(NamedTuple):
    """One strategy's position in one symbol. `target` is its target since the date `since`, for `reason`.

    In a portfolio, `target` is the weight after the next fill.
    """

    price: PriceStatus
    strategy: str
    position: NextPosition
    target: float
    since: str
    reason: str
    score: float | None
    cost_rate: float


class PositionReport(NamedTuple):
    positions: list[SymbolPosition]
    failures: list[SourceFailure]


def compute_next_positions(
    study: Study, command: Command, progress: ProgressCallback, today: date | None = None
) -> PositionReport:
    """Return the position of each strategy in each symbol of `study`.

    The age of the prices is as of `today`, by default the current date on each exchange's clock.
    """
    check_strategy_names(study, command)
    reader = SourceReader(study)
    asset_study = read_study_tables(study)
    if study.is_portfolio:
        with limit_threads(study.runtime.jobs):
            return PositionReport(_compute_portfolio_positions(asset_study, command, reader, progress, today), [])
    compute_positions = partial(_compute_asset_positions, asset_study, command, today)
    assets = iterate_asset_inputs(study, reader)
    positions = []
    for _, asset_positions in map_assets(compute_positions, assets, reader, study.runtime, progress):
        positions += asset_positions
    return PositionReport(positions, reader.failures)


def _compute_asset_positions(
    study: Study, command: Command, today: date | None, inputs: AssetInputs
) -> list[SymbolPosition]:
    asset = prepare_asset(study, command, inputs)
    price = _describe_last_price(asset.prices, today)
    positions = []
    for strategy, result in zip(asset.strategies, AssetEvaluation(asset).strategies, strict=True):
        targets = result.simulation.targets
        position = get_next_position(result.simulation)
        is_overridden = targets[-1] != result.simulation.requested_targets[-1]  # by a stop or by ruin
        positions.append(
            SymbolPosition(
                price=price,
                strategy=result.name,
                position=position,
                target=float(targets[-1] + 0),  # adding 0 removes a negative zero
                since=format_timestamps(asset.market.dates[[find_change_indices(targets)[-1] + 1, -1]])[0],
                reason=position.reason
                if is_overridden
                else _explain_policy(strategy, np.asarray(result.scores, float)),
                score=float(result.scores[-1]),
                cost_rate=asset.study.execution.total_cost_rate,
            )
        )
    return positions


def _compute_portfolio_positions(
    study: Study, command: Command, reader: SourceReader, progress: ProgressCallback, today: date | None
) -> list[SymbolPosition]:
    evaluation = evaluate_portfolio(study, command, read_portfolio(study, reader), progress)
    if len(evaluation.strategies) > 1:
        raise OptionError(f"{command} takes one strategy for a portfolio, and the signals have several columns.")
    (result,) = evaluation.strategies
    positions = []
    for index, (prices, cost_rate, position, score, since) in enumerate(evaluation.get_next_positions(result)):
        positions.append(
            SymbolPosition(
                price=_describe_last_price(prices, today),
                strategy=result.name,
                position=position,
                target=position.target_weight,
                since=format_timestamps([since, result.curve.dates[-1]])[0],
                reason=_explain_allocation(evaluation, index, position),
                score=score,
                cost_rate=cost_rate,
            )
        )
    return positions


def _explain_allocation(evaluation: JointEvaluation, asset_index: int, position: NextPosition) -> str:
    """Return why the asset at `asset_index` of the portfolio `evaluation` has `position`."""
    if position.reason in _OVERRIDING_REASONS:
        return position.reason
    if asset_index == len(evaluation.inputs.assets):
        return "safe asset"
    if asset_index not in evaluation.members:
        return "short history" if evaluation.study.weights is None else "weights"
    member = evaluation.members[asset_index]
    (strategy,) = member.asset.strategies
    if member.targets[strategy.name][-1] and not position.target_weight:
        return f"not in the top {evaluation.study.top}" if evaluation.study.top else "allocation"
    return _explain_policy(strategy, member.scores[strategy.name])


def _explain_policy(strategy: Strategy, scores: FloatArray) -> str:
    """Return the step from the last of `scores` to the target that changed it: a filter, the sizing, or none."""
    policy = strategy.policy
    if strategy.kind != "rule":
        if replace(policy, dead_zone=0.0).filter_scores(scores)[-1] != scores[-1]:
            return "filter"
        if policy.filter_scores(scores)[-1] != scores[-1]:
            return "dead zone"
    is_flat = scores[-1] < 0 and not policy.bearish_position
    return "volatility target" if policy.sizing == "volatility" and not is_flat else "signal"


def _describe_last_price(prices: Prices, today: date | None) -> PriceStatus:
    index = prices.bars.index
    last_date = format_timestamps(index[[0, -1]])[1]
    today = today or prices.get_local_time().date()
    age_days = (today - index[-1].date()).days
    if age_days < (0 if prices.timezone else -1):  # a market in an unknown zone may be one date ahead
        raise DataError(
            f"{prices.symbol}: the last bar is dated {last_date}, in the future. Check the order of day and month"
            f" (--date-format), or pass --end {today}."
        )
    return PriceStatus(
        symbol=prices.symbol,
        date=last_date,
        close=float(prices.bars["close"].iloc[-1]),
        age_days=max(age_days, 0),
        stale=_is_stale(index, today),
        notes=prices.notes,
        unfinished_bar=prices.unfinished_bar,
    )


def _is_stale(index: pd.Index, today: date) -> bool:
    """Return whether a whole trading day, or a whole bar, lies between the last bar of `index` and `today`."""
    last_day = index[-1].date()
    frequency = infer_frequency(index)
    if frequency in _MAX_AGE_DAYS:
        return (today - last_day).days > _MAX_AGE_DAYS[frequency]
    week_mask = "1111111" if has_weekend_bars(index) else "1111100"
    return bool(np.busday_count(np.datetime64(last_day) + np.timedelta64(1, "D"), today, week_mask) > 0)
