"""What a ranking made of each test image, in one byte. All metrics follow from it, for any resample of the images."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from everylabel.hierarchy.graph import Hierarchy, Indices

Outcomes = NDArray[np.uint8]
_STANDARD_ERRORS = 2


def image_outcomes(tree: Hierarchy, ranking: NDArray[Any], truth: Indices) -> Outcomes:
    """0 where the first leaf is right. Else twice the mistake's LCA depth, plus 1 if none of the top five is right."""
    nodes = tree.leaf_nodes[ranking]
    outcomes, is_wrong = np.zeros(len(truth), np.uint8), nodes[:, 0] != truth
    if is_wrong.any():
        nodes, truth = nodes[is_wrong], truth[is_wrong]
        depths = 1 + tree.depth[tree.lowest_common_ancestor(nodes[:, 0], truth)]
        outcomes[is_wrong] = 2 * depths + (nodes[:, :5] != truth[:, None]).all(axis=1)
    return outcomes


def weighted_metric(outcomes: Outcomes, metric: str, weights: NDArray[Any]) -> NDArray[np.float64]:
    """A metric by resample and run, from images × runs and each image's count per resample. NaN for no mistake."""

    def total(values: NDArray[Any]) -> NDArray[np.float64]:
        return (weights @ values.astype(weights.dtype)).astype(np.float64)  # whole numbers, so alike on any machine

    if metric == "lca_depth":
        with np.errstate(invalid="ignore"):
            return total(outcomes // 2) / total(outcomes > 0)
    return 100 * total(outcomes == 0 if metric == "top1" else outcomes % 2 == 0) / len(outcomes)


def is_at_chance(predicted: Indices, truth: Indices) -> bool:
    """Chance is the same predictions, shuffled among the images."""
    chances = np.bincount(predicted, minlength=truth.max() + 1)[truth] / len(truth)
    return (predicted == truth).sum() <= chances.sum() + _STANDARD_ERRORS * np.sqrt(chances @ (1 - chances))
