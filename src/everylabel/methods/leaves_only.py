"""Baseline: drop every sample whose label is not a leaf."""

import numpy as np
from numpy.typing import ArrayLike

from everylabel.methods.base import LeafSoftmax, Prepared


class LeavesOnly(LeafSoftmax):
    penalty = 0.03
    uses_seed = False

    def prepare(self, labels: ArrayLike, features: ArrayLike | None = None, seed: int = 0) -> Prepared:
        columns = self.tree.leaf_column[self.tree.check_indices(labels)]
        rows = np.flatnonzero(columns >= 0)
        return rows, columns[rows]
