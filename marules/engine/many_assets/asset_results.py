"""Evaluates each of many assets in full, and resumes from checkpoints."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from compression import zstd
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from marules._internal.progress import ProgressCallback
from marules.config.command import Command
from marules.config.study import Study
from marules.engine.asset.evaluation import AssetEvaluation
from marules.engine.asset.preparation import AssetInputs, PreparedAsset, prepare_asset
from marules.engine.custom_inputs import has_functions
from marules.engine.data_hash import hash_asset_data
from marules.engine.evaluation import PortfolioMember
from marules.engine.lazy_result import LazyAssetResult
from marules.engine.many_assets.asset_loop import map_assets
from marules.engine.metadata import get_versions
from marules.engine.sources import SourceReader
from marules.results import AssetResult, MaterializedAssetResult, TableName
from marules.results.details import AssetDetails
from marules.results.schema import AssetSummary
from marules.storage.checkpoints import read_checkpoint, write_checkpoint
from marules.storage.fingerprints import hash_parts, hash_study

_CHECKPOINT_NAME_LENGTH = 24
_MAX_UNCOMPRESSED_ASSETS = 50
_MAX_RETAINED_BYTES = 100_000_000  # of checkpoints whose results stay in memory too


class FinishedAsset(NamedTuple):
    data_hash: str
    result: AssetResult


def evaluate_assets(
    study: Study, command: Command, assets: Iterable[AssetInputs], reader: SourceReader, progress: ProgressCallback
) -> Iterator[FinishedAsset]:
    """Yield the result of each of `assets` that can be run.

    Once the written checkpoints exceed `_MAX_RETAINED_BYTES`, each further result stays on disk alone.
    """
    checkpoint_root = study.runtime.checkpoint
    data_hashes: dict[str, str] = {}
    missing_checkpoints: dict[str, Path] = {}

    def read_cached(inputs: AssetInputs) -> AssetResult | None:
        symbol = inputs.prices.symbol
        data_hashes[symbol] = hash_asset_data(study, inputs)
        if not checkpoint_root:
            return None
        directory = Path(checkpoint_root) / _make_checkpoint_name(study, command, inputs, data_hashes[symbol])
        result = read_checkpoint(directory)
        if result is None:
            missing_checkpoints[symbol] = directory
        return result

    written_bytes = 0
    evaluate = partial(_evaluate_asset, study, command)
    for inputs, computed in map_assets(evaluate, assets, reader, study.runtime, progress, read_cached):
        result = computed
        if directory := missing_checkpoints.pop(result.symbol, None):
            written_bytes += write_checkpoint(result, directory)
            if written_bytes > _MAX_RETAINED_BYTES:
                result = read_checkpoint(directory) or result
        elif not checkpoint_root and reader.source_count > _MAX_UNCOMPRESSED_ASSETS:
            result = _CompressedResult(result)
        if not checkpoint_root and (details := computed.details) and details["leaning"]:
            prepare = partial(prepare_asset, study, command, inputs)
            result = _ResultWithRuleWeights(result, prepare, has_functions(study))
        yield FinishedAsset(data_hashes[result.symbol], result)


def restore_portfolio_member(asset: PreparedAsset, result: AssetResult | None) -> PortfolioMember:
    """Return `asset` with the targets, scores and sides in its `result`, which is None if it is not scored."""
    if result is None:
        return PortfolioMember(asset, {}, {}, {})
    targets, scores, sides = (
        {str(name): column.to_numpy() for name, column in result.get_table(table_name).items()}
        for table_name in ("member_targets", "member_scores", "member_sides")
    )
    return PortfolioMember(asset, targets, scores, sides)


def _evaluate_asset(study: Study, command: Command, inputs: AssetInputs) -> AssetResult:
    if study.is_portfolio:  # the holdout is the portfolio's, and an asset may be listed on only one side of it
        study = replace(study, holdout=None)
    evaluation = AssetEvaluation(prepare_asset(study, command, inputs))
    evaluation.charts_every_bar = False
    result = LazyAssetResult(evaluation)
    _ = result.verdict  # first, since its sweep also gives the metrics of the rules
    omitted = ("rule_weights", "weights") if study.is_portfolio else ("rule_weights",)
    tables = {name: result.get_table(name) for name in result.table_names if name not in omitted}
    if study.is_portfolio:
        member = evaluation.build_portfolio_member()
        tables["member_targets"] = pd.DataFrame(member.targets)
        tables["member_scores"] = pd.DataFrame(member.scores)
        tables["member_sides"] = pd.DataFrame(member.sides)
    return MaterializedAssetResult(result.symbol, result.summary, result.details, tables)


def _make_checkpoint_name(study: Study, command: Command, inputs: AssetInputs, data_hash: str) -> str:
    """Return a hash of everything that the asset's result depends on, library versions and pooled scores included."""
    data_hash = hash_parts([data_hash, *get_versions().values()])
    if pooled := inputs.pooled:
        selection = [] if pooled.selected_combiners is None else [pooled.selected_combiners]
        data_hash = hash_parts([data_hash, str(pooled.first_index), *pooled.scores.values(), *selection])
    return hash_study(command, study.get_result_options(), data_hash)[:_CHECKPOINT_NAME_LENGTH]


class _CompressedResult(AssetResult):
    """Keeps each part of `result` compressed in memory, where a sweep's would otherwise take 4 MB per asset."""

    def __init__(self, result: AssetResult) -> None:
        self.symbol = result.symbol
        self.table_names = result.table_names
        parts: dict[str, Any] = {"summary": result.summary, "details": result.details}
        parts |= {name: result.get_table(name) for name in result.table_names}
        self._parts = {name: zstd.compress(pickle.dumps(part), level=1) for name, part in parts.items()}

    @property
    def summary(self) -> AssetSummary:
        return self._decompress_part("summary")

    @property
    def details(self) -> AssetDetails | None:
        return self._decompress_part("details")

    def get_table(self, name: TableName) -> pd.DataFrame:
        return self._decompress_part(name)

    def _decompress_part(self, name: str) -> Any:
        return pickle.loads(zstd.decompress(self._parts[name]))


class _ResultWithRuleWeights(AssetResult):
    """Adds the table `rule_weights` to `result` by refitting on demand, since it is too large to keep for every asset.

    With `prepares_now`, `prepare` is called at once, before the state of a user's function can change.
    """

    def __init__(self, result: AssetResult, prepare: Callable[[], PreparedAsset], prepares_now: bool) -> None:
        self.symbol = result.symbol
        self.table_names = (*result.table_names, "rule_weights")
        self._result = result
        self._prepare = prepare
        self._asset = prepare() if prepares_now else None

    @property
    def summary(self) -> AssetSummary:
        return self._result.summary

    @property
    def details(self) -> AssetDetails | None:
        return self._result.details

    def get_table(self, name: TableName) -> pd.DataFrame:
        return self._rule_weights if name == "rule_weights" else self._result.get_table(name)

    def materialize_parts(self) -> MaterializedAssetResult:
        return self._result.materialize_parts()

    @cached_property
    def _rule_weights(self) -> pd.DataFrame:
        return AssetEvaluation(self._asset or self._prepare()).build_table("rule_weights")
