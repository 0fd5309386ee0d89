"""The typed result of a run. This package describes data and computes no statistic."""

from marules.results.run import FORMAT, TABLE_NAMES, AssetResult, MaterializedAssetResult, Run, TableName

__all__ = ["FORMAT", "TABLE_NAMES", "AssetResult", "MaterializedAssetResult", "Run", "TableName"]
