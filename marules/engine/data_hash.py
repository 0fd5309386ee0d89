"""Hashes the data that a study reads for one asset."""

import pandas as pd

from marules.config.study import Study
from marules.engine.asset.preparation import AssetInputs
from marules.engine.custom_inputs import list_custom_specs, resolve_custom_signals
from marules.storage.fingerprints import HashPart, hash_prices
lazy from marules.engine.portfolio.sources import apply_cost_table


def hash_asset_data(study: Study, inputs: AssetInputs) -> str:
    """Return a hash of `inputs`, and of the cash rates, custom signals and costs that `study` has for that asset."""
    parts: list[HashPart] = []
    if isinstance(study.cash_rate, pd.Series):
        parts += [study.cash_rate.index, study.cash_rate.to_numpy()]
    for spec, _ in list_custom_specs(study):
        for signal in resolve_custom_signals(spec, None, inputs.prices):
            parts += [signal.name, signal.values]
    if study.cost_table is not None:
        parts.append(repr(apply_cost_table(study, inputs.prices.symbol).execution))
    if inputs.benchmark is not None:
        parts += inputs.benchmark.hash_parts
    return hash_prices(inputs.prices, parts)
