"""Time and peak memory of whole commands and of Python calls, from small inputs to large ones.

Each command runs in its own process on Parquet files of synthetic random walks, and writes its run directory with the
report. Kernels are already compiled, except in the "first run" column. A choppy walk switches its signals several times
as often. Memory includes that of the worker processes. A Python call starts from a DataFrame, and is timed until the
named attribute is computed.
"""

import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import marules
from benchmarks.processes import measure_process
from benchmarks.series import make_random_walk
from benchmarks.timing import format_duration, make_argument_parser, measure_best_time

SIZES = {"600": (600,), "5,000": (5_000,), "5,000 choppy": (5_000, 1, True), "50,000": (50_000,)}
RULE = "--strategy=sma(50,200)"
COMMANDS = [
    ["compare"],
    ["validate"],
    ["backtest"],
    ["backtest", RULE],
    ["backtest", RULE, "--no-report"],
    ["sweep"],
    ["audit"],
    ["signal", RULE],
    ["orders", RULE, "--capital=100000"],
    ["evaluate", "--unit=prices"],
    ["forecast"],
    ["prices"],
]
PORTFOLIO_COMMAND = ["backtest", RULE, "--portfolio=equal"]
PYTHON_CALLS = {
    "backtest of a rule, leaderboard": lambda prices: marules.backtest(prices, "sma(50,200)").leaderboard,
    "backtest of a rule, verdict": lambda prices: marules.backtest(prices, "sma(50,200)").verdict,
    "backtest, leaderboard": lambda prices: marules.backtest(prices).leaderboard,
    "sweep, leaderboard": lambda prices: marules.sweep(prices).leaderboard,
    "sweep, verdict": lambda prices: marules.sweep(prices).verdict,
    "compare, leaderboard": lambda prices: marules.compare(prices).leaderboard,
    "signal": lambda prices: marules.signal(prices),
    "orders": lambda prices: marules.orders(prices, capital=100_000),
    "evaluate, verdict": lambda prices: marules.evaluate(prices["close"], unit="prices").verdict,
    "forecast": lambda prices: marules.forecast(prices).table,
    "rules.signals": lambda prices: marules.rules.signals(prices),
}


def make_grid_option(rule_count):
    """Return a `--rules` option for a grid of `rule_count` rules, a multiple of 100 up to 5,000 and then of 5,000."""
    max_band = max(rule_count // 5000 - 1, 0) / 1000
    return f"--rules=sma(1:{min(rule_count // 100, 50)},101:200,band=0:{max_band}:0.001)"


def prepare_source(directory, bar_count, seed=0, choppy=False, asset_count=1):
    """Write random walks in `directory`, in a subprocess, and return the file's path or, for several, their parent."""
    source_directory = directory / f"{bar_count}-{seed}-{asset_count}"
    if not source_directory.exists():
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_walks, source_directory, bar_count, range(seed, seed + asset_count), choppy).result()
    return str(source_directory if asset_count > 1 else source_directory / "asset0.parquet")


def write_walks(directory, bar_count, seeds, choppy):
    directory.mkdir()
    for index, seed in enumerate(seeds):
        make_random_walk(bar_count, seed, choppy).to_parquet(directory / f"asset{index}.parquet")


def measure_command(directory, *arguments, is_first_run=False):
    """Run marules with `arguments` in a new working directory in `directory`, and return its time and peak memory."""
    with tempfile.TemporaryDirectory(dir=directory) as working_directory:
        environment = os.environ | ({"NUMBA_CACHE_DIR": working_directory} if is_first_run else {})
        return measure_process([sys.executable, "-m", "marules", *arguments], cwd=working_directory, env=environment)


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def benchmark_sample(directory):
    """Print the time of commands on the embedded samples, with the kernels compiled and on a first run."""
    print_row("command", "time", "first run")
    portfolio = ["backtest", "sample:sp500", "sample:nasdaq", "sample:wti", "--strategy=committee", "--portfolio=equal"]
    for command in (["compare"], ["backtest", RULE, "--no-report"], ["signal", RULE], portfolio, ["--help"]):
        seconds = min(measure_command(directory, *command).seconds for _ in range(3))
        first_run_seconds = measure_command(directory, *command, is_first_run=True).seconds
        print_row(f"`{' '.join(command)}`", format_duration(seconds), format_duration(first_run_seconds))


def benchmark_commands(directory):
    """Print the time of each command for each of SIZES."""
    print_row("command", *SIZES)
    for command in [*COMMANDS, PORTFOLIO_COMMAND]:
        prepare = partial(prepare_source, directory, asset_count=8 if command is PORTFOLIO_COMMAND else 1)
        measure_command(directory, *command, prepare(1_500))
        durations = [measure_command(directory, *command, prepare(*size)).seconds for size in SIZES.values()]
        print_row(f"`{' '.join(command)}`", *map(format_duration, durations))


def benchmark_calls(directory):
    """Print the time of each Python call for each of SIZES."""
    print_row("call", *SIZES)
    for name, call in PYTHON_CALLS.items():
        call(make_random_walk(1_500))
        durations = []
        for size in SIZES.values():
            prices = make_random_walk(*size)
            repeats = 2 if len(prices) < 10_000 else 1
            durations.append(measure_best_time(partial(call, prices), repeats, warm_up=False))
        print_row(name, *map(format_duration, durations))


def benchmark_growth(directory):
    """Print how time and memory grow with a tenfold input."""
    prepare = partial(prepare_source, directory)
    command_pairs = {
        "bars, sweep": [["sweep", prepare(count)] for count in (200_000, 2_000_000)],
        "rules, sweep": [["sweep", prepare(5_000), make_grid_option(count)] for count in (2_000, 20_000)],
        "assets, backtest": [["backtest", prepare(5_000, asset_count=count), RULE] for count in (20, 200)],
    }
    print_row("ten times the", "from", "to", "time", "memory")
    for name, commands in command_pairs.items():
        small, large = (measure_command(directory, *command) for command in commands)
        durations = map(format_duration, (small.seconds, large.seconds))
        memory_range = f"{small.gigabytes:.2f} to {large.gigabytes:.2f} GB"
        print_row(name, *durations, f"{large.seconds / small.seconds:.1f}×", memory_range)


def benchmark_limits(directory):
    """Print the time and memory of the largest jobs."""
    prepare = partial(prepare_source, directory)
    commands = {
        "sweep, 100,000 rules on 14,000 bars": ["sweep", prepare(14_000), make_grid_option(100_000)],
        "sweep, 704 rules on 2 million choppy bars": ["sweep", prepare(2_000_000, 1, True)],
        "backtest of a rule on 2 million bars": ["backtest", prepare(2_000_000), RULE],
        "backtest on 2 million bars": ["backtest", prepare(2_000_000)],
        "compare, 20,000 rules on 5,000 bars": ["compare", prepare(5_000), make_grid_option(20_000)],
    }
    print_row("job", "time", "memory")
    for name, command in commands.items():
        measurement = measure_command(directory, *command)
        print_row(name, format_duration(measurement.seconds), f"{measurement.gigabytes:.2f} GB")


# `calls` is last, because it raises the peak memory of this process.
TABLES = {
    "sample": benchmark_sample,
    "commands": benchmark_commands,
    "growth": benchmark_growth,
    "limits": benchmark_limits,
    "calls": benchmark_calls,
}


def main():
    parser = make_argument_parser(__doc__)
    parser.add_argument("tables", nargs="*", choices=TABLES, help="the tables to print (default: all)")
    selected_tables = parser.parse_args().tables or TABLES
    with tempfile.TemporaryDirectory() as directory:
        for name, print_table in TABLES.items():
            if name in selected_tables:
                print_table(Path(directory))


if __name__ == "__main__":
    main()
