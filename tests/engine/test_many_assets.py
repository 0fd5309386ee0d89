import json
import subprocess
import sys

import pytest

import marules
from marules.errors import DataError, OptionError
from tests.engine.helpers import SMALL_COMPARISON, read_saved_files, write_price_files
from tests.support import make_random_bars, run_cli

COUNTING_MODULE = """
import os
from pathlib import Path

from marules.combiners import Committee


class CountingCommittee(Committee):
    '''Appends a byte to $FIT_LOG for each fit, and ends the process once there are $MAX_FITS.'''

    def _fit(self, signals, returns, rows):
        with Path(os.environ["FIT_LOG"]).open("ab") as log:
            log.write(b".")
            if log.tell() >= int(os.environ["MAX_FITS"]):
                os._exit(9)
        super()._fit(signals, returns, rows)
"""


@pytest.fixture
def price_directory(tmp_path):
    return write_price_files(tmp_path / "prices", 8)


def test_each_asset_gets_its_own_result_and_the_verdict_counts_them_all(price_directory):
    document = marules.compare(price_directory, **SMALL_COMPARISON).to_dict()
    single = marules.compare(price_directory / "asset3.csv", **SMALL_COMPARISON).to_dict()
    assets = document["assets"]
    assert assets[3] == single["assets"][0]
    assert document["verdict"]["trials"] == 8 * 11
    assert document["verdict"]["p_value"] > min(asset["verdict"]["p_value"] for asset in assets)
    benchmark_row = next(row for row in document["across"]["strategies"] if row["name"] == "hold")
    assert benchmark_row["mean_sharpe"] == pytest.approx(sum(asset["benchmark"]["sharpe"] for asset in assets) / 8)


def test_a_failing_asset_is_reported_and_the_others_finish(price_directory, tmp_path):
    (price_directory / "empty.csv").write_text("nothing here")
    make_random_bars(5).to_csv(price_directory / "short.csv")
    options = ("--strategy", "sma(5,20)", "--no-report", "--json", "--out", tmp_path / "run")
    result = run_cli("backtest", price_directory, *options, status=1)
    document = json.loads(result.stdout)
    assert (len(document["assets"]), len(document["failures"])) == (8, 2)
    assert "short: sma(5,20) needs 22 bars" in result.stderr
    with pytest.raises(DataError, match="none of the 2 sources"):
        marules.sweep([price_directory / "empty.csv", price_directory / "short.csv"])


def test_each_of_very_many_assets_keeps_its_whole_result():
    sources = {f"asset{seed}": make_random_bars(40, seed) for seed in range(51)}
    result = marules.sweep(sources, "sma(1|2,5)")
    expected = marules.sweep({"asset50": sources["asset50"]}, "sma(1|2,5)")
    assert result.to_dict()["assets"][50] == expected.to_dict()["assets"][0]
    assert result.returns.loc["asset50"][expected.returns.columns].equals(expected.returns)


def test_assets_with_the_same_symbol_get_unique_symbols():
    returns = marules.backtest([make_random_bars(60, 1), make_random_bars(60, 2)], "sma(2,9)").returns
    assert returns.index.unique("symbol").tolist() == ["prices", "prices (2)"]


def test_the_bytes_are_the_same_on_any_number_of_cores(price_directory, tmp_path):
    for source in (price_directory, price_directory / "asset0.csv"):
        serial = read_saved_files(marules.compare(source, jobs=1, **SMALL_COMPARISON), tmp_path / "serial")
        parallel = read_saved_files(marules.compare(source, jobs=3, **SMALL_COMPARISON), tmp_path / "parallel")
        assert serial == parallel


def test_an_interrupted_run_resumes_after_the_finished_assets(tmp_path, monkeypatch):
    (tmp_path / "prices").mkdir()
    for seed in range(4):
        make_random_bars(300, seed).to_csv(tmp_path / "prices" / f"asset{seed}.csv")
    (tmp_path / "counting_committee.py").write_text(COUNTING_MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    fit_log = tmp_path / "fits"
    monkeypatch.setenv("FIT_LOG", str(fit_log))
    monkeypatch.setenv("MAX_FITS", "1000000")
    command = ["backtest", str(tmp_path / "prices"), "--strategy=counting_committee:CountingCommittee"]
    command += ["--rules=sma(1,5|10)", "--window=100", "--jobs=1", "--no-report", "--out"]
    run_cli(*command, tmp_path / "runs/expected")
    fits_per_asset = fit_log.stat().st_size // 4

    fit_log.unlink()
    script = f"import sys; sys.path.append({str(tmp_path)!r}); from marules.cli import main; main(sys.argv[1:])"
    with monkeypatch.context() as patch:
        patch.setenv("MAX_FITS", str(3 * fits_per_asset + 1))
        process = subprocess.run([sys.executable, "-c", script, *command, tmp_path / "runs/resumed"], check=False)
    assert process.returncode == 9
    assert not (tmp_path / "runs/resumed").exists()

    fit_log.unlink()
    del sys.modules["counting_committee"]  # as in a new process
    run_cli(*command, tmp_path / "runs/resumed")
    assert fit_log.stat().st_size == fits_per_asset
    assert sorted(path.name for path in (tmp_path / "runs").iterdir()) == ["expected", "resumed"]
    for path in (tmp_path / "runs/expected").iterdir():
        assert path.read_bytes() == (tmp_path / "runs/resumed" / path.name).read_bytes()


def test_a_checkpoint_is_not_used_for_other_prices(price_directory, tmp_path):
    options = {"strategy": "sma(5,20)", "rules": "none"}
    marules.backtest(price_directory, checkpoint=tmp_path / "checkpoint", **options)
    make_random_bars(300, 99).to_csv(price_directory / "asset0.csv")
    resumed = marules.backtest(price_directory, checkpoint=tmp_path / "checkpoint", **options)
    assert resumed.to_dict() == marules.backtest(price_directory, **options).to_dict()


def test_validate_shows_the_tests_of_the_strongest_asset(price_directory, tmp_path):
    options = ("--rules", "sma(1|3,10|20)", "--combiners", "committee", "--no-report", "--out", tmp_path / "run")
    text = run_cli("validate", price_directory, *options).stdout
    assert f"The strongest case, {marules.open_run(tmp_path / 'run').verdict.symbol}:" in text
    assert "Reality Check" in text


@pytest.mark.parametrize("options", [{}, {"portfolio": "equal"}, {"benchmark": "A"}])
def test_a_dated_option_must_match_some_source(options):
    sources = {"A": make_random_bars(100, 1), "B": make_random_bars(100, 2)}
    sources["B"].loc["2000-03-01":] /= 4
    options |= {"strategy": "sma(2,9)", "rules": "none", "split": ["2000-03-01:4"]}
    assert any("Adjusted for a split of 4" in note for note in marules.backtest(sources, **options).notes)
    saturday = "2000-03-04"
    for unmatched in ({"split": ["2000-03-01:4", "2000-02-01:2"]}, {"drop_date": saturday}, {"trust_date": saturday}):
        with pytest.raises(OptionError, match="matches none of the sources"):
            marules.backtest(sources, **options | unmatched)
