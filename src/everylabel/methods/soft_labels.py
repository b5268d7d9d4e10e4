"""The soft labels of Bertinetto et al. (2020), extended to coarse labels.

    target(A) ∝ exp(-β · d(A, label)),    d = the height of their lowest common ancestor / the height of the root

The loss is the cross-entropy with that target. The leaves under a coarse label count as one class, at distance 0, whose
probability is their sum. So nothing is claimed about them, and a large β gives the loss of `marginal`.
"""

import numpy as np
import torch
from torch import Tensor

from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.methods.base import LeafSoftmax, constant
from everylabel.methods.marginal import MAX_TABLE_CELLS, MassUnderLabel
from everylabel.metrics.heights import lca_heights_with_leaves, node_heights


class SoftLabels(LeafSoftmax):
    """Targets are node indices. A smaller `beta` gives more of the target to related classes."""

    penalty = 0.003
    uses_seed = False

    def __init__(self, tree: Hierarchy, beta: float = 15):
        super().__init__(tree)
        self.beta, self.root_height = beta, node_heights(tree)[0]
        self.mass = MassUnderLabel(tree.leaves_under)
        # A large hierarchy gets its rows batch by batch.
        fits = len(tree) * len(tree.leaves) <= MAX_TABLE_CELLS
        self.table = constant(self._shares_outside(np.arange(len(tree)))) if fits else None

    def _shares_outside(self, labels: Indices) -> Tensor:
        """Per label, the target of each leaf that does not lie under it. The label itself has the rest."""
        closeness = np.exp(-self.beta * (lca_heights_with_leaves(self.tree, labels) / self.root_height))
        closeness[self.tree.leaves_under[labels].nonzero()] = 0
        return torch.from_numpy(closeness / (1 + closeness.sum(axis=1, keepdims=True))).float()

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        if self.table is None:
            outside = self._shares_outside(targets.cpu().numpy()).to(logits.device)
        else:
            outside = self.table.index_select(0, targets)
        on_others = (outside * logits.log_softmax(dim=1)).sum(dim=1)
        on_label = (1 - outside.sum(dim=1)) * self.mass(logits, targets)
        return -(on_label + on_others).mean()
