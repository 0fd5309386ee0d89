"""Decides which runs gain from worker processes, and prepares those processes."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import partial
from importlib import import_module
from typing import Any

from marules._internal.parallel import get_thread_count, load_scipy_blas
from marules._internal.workers import run_workers
from marules.config.command import Command
lazy from marules._internal.jit import is_kernel_cached
lazy from marules.combiners import COMBINERS, build
lazy from marules.config.study import assemble_study
lazy from marules.engine.runner import run_study
lazy from marules.prices import load
lazy from marules.trading.account import simulate_buy_and_hold
lazy from marules.trading.account_kernels import simulate_orders
lazy from marules.trading.market import Market


def start_workers(command: Command, values: Mapping[str, Any]) -> AbstractContextManager[None]:
    """Return a block with a worker per further core, if `command` with the options `values` has many tasks for them.

    Enter it before pandas is imported, so that the workers import their libraries at the same time.
    """
    sources = values.get("sources", ())
    has_many_assets = len(sources) > 1 or any(map(os.path.isdir, sources))
    has_many_tasks = (command.runs_combiners or has_many_assets) and "weights" not in values
    core_count = min(values.get("jobs") or get_thread_count(), get_thread_count())
    worker_count = core_count - 1 if has_many_tasks and "scheduler" not in values else 0
    runs_every_combiner = command.runs_combiners and "combiners" not in values
    prepare = partial(_prepare_worker, has_many_assets, runs_every_combiner)
    return run_workers([partial(prepare, index == 0) for index in range(worker_count)])


def _prepare_worker(has_many_assets: bool, runs_every_combiner: bool, compiles_kernels: bool) -> None:
    """Import what the tasks need. On a first run, compile the kernels that the main process needs last."""
    import_module("marules.engine.many_assets.asset_results" if has_many_assets else "marules.combiners.base")
    if runs_every_combiner:
        load_scipy_blas()
        for name in COMBINERS:
            build(name)
    if compiles_kernels and not is_kernel_cached(simulate_orders):
        simulate_buy_and_hold(Market(load(), 1))  # first, while the main process compiles the signal kernels
        run_study(assemble_study({"strategy": "sma(50,200)"}), Command.BACKTEST).to_dict()
        if runs_every_combiner:
            study = assemble_study({"combiners": ("gp", "cost-aware"), "refit": 1000})
            run_study(study, Command.COMPARE).assets[0].get_table("returns")
