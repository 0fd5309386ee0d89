"""Kernels over pairs of signal rows, which are packed 64 rules to a word.

A matrix over the pairs of one set of rows is symmetric, so only the upper triangle of a covariance is written and read.
Loop indices are unsigned where that saves the check for a negative index.
"""

import numpy as np
from numpy.typing import NDArray

from marules._internal.arrays import FloatArray, IndexArray
from marules._internal.jit import compile_kernel
from marules.rules.matrix_kernels import EdgeArray

type BitArray = NDArray[np.uint64]
type DistanceArray = NDArray[np.unsignedinteger]  # Hamming distances: the number of rules on which two rows differ
type MatrixArray = NDArray[np.floating]  # single or double precision

_PAIR_MASK = np.uint64(0x5555555555555555)
_NIBBLE_MASK = np.uint64(0x3333333333333333)
_BYTE_MASK = np.uint64(0x0F0F0F0F0F0F0F0F)
_BYTE_ONES = np.uint64(0x0101010101010101)


@compile_kernel(no_cpython_wrapper=True)
def _count_bits(bits: np.uint64) -> np.uint64:
    """Return the population count of `bits`. LLVM compiles this to one instruction."""
    bits -= (bits >> np.uint64(1)) & _PAIR_MASK
    bits = (bits & _NIBBLE_MASK) + ((bits >> np.uint64(2)) & _NIBBLE_MASK)
    return (((bits + (bits >> np.uint64(4))) & _BYTE_MASK) * _BYTE_ONES) >> np.uint64(56)


@compile_kernel
def pack_rows(offsets: IndexArray, edges: EdgeArray, out: BitArray) -> None:
    """Set the bit of each +1 signal in `out`, which is zeroed and has the shape words x rows."""
    row_count = out.shape[1]
    for rule in range(len(offsets) - 1):
        bit = np.uint64(1) << np.uint64(rule & 63)
        for index in range(offsets[rule], offsets[rule + 1]):
            if edges[index] < row_count:
                out[rule >> 6, edges[index]] ^= bit
    for word in range(out.shape[0]):
        for row in range(1, row_count):
            out[word, row] ^= out[word, row - 1]


@compile_kernel
def add_distances(left: BitArray, right: BitArray, is_symmetric: bool, out: DistanceArray) -> None:
    """Add the distance between row i of `left` and row j of `right`, both words x rows, to `out[i, j]`."""
    for i in range(left.shape[1]):
        for word in range(left.shape[0]):
            left_bits = left[word, i]
            for j in range(np.uint64(i if is_symmetric else 0), np.uint64(right.shape[1])):
                out[i, j] += _count_bits(left_bits ^ right[word, j])
        if is_symmetric:
            for j in range(i):
                out[i, j] = out[j, i]


@compile_kernel
def fill_from_table(distances: DistanceArray, table: MatrixArray, out: MatrixArray) -> None:
    """Write `table[distances]` to `out`."""
    for i in range(len(distances)):
        for j in range(np.uint64(i), np.uint64(len(distances))):
            out[i, j] = table[distances[i, j]]


@compile_kernel
def sum_by_distance(distances: DistanceArray, matrix: MatrixArray, out: FloatArray) -> None:
    """Add each entry of the symmetric `matrix` to `out[its distance]`."""
    for i in range(len(distances)):
        out[0] += matrix[i, i]
        for j in range(np.uint64(i + 1), np.uint64(len(distances))):
            out[distances[i, j]] += 2 * matrix[i, j]


@compile_kernel
def sum_rows_by_distance(distances: DistanceArray, vector: MatrixArray, out: MatrixArray) -> None:
    """Set `out[i, d]` to the sum of `vector[j]` over the columns j at which `distances[i, j]` is d."""
    for i in range(len(distances)):
        for distance in range(out.shape[1]):
            out[i, distance] = 0.0
        for j in range(len(vector)):
            out[i, distances[i, j]] += vector[j]


@compile_kernel
def sum_products_by_distance(distances: DistanceArray, vector: FloatArray, out: FloatArray) -> None:
    """Add each entry of the outer product of `vector` with itself to `out[its distance]`."""
    for i in range(len(distances)):
        out[0] += vector[i] * vector[i]
        doubled = 2 * vector[i]
        for j in range(np.uint64(i + 1), np.uint64(len(distances))):
            out[distances[i, j]] += doubled * vector[j]


@compile_kernel(fastmath={"reassoc", "contract"})
def multiply_table(distances: DistanceArray, table: FloatArray, vectors: FloatArray, out: FloatArray) -> None:
    """Write the products of the matrix `table[distances]` with the two rows of `vectors` to the rows of `out`."""
    for i in range(len(distances)):
        first_total = second_total = 0.0
        for j in range(len(distances)):
            entry = table[distances[i, j]]
            first_total += entry * vectors[0, j]
            second_total += entry * vectors[1, j]
        out[0, i] = first_total
        out[1, i] = second_total
