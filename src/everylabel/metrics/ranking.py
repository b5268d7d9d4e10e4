"""How good a ranking of leaves is: its accuracy, the hierarchical metrics, and its outcome on each image.

A `ranking` holds positions in `tree.leaves`, the best first, and `truth` node indices.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.metrics.heights import lca_heights
from everylabel.metrics.soft import calibration_error

DISTANCE_RANKS = (1, 5, 20)
Scores = dict[str, float | None]  # None for a measure of mistakes, where there is none
Outcomes = NDArray[np.uint8]  # a byte per image, from which the paper's metrics follow for any resample of the images
_STANDARD_ERRORS = 2


def score_ranking(tree: Hierarchy, ranking: NDArray[Any], truth: Indices) -> Scores:
    """Top-1 and top-5 in percent, and the mean depth of mistakes' lowest common ancestors, the root being 1."""
    nodes = tree.leaf_nodes[ranking]
    is_right = nodes == truth[:, None]
    scores = {f"top{k}": 100 * is_right[:, :k].any(axis=1).mean() for k in (1, 5)} | {"lca_depth": None}
    if (is_wrong := ~is_right[:, 0]).any():
        scores["lca_depth"] = 1 + tree.depth[tree.lowest_common_ancestor(nodes[is_wrong, 0], truth[is_wrong])].mean()
    return _rounded(scores)


def score_run(tree: Hierarchy, ranking: NDArray[Any], truth: Indices, confidence: NDArray[Any] | None = None) -> Scores:
    """All metrics of runs.csv. The calibration error needs `confidence`, the probability of each image's first leaf.

    `distance_at_k` is left out if the ranking was cut off before rank k. With fewer than k leaves, it covers them all.
    """
    nodes = tree.leaf_nodes[ranking]
    heights = lca_heights(tree, nodes, truth[:, None])
    is_wrong = nodes[:, 0] != truth
    scores = {"mistake_height": heights[is_wrong, 0].mean() if is_wrong.any() else None}
    for k in DISTANCE_RANKS:
        if ranking.shape[1] >= min(k, len(tree.leaves)):
            scores[f"distance_at_{k}"] = heights[:, :k].mean()
    scores |= _ancestor_overlap(tree, nodes[:, 0], truth)
    scores["macro_top1"] = _macro_accuracy(nodes[:, 0], truth)
    if confidence is not None:
        scores["calibration_error"] = calibration_error(confidence.astype(float), ~is_wrong)
    return score_ranking(tree, ranking, truth) | _rounded(scores)


def _rounded(scores: Scores) -> Scores:
    return {name: None if value is None else round(float(value), 4) for name, value in scores.items()}


def _macro_accuracy(predicted: Indices, truth: Indices) -> float:
    """The mean of each class's own accuracy in percent, over the classes that occur in `truth`."""
    classes = np.unique(truth, return_inverse=True)[1]
    return 100 * float(np.mean(np.bincount(classes, predicted == truth) / np.bincount(classes)))


def _ancestor_overlap(tree: Hierarchy, predicted: Indices, truth: Indices) -> dict[str, float]:
    """Kiritchenko et al. (2006), in percent: a class stands for itself and all its ancestors but the root."""
    claimed, actual = tree.ancestors[predicted][:, 1:], tree.ancestors[truth][:, 1:]
    shared = claimed.multiply(actual).nnz
    return {
        "hierarchical_precision": 100 * shared / claimed.nnz,
        "hierarchical_recall": 100 * shared / actual.nnz,
        "hierarchical_f1": 100 * 2 * shared / (claimed.nnz + actual.nnz),
    }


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
