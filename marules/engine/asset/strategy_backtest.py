"""Backtests one strategy on one asset: scores become targets, and the account trades them."""

import numpy as np

from marules._internal.arrays import FloatArray
from marules.engine.asset.preparation import PreparedAsset
from marules.engine.strategies import Strategy
from marules.engine.strategy_result import AssetStrategyResult
from marules.results.schema import BENCHMARK_NAME
from marules.rules import AnyRule, CustomSignal, build_signal_matrix
from marules.trading.account import simulate_buy_and_hold, simulate_strategy
from marules.trading.direction import compute_direction_labels, compute_sides
from marules.trading.market import Market
from marules.trading.stops import MIN_CONSTANT_SIGNAL_BARS, check_reentry
from marules.trading.sweep import RuleSweep
lazy from marules.combiners.forecast_scaling import scale_forecasts


def backtest_buy_and_hold(market: Market) -> AssetStrategyResult:
    """Return the default benchmark, which always predicts up."""
    sides = np.ones(len(market.bars) - market.first_decision_index, np.int8)
    return AssetStrategyResult.from_simulation(BENCHMARK_NAME, "benchmark", simulate_buy_and_hold(market), sides, sides)


def backtest_rule(asset: PreparedAsset, strategy: Strategy) -> AssetStrategyResult:
    """Backtest `strategy`, whose source is a rule, as a sweep of that one rule."""
    if isinstance(strategy.source, CustomSignal):  # always-long
        check_reentry(strategy.name, asset.market.execution, strategy.source.values)
    signals = build_signal_matrix(asset.close.to_numpy(), [strategy.source])
    return backtest_swept_rule(
        strategy.name, strategy.source, RuleSweep(asset.market, signals, strategy.policy, asset.close), 0
    )


def backtest_swept_rule(name: str, rule: AnyRule, simulator: RuleSweep, rule_index: int) -> AssetStrategyResult:
    """Return the result, with every bar, of `rule`, which is at `rule_index` of `simulator`."""
    signal = simulator.decision_signals.select_rules([rule_index]).to_dense()[:, 0]
    return AssetStrategyResult.from_simulation(name, "rule", simulator.simulate_rule(rule_index), signal, signal, rule)


def backtest_scores(asset: PreparedAsset, strategy: Strategy, scores: FloatArray) -> AssetStrategyResult:
    """Backtest `strategy` from its `scores`, one per close from the market's first decision."""
    policy = strategy.policy
    is_custom_signal = strategy.kind == "signal"
    filtered_scores = policy.filter_scores(scores)
    if strategy.sizes_itself:
        targets = policy.leverage * strategy.source.positions(filtered_scores, asset.close, policy)
    else:
        has_risk_target = asset.study.portfolio == "equal-risk" or asset.study.portfolio_volatility is not None
        forecasts = scale_forecasts(strategy.source, filtered_scores) if has_risk_target else filtered_scores
        targets = policy.compute_targets(forecasts, asset.close, "score" if is_custom_signal else "sign")
    sides = compute_direction_labels(filtered_scores) if is_custom_signal else compute_sides(filtered_scores)
    if is_custom_signal:
        check_reentry(strategy.name, asset.market.execution, sides, MIN_CONSTANT_SIGNAL_BARS)
    simulation = simulate_strategy(asset.market, targets, strategy.drift_limit, sides)
    return AssetStrategyResult.from_simulation(strategy.name, strategy.kind, simulation, scores, sides, strategy.source)
