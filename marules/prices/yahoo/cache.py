"""The download cache: one Parquet file per symbol and interval, replaced atomically."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
lazy import pyarrow.parquet as pq
lazy from platformdirs import user_cache_path

from marules._internal.text import sanitize_file_name
lazy from marules._internal.atomic_io import open_atomic

FORMAT = 1
FIELDS = ["Open", "High", "Low", "Close", "Adj Close"]
VOLUME = "Volume"  # optional in FORMAT 1


@dataclass(frozen=True)
class Download:
    """Finished bars with the columns FIELDS and VOLUME, indexed in the exchange's time zone."""

    frame: pd.DataFrame
    fetched: pd.Timestamp
    expires: pd.Timestamp


def get_cache_path(symbol: str, interval: str) -> Path:
    """Return the cache file of `symbol` at `interval`. Its name includes FORMAT, so versions can share a directory."""
    directory = Path(os.environ.get("MARULES_CACHE") or user_cache_path("marules", appauthor=False))
    return directory / f"{sanitize_file_name(symbol)}.{interval}.v{FORMAT}.parquet"


def read_cache(path: Path) -> Download | None:
    """Return the download stored at `path`, or None if the file is missing or corrupt."""
    try:
        table = pq.ParquetFile(pa.BufferReader(path.read_bytes()), page_checksum_verification=True).read()
        metadata = json.loads(table.schema.metadata[b"marules"])
        frame = table.to_pandas()
        frame = frame[[*FIELDS, VOLUME] if VOLUME in frame else FIELDS]
        if metadata["format"] != FORMAT or frame.empty:
            return None
        return Download(frame, pd.Timestamp(metadata["fetched"]), pd.Timestamp(metadata["expires"]))
    except OSError, pa.ArrowException, ValueError, KeyError, TypeError:
        return None


def write_cache(path: Path, download: Download) -> None:
    """Replace the file at `path` with `download`."""
    table = pa.Table.from_pandas(download.frame)
    metadata = {"format": FORMAT, "fetched": download.fetched.isoformat(), "expires": download.expires.isoformat()}
    table = table.replace_schema_metadata({**table.schema.metadata, b"marules": json.dumps(metadata)})
    with open_atomic(path) as file:
        pq.write_table(table, file, write_page_checksum=True)
