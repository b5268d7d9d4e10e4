"""A softmax over the leaves that is asked only to put its mass somewhere under the label."""

from torch import Tensor

from everylabel.hierarchy import Hierarchy
from everylabel.methods.mass import MassUnderLabel
from everylabel.methods.softmax import LeafSoftmax


class Marginal(LeafSoftmax):
    """Targets are node indices."""

    penalty = 0.01
    uses_seed = False

    def __init__(self, tree: Hierarchy):
        super().__init__(tree)
        self.mass = MassUnderLabel(tree.leaves_under)

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return -self.mass(logits, targets).mean()
