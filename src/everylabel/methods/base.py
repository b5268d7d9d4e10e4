"""What every method offers to the code that trains, and the ordinary classifier that most build on."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from everylabel.common.messages import InputError
from everylabel.hierarchy.graph import Hierarchy, Indices

Prepared = tuple[Indices, NDArray[Any]]


class Method(nn.Module, ABC):
    """A way to learn leaves from labels of any precision: which targets, which loss, and what the outputs mean.

    A subclass passes `num_outputs`, the width of the output layer, to this constructor, and defines `loss` and
    `leaf_log_probabilities`. The rest is optional. Any `nn.Parameter` that it has is trained along with the network.
    """

    penalty: float = 0.03
    """The default L2 penalty of a frozen head, as chosen by benchmarks/choose_penalty.py. `prepare` may set it."""

    starts_at_zero: ClassVar[bool] = False
    """Whether fine-tuning starts from an output layer of zeros."""

    takes_annotations: ClassVar[bool] = False
    """Whether `prepare` also takes `Annotations`. Other methods are given each image's majority."""

    head_lr_share: ClassVar[float] = 1
    """The share of the scheduled learning rate that fine-tuning gives the output layer."""

    uses_seed: ClassVar[bool] = True
    """False promises the same `prepare` for every seed, so equal labels share a frozen head. It is not inherited."""

    sees_two_views: ClassVar[bool] = False
    """Whether fine-tuning calls `loss_of_views` in place of `loss`. Frozen features have only one view."""

    name_scores: NDArray[np.float32] | None = None
    """Set before `prepare` if the method is registered with `names_of`: those images' scores, a column per leaf."""

    def __init__(self, tree: Hierarchy, num_outputs: int):
        super().__init__()
        self.tree = tree
        self.num_outputs = num_outputs

    def untrained_predictions(self) -> Tensor | None:
        """The test images' `leaf_log_probabilities`, from a method that needs no training."""
        return None

    def prepare(self, labels: ArrayLike, features: ArrayLike | None = None, seed: int = 0) -> Prepared:
        """Once per run: which rows to train on, and a target for each of those."""
        labels = self.tree.check_indices(labels)
        return np.arange(len(labels)), labels

    @abstractmethod
    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """The mean over the batch."""

    def loss_of_views(self, weak: Tensor, strong: Tensor, targets: Tensor) -> Tensor:
        """The mean over the batch, from the logits of each image's usual crop and of a heavily distorted copy."""
        raise InputError(f"{type(self).__name__} sets sees_two_views, so it must define loss_of_views.")

    def next_targets(self, logits: Tensor, targets: Tensor) -> Tensor:
        """After each step: the targets that the batch's images get when they next come up, in the same shape.

        This is how a method keeps state per image. Training stores the targets, and puts them into its checkpoints.
        """
        return targets

    @property
    def revises_targets(self) -> bool:
        return type(self).next_targets is not Method.next_targets

    @abstractmethod
    def leaf_log_probabilities(self, logits: Tensor) -> Tensor:
        """The logarithm of `leaf_probabilities`, which still ranks leaves where those round to 0."""

    def leaf_probabilities(self, logits: Tensor) -> Tensor:
        """A column per `tree.leaves`; rows sum to 1."""
        return self.leaf_log_probabilities(logits).exp()

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        return self.loss(logits, targets)


class LeafSoftmax(Method):
    """An output per leaf. A target is a position in `tree.leaves`, or a row of weights for the leaves."""

    def __init__(self, tree: Hierarchy):
        super().__init__(tree, len(tree.leaves))

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return nn.functional.cross_entropy(logits, targets)

    def leaf_log_probabilities(self, logits: Tensor) -> Tensor:
        return logits.log_softmax(dim=1)


def constant(values: NDArray[Any] | Tensor) -> Tensor:
    """A module's attribute that moves with it to a device, and is neither trained nor stored."""
    return nn.Buffer(torch.as_tensor(values), persistent=False)
