"""Assembles a portfolio from its assets: pooled training, each asset's targets, and the shared account."""

from collections.abc import Mapping, Sequence
from functools import partial

import pandas as pd

from marules._internal.parallel import call_with_thread_limit, parallel_map
from marules._internal.progress import ProgressCallback, ignore_progress
from marules._internal.serialization import to_jsonable
from marules.config.command import Command
from marules.config.study import Study
from marules.engine import custom_inputs
from marules.engine.asset.evaluation import AssetEvaluation
from marules.engine.asset.preparation import AssetInputs, PreparedAsset, prepare_asset
from marules.engine.asset.scoring_window import ShortHistoryError
from marules.engine.evaluation import Evaluation, PortfolioMember
from marules.engine.portfolio.backtest import PortfolioEvaluation
from marules.engine.portfolio.inputs import PortfolioInputs, build_close_table, evaluate_weights_function
from marules.engine.strategies import resolve_combiners
from marules.engine.strategy_result import StrategyResult
from marules.results import TableName
from marules.results.details import AssetDetails
from marules.results.schema import StrategySummary
from marules.trading.market import Market
lazy from marules.engine.training.portfolio_training import JointTraining
lazy from marules.engine.training.rule_importance import build_weight_table, compute_rule_importance, list_weight_tables
lazy from marules.validation import Verdict, audit_verdict


class JointEvaluation(PortfolioEvaluation):
    """A portfolio with what its `members` and their pooled `training` add: audits, error estimates and rule weights."""

    def __init__(
        self,
        study: Study,
        command: Command,
        inputs: PortfolioInputs,
        members: Sequence[PortfolioMember],
        training: JointTraining | None,
        progress: ProgressCallback,
    ) -> None:
        super().__init__(study, command, inputs, members, progress)
        self._assets = [member.asset for member in self.members.values()]
        self._training = training
        if self._training:
            self.table_names += list_weight_tables(self._training.combiners)

    @property
    def has_signal_tables(self) -> bool:
        has_weights_table = self.study.weights is not None and not callable(self.study.weights)
        return has_weights_table or custom_inputs.has_signal_tables(self.study)

    def delay_signal_tables(self) -> Evaluation:
        inputs = self.inputs.delay_weights()
        return evaluate_portfolio(self.study, self.command, inputs, ignore_progress, delays_tables=True)

    def audit_functions(self, verdict: Verdict) -> Verdict:
        if callable(self.study.weights):
            closes = build_close_table(self.inputs.traded)
            function = partial(evaluate_weights_function, self.study.weights)
            verdict = audit_verdict(verdict, [("the weights function", function)], closes, self.study.seed)
        for asset in self._assets:
            verdict = AssetEvaluation(asset).audit_functions(verdict)
        return verdict

    def find_grid_indices(self) -> Mapping[str, int]:
        return max(self._assets, key=lambda asset: len(asset.rules)).find_grid_indices() if self._assets else {}

    def build_table(self, name: TableName) -> pd.DataFrame:
        if self._training and name in ("rule_weights", "picks"):
            return build_weight_table(name, self._training.rule_weights)
        return super().build_table(name)

    def extend_strategy_summary(self, strategy: StrategyResult, summary: StrategySummary) -> None:
        super().extend_strategy_summary(strategy, summary)
        if self._training and strategy.kind == "combiner":
            summary["errors"], summary["standard_errors"] = self._training.errors[strategy.name]
        if self._assets and (spec := self._assets[0].get_spec(strategy.name)):
            summary["spec"] = spec

    def extend_details(self, details: AssetDetails) -> None:
        super().extend_details(details)
        if self._training:
            details["always_up_error"] = to_jsonable(self._training.compute_always_up_error())
            for weights in self._training.rule_weights:
                details["leaning"][weights.combiner.name] = compute_rule_importance(weights)


def plan_members(
    study: Study, command: Command, inputs: PortfolioInputs, progress: ProgressCallback, delays_tables: bool = False
) -> tuple[list[AssetInputs], JointTraining | None]:
    """Return the inputs of each asset of the portfolio `inputs`, and the pooled training of its combiners, if any."""
    assets = [AssetInputs(prices, delays_tables=delays_tables) for prices in inputs.prices]
    if assets and study.training == "pooled" and resolve_combiners(study, command):
        training = JointTraining(study, command, inputs.prices, progress, delays_tables)
        if training.has_enough_rows:  # otherwise no asset has enough either, and each says how many bars it needs
            pooled = [asset._replace(pooled=training.get_asset_scores(index)) for index, asset in enumerate(assets)]
            return pooled, training
    return assets, None


def evaluate_portfolio(
    study: Study, command: Command, inputs: PortfolioInputs, progress: ProgressCallback, delays_tables: bool = False
) -> JointEvaluation:
    """Return the portfolio of `inputs` without the results of its single assets."""
    member_inputs, training = plan_members(study, command, inputs, progress, delays_tables)
    assets = prepare_members(study, command, member_inputs)
    members = list(parallel_map(partial(call_with_thread_limit, 1, _build_member), assets))
    return JointEvaluation(study, command, inputs, members, training, progress)


def prepare_members(study: Study, command: Command, member_inputs: Sequence[AssetInputs]) -> list[PreparedAsset]:
    """Prepare each of `member_inputs`. One that is too short is not scored, and never joins.

    That is an error if all are, or with fixed weights, which start only once every asset can trade.
    """
    errors: list[ShortHistoryError] = []
    assets = []
    for inputs in member_inputs:
        try:
            assets.append(prepare_asset(study, command, inputs))
        except ShortHistoryError as error:
            errors.append(error)
            market = Market(inputs.prices.bars, len(inputs.prices.bars))
            assets.append(PreparedAsset(study, command, inputs, (), market, (), resolved_grid=()))
    if errors and (len(errors) == len(assets) or isinstance(study.portfolio, Mapping)):
        raise errors[0]
    return assets


def _build_member(asset: PreparedAsset) -> PortfolioMember:
    return AssetEvaluation(asset).build_portfolio_member()
