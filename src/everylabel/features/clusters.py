"""A rough k-means. It is SciPy's, since loading scikit-learn would cost each job twenty clusterings."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2, vq

from everylabel.features.projection import Features

_ROWS_PER_CENTRE = 40


def cluster_centres(points: Features, count: int, rng: np.random.Generator, iterations: int = 4) -> Features:
    sample = points[rng.permutation(len(points))[: _ROWS_PER_CENTRE * count]]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a centre without points stays where it is
        return kmeans2(sample, sample[:count], iterations, minit="matrix")[0]


def nearest(points: Features, centres: Features) -> NDArray[np.int64]:
    """For each point, the position of the closest centre."""
    return vq(points, centres)[0].astype(np.int64)
