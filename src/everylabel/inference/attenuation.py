"""Detects mistakes that follow the image, which no likelihood can tell from features that are unsure.

People err most on images between two classes, so their labels look like correct labels under blunt features. But wrong
labels also pull the means of classes together. If the means move far apart once the features sort the images
themselves, and still match the labels, then the features are sharper than the labels make them seem.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from everylabel.features.projection import Features
from everylabel.hierarchy.graph import Indices
from everylabel.inference.prototypes import Prototypes
from everylabel.inference.reliability import softmax

USUAL_GROWTH = 1.15  # of the gaps, on real features with correct labels
GAIN, MAX_FACTOR = 7.0, 2.0
MIN_IMAGES = 20  # per class
_MAX_AGREEMENT_LOST = 0.03
_SPARE_GROWTH = 0.03
_MAX_CELLS = 2**24


class _Sorting(NamedTuple):
    sharpness: float  # under which the labels are likeliest
    growth: float  # of the mean gap between an image's two nearest classes
    still_agrees: bool


def least_sharpness(points: Features, rows: Indices, labels: Indices, rng: np.random.Generator) -> float:
    """From the images `rows`, which have a precise label each. It is 0 where nothing speaks against those labels."""
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    # Rare classes would grow by taking in others' images. Of very many, the largest must do.
    classes = np.argsort(-sizes, kind="stable")
    classes = classes[(sizes[classes] >= MIN_IMAGES) & (sizes[classes].cumsum() * np.arange(len(sizes)) <= _MAX_CELLS)]
    if len(classes) < 2:
        return 0
    is_used = np.isin(labels, classes)
    points, labels = points[rows[is_used]], np.unique(labels[is_used], return_inverse=True)[1]
    found = _self_train(points, labels)
    if not found.still_agrees or found.growth < USUAL_GROWTH:
        return 0
    # Overlapping classes move apart too, the more so the fewer they are. Data with correct labels shows how far.
    by_overlap = _self_train(_with_correct_labels(points, labels, rng), labels).growth
    excess = found.growth - max(USUAL_GROWTH, by_overlap + _SPARE_GROWTH) - 1 / np.sqrt(len(labels))
    return found.sharpness * min(1 + GAIN * excess, MAX_FACTOR) if excess > 0 else 0


def _self_train(points: Features, labels: Indices) -> _Sorting:
    points, sizes, rows = points - points.mean(axis=0), np.bincount(labels), np.arange(len(labels))
    scatter, log_sizes = points.T @ points, np.log(sizes, dtype=np.float32)

    def scores(members: Indices) -> Features:
        weights = np.ones((len(rows), 1), np.float32)
        return Prototypes(points, scatter, members[:, None], weights, len(sizes)).similarities(rows)

    def belief(scores: Features, sharpness: float) -> Features:
        return softmax(np.float32(sharpness) * scores + log_sizes)

    def surprise(sharpness: float) -> float:
        return -np.log(belief(before, sharpness)[rows, labels]).sum()

    before = after = scores(labels)
    sharpness = float(optimize.minimize_scalar(surprise, bounds=(0, 100), options={"xatol": 0.5}).x)
    for _ in range(2):
        after = scores(belief(after, sharpness).argmax(axis=1))
    agreed, agrees = (np.mean(belief(own, sharpness).argmax(axis=1) == labels) for own in (before, after))
    least = max(agreed - _MAX_AGREEMENT_LOST, np.interp(0.3, (0, 1), (sizes.max() / len(labels), 1)))
    gap_before, gap_after = (np.diff(np.partition(own, -2, axis=1)[:, -2:]).mean() + 1e-9 for own in (before, after))
    return _Sorting(sharpness, float(gap_after / gap_before), bool(agrees >= least))


def _with_correct_labels(points: Features, labels: Indices, rng: np.random.Generator) -> Features:
    """Each class's mean, less what chance has added to it, plus the deviation of some other image from its own."""
    sizes, points = np.bincount(labels), points - points.mean(axis=0)
    means = np.zeros((len(sizes), points.shape[1]), np.float32)
    np.add.at(means, labels, points / sizes[labels, None].astype(np.float32))
    deviations = points - means[labels]
    by_chance = deviations.var(axis=0) * (len(sizes) - 1)
    means *= np.sqrt((1 - by_chance / (sizes @ means**2 + 1e-12)).clip(0))
    return means[labels] + rng.permutation(deviations)
