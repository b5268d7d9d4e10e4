"""The hierarchical cross-entropy of Bertinetto et al. (2020), extended to coarse labels.

    loss = -Σ λ(C) log P(C | the parent of C),    λ(C) = exp(-α · depth of C)

The sum runs over the classes C from the label up to the root, and P(C) is the softmax's mass on the leaves under C.
A coarse label simply has a shorter way up. With α = 0 the terms telescope to the loss of `marginal`.
"""

import numpy as np
import torch
from torch import Tensor

from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.methods.base import LeafSoftmax, constant


class Hxe(LeafSoftmax):
    """Targets are node indices. A larger `alpha` cares more for the coarse ranks."""

    penalty = 0.003
    uses_seed = False

    def __init__(self, tree: Hierarchy, alpha: float = 0.1):
        super().__init__(tree)
        marks = torch.from_numpy(np.stack(tree.leaves_under.nonzero()))
        ones = torch.ones(marks.shape[1], dtype=torch.float64)
        leaves_under = torch.sparse_coo_tensor(marks, ones, tree.leaves_under.shape, check_invariants=True)
        self.leaves_under = constant(leaves_under.coalesce())
        self.paths = constant(_paths_to_the_root(tree))
        self.weights = constant(np.exp(-alpha * tree.depth))

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        # In single precision, the mass of an unlikely class would round to 0, and its gradient with it.
        masses = torch.sparse.mm(self.leaves_under, logits.double().softmax(dim=1).T.contiguous()).T
        paths = self.paths[targets]
        log_masses = masses.gather(1, paths).clamp(min=torch.finfo(masses.dtype).tiny).log()
        log_conditionals = log_masses[:, :-1] - log_masses[:, 1:]  # 0 once a path stays at the root
        return -(self.weights[paths[:, :-1]] * log_conditionals).sum(dim=1).mean().to(logits.dtype)


def _paths_to_the_root(tree: Hierarchy) -> Indices:
    """A row per node: itself, its parent and so on, filled up with the root. In a DAG, one of the shortest ways."""
    children, parents = tree.parents.nonzero()
    is_on_a_shortest_way = tree.depth[parents] == tree.depth[children] - 1
    parent_of = np.zeros(len(tree), np.int64)
    np.maximum.at(parent_of, children[is_on_a_shortest_way], parents[is_on_a_shortest_way])
    steps = [np.arange(len(tree))]
    for _ in range(tree.depth.max()):
        steps.append(parent_of[steps[-1]])
    return np.column_stack(steps)
