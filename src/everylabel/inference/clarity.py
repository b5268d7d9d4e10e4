"""Blunt features with right labels, or sharp features with wrong ones? The labels alone often cannot tell.

Clusters that lie far apart can (docs/inference.md, "Judging a label").
"""

import numpy as np

from everylabel.inference import priors
from everylabel.inference.likelihood import HiddenLabels
from everylabel.inference.tables import Matrix, Vector

_UNCLEAR_SHARE = 0.1  # of the images


def sharpening(labels: HiddenLabels, likeness: Matrix, weights: Vector) -> float:
    """The factor, from 1 up, by which the `weights` fall short of what the clusters show.

    `likeness` is the class means' scores. Between two Gaussian clusters, the true log odds have a mean of 2 m² / s²,
    where m and s are the mean and the deviation of any score's lead.
    """
    best, counts, class_count = likeness.argmax(axis=1), labels.counts, likeness.shape[1]
    sizes = np.bincount(best, counts, class_count) + 1e-9
    if not len(best):
        return 1.0
    leads = _leads(likeness)
    means = np.bincount(best, counts * leads, class_count) / sizes
    variances = np.bincount(best, counts * (leads - means[best]) ** 2, class_count) / sizes
    by_cluster = np.where(sizes >= priors.CLUSTER_BURSTS, means**2 / (variances + 1e-9), 0)
    # Nearly all clusters must be clear. One that is, such as blank frames, says nothing about the others.
    steadiness = np.quantile(by_cluster[best], _UNCLEAR_SHARE)
    agreement, (least, most) = _agreement(labels, best), priors.DISPUTED_AGREEMENT
    if agreement < least or (agreement > most and steadiness < priors.STEADINESS_OF_A_GAP):
        return 1.0
    expected = min(2 * (steadiness - priors.STEADINESS_OF_OVERLAP), priors.DECISIVE_LEAD)
    fitted = _leads(np.tensordot(weights, labels.scores, 1)).mean()
    return max(1.0, float(expected / (fitted + 1e-3)))


def _leads(scores: Matrix) -> Vector:
    """The lead of each row's best class over its second."""
    second, first = np.partition(scores, -2, axis=1)[:, -2:].T
    return first - second


def _agreement(labels: HiddenLabels, best: Vector) -> float:
    """Cohen's kappa between the labels and the clusters. Clusters of cameras, say, are clear and mean nothing."""
    allows = labels.if_right > labels.if_right.min(axis=1, keepdims=True)
    by_chance = allows.mean(axis=0)[best].mean()
    return float((allows[np.arange(len(best)), best].mean() - by_chance) / (1 - by_chance + 1e-9))
