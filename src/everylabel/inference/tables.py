"""Operations on matrices that have a row per image and a column per class."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from everylabel.hierarchy.graph import Indices

Matrix = NDArray[np.float32]
Vector = NDArray[Any]

TINY = np.float32(1e-20)  # keeps logarithms finite
RULED_OUT = np.float32(-1000)  # a logit


def softmax(logits: Matrix) -> Matrix:
    """The softmax of each row. The floor keeps clear of denormal numbers, which are very slow."""
    result = logits - logits.max(axis=1, keepdims=True)
    np.exp(np.maximum(result, -40, out=result), out=result)
    result /= result.sum(axis=1, keepdims=True)
    return result


def normalised(rows: Matrix) -> Matrix:
    return rows / (rows.sum(axis=1, keepdims=True) + TINY)


def row_products(first: Matrix, second: Matrix) -> Vector:
    """The dot product of each row with its counterpart."""
    return np.einsum("nd,nd->n", first, second)


def indicator(columns: Indices, width: int, values: Vector | float = 1.0) -> sparse.csr_array:
    """A matrix with one entry in each row, in the given column."""
    entries = np.broadcast_to(values, len(columns)).astype(np.float32)
    return sparse.csr_array((entries, columns, np.arange(len(columns) + 1)), shape=(len(columns), width))


def with_values(matrix: sparse.csr_array, values: Vector) -> sparse.csr_array:
    """A matrix with entries in the same cells."""
    return sparse.csr_array((values.astype(np.float32, copy=False), matrix.indices, matrix.indptr), shape=matrix.shape)


def scaled_rows(matrix: sparse.csr_array, factors: Vector) -> sparse.csr_array:
    return with_values(matrix, matrix.data * np.repeat(factors, np.diff(matrix.indptr)))


def notable(belief: Matrix, least: float) -> sparse.csr_array:
    """The probabilities that reach `least`."""
    flat = np.flatnonzero(belief >= least)
    starts = np.searchsorted(flat, np.arange(len(belief) + 1) * belief.shape[1])
    return sparse.csr_array((belief.ravel()[flat], flat % belief.shape[1], starts), shape=belief.shape)


def likeliest(belief: Matrix, count: int) -> tuple[Indices, Matrix]:
    """The columns of each row's largest values, best first, and those values."""
    if count == belief.shape[1]:
        columns = np.argsort(-belief, axis=1, kind="stable")
        return columns, np.take_along_axis(belief, columns, axis=1)
    columns = np.argpartition(-belief, count, axis=1)[:, :count]
    order, values = likeliest(np.take_along_axis(belief, columns, axis=1), count)
    return np.take_along_axis(columns, order, axis=1), values
