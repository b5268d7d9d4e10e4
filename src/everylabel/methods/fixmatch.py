"""FixMatch with the hierarchical loss of Su and Maji (2021).

An image with a precise label has the usual cross-entropy on its weak view. One with a coarse label has, on its strong
view, the loss of `marginal`, and also the cross-entropy with the weak view's likeliest leaf if that is sure enough.
"""

import torch
from torch import Tensor
from torch.nn import functional

from everylabel.hierarchy import Hierarchy
from everylabel.methods.base import constant
from everylabel.methods.marginal import Marginal


class FixMatch(Marginal):
    """Targets are node indices. `threshold` is the probability from which a leaf becomes a pseudo-label."""

    sees_two_views = True

    def __init__(self, tree: Hierarchy, threshold: float = 0.8):
        super().__init__(tree)
        self.threshold = threshold
        self.is_leaf = constant(tree.is_leaf)

    def loss_of_views(self, weak: Tensor, strong: Tensor, targets: Tensor) -> Tensor:
        is_precise = self.is_leaf[targets]
        on_labels = self.loss(torch.where(is_precise[:, None], weak, strong), targets)
        confidence, pseudo_labels = weak.detach().softmax(dim=1).max(dim=1)
        is_used = ~is_precise & (confidence >= self.threshold)
        return on_labels + (is_used * functional.cross_entropy(strong, pseudo_labels, reduction="none")).mean()
