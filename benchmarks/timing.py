"""Side-by-side timing, and the command-line arguments that the benchmark scripts share."""

import argparse
import importlib
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ISOLATED_PYTHON = Path(os.environ.get("ISOLATED_PYTHON", ROOT / ".venv-isolated-peers" / "bin" / "python"))


def make_argument_parser(description):
    """Return a parser with `--data`, the directory of real prices that docs/performance.md describes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, metavar="DIR", help="the directory with markets/, etfs/ and futures/")
    return parser


def find_data_path(data_directory, name):
    """Return the path of `name` in `data_directory`; if it is absent, print the reason and return None."""
    if data_directory and (data_directory / name).exists():
        return data_directory / name
    print(f"Skipped: this benchmark needs --data DIR, where DIR contains {name}.", flush=True)
    return None


def measure_best_time(function, repeats=5, warm_up=True):
    """Return the minimum wall time in seconds of `repeats` calls of `function`, after an untimed one if `warm_up`."""
    if warm_up:
        function()
    durations = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return min(durations)


def call_isolated_peer(target, *arguments):
    """Call `target`, written as "module:function", in the environment of the peers that need an older Python.

    The module must not import marules. `arguments` and the result are pickled, so they should be built-in types and
    NumPy arrays. If that environment is absent, print the reason and return None.
    """
    if not ISOLATED_PYTHON.exists():
        print(f"Skipped {target}: its peer does not install on Python 3.15, and {ISOLATED_PYTHON} is absent.")
        return None
    with tempfile.TemporaryDirectory() as directory:
        exchange_path = Path(directory) / "exchange.pickle"
        exchange_path.write_bytes(pickle.dumps(arguments))
        environment = os.environ | {"RAPTORBT_NO_VERSION_CHECK": "1", "TQDM_DISABLE": "1"}
        command = [ISOLATED_PYTHON, "-m", "benchmarks.timing", target, exchange_path]
        subprocess.run(command, cwd=ROOT, env=environment, check=True)
        return pickle.loads(exchange_path.read_bytes())


def print_comparison(job, own_seconds, peer, peer_seconds):
    """Print one Markdown table row: `job`, marules' time, `peer`, its time, and the ratio of the two."""
    cells = [job, format_duration(own_seconds), peer, format_duration(peer_seconds)]
    print(f"| {' | '.join(cells)} | {peer_seconds / own_seconds:,.1f}× |", flush=True)


def format_duration(seconds):
    """Format `seconds` in milliseconds if below one second, and in seconds otherwise."""
    return f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds:,.1f} s"


def _serve_isolated_call(target, exchange_path):
    """Call `target` on the arguments pickled in `exchange_path`, and overwrite that file with the result."""
    module_name, function_name = target.split(":")
    function = getattr(importlib.import_module(module_name), function_name)
    exchange_path.write_bytes(pickle.dumps(function(*pickle.loads(exchange_path.read_bytes()))))


if __name__ == "__main__":
    _serve_isolated_call(sys.argv[1], Path(sys.argv[2]))
