"""Baseline: replace each inner label by a random leaf below it, once per run."""

import numpy as np
from numpy.typing import ArrayLike

from everylabel.hierarchy.graph import draw_from_rows
from everylabel.methods.base import LeafSoftmax, Prepared


class RandomLeaf(LeafSoftmax):
    penalty = 0.3

    def prepare(self, labels: ArrayLike, features: ArrayLike | None = None, seed: int = 0) -> Prepared:
        rows, labels = super().prepare(labels)
        return rows, draw_from_rows(self.tree.leaves_under, labels, np.random.default_rng(seed))
