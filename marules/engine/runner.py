"""Runs a study: one asset lazily, many assets on the cores or a cluster, or a portfolio."""

from collections.abc import Sequence

from marules._internal.parallel import limit_threads
from marules._internal.progress import ProgressCallback, ignore_progress
from marules.config.command import Command
from marules.config.study import Study
from marules.engine.asset.evaluation import AssetEvaluation
from marules.engine.asset.preparation import prepare_asset
from marules.engine.custom_inputs import has_functions
from marules.engine.lazy_result import LazyAssetResult
from marules.engine.sources import SourceReader, iterate_asset_inputs, read_portfolio, read_study_tables
from marules.engine.strategies import check_strategy_names
from marules.results import AssetResult, Run
from marules.results.schema import RunMetadata, SourceFailure
from marules.validation.schema import VerdictDict
lazy from marules.config.serialization import format_repeat_command
lazy from marules.engine.data_hash import hash_asset_data
lazy from marules.engine.many_assets.asset_results import evaluate_assets, restore_portfolio_member
lazy from marules.engine.many_assets.cross_asset import summarize_assets
lazy from marules.engine.metadata import build_run_metadata
lazy from marules.engine.portfolio.evaluation import JointEvaluation, plan_members, prepare_members
lazy from marules.storage.fingerprints import hash_parts
lazy from marules.validation import judge


def run_study(study: Study, command: Command, progress: ProgressCallback = ignore_progress) -> Run:
    """Run `command` on `study`. The results of a single asset and of a portfolio are computed on first use.

    The state of a user's function may change after the call, so whatever calls one again is computed at once.
    """
    check_strategy_names(study, command)
    reader = SourceReader(study)
    if study.is_portfolio:
        run = _run_portfolio(study, command, reader, progress)
    elif reader.source_count > 1 or study.runtime.scheduler:
        run = _run_many_assets(study, command, reader, progress)
    else:
        run = _run_single_asset(study, command, reader, progress)
    if has_functions(study):
        return Run.from_metadata(run.metadata, run.assets, run.portfolio)
    return run


def _run_single_asset(study: Study, command: Command, reader: SourceReader, progress: ProgressCallback) -> Run:
    asset_study = read_study_tables(study)
    (inputs,) = iterate_asset_inputs(study, reader)
    result = LazyAssetResult(AssetEvaluation(prepare_asset(asset_study, command, inputs), progress), study.runtime.jobs)

    def build_metadata() -> RunMetadata:
        data_hashes = [hash_asset_data(asset_study, inputs)]
        return _build_metadata(study, command, [result.symbol], data_hashes, result.verdict, [])

    return Run(command, build_metadata, [result])


def _run_many_assets(study: Study, command: Command, reader: SourceReader, progress: ProgressCallback) -> Run:
    results, data_hashes = [], []
    assets = iterate_asset_inputs(study, reader)
    for asset in evaluate_assets(read_study_tables(study), command, assets, reader, progress):
        results.append(asset.result)
        data_hashes.append(asset.data_hash)

    def build_metadata() -> RunMetadata:
        verdicts = {result.symbol: result.summary["verdict"] for result in results}
        verdict = judge(verdicts).to_dict() if len(results) > 1 else verdicts[results[0].symbol]
        metadata = _build_metadata(study, command, list(verdicts), data_hashes, verdict, reader.failures)
        return _add_cross_asset_summary(metadata, results)

    return Run(command, build_metadata, results, failures=reader.failures)


def _run_portfolio(study: Study, command: Command, reader: SourceReader, progress: ProgressCallback) -> Run:
    """The portfolio is the hypothesis, so its verdict is the run's. Its single assets are supporting detail."""
    asset_study = read_study_tables(study)
    inputs = read_portfolio(asset_study, reader)
    with limit_threads(study.runtime.jobs):
        member_inputs, training = plan_members(asset_study, command, inputs, progress)
        assets = prepare_members(asset_study, command, member_inputs)
        scored_inputs = [asset.inputs for asset in assets if asset.is_scored]
        finished = list(evaluate_assets(asset_study, command, scored_inputs, reader, progress)) if assets else []
    results = [asset.result for asset in finished]
    results_by_symbol = {result.symbol: result for result in results}
    members = [restore_portfolio_member(asset, results_by_symbol.get(asset.prices.symbol)) for asset in assets]
    evaluation = JointEvaluation(asset_study, command, inputs, members, training, progress)
    portfolio = LazyAssetResult(evaluation, study.runtime.jobs)

    def build_metadata() -> RunMetadata:
        data_hashes = [asset.data_hash for asset in finished]
        data_hashes += [hash_asset_data(asset_study, asset.inputs) for asset in assets if not asset.is_scored]
        data_hashes += inputs.hash_parts
        metadata = _build_metadata(study, command, inputs.symbols, data_hashes, portfolio.verdict, [])
        return _add_cross_asset_summary(metadata, results)

    return Run(command, build_metadata, results, portfolio)


def _build_metadata(
    study: Study,
    command: Command,
    symbols: Sequence[str],
    data_hashes: Sequence[str],
    verdict: VerdictDict,
    failures: list[SourceFailure],
) -> RunMetadata:
    options = study.get_result_options()
    repeat_command = format_repeat_command(command, options)
    metadata = build_run_metadata(command, options, repeat_command, symbols, hash_parts(data_hashes))
    metadata["verdict"] = verdict
    metadata["failures"] = failures
    return metadata


def _add_cross_asset_summary(metadata: RunMetadata, results: Sequence[AssetResult]) -> RunMetadata:
    if len(results) > 1:
        metadata["across"] = summarize_assets((result.summary for result in results), metadata["verdict"]["assets"])
    return metadata
