"""Coordinates in which a linear model acts as one with a Gaussian kernel, by Nyström's method.

scikit-learn has it too, but takes longer to load than a fit takes to run, and cannot be stored without a pickle.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from everylabel.features.clusters import cluster_centres
from everylabel.features.projection import Features

LANDMARKS = 512
EMPHASIS = 0.15  # on the directions of most variance
_LEAST_EIGENVALUE = 1e-3  # smaller ones are mostly rounding errors
_MOST_SAMPLED = 4096
_CHUNK = 2048


@dataclass(frozen=True)
class Kernel:
    """exp(-gamma · d²) to some landmarks, and a linear mapping of those similarities."""

    landmarks: Features
    gamma: float
    mapping: Features

    @classmethod
    def through(cls, landmarks: Features, gamma: float) -> Kernel:
        """The product of two points' coordinates is then about their similarity."""
        values, vectors = np.linalg.eigh(_similarities(landmarks, landmarks, gamma))
        return cls(landmarks, gamma, vectors / np.sqrt(values.clip(_LEAST_EIGENVALUE)))

    def basis(self, points: Features) -> Features:
        """The points' coordinates."""
        chunks = np.array_split(points, 1 + len(points) // _CHUNK)
        return np.concatenate([_similarities(chunk, self.landmarks, self.gamma) @ self.mapping for chunk in chunks])


def embed(points: Features) -> Features:
    """Coordinates for a `Projection`'s rows in which a model needs few votes: centred, of mean square length 1."""
    rng = np.random.default_rng(0)
    kernel = Kernel.through(cluster_centres(points, LANDMARKS, rng, iterations=2), gamma=0.5)
    sample = kernel.basis(points[rng.permutation(len(points))[:_MOST_SAMPLED]])
    mean = sample.mean(axis=0)
    variances, axes = np.linalg.eigh((sample - mean).T @ (sample - mean) / len(sample))
    stretch = variances.clip(min=0) ** EMPHASIS
    rotation = axes * stretch / np.sqrt(max(np.sum(variances * stretch**2), 1e-8))
    embedded = replace(kernel, mapping=kernel.mapping @ rotation).basis(points)
    embedded -= mean @ rotation
    return embedded


def _similarities(rows: Features, columns: Features, gamma: float) -> Features:
    squares = np.square(rows).sum(axis=1, keepdims=True) + np.square(columns).sum(axis=1)
    return np.exp(gamma * (2 * rows @ columns.T - squares))
