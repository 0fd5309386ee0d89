import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from marules.results import MaterializedAssetResult
from marules.storage.checkpoints import read_checkpoint, write_checkpoint

RETURNS = pd.DataFrame({"hold": [0.1, -0.2]}, pd.DatetimeIndex(["2020-01-02", "2020-01-03"], name="date"))


@pytest.fixture
def directory(tmp_path):
    write_checkpoint(MaterializedAssetResult("A", {"sharpe": 0.5}, {"x": 1}, {"returns": RETURNS}), tmp_path / "A")
    return tmp_path / "A"


def test_a_checkpoint_round_trips(directory):
    result = read_checkpoint(directory)
    assert (result.symbol, result.summary, result.details) == ("A", {"sharpe": 0.5}, {"x": 1})
    assert_frame_equal(result.get_table("returns"), RETURNS)


@pytest.mark.parametrize("name", ["manifest.json", "summary.json", "returns.npz"])
@pytest.mark.parametrize("content", [None, b"", b'{"sharpe": 9.5}'])
def test_a_checkpoint_with_a_missing_or_changed_file_counts_as_absent(directory, name, content):
    if content is None:
        (directory / name).unlink()
    else:
        (directory / name).write_bytes(content)
    assert read_checkpoint(directory) is None
