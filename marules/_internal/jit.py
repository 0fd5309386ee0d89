"""Compiles kernels with numba, and caches their machine code under a hash of every source that it depends on.

numba's own cache tracks only the file that defines a kernel, so it runs stale code after a callee in another file
changes. It also raises if a cache file is truncated or no directory is writable.
"""

import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any, overload

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
lazy from platformdirs import user_cache_path

from marules._internal.atomic_io import open_atomic

_CHECKSUM_BYTES = sha256().digest_size
_NUMBA_CONFIG: Any = numba.config  # its attributes are created at run time


@overload
def compile_kernel[Function: Callable[..., Any]](function: Function, /) -> Function: ...
@overload
def compile_kernel[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]: ...
def compile_kernel(function: Callable[..., Any] | None = None, /, allocates: bool = False, **options: Any) -> Any:
    """Decorate `function` as a cached nopython kernel that releases the GIL. `options` are passed to `numba.njit`.

    Only a kernel that `allocates` arrays counts references to them, which adds to its compile time and its run time.
    """
    if function is None:
        return partial(compile_kernel, allocates=allocates, **options)
    options = {"nogil": True, "no_cfunc_wrapper": True, "_nrt": allocates} | options
    kernel: Any = numba.njit(function, **options)
    if kernel is not function:  # NUMBA_DISABLE_JIT returns the function itself
        kernel._cache = _KernelCache(function)
    return kernel


def is_kernel_cached(kernel: Any) -> bool:
    """Return whether the current source of `kernel` has been compiled for some signature, or needs no compiling."""
    if not hasattr(kernel, "py_func"):  # NUMBA_DISABLE_JIT
        return True
    pattern = f"{_make_file_prefix(kernel.py_func, kernel.targetctx.codegen())}*"
    return any(any(directory.glob(pattern)) for directory in _iterate_cache_directories())


class _KernelCache(NullCache):
    """A numba cache with one content-addressed file per signature. Any failure costs only a compilation."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        _hash_module_file(sys.modules[function.__module__])  # at import: the file may be replaced later

    def load_overload(self, signature: Any, target_context: Any) -> CompileResult | None:
        """Return the cached compilation for `signature`, or None if no directory has an intact one."""
        file_name = self._make_file_name(signature, target_context.codegen())
        for directory in _iterate_cache_directories():
            with suppress(OSError):
                content = (directory / file_name).read_bytes()
                checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if sha256(payload).digest() == checksum:
                    # Machine code needs only the runtime; `target_context.refresh()` would import the whole compiler.
                    rtsys.initialize(target_context)
                    return CompileResult._rebuild(target_context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, compilation: Any) -> None:
        """Write `compilation` to the first writable cache directory, unless it embeds addresses of this process."""
        if compilation.library.has_dynamic_globals:
            return
        payload = dumps(compilation._reduce())
        file_name = self._make_file_name(signature, compilation.codegen)
        for directory in _iterate_cache_directories():
            with suppress(OSError):
                with open_atomic(directory / file_name) as file:
                    file.write(sha256(payload).digest() + payload)
                return

    def _make_file_name(self, signature: Any, codegen: Any) -> str:
        return f"{_make_file_prefix(self._function, codegen)}{_hash_value(signature)}.nbc"


def _make_file_prefix(function: Callable[..., Any], codegen: Any) -> str:
    """Return the start of the file names for the sources of `function`, the CPU of `codegen` and the toolchain."""
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    toolchain = (sys.version, numba.__version__, np.__version__, _NUMBA_CONFIG.BOUNDSCHECK, codegen.magic_tuple())
    identity = (function.__module__, function.__qualname__, function.__code__.co_firstlineno, closure)
    key = (identity, _hash_dependencies(sys.modules[function.__module__]), toolchain)
    return f"{function.__name__}-{_hash_value(key)}-"


def _hash_value(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()[:24]


def _iterate_cache_directories() -> Iterator[Path]:
    """Yield NUMBA_CACHE_DIR if it is set; otherwise a directory in the package, then one in the user's cache."""
    if _NUMBA_CONFIG.CACHE_DIR:
        yield Path(_NUMBA_CONFIG.CACHE_DIR) / "marules"
    else:
        yield Path(__file__).parents[1] / "__pycache__" / "kernels"
        yield user_cache_path("marules") / "kernels"


@cache
def _hash_dependencies(module: ModuleType) -> str:
    """Hash the source and the constants of `module` and of each module of its package that it imports from."""
    package_prefix = module.__name__.partition(".")[0] + "."
    module_names = [module.__name__]
    digest = sha256()
    for name in module_names:  # grows during the iteration
        digest.update(_hash_module_file(sys.modules[name]))
        for variable, value in list(vars(sys.modules[name]).items()):
            if variable.isupper() and isinstance(value, int | float | np.number | np.ndarray):
                digest.update(repr((variable, np.asarray(value).tolist())).encode())
            origin = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
            if isinstance(origin, str) and origin.startswith(package_prefix) and origin not in module_names:
                module_names.append(origin)
    return digest.hexdigest()


@cache
def _hash_module_file(module: ModuleType) -> bytes:
    """Hash the file from which `module` was imported."""
    return sha256(Path(str(module.__file__)).read_bytes()).digest()
