"""Audits a study's strategies for look-ahead, through the same code that backtests them."""

from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np
import pandas as pd

from marules._internal.parallel import limit_threads
from marules._internal.progress import ProgressCallback, ignore_progress
from marules.config.command import Command
from marules.config.study import Study
from marules.engine.asset.evaluation import AssetEvaluation
from marules.engine.asset.preparation import AssetInputs, prepare_asset
from marules.engine.custom_inputs import list_custom_specs
from marules.engine.sources import SourceReader, read_portfolio, read_study_tables
from marules.engine.strategies import check_strategy_names
from marules.errors import DataError, OptionError
from marules.prices import Prices
from marules.validation import Audit, audit
lazy from marules.engine.portfolio.evaluation import evaluate_portfolio
lazy from marules.engine.portfolio.inputs import PortfolioInputs, build_close_table, evaluate_weights_function


def audit_study(study: Study, cut_count: int, progress: ProgressCallback) -> Audit:
    """Audit, at `cut_count` bars, the study's weights function, or its strategy, or else its combiners."""
    audits_combiners = study.strategy is None and (study.combiners or study.select)
    command = Command.COMPARE if audits_combiners else Command.AUDIT
    tables = [spec for spec, usage in list_custom_specs(study) if usage == "strategy" and not callable(spec)]
    if tables or not (study.weights is None or callable(study.weights)):
        raise OptionError("a table cannot be recomputed from other prices. Audit the function that made it.")
    check_strategy_names(study, command)
    reader = SourceReader(study)
    asset_study = read_study_tables(study)
    if study.is_portfolio:
        inputs = read_portfolio(asset_study, reader)
        bars = build_close_table(inputs.traded)
        if study.weights is None:
            function = partial(_compute_portfolio_targets, asset_study, command, inputs)
        else:
            function = partial(evaluate_weights_function, study.weights)
    elif reader.source_count > 1:
        raise OptionError(
            f"an audit takes one asset or a portfolio, and there are {reader.source_count:,} assets."
            " Name one, or use --symbol or --portfolio."
        )
    else:
        (prices,) = reader
        bars = prices.bars
        function = partial(_compute_asset_targets, asset_study, command, prices)
    with limit_threads(study.runtime.jobs):
        return audit(function, bars, cut_count, study.seed, progress)


def _compute_asset_targets(study: Study, command: Command, prices: Prices, bars: pd.DataFrame) -> pd.DataFrame:
    """Return each strategy's targets on `prices` with its bars replaced by `bars`."""
    evaluation = AssetEvaluation(prepare_asset(study, command, AssetInputs(replace(prices, bars=bars))))
    return evaluation.build_table("positions")[[strategy.name for strategy in evaluation.strategies]]


def _compute_portfolio_targets(
    study: Study, command: Command, inputs: PortfolioInputs, closes: pd.DataFrame
) -> pd.DataFrame:
    """Return each strategy's target and held weight in each asset of `inputs`, given the replacement `closes`."""
    evaluation = evaluate_portfolio(study, command, _replace_portfolio_closes(inputs, closes), ignore_progress)
    columns = {}
    for member in evaluation.members.values():
        dates = member.asset.bars.index[member.asset.market.first_decision_index :]
        for name, targets in member.targets.items():
            columns[f"{name} on {member.asset.prices.symbol}"] = pd.Series(targets, dates)
    for strategy in evaluation.strategies:
        for symbol, weights in zip(evaluation.inputs.symbols, strategy.simulation.compute_weights().T, strict=True):
            columns[f"the weight of {symbol} in {strategy.name}"] = pd.Series(weights[1:], strategy.curve.dates[1:])
    return pd.DataFrame(columns)


def _replace_portfolio_closes(inputs: PortfolioInputs, closes: pd.DataFrame) -> PortfolioInputs:
    """Return `inputs` with `closes`, without the assets that are listed only after the last of them."""
    traded = [_replace_closes(prices, closes[prices.symbol]) for prices in inputs.traded]
    is_listed = np.array([len(prices.bars) > 0 for prices in traded])
    if inputs.fixed_shares is not None and not is_listed.all():
        raise DataError("fixed weights need every asset to be listed.")
    return replace(
        inputs,
        assets=list(compress(traded[: len(inputs.assets)], is_listed)),
        safe_asset=traded[-1] if inputs.safe_asset and is_listed[-1] else None,
    )


def _replace_closes(prices: Prices, closes: pd.Series) -> Prices:
    """Return `prices` up to the last of `closes`, with each bar scaled so that it has its close from `closes`."""
    bars = prices.bars[: closes.index[-1]].copy()
    factors = closes[bars.index].to_numpy() / bars["close"].to_numpy()
    bars[["open", "high", "low", "close"]] *= factors[:, np.newaxis]
    return replace(prices, bars=bars)
