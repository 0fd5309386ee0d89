"""The CLI as a process of its own, whose standard streams are real file descriptors."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import marules
from tests.support import make_random_bars

NOISY_ESTIMATOR = """
import os
from sklearn.linear_model import Ridge

class Noisy(Ridge):
    def fit(self, X, y):
        print("python log")
        os.write(1, b"native log")
        return super().fit(X, y)
"""


def run_process(directory, *arguments, stdout=subprocess.PIPE, **environment):
    environment = os.environ | {"PYTHONPATH": str(Path(marules.__file__).parents[1])} | environment
    command = [sys.executable, "-m", "marules", *arguments]
    return subprocess.run(command, cwd=directory, env=environment, stdout=stdout, stderr=subprocess.PIPE, check=False)


def test_what_a_library_prints_stays_out_of_the_json(tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY_ESTIMATOR)
    make_random_bars(400).to_csv(tmp_path / "prices.csv")
    options = ["--strategy", "noisy:Noisy", "--rules", "sma(1,5|9)", "--window", "50", "--refit", "200", "--json"]
    process = run_process(tmp_path, "signal", "prices.csv", *options)
    assert json.loads(process.stdout)["command"] == "signal"
    assert b"python log" in process.stderr
    assert b"native log" in process.stderr


@pytest.mark.skipif(os.process_cpu_count() < 2, reason="one core starts no worker process")
@pytest.mark.parametrize("options", [["a.csv"], ["a.csv", "b.csv", "c.csv", "--combiners", "stacking,forest"]])
def test_worker_processes_change_no_byte_of_a_run(tmp_path, options):
    for seed, name in enumerate("abc"):
        make_random_bars(1500, seed=seed).to_csv(tmp_path / f"{name}.csv")
    for jobs in ("1", "2"):
        process = run_process(tmp_path, "compare", *options, "--no-report", "--jobs", jobs, "--out", jobs)
        assert process.returncode == 0, process.stderr
    for path in (tmp_path / "1").iterdir():
        assert path.read_bytes() == (tmp_path / "2" / path.name).read_bytes(), path.name


@pytest.mark.skipif(sys.platform != "linux", reason="other file systems refuse names that are not valid UTF-8")
def test_names_that_the_terminal_cannot_encode_are_printed(tmp_path):
    file_name = os.fsdecode(b"caf\xe9.csv")
    make_random_bars(100).to_csv(tmp_path / file_name)
    options = ["--strategy", "sma(1,5)", "--rules", "none", "--title", "Łódź", "--no-report"]
    process = run_process(tmp_path, "backtest", file_name, *options, PYTHONIOENCODING="cp1252")
    assert process.returncode == 0, process.stderr
    assert process.stdout.decode("cp1252").startswith(r"\u0141ód\u017a")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
@pytest.mark.parametrize("arguments", [["--help"], ["prices", "sample:wti"]])
def test_output_to_a_full_disk_is_one_line_and_status_2(tmp_path, arguments):
    with Path("/dev/full").open("wb") as full_device:
        process = run_process(tmp_path, *arguments, stdout=full_device)
    assert (process.returncode, process.stderr.count(b"\n")) == (2, 1)
    assert b"No space left on device" in process.stderr
