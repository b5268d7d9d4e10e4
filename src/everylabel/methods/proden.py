"""PRODEN (Lv et al. 2020), for which the leaves under a label are the image's candidates.

Each image keeps a weight for every candidate, uniform at first. The loss is the cross-entropy with those weights. After
every step, the weights of the batch's images become the network's own probabilities, normalised over the candidates.
"""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from everylabel.methods.base import LeafSoftmax, Prepared

_LEAST_WEIGHT = 1e-12  # a weight that rounded to 0 would no longer mark a candidate


class Proden(LeafSoftmax):
    """A target is a row of weights, one per leaf, which is 0 outside the label."""

    penalty = 0.03
    uses_seed = False

    def prepare(self, labels: ArrayLike, features: ArrayLike | None = None, seed: int = 0) -> Prepared:
        rows, labels = super().prepare(labels)
        weights = self.tree.leaves_under[labels].astype(np.float32).toarray()
        weights /= weights.sum(axis=1, keepdims=True)
        return rows, weights

    def next_targets(self, logits: Tensor, targets: Tensor) -> Tensor:
        is_candidate = targets > 0
        among_candidates = torch.where(is_candidate, logits, -torch.inf).softmax(dim=1)
        return among_candidates.clamp(min=_LEAST_WEIGHT) * is_candidate
