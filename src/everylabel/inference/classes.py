"""The classes that an inference tells apart. Most are one leaf each."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference.tables import Matrix, Vector, indicator

MOST_CLUSTERS = 6  # per group of interchangeable leaves, so that a long list of absent species costs little


def interchangeable_leaves(tree: Hierarchy, named: Indices) -> Indices:
    """A number per leaf, which those share that lie under the same `named` nodes. Nothing says which is which."""
    marks = np.zeros(len(tree), np.int64)
    marks[named] = np.random.default_rng(0).integers(2**52, size=len(named))
    return np.unique(tree.ancestors[tree.leaf_nodes] @ marks, return_inverse=True)[1]


@dataclass(frozen=True)
class Classes:
    """A leaf that a label or a machine names is a class. A group of interchangeable leaves shares a few classes, which
    may each find a cluster, and whose probability is spread evenly over the group in the end."""

    group_of_class: Indices
    group_of_leaf: Indices

    @classmethod
    def of(cls, tree: Hierarchy, mentions: Vector) -> Classes:
        """`mentions` is above 0 for each named node. It orders the classes, so that their names do not."""
        group_of_leaf = interchangeable_leaves(tree, np.flatnonzero(mentions))
        _, first_leaves, leaf_counts = np.unique(group_of_leaf, return_index=True, return_counts=True)
        order = np.argsort(tree.ancestors[tree.leaf_nodes[first_leaves]] @ mentions, kind="stable")
        return cls(np.repeat(order, np.minimum(leaf_counts, MOST_CLUSTERS)[order]), group_of_leaf)

    def __len__(self) -> int:
        return len(self.group_of_class)

    @cached_property
    def leaf_of_class(self) -> Indices:
        """The first leaf of each class's group, as a position in `tree.leaves`."""
        return np.unique(self.group_of_leaf, return_index=True)[1][self.group_of_class]

    @cached_property
    def class_of_leaf(self) -> Indices:
        """The first class of each leaf's group."""
        return np.unique(self.group_of_class, return_index=True)[1][self.group_of_leaf]

    def on_leaves(self, belief: Matrix) -> Matrix:
        """Takes probabilities from a column per class to one per leaf."""
        leaf_counts = np.bincount(self.group_of_leaf)
        per_leaf = belief @ indicator(self.group_of_class, len(leaf_counts), 1 / leaf_counts[self.group_of_class])
        return per_leaf.take(self.group_of_leaf, axis=1)
