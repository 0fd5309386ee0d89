"""Cholesky routines that release the GIL, which SciPy's Python wrappers hold, so that refits can use every core.

Matrices are in column-major order, in single or double precision. Only their lower triangles are used.
"""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
from numba.extending import get_cython_function_address

from marules._internal.parallel import load_scipy_blas
from marules.combiners.gaussian_process.kernels import MatrixArray
from marules.gp.linear_algebra import check_lapack_status

_INVERSE_BLOCK_SIZE = 96


def factorize_in_place(matrix: MatrixArray) -> None:
    """Overwrite `matrix` with L, where LLᵀ = `matrix`. Raise `LinAlgError` if it is not positive definite."""
    _call_lapack("potrf", matrix.dtype, b"L", len(matrix), matrix, len(matrix))


def compute_inverse(lower: MatrixArray) -> MatrixArray:
    """Return (LLᵀ)⁻¹, where L is `lower`."""
    size = len(lower)
    inverse = np.eye(size, dtype=lower.dtype, order="F")
    for start in range(0, size, _INVERSE_BLOCK_SIZE):  # the columns of L⁻¹, twice as fast as by OpenBLAS's trtri
        block = inverse[start:, start : start + _INVERSE_BLOCK_SIZE]
        _call_lapack("trtrs", lower.dtype, b"L", b"N", b"N", *block.shape, lower[start:, start:], size, block, size)
    _call_lapack("lauum", lower.dtype, b"L", size, inverse, size)
    return inverse


def solve_triangular(lower: MatrixArray, right: MatrixArray, transpose: bool = False) -> MatrixArray:
    """Return L⁻¹·`right`, or L⁻ᵀ·`right` if `transpose` is true, in the precision of `lower`, which is L."""
    solution = np.array(right, lower.dtype, order="F")
    size = len(lower)
    mode = b"T" if transpose else b"N"
    if solution.ndim == 1:
        _call_routine("blas", "trsv", lower.dtype, b"L", mode, b"N", size, lower, size, solution, 1)
    else:
        _call_lapack("trtrs", lower.dtype, b"L", mode, b"N", size, solution.shape[1], lower, size, solution, size)
    return solution


def compute_gram_matrix(factor: MatrixArray) -> MatrixArray:
    """Return `factor`·`factor`ᵀ."""
    size, rank = factor.shape
    product = np.empty((size, size), factor.dtype, order="F")
    one = np.ones(1, factor.dtype)
    zero = np.zeros(1, factor.dtype)
    _call_routine("blas", "syrk", factor.dtype, b"L", b"N", size, rank, one, factor, size, zero, product, size)
    return product


def _call_lapack(name: str, dtype: np.dtype, *arguments: bytes | int | np.ndarray) -> None:
    info = np.zeros(1, np.intc)
    _call_routine("lapack", name, dtype, *arguments, info)
    check_lapack_status(name, int(info[0]))


def _call_routine(library: str, name: str, dtype: np.dtype, *arguments: bytes | int | np.ndarray) -> None:
    """Call the routine `name` of `library` for the precision `dtype`, passing each of `arguments` by reference."""
    pointers: list[object] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            if len(argument) > 1 and argument.strides[0] != argument.itemsize:
                raise ValueError(f"{name} needs arrays in column-major order")
            pointers.append(argument.ctypes.data)
        else:
            pointers.append(argument if isinstance(argument, bytes) else ctypes.byref(ctypes.c_int(argument)))
    prefix = "s" if dtype == np.float32 else "d"
    _load_routine(library, prefix + name, len(arguments))(*pointers)


@cache
def _load_routine(library: str, name: str, argument_count: int) -> Callable[..., None]:
    load_scipy_blas()
    signature = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * argument_count)
    return signature(get_cython_function_address(f"scipy.linalg.cython_{library}", name))
