"""Says no more about an image than its leaf probabilities support."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from everylabel.hierarchy.conventions import OTHER
from everylabel.hierarchy.graph import Hierarchy, Indices


def most_precise(
    tree: Hierarchy,
    masses: Any,
    confidence: float,
    label_counts: NDArray[Any] | None = None,
) -> tuple[Indices, NDArray[np.float64]]:
    """Per row of `masses` (images × nodes, dense or sparse), the node with the fewest leaves that reaches `confidence`,
    and its mass. Ties go to the likelier node, then the lower one; where no node does, it is the root, which is sure.

    An only child has all its parent's mass without any evidence. Given `label_counts`, the training labels per node,
    it is reported only once a label names it, or something beneath it.
    """
    rows, nodes = (masses >= confidence).nonzero()
    chosen, reached = np.zeros(masses.shape[0], np.int64), np.ones(masses.shape[0])
    if len(rows):
        values = masses[rows, nodes]
        order = np.lexsort((-nodes, -values, np.diff(tree.leaves_under.indptr)[nodes], rows))
        best = order[np.unique(rows[order], return_index=True)[1]]
        chosen[rows[best]], reached[rows[best]] = nodes[best], np.minimum(values[best], 1)
    if label_counts is not None:
        chosen = _as_far_as_labels_go(tree, chosen, label_counts)
    return chosen, reached


def _sole_parents(tree: Hierarchy) -> Indices:
    """For an only child its parent, and for any other node itself. A leaf for the unlisted rest is no sibling."""
    is_listed = np.array([not node.endswith(OTHER) for node in tree.nodes], np.int64)
    parents, children = tree.children.nonzero()
    is_sole = (tree.children @ is_listed <= 1)[parents]
    above = np.arange(len(tree))
    above[children[is_sole]] = parents[is_sole]
    return above


def _as_far_as_labels_go(tree: Hierarchy, nodes: Indices, label_counts: NDArray[Any]) -> Indices:
    is_named = tree.ancestors.T @ np.asarray(label_counts, float) > 0
    ends = np.where(is_named, np.arange(len(tree)), _sole_parents(tree))
    for level in tree.levels:
        ends[level] = ends[ends[level]]
    return ends[nodes]


def node_masses(tree: Hierarchy, leaf_probabilities: NDArray[Any] | sparse.csr_array) -> Any:
    """The probability of each node is that of the leaves under it."""
    return (tree.leaves_under @ leaf_probabilities.T).T
