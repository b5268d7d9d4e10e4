"""HEX (Deng et al. 2014), exact: a softmax over all legal states of the hierarchy."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from everylabel.common.messages import InputError
from everylabel.hierarchy import Hierarchy
from everylabel.methods.base import Method, constant
from everylabel.methods.marginal import MassUnderLabel

MAX_STATES = 50_000


class Hex(Method):
    """An output per node; a state scores the sum over its nodes. Targets are node indices."""

    penalty = 0.1
    head_lr_share = 0.1  # a score sums many outputs; at the full rate, training from scratch kills the features
    uses_seed = False

    def __init__(self, tree: Hierarchy):
        super().__init__(tree, len(tree))
        states = legal_states(tree)
        states_of_node = states.T.tocsr()
        self.sum_over_state, self.sum_over_node = _RowSums(states), _RowSums(states_of_node)
        self.mass = MassUnderLabel(states_of_node)
        # Whatever shares a descendant with a leaf is its ancestor, so a leaf is on in exactly one state.
        self.leaf_states = constant(states_of_node[tree.leaf_nodes].indices.astype(np.int64))

    def _state_scores(self, logits: Tensor) -> Tensor:
        return _SparseProduct.apply(logits, self.sum_over_state, self.sum_over_node)

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return -self.mass(self._state_scores(logits), targets).mean()

    def leaf_log_probabilities(self, logits: Tensor) -> Tensor:
        return self._state_scores(logits).index_select(1, self.leaf_states).log_softmax(dim=1)


class _RowSums(nn.Module):
    """Multiplies by the transpose of a sparse matrix of ones."""

    def __init__(self, marks: sparse.csr_array):
        super().__init__()
        self.columns = constant(marks.indices.astype(np.int64))
        self.starts = constant(marks.indptr[:-1].astype(np.int64))

    def forward(self, values: Tensor) -> Tensor:
        # Slices of the batch keep the transposed values in the processor's cache.
        parts = values.split(len(values) if values.is_cuda else max(128, 2**16 // values.shape[1]))
        return torch.cat(
            [functional.embedding_bag(self.columns, p.T.contiguous(), self.starts, mode="sum").T for p in parts]
        )


class _SparseProduct(torch.autograd.Function):
    """The gradient is the transposed product, which is many times faster than `embedding_bag`'s own."""

    @staticmethod
    def forward(context: Any, values: Tensor, product: _RowSums, transposed: _RowSums) -> Tensor:
        context.transposed = transposed
        return product(values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return context.transposed(gradient), None, None


def legal_states(tree: Hierarchy) -> sparse.csr_array:
    """A row per ancestor-closed set of nodes in which every two share a descendant. The first row is the empty set."""
    is_hopeless = len(tree) >= MAX_STATES  # each node has at least a state of its own
    states = [] if is_hopeless else [(), *islice(_nonempty_states(tree), MAX_STATES)]
    if is_hopeless or len(states) > MAX_STATES:
        raise InputError(
            f"This hierarchy has more than {MAX_STATES:,} legal states, the limit of hex. Use chillax or marginal."
        )
    nodes, starts = np.array([node for state in states for node in state]), np.cumsum([0, *map(len, states)])
    return sparse.csr_array((np.ones(len(nodes), bool), nodes, starts), shape=(len(states), len(tree)))


def _nonempty_states(tree: Hierarchy) -> Iterator[tuple[int, ...]]:
    """Grows each state by nodes of rising index, so that none is reached twice."""
    relations = tree.parents, tree.children, tree.leaves_under
    parents, children, leaves = ([set(row) for row in relation.tolil().rows] for relation in relations)
    pending: list[tuple[tuple[int, ...], list[int]]] = [((), [0])]
    while pending:
        state, candidates = pending.pop()
        for position, node in enumerate(candidates):
            grown = (*state, node)
            yield grown
            unlocked = [child for child in children[node] if parents[child].issubset(grown)]
            # In a tree no two siblings can join; skipping them keeps wide nodes cheap.
            rivals = candidates[position + 1 :] if tree.parents.nnz >= len(tree) else []
            joining = [other for other in rivals if not leaves[other].isdisjoint(leaves[node])]
            joining += [child for child in unlocked if not any(leaves[child].isdisjoint(leaves[on]) for on in grown)]
            pending.append((grown, sorted(joining)))
