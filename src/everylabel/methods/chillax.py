"""CHILLAX (Brust et al., eqs. 1 to 4): a sigmoid per node, trained only where the label settles its value."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from everylabel.hierarchy.graph import Hierarchy, Indices, padded_rows
from everylabel.methods.base import Method, constant

MAX_TABLE_CELLS = 2**22


class Chillax(Method):
    """An output per node, the logit of P(node | one of its parents). Targets are node indices.

    `mask="original"` is the older mask of eq. 3, which also trains the label's children, to 0.
    """

    penalty = 0.03
    uses_seed = False
    starts_at_zero = True

    def __init__(self, tree: Hierarchy, mask: str = "chillax"):
        super().__init__(tree, len(tree))
        self.trains_own_children = mask == "original"
        # Under a very wide node the table would grow as nodes × nodes; then each batch looks its rows up.
        widest = (tree.ancestors @ np.diff(tree.children.indptr)).max() + 1
        self.has_table = len(tree) * int(widest) <= MAX_TABLE_CELLS
        if self.has_table:
            trained, signs = self._trained_nodes(np.arange(len(tree)))
            self.trained, self.signs = constant(trained), constant(signs)
        self.leaf_nodes = constant(tree.leaf_nodes)
        self.levels = nn.ModuleList(_AnyParent(tree, level) for level in tree.levels[1:])

    def _trained_nodes(self, labels: Indices) -> tuple[Tensor, Tensor]:
        """Per label, the nodes to train and their signs: -1 for target 1, +1 for target 0, 0 for padding."""
        true = self.tree.ancestors[labels]
        opened = true if self.trains_own_children else self.tree.parents[labels] @ self.tree.ancestors
        mask = opened @ self.tree.children + true
        nodes, signs = padded_rows(mask.astype(np.float32) - 2 * true.astype(np.float32))
        return torch.from_numpy(nodes), torch.from_numpy(signs)

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        if not self.has_table:
            nodes, signs = (rows.to(logits.device) for rows in self._trained_nodes(targets.cpu().numpy()))
        else:
            nodes, signs = self.trained.index_select(0, targets), self.signs.index_select(0, targets)
        # Binary cross-entropy is softplus(-x) for target 1 and softplus(x) for target 0.
        return (functional.softplus(logits.gather(1, nodes) * signs) * signs.abs()).sum() / len(logits)

    def leaf_log_probabilities(self, logits: Tensor) -> Tensor:
        log_p = functional.logsigmoid(logits).T.contiguous()  # a row per node, so that parents are gathered whole
        for nodes, level in zip(self.tree.levels[1:], self.levels, strict=True):
            log_p[nodes] += level(log_p)  # eq. 1
        return log_p.index_select(0, self.leaf_nodes).T.log_softmax(dim=1)


class _AnyParent(nn.Module):
    """Eq. 2 for the nodes of one level: log(1 - Π (1 - P(parent)))."""

    def __init__(self, tree: Hierarchy, nodes: slice):
        super().__init__()
        parents, has_parent = padded_rows(tree.parents[nodes])
        with_several = np.flatnonzero(has_parent.sum(axis=1) > 1)
        self.parents = constant(parents)
        self.has_parent = constant(has_parent[with_several])
        self.with_several = constant(with_several)

    def forward(self, log_p: Tensor) -> Tensor:
        result = log_p.index_select(0, self.parents[:, 0])
        if len(self.with_several) == 0:
            return result
        union = result[self.with_several]
        for column in range(1, self.parents.shape[1]):
            # P(a or b) = P(a) + (1 - P(a)) P(b), which unlike the product stays exact for tiny probabilities.
            log_none = torch.log((-torch.expm1(union)).clamp(min=torch.finfo(union.dtype).tiny))
            wider = torch.logaddexp(union, log_none + log_p[self.parents[self.with_several, column]])
            union = torch.where(self.has_parent[:, column, None], wider, union)
        return result.index_copy(0, self.with_several, union)
