"""Simulated annotators. They see images and classes as points on a sphere, close where they look alike."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import softmax

from everylabel.common.messages import InputError
from everylabel.features.image_set import check_features
from everylabel.features.projection import Features
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.hierarchy.masses import node_masses
from everylabel.noise.setting import CROWD_SIZE, check_level

DIMENSIONS = 48
_MAX_FIT_ROWS = 20_000
_CHUNK_CELLS = 2**22
# A crowd's people differ in eyesight and caution, confuse look-alikes, and answer at any rank.
BLUR, BLUR_SPREAD = 0.25, 0.35  # the median of a lognormal, and its sigma
CAUTION = (0.4, 0.9)
CLASS_SHARE = 0.35  # of what a person sees; the rest is the image itself


@dataclass(frozen=True)
class Appearance:
    """The looks of the images whose true label is a leaf. The others cannot be degraded by theirs, and stay."""

    rows: Indices
    points: Features  # one per entry of `rows`
    classes: Indices  # the leaves that have images, as node indices
    means: Features  # one per class
    truth: Indices  # per entry of `rows`, a position in `classes`

    @classmethod
    def of(cls, tree: Hierarchy, labels: Indices, features: ArrayLike | None) -> Appearance:
        if features is None or len(matrix := check_features(features)) != len(labels):
            raise InputError("This noise model follows the images' looks. Give `features`, with a row per label.")
        rows = np.flatnonzero(tree.is_leaf[labels])
        classes, truth = np.unique(labels[rows], return_inverse=True)
        if len(classes) < 2:
            raise InputError("This noise model compares classes, so at least two leaves need precise labels.")
        points = _on_sphere(matrix[rows])
        sample = points[:: 1 + len(points) // _MAX_FIT_ROWS]
        sample = sample - sample.mean(axis=0)
        points = _on_sphere(points @ np.linalg.eigh(sample.T @ sample)[1][:, -DIMENSIONS:])
        members = sparse.csr_array((1 / np.bincount(truth)[truth], (truth, np.arange(len(rows)))))
        return cls(rows, points, classes, _on_sphere(members @ points), truth)

    def look_alikes(self) -> Indices:
        """Per class, the other class with the nearest mean, as a position in `classes`."""
        return _nearest_other(self.means, self.means, np.arange(len(self.classes)))

    def ease(self) -> NDArray[np.float32]:
        """Per image, how much nearer it is to its own class than to any other."""
        rival = _nearest_other(self.points, self.means, self.truth)
        return np.einsum("ij,ij->i", self.points, self.means[self.truth] - self.means[rival])


def _chunks(rows: int, columns: int) -> Iterator[slice]:
    size = max(1, _CHUNK_CELLS // columns)
    return (slice(start, start + size) for start in range(0, rows, size))


def _nearest_other(points: Features, means: Features, own: Indices) -> Indices:
    nearest = np.empty(len(points), np.int64)
    for chunk in _chunks(len(points), len(means)):
        similarity = points[chunk] @ means.T
        np.put_along_axis(similarity, own[chunk, None], -np.inf, axis=1)
        nearest[chunk] = similarity.argmax(axis=1)
    return nearest


def _on_sphere(rows: NDArray[Any]) -> Features:
    centred = np.subtract(rows, rows.mean(axis=0, dtype=np.float64), dtype=np.float32)
    centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), np.float32(1e-12))
    return centred


def simulate_crowd(
    tree: Hierarchy,
    labels: ArrayLike,
    features: ArrayLike | None,
    votes_per_image: float = 2,
    *,
    inaccuracy: float = 0,
    seed: int = 0,
) -> tuple[Indices, Indices, Indices]:
    """The image, node and annotator of each vote, in order of image. Every image gets one vote or more.

    A share `inaccuracy` of the votes are careless, and name a random leaf.
    """
    labels = tree.check_indices(labels)
    check_level("crowd", votes_per_image)
    looks, rng = Appearance.of(tree, labels, features), np.random.default_rng(seed)
    workload = rng.dirichlet(np.ones(CROWD_SIZE))
    blur, caution = BLUR * rng.lognormal(0, BLUR_SPREAD, CROWD_SIZE), rng.uniform(*CAUTION, CROWD_SIZE)

    # People race for each image at the speed of their workload, which draws them without replacement.
    finishers = (rng.exponential(size=(len(labels), CROWD_SIZE)) / workload).argsort(axis=1)
    image, place = np.nonzero(np.arange(CROWD_SIZE) <= rng.poisson(votes_per_image - 1, (len(labels), 1)))
    annotator, node = finishers[image, place], labels[image]

    simulated = np.flatnonzero(tree.is_leaf[node])
    for chunk in _chunks(len(simulated), len(tree)):
        votes = simulated[chunk]
        row, person = np.searchsorted(looks.rows, image[votes]), annotator[votes, None]
        seen = CLASS_SHARE * looks.means[looks.truth[row]] + (1 - CLASS_SHARE) * looks.points[row]
        seen = seen + blur[person] * rng.standard_normal(seen.shape)
        belief = np.zeros((len(votes), len(tree.leaves)))
        sharpness = 0.7 / (blur[person] ** 2 + 0.02)
        belief[:, tree.leaf_column[looks.classes]] = softmax(sharpness * (seen @ looks.means.T), axis=1)
        masses = node_masses(tree, belief)
        node[votes] = np.where(masses >= caution[person], tree.depth + masses / 2, -1).argmax(axis=1)
    is_careless = rng.random(len(node)) < inaccuracy
    return image, np.where(is_careless, rng.choice(tree.leaf_nodes, len(node)), node), annotator
