"""Says no more about an image than its leaf probabilities support."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from everylabel.hierarchy.graph import Hierarchy, Indices


def most_precise(tree: Hierarchy, masses: Any, confidence: float) -> tuple[Indices, NDArray[np.float64]]:
    """Per row of `masses` (images × nodes, dense or sparse), the node with the fewest leaves that reaches `confidence`,
    and its mass. Ties go to the likelier node, then the lower one; where no node does, it is the root, which is sure.
    """
    rows, nodes = (masses >= confidence).nonzero()
    chosen, reached = np.zeros(masses.shape[0], np.int64), np.ones(masses.shape[0])
    if len(rows):
        values = masses[rows, nodes]
        order = np.lexsort((-nodes, -values, np.diff(tree.leaves_under.indptr)[nodes], rows))
        best = order[np.unique(rows[order], return_index=True)[1]]
        chosen[rows[best]], reached[rows[best]] = nodes[best], np.minimum(values[best], 1)
    return chosen, reached


def node_masses(tree: Hierarchy, leaf_probabilities: NDArray[Any] | sparse.csr_array) -> Any:
    """The probability of each node is that of the leaves under it."""
    return (tree.leaves_under @ leaf_probabilities.T).T
