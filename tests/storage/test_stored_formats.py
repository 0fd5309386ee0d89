"""What users stored with a released version opens, whole, in this one. The files in tests/stored never change."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import marules
from marules.errors import StorageError
from tests.support import run_cli

STORED_DIRECTORY = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize("name", ["run-1", "forecast-1"])
def test_a_run_of_format_1_opens_and_is_redrawn(name, tmp_path):
    directory = shutil.copytree(STORED_DIRECTORY / name, tmp_path / name)
    assert marules.open_run(directory).to_dict() == json.loads((directory / "result.json").read_text("utf-8"))
    run_cli("report", directory)
    assert "AAA" in (directory / "report.html").read_text("utf-8")
    assert (directory / "report.pdf").read_bytes().startswith(b"%PDF")


def test_the_tables_of_format_1_have_every_row():
    opened = marules.open_run(STORED_DIRECTORY / "run-1")
    for table, file in (
        ("targets", "positions"),
        ("returns", "returns"),
        ("trades", "trades"),
        ("leaderboard", "leaderboard"),
    ):
        assert len(getattr(opened, table)) == len(pd.read_csv(STORED_DIRECTORY / "run-1" / f"{file}.csv"))
    assert opened.verdict.trials == 3 * (8 + 3)


def test_a_study_of_format_1_reproduces_its_stored_run():
    result = marules.validate(STORED_DIRECTORY / "study-1/study.toml", training="per-asset")
    expected = marules.open_run(STORED_DIRECTORY / "run-1")
    symbols = [asset.symbol for asset in expected.run.assets]  # the stored portfolio was of separate accounts
    assert_frame_equal(result.returns.loc[symbols], expected.returns.loc[symbols], check_index_type=False)


@pytest.mark.parametrize("name", ["positions.csv", "returns.csv", "trades.csv"])
def test_a_truncated_table_of_a_run_without_a_manifest_is_refused(name, tmp_path):
    path = shutil.copytree(STORED_DIRECTORY / "run-1", tmp_path / "run") / name
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-1]))
    with pytest.raises(StorageError, match=f"{name} has"):
        marules.open_run(tmp_path / "run")
