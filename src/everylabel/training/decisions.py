"""From a method's probabilities on the test images to what a run keeps of them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from everylabel.hierarchy import Hierarchy
from everylabel.metrics.heights import lca_heights_with_leaves
from everylabel.metrics.ranking import DISTANCE_RANKS
from everylabel.metrics.specificity import confident_nodes
from everylabel.training.predictions import RankedRun, rank_leaves

if TYPE_CHECKING:
    from torch import Tensor

    from everylabel.training.settings import Decision

_RANKS = max(DISTANCE_RANKS)


class Decider:
    """Ranks leaves by their probability (`likeliest`), or by conditional risk minimisation (`crm`).

    The risk of naming leaf k is Σ_j P(j) · height of the lowest common ancestor of k and j (Karthik et al. 2021).
    """

    def __init__(self, tree: Hierarchy, decision: Decision = "likeliest", *, keeps_probabilities: bool = False):
        self.tree, self.keeps_probabilities = tree, keeps_probabilities
        self.costs = lca_heights_with_leaves(tree, tree.leaf_nodes).astype(float) if decision == "crm" else None

    def decide(self, log_probabilities: Iterable[Tensor]) -> RankedRun:
        """Ranks chunks of rows with a column per leaf. The run has no facts yet."""
        rankings, confidences, nodes, kept = [], [], [], []
        for chunk in log_probabilities:
            probabilities = chunk.exp().numpy()
            ranking = rank_leaves([chunk], _RANKS) if self.costs is None else _least_risk(probabilities, self.costs)
            rankings.append(ranking.astype(np.int32))
            confidences.append(np.take_along_axis(probabilities, ranking[:, :1], axis=1)[:, 0])
            nodes.append(confident_nodes(self.tree, probabilities).astype(np.int32))
            if self.keeps_probabilities:
                kept.append(probabilities)
        run = RankedRun({}, np.concatenate(rankings), np.concatenate(confidences), np.concatenate(nodes))
        return replace(run, probabilities=np.concatenate(kept)) if self.keeps_probabilities else run

    def guess(self, images: int, seed: int) -> RankedRun:
        """What stands in for a run that has learned nothing: every leaf is equally likely, and their order random."""
        leaves = len(self.tree.leaves)
        uniform = np.broadcast_to(np.float32(1 / leaves), (images, leaves))
        nodes = confident_nodes(self.tree, uniform[:1]).repeat(images, axis=0)
        rng = np.random.default_rng(seed)
        ranking = np.array([rng.choice(leaves, min(_RANKS, leaves), replace=False) for _ in range(images)])
        run = RankedRun({}, ranking, uniform[:, 0], nodes)
        return replace(run, probabilities=uniform) if self.keeps_probabilities else run


def _least_risk(probabilities: NDArray[Any], costs: NDArray[Any]) -> NDArray[Any]:
    # In double precision, since the risks of unlikely siblings differ only by their tiny probabilities.
    return np.argsort(probabilities.astype(float) @ costs, axis=1, kind="stable")[:, :_RANKS]
