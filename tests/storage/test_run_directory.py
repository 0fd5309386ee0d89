import errno
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import marules
from marules._internal.serialization import to_jsonable
from marules.errors import StorageError
from marules.storage.run_directory import save_run
from tests.support import make_random_bars

PRICES = make_random_bars(400)
RUN_FILES = [
    "details.jsonl",
    "leaderboard.csv",
    "manifest.json",
    "positions.csv",
    "result.json",
    "returns.csv",
    "trades.csv",
]


@pytest.fixture(scope="module")
def result():
    return marules.backtest(PRICES, "sma(5,20)", rules="sma(1|2,20|30)")


def make_signal(name):
    def compute_signal(bars):
        return np.sign(bars["close"].diff(5))

    compute_signal.__name__ = name
    return compute_signal


def read_tree(directory):
    return {str(path.relative_to(directory)): path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@pytest.mark.parametrize("symbols", [["x"], ["=1+1", 'a,"b"', "../x", "贵州茅台", "NA", "007"]])
def test_a_saved_run_round_trips(tmp_path, symbols):
    assets = {symbol: make_random_bars(200, seed, freq="h") for seed, symbol in enumerate(symbols)}
    portfolio_options = {"portfolio": "equal"} if len(symbols) > 1 else {}
    original = marules.compare(
        assets,
        combiners=["committee", make_signal("@mine")],
        rules="sma(1|2,9)",
        window=50,
        **portfolio_options,
    )
    opened = marules.open_run(original.save(tmp_path / "run", report=False))
    assert opened.to_dict() == original.to_dict()
    expected_details = to_jsonable([asset.details for asset in original.run.results])
    assert [asset.details for asset in opened.run.results] == expected_details
    for table in ("leaderboard", "targets", "returns", "trades", "metrics", "weights"):
        ignored_checks = {"check_dtype": False, "check_index_type": False, "check_freq": False}
        assert_frame_equal(getattr(opened, table), getattr(original, table), **ignored_checks, check_exact=True)
    assert opened.leaderboard["cagr"].dtype == float  # undefined in every row, under one year
    cells = pd.read_csv(tmp_path / "run/positions.csv", dtype=str, keep_default_na=False)
    assert list(cells) == ["date", "symbol", "committee", "'@mine"]
    assert cells["symbol"].unique().tolist() == [symbol.replace("=", "'=") for symbol in symbols]


def test_the_name_of_a_run_depends_on_its_data_and_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    changed = PRICES.copy()
    changed.iloc[-1] *= 1.01

    def save_backtest(prices=PRICES, strategy="sma(5,20)", **options):
        return marules.backtest({"../x": prices}, strategy, rules="none", **options).save(report=False)

    custom = [save_backtest(strategy=lambda bars, n=n: np.sign(bars["close"].diff(n))) for n in (1, 2)]
    assert len({save_backtest(), save_backtest(jobs=1), save_backtest(changed), save_backtest(cost=0), *custom}) == 5
    assert save_backtest().parent == Path("reports")


def test_files_that_marules_did_not_write_are_never_replaced(result, tmp_path):
    (tmp_path / "user").mkdir()
    (tmp_path / "user/result.json").write_text('{"format": 1}')
    (result.save(tmp_path / "run", report=False) / "notes.txt").write_text("keep")
    before = read_tree(tmp_path)
    for target, message in (("user", "result.json"), ("run", "notes.txt"), ("run/notes.txt", "is a file")):
        with pytest.raises(StorageError, match=message):
            result.save(tmp_path / target, report=False)
    with pytest.raises(StorageError, match="cannot write"):
        result.save(tmp_path / "run/notes.txt/inside", report=False)
    assert read_tree(tmp_path) == before


@pytest.mark.parametrize(
    ("error", "expected_error"),
    [
        (OSError(errno.ENOSPC, "full"), StorageError),
        (OSError(errno.EACCES, "no"), StorageError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_write_error_leaves_the_earlier_run_and_nothing_else(result, tmp_path, error, expected_error):
    result.save(tmp_path / "run", report=False)
    before = read_tree(tmp_path)

    def raise_error(staging_directory):
        raise error

    for name in ("run", "new"):
        with pytest.raises(expected_error):
            save_run(result.run, tmp_path / name, write_reports=raise_error)
    assert read_tree(tmp_path) == before


def test_the_staging_directory_of_a_killed_process_is_removed_by_the_next(result, tmp_path):
    before = read_tree(result.save(tmp_path / "run", report=False))
    script = """if True:
        import os, sys, pathlib
        from marules._internal.atomic_io import stage_directory
        with stage_directory(pathlib.Path(sys.argv[1])) as staging:
            (staging / "result.json").write_text("{")
            os._exit(9)"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "run"], check=False)
    assert read_tree(tmp_path / "run") == before
    assert list(tmp_path.glob(".marules-partial.*/*/result.json"))
    result.save(tmp_path / "run", report=False)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_concurrent_saves_leave_one_complete_directory(result, tmp_path):
    expected = read_tree(result.save(tmp_path / "alone/run", report=False))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: result.save(tmp_path / "race/run", report=False), range(16)))
    assert read_tree(tmp_path / "race/run") == expected
    assert set(expected) >= set(RUN_FILES)
    assert [path.name for path in (tmp_path / "race").iterdir()] == ["run"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("result.json", '{"format": 1, "ass', "damaged"),
        ("result.json", "[]", "damaged"),
        ("result.json", json.dumps({"format": 2}), "has format 2"),
        ("details.jsonl", "", "damaged"),
        ("returns.csv", "x", "damaged"),
    ],
)
def test_a_damaged_or_newer_run_gets_a_clear_message(result, tmp_path, name, text, message):
    (result.save(tmp_path / "run", report=False) / name).write_text(text)
    with pytest.raises(StorageError, match=message):
        marules.open_run(tmp_path / "run").returns.sum()


@pytest.mark.parametrize("name", ["leaderboard.csv", "positions.csv", "returns.csv", "trades.csv"])
@pytest.mark.parametrize("cut", ["last byte", "last row", "half"])
def test_a_truncated_table_is_refused(result, tmp_path, name, cut):
    path = result.save(tmp_path / "run", report=False) / name
    lines = path.read_bytes().splitlines(keepends=True)
    contents = {"last byte": [b"".join(lines)[:-1]], "last row": lines[:-1], "half": lines[: len(lines) // 2]}
    path.write_bytes(b"".join(contents[cut]))
    with pytest.raises(StorageError, match=f"damaged .{name} has"):
        marules.open_run(tmp_path / "run")


@pytest.mark.parametrize("name", ["strategy", "entry", "exit", "name", "slope"])
def test_a_strategy_may_have_the_name_of_a_column_of_another_table(tmp_path, name):
    original = marules.backtest(PRICES, make_signal(name), rules="none")
    opened = marules.open_run(original.save(tmp_path / "run", report=False))
    assert opened.returns[name].tolist() == original.returns[name].tolist()
    assert opened.trades["strategy"].unique().tolist() == [name]


def test_saving_keeps_the_permissions_of_the_output_directory(result, tmp_path):
    (tmp_path / "private").mkdir(mode=0o700)
    expected_mode = (tmp_path / "private").stat().st_mode
    assert result.save(tmp_path / "private", report=False).stat().st_mode == expected_mode
