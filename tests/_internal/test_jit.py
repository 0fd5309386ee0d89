"""The kernel cache, on a small package whose kernels and constant are in three files."""

import importlib
import sys

import numba
import pytest

from marules._internal.jit import is_kernel_cached

IMPORT_LINE = "from marules._internal.jit import compile_kernel\n"
CALLER_SOURCE = f"""{IMPORT_LINE}from sample_kernels.callee import scale_value
from sample_kernels.constants import OFFSET
@compile_kernel
def compute_value(x):
    return scale_value(x) + OFFSET
"""


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def run_kernel(tmp_path, monkeypatch, cache_directory):
    """Return a function that installs the package, imports it anew, and returns (result, whether it was cached)."""
    package_directory = tmp_path / "sample_kernels"
    package_directory.mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def install_and_run(factor=2, offset=1, is_damaged=False):
        callee_source = f"{IMPORT_LINE}@compile_kernel\ndef scale_value(x):\n    return {factor} * x\n"
        sources = {"__init__": "", "caller": CALLER_SOURCE, "callee": callee_source, "constants": f"OFFSET = {offset}"}
        for name, source in sources.items():
            (package_directory / f"{name}.py").write_text(source)
        importlib.invalidate_caches()
        try:
            kernel = importlib.import_module("sample_kernels.caller").compute_value
            was_cached = is_kernel_cached(kernel)
            result = kernel(10), bool(kernel.stats.cache_hits)
            assert is_damaged or was_cached == result[1]
            return result
        finally:
            for name in [name for name in sys.modules if name.startswith("sample_kernels")]:
                del sys.modules[name]

    return install_and_run


def test_a_change_to_a_callee_or_an_imported_constant_recompiles_the_caller(run_kernel):
    assert run_kernel() == (21, False)
    assert run_kernel() == (21, True)
    assert run_kernel(factor=3) == (31, False)
    assert run_kernel(factor=3, offset=2) == (32, False)


@pytest.mark.parametrize("kept_bytes", [0, 1000])
def test_a_truncated_cache_file_is_recompiled(run_kernel, cache_directory, kept_bytes):
    run_kernel()
    for path in cache_directory.rglob("*.nbc"):
        path.write_bytes(path.read_bytes()[:kept_bytes])
    assert run_kernel(is_damaged=True) == (21, False)
    assert run_kernel() == (21, True)


def test_an_unwritable_cache_costs_only_a_compilation(run_kernel, cache_directory):
    cache_directory.write_text("a file, so no directory can be created here")
    assert [run_kernel(), run_kernel()] == [(21, False), (21, False)]
