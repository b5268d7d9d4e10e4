"""What simulated annotators see: images and classes as points on a sphere, close where they look alike."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from everylabel.common.messages import InputError
from everylabel.features.projection import Features, check_features
from everylabel.hierarchy.graph import Hierarchy, Indices

DIMENSIONS = 48
_MAX_FIT_ROWS = 20_000
_CHUNK_CELLS = 2**22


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


def chunks(rows: int, columns: int) -> Iterator[slice]:
    size = max(1, _CHUNK_CELLS // columns)
    return (slice(start, start + size) for start in range(0, rows, size))


def _nearest_other(points: Features, means: Features, own: Indices) -> Indices:
    nearest = np.empty(len(points), np.int64)
    for chunk in chunks(len(points), len(means)):
        similarity = points[chunk] @ means.T
        np.put_along_axis(similarity, own[chunk, None], -np.inf, axis=1)
        nearest[chunk] = similarity.argmax(axis=1)
    return nearest


def _on_sphere(rows: NDArray[Any]) -> Features:
    centred = np.subtract(rows, rows.mean(axis=0, dtype=np.float64), dtype=np.float32)
    centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), np.float32(1e-12))
    return centred
