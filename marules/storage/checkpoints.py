"""Checkpoints: the result of one finished asset, kept on disk until its run is complete."""

import json
from hashlib import file_digest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy from pyarrow import feather

from marules._internal.atomic_io import stage_directory
from marules.results import AssetResult, TableName
from marules.results.details import AssetDetails
from marules.storage.io_errors import translate_read_errors, translate_write_errors

_MANIFEST_FILE = "manifest.json"


def write_checkpoint(result: AssetResult, directory: Path) -> int:
    """Write `result` to `directory` atomically, with a manifest of checksums. Return its size in bytes."""
    with translate_write_errors(directory), stage_directory(directory) as staging_directory:
        for name, value in (("summary", result.summary), ("details", result.details)):
            (staging_directory / f"{name}.json").write_text(json.dumps(value), "utf-8")
        for table_name in result.table_names:
            _write_frame(result.get_table(table_name), staging_directory / table_name)
        manifest = {
            "symbol": result.symbol,
            "tables": list(result.table_names),
            "checksums": _compute_checksums(staging_directory),
        }
        (staging_directory / _MANIFEST_FILE).write_text(json.dumps(manifest), "utf-8")
        return sum(path.stat().st_size for path in staging_directory.iterdir())


def read_checkpoint(directory: Path) -> AssetResult | None:
    """Return the result in `directory`, or None if it is absent or damaged and must be recomputed."""
    try:
        manifest = json.loads((directory / _MANIFEST_FILE).read_bytes())
        if manifest["checksums"] != _compute_checksums(directory):
            return None
        return _CheckpointResult(directory, manifest["symbol"], manifest["tables"])
    except OSError, ValueError, LookupError, TypeError:
        return None


def _write_frame(frame: pd.DataFrame, path: Path) -> None:
    """Write `frame` to `path`.arrow. The values of a float frame go to `path`.npz, since Arrow is slow per column."""
    if not frame.empty and (frame.dtypes == np.float64).all():
        np.savez(path.with_suffix(".npz"), values=frame.to_numpy(), columns=frame.columns.to_numpy(str))
        frame = frame.iloc[:, :0]
    feather.write_feather(frame, path.with_suffix(".arrow"), compression="uncompressed")


def _read_frame(path: Path) -> pd.DataFrame:
    """Read the frame that `_write_frame` wrote to `path`."""
    frame = feather.read_feather(path.with_suffix(".arrow"), use_threads=False)
    if not path.with_suffix(".npz").exists():
        return frame
    with np.load(path.with_suffix(".npz")) as arrays:
        return pd.DataFrame(arrays["values"], frame.index, arrays["columns"].tolist(), copy=False)


def _compute_checksums(directory: Path) -> dict[str, str]:
    """Return the SHA-256 of each file in `directory` except the manifest, by file name."""
    checksums = {}
    for path in directory.iterdir():
        if path.name != _MANIFEST_FILE:
            with path.open("rb") as file:
                checksums[path.name] = file_digest(file, "sha256").hexdigest()
    return checksums


class _CheckpointResult(AssetResult):
    """Reads each part from disk on every access, so that memory use does not grow with the number of assets."""

    def __init__(self, directory: Path, symbol: str, table_names: list[TableName]) -> None:
        self.symbol = symbol
        self.table_names = tuple(table_names)
        self._directory = directory

    @property
    def summary(self) -> Any:
        return self._read_json("summary")

    @property
    def details(self) -> AssetDetails | None:
        return self._read_json("details")

    def get_table(self, name: TableName) -> pd.DataFrame:
        with translate_read_errors(self._directory):
            return _read_frame(self._directory / name)

    def _read_json(self, name: str) -> Any:
        """Parse the checkpoint's file `name`.json."""
        with translate_read_errors(self._directory):
            return json.loads((self._directory / f"{name}.json").read_bytes())
