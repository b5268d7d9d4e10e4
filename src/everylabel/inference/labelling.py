"""What the labels alone reveal: how they were coarsened, and how large the classes are."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from everylabel.hierarchy.graph import Hierarchy, Indices

Vector = NDArray[np.float64]

_HABIT_STEPS = 300  # where nearly all leaves lie at one depth, two habits differ little and are slow to part
_SIZE_STEPS = 40
_MIN_EXCESS_VARIANCE = 1e-3
_MAX_GAIN_FROM_SUBTREES = 3


@dataclass(frozen=True)
class Labelling:
    fit: sparse.csr_array
    """Nodes × leaves: P(label | leaf), scaled so that a row's mean over all leaves is 1."""

    sizes: Vector
    """The expected number of images of each leaf."""

    evenness: float
    """Near 1 where all leaves seem equally large, and near 0 on a long tail."""

    @classmethod
    def estimate(cls, tree: Hierarchy, labels: Indices) -> Labelling:
        counts = np.bincount(labels, minlength=len(tree))
        even = np.full(len(tree.leaves), len(labels) / len(tree.leaves))
        habits = _Habits(tree)
        for _ in range(_HABIT_STEPS):
            habits.update(counts, even)
        # Sizes have a gamma prior, which counts as this many images of every leaf.
        prior = _prior_images(tree, habits.chances, counts, even)
        sizes = even
        for _ in range(_SIZE_STEPS):
            explained = sizes * (counts / (habits.chances @ sizes) @ habits.chances)
            sizes = (explained + prior) / (1 + prior / even)
            habits.update(counts, sizes)
        fit = sparse.diags_array(len(sizes) / habits.chances.sum(axis=1)) @ habits.chances
        return cls(fit.astype(np.float32), sizes, float(prior / (prior + even[0])))


def twin_groups(tree: Hierarchy, labels: Indices) -> Indices:
    """A group number per leaf. Leaves share one if they lie under the same given labels, so none tells them apart."""
    above = tree.leaves_under[np.unique(labels)].T.tocsr()
    numbers: dict[bytes, int] = {}
    rows = np.split(above.indices, above.indptr[1:-1])
    return np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in rows])


class _Habits:
    """P(label | leaf) as a mixture of ways to label: stop at depth d, for each d, or name the parent.

    Where leaves lie at uneven depths, this tells whether a label means "anything below" or "a direct child".
    """

    def __init__(self, tree: Hierarchy):
        self.chances = tree.leaves_under.astype(np.float64)
        nodes, columns = self.chances.tocoo().coords
        leaves = tree.leaf_nodes[columns]
        depth, leaf_depth, is_itself = tree.depth[nodes], tree.depth[leaves], nodes == leaves

        def evenly(chosen: NDArray[np.bool_]) -> sparse.csr_array:
            return sparse.csr_array([chosen / np.bincount(columns, chosen)[columns]])

        stops = [evenly(np.where(d < leaf_depth, depth == d, is_itself)) for d in range(leaf_depth.max() + 1)]
        # The last way, any node above, leaves no label impossible.
        others = [evenly(tree.parents[leaves, nodes]), evenly(np.ones(len(nodes), bool))]
        self._ways = sparse.vstack([*stops, *others], format="csr")
        self._nodes, self._columns = nodes, columns
        self._mix(np.ones(self._ways.shape[0]))

    def update(self, counts: Indices, sizes: Vector) -> None:
        """A step of expectation maximisation."""
        surplus = counts / (self.chances @ sizes)
        self._mix(self._shares * (self._ways @ (surplus[self._nodes] * sizes[self._columns])) + 0.1)

    def _mix(self, uses: Vector) -> None:
        self._shares = uses / uses.sum()
        self.chances.data = self._shares @ self._ways


def _prior_images(tree: Hierarchy, chances: sparse.csr_array, counts: Indices, even: Vector) -> float:
    """The strength of the prior on sizes: the more the counts of labels vary, the weaker."""
    # Equal genera can hide unequal species, as in a checklist. Precise labels may be few, so they must show it clearly.
    by_leaf = _concentration(chances[tree.leaf_nodes], counts[tree.leaf_nodes], even, doubt=2)
    by_label = min(by_leaf, _concentration(chances, counts, even))
    subtrees = tree.ancestors.T.tocsr()[np.flatnonzero(~tree.is_leaf)[1:]]
    if subtrees.shape[0] == 0:
        return by_label
    # Counts also vary where some leaves are easier to name than others. The totals of subtrees do not.
    by_subtree = _concentration(subtrees @ chances, subtrees @ counts, even)
    return min(max(by_label, by_subtree), _MAX_GAIN_FROM_SUBTREES * by_label)


def _concentration(chances: sparse.csr_array, counts: Indices, even: Vector, doubt: float = 0) -> float:
    """By the method of moments, from the variance beyond that of chance, less `doubt` standard errors."""
    expected, sensitivity = chances @ even, chances.power(2).sum(axis=1)
    least = excess = _MIN_EXCESS_VARIANCE * even[0]
    for _ in range(5):
        weights = sensitivity / (expected + excess * sensitivity + 0.1) ** 2
        surplus = weights @ ((counts - expected) ** 2 - expected)
        error = np.sqrt(weights**2 @ (2 * expected**2 + expected))
        excess = max(least, (surplus - doubt * error) / (weights @ sensitivity))
    return float(even[0] ** 2 / excess)
