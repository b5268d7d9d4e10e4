"""Matrices with a column per leaf: sparse where they are large, and dense where SciPy's overhead would dominate."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from everylabel.hierarchy.graph import Indices

Matrix = NDArray[np.float32]
Table = Any  # a Matrix or a csr_array

MAX_DENSE_CELLS = 2**18


def as_table(matrix: Table) -> Table:
    if not sparse.issparse(matrix):
        return matrix
    return matrix.toarray() if matrix.shape[0] * matrix.shape[1] <= MAX_DENSE_CELLS else matrix.tocsr()


def summed_cells(values: NDArray[Any], rows: Indices, columns: Indices, shape: tuple[int, int]) -> Table:
    if shape[0] * shape[1] <= MAX_DENSE_CELLS:
        return np.bincount(rows * shape[1] + columns, values, shape[0] * shape[1]).reshape(shape).astype(np.float32)
    return sparse.csr_array((values.astype(np.float32), (rows, columns)), shape=shape)


def dense_rows(table: Table, rows: Indices) -> NDArray[Any]:
    return table[rows].toarray() if sparse.issparse(table) else table[rows]


def discounted(table: Table, amount: float) -> Table:
    """Every cell less `amount`, down to 0."""
    return table - (table.minimum(amount) if sparse.issparse(table) else np.minimum(table, amount))
