"""k-means, by hand since loading scikit-learn costs each job twenty clusterings (benchmarks/libraries.py)."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from everylabel.features.projection import Features

_CHUNK = 4096
_ROWS_PER_CENTRE = 40


def cluster_centres(points: Features, count: int, rng: np.random.Generator, iterations: int = 4) -> Features:
    sample = points[rng.permutation(len(points))[: _ROWS_PER_CENTRE * count]]
    centres = sample[:count].copy()
    for _ in range(iterations):
        cluster = nearest(sample, centres)
        members = sparse.csr_array((np.ones(len(sample), np.float32), (cluster, np.arange(len(sample)))))
        sizes = np.bincount(cluster)
        filled = np.flatnonzero(sizes)
        centres[filled] = (members @ sample)[filled] / sizes[filled, None]
    return centres


def nearest(points: Features, centres: Features) -> NDArray[np.int64]:
    """For each point, the position of the closest centre."""
    half_norms = np.square(centres).sum(axis=1) / 2
    chunks = (points[start : start + _CHUNK] for start in range(0, len(points), _CHUNK))
    return np.concatenate([(chunk @ centres.T - half_norms).argmax(axis=1) for chunk in chunks])
