"""Says no more about an image than its leaf probabilities support."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from everylabel.hierarchy.graph import Hierarchy, Indices


def most_precise(
    tree: Hierarchy, masses: Any, confidence: float, label_counts: NDArray[Any] | None = None
) -> tuple[Indices, NDArray[np.float64]]:
    """Per row of `masses` (images × nodes, dense or sparse), the node with the fewest leaves that reaches `confidence`,
    and its mass. Ties go to the likelier node, then the lower one; where no node does, it is the root, which is sure.

    An only child has all its parent's mass without any evidence. Given `label_counts`, the training labels per node,
    it is reported only if a share of `confidence` of the labels under that parent go on to it.
    """
    rows, nodes = (masses >= confidence).nonzero()
    chosen, reached = np.zeros(masses.shape[0], np.int64), np.ones(masses.shape[0])
    if len(rows):
        values = masses[rows, nodes]
        order = np.lexsort((-nodes, -values, np.diff(tree.leaves_under.indptr)[nodes], rows))
        best = order[np.unique(rows[order], return_index=True)[1]]
        chosen[rows[best]], reached[rows[best]] = nodes[best], np.minimum(values[best], 1)
    return (chosen if label_counts is None else _supported(tree, label_counts, confidence)[chosen]), reached


def keep_own_labels(tree: Hierarchy, nodes: Indices, images: Indices, labels: Indices) -> Indices:
    """`nodes` has an entry per image; `images` and `labels` have one per annotation.

    Where only single children lie between an image's node and labels of its own, the lowest of those labels stands:
    the list alone makes it neither more precise nor less.
    """
    top = _chain_tops(tree)
    is_alike = (top[labels] == top[nodes[images]]) & (labels > 0)
    own = np.zeros(len(nodes), np.int64)
    np.maximum.at(own, images[is_alike], labels[is_alike])
    return np.where(own > 0, own, nodes)


def _sole_parents(tree: Hierarchy) -> Indices:
    """For an only child its parent, and for any other node itself."""
    above, has_one = np.arange(len(tree)), np.flatnonzero(np.diff(tree.children.indptr) == 1)
    above[tree.children.indices[tree.children.indptr[has_one]]] = has_one
    return above


def _chain_tops(tree: Hierarchy) -> Indices:
    """For each node, the highest from which only single children lead to it."""
    top = _sole_parents(tree)
    for level in tree.levels:
        top[level] = top[top[level]]
    return top


def _supported(tree: Hierarchy, label_counts: NDArray[Any], share: float) -> Indices:
    """For each node, the lowest at or above it that holds this share of the labels under the top of its chain."""
    under = tree.ancestors[1:].T @ np.asarray(label_counts, float)[1:]  # a label at the root is no label
    reported = np.where(under >= share * under[_chain_tops(tree)], np.arange(len(tree)), _sole_parents(tree))
    for level in tree.levels:
        reported[level] = reported[reported[level]]
    return reported


def node_masses(tree: Hierarchy, leaf_probabilities: NDArray[Any] | sparse.csr_array) -> Any:
    """The probability of each node is that of the leaves under it."""
    return (tree.leaves_under @ leaf_probabilities.T).T
