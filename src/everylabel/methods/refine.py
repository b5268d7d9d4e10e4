"""A softmax over the leaves, trained on soft labels that are inferred from features and the hierarchy."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from everylabel.annotations.suggestions import Suggestions
from everylabel.annotations.table import Annotations
from everylabel.common.messages import InputError
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference import Posterior, infer
from everylabel.methods.base import LeafSoftmax, Prepared, constant
from everylabel.methods.marginal import MassUnderLabel

MARGIN = 1.5
FEW_IMAGES = 20
PENALTY_BOUNDS = (0.01, 0.3)
_NEGLIGIBLE = 0.01
_CONFUSED_IMAGES = 30  # per leaf, at which the penalty would reach 1


class Refine(LeafSoftmax):
    """A target is a row of floats: the given label and its weight, then k positions in `tree.leaves` and theirs."""

    penalty = PENALTY_BOUNDS[0]
    takes_annotations = True
    refinement: Posterior
    """What the latest `prepare` inferred."""

    def __init__(self, tree: Hierarchy):
        super().__init__(tree)
        self.mass = MassUnderLabel(tree.leaves_under)
        self.offsets = constant(torch.zeros(self.num_outputs))  # `prepare` sets them, and `loss` adds them to logits

    def suggestions(self) -> list[Suggestions]:
        """What other models say about the training images."""
        return []

    def prepare(
        self, labels: ArrayLike | Annotations | Posterior, features: ArrayLike | None = None, seed: int = 0
    ) -> Prepared:
        """A caller that has run the inference already gives its `Posterior` in place of the labels."""
        if isinstance(labels, Posterior):
            found = labels
        elif features is None:
            raise InputError(
                "refine infers leaves from features: call prepare(labels, features=...) with an embedding per label, "
                'or use "marginal", which needs none.'
            )
        else:
            found = infer(self.tree, labels, features, suggestions=self.suggestions(), seed=seed)
        self.refinement, labels = found, found.given
        rows = np.arange(len(labels))
        # A head hugs the images of a leaf that has only a few, and misses new ones, unless it must clear a margin.
        offsets = MARGIN * np.log((found.sizes + 1) / (found.sizes + FEW_IMAGES))
        self.offsets.copy_(torch.from_numpy(offsets - offsets.max()))
        # The more images lie among those of other leaves, the more a head can lose by learning them by heart.
        confused = found.overlap * len(labels) / self.num_outputs
        self.penalty = float(np.clip((confused / _CONFUSED_IMAGES) ** 2, *PENALTY_BOUNDS))
        confident, vague = _split_belief(self.tree, labels, found)
        # Single precision holds every index of the largest hierarchy exactly.
        return rows, np.column_stack([labels, vague, found.columns, confident]).astype(np.float32)

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Cross-entropy for the confident part of a soft label, and the loss of `marginal` for the vague part."""
        labels, vague, (columns, confident) = targets[:, 0].long(), targets[:, 1], targets[:, 2:].chunk(2, dim=1)
        logits = logits + self.offsets
        on_leaves = (logits.log_softmax(dim=1).gather(1, columns.long()) * confident).sum(dim=1)
        if self.mass.table is None:  # among thousands of leaves, the marginal costs more than all the rest
            rows = torch.nonzero(vague > _NEGLIGIBLE)[:, 0]
            return -(on_leaves.sum() + vague[rows] @ self.mass(logits[rows], labels[rows])) / len(logits)
        return -(on_leaves + vague * self.mass(logits, labels)).mean()


def _split_belief(tree: Hierarchy, labels: Indices, found: Posterior) -> tuple[NDArray[Any], NDArray[Any]]:
    """A leaf is trained for only as far as it stands out from a blind guess under the label.

    The rest only has to lie under the label, so features that say nothing leave the loss of `marginal`.
    """
    is_under = tree.covers(np.repeat(labels, found.columns.shape[1]), tree.leaf_nodes[found.columns].ravel())
    is_under = is_under.reshape(found.columns.shape)
    guess = is_under / np.diff(tree.leaves_under.indptr)[labels, None]
    confident = np.maximum(found.probabilities - guess, 0) / np.where(guess < 1, 1 - guess, np.inf)
    return confident, np.maximum(1 - found.wrong - confident.sum(axis=1, where=is_under), 0)
