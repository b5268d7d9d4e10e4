"""A softmax over the leaves that is asked only to put its mass somewhere under the label."""

import torch
from scipy import sparse
from torch import Tensor, nn

from everylabel.hierarchy import Hierarchy
from everylabel.methods.base import LeafSoftmax, constant

MAX_TABLE_CELLS = 2**24


class Marginal(LeafSoftmax):
    """Targets are node indices."""

    penalty = 0.01
    uses_seed = False

    def __init__(self, tree: Hierarchy):
        super().__init__(tree)
        self.mass = MassUnderLabel(tree.leaves_under)

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return -self.mass(logits, targets).mean()


class MassUnderLabel(nn.Module):
    """The log probability of each label. `agrees` has a row per node, marking the outcomes in which it holds."""

    def __init__(self, agrees: sparse.csr_array):
        super().__init__()
        self.agrees = agrees
        # A large hierarchy gets its rows batch by batch.
        fits = agrees.shape[0] * agrees.shape[1] <= MAX_TABLE_CELLS
        self.table = constant(_as_offsets(agrees)) if fits else None

    def forward(self, scores: Tensor, labels: Tensor) -> Tensor:
        """Per sample, the logarithm of that probability."""
        if self.table is None:
            offsets = _as_offsets(self.agrees[labels.cpu().numpy()]).to(scores.device)
        else:
            offsets = self.table.index_select(0, labels)
        within = scores + offsets
        # P(label) = P(o) / P(o | label) for any agreeing outcome o; two fused softmaxes beat two logsumexps.
        outcome = within.detach().max(dim=1, keepdim=True).indices
        return (scores.log_softmax(dim=1).gather(1, outcome) - within.log_softmax(dim=1).gather(1, outcome))[:, 0]


def _as_offsets(agrees: sparse.csr_array) -> Tensor:
    return torch.where(torch.from_numpy(agrees.toarray()), 0.0, -torch.inf)
