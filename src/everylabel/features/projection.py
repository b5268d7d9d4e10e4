"""Brings embeddings of any origin to one scale and a few hundred dimensions, without looking at labels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from everylabel.annotations.table import earlier_repeats
from everylabel.common.messages import log
from everylabel.hierarchy.graph import Hierarchy

DIMENSIONS = 384
_MAX_FIT_ROWS = 20_000
_CHUNK = 8192
_SPARE_PROBES = 16
_RANK_TOLERANCE = 1e-7
_NARROW = 8  # features
_OUTLIER_FACTOR, _MEDIAN_ROWS = 50, 256
_DOMINANT_FACTOR, _DOMINANT_IMAGES = 5, 50

Features = NDArray[np.float32]


@dataclass(frozen=True)
class Projection:
    """Square root (if no value is negative), centring, unit length, principal components."""

    takes_root: bool
    mean: Features
    components: Features  # a column per output dimension, by falling variance
    lift: float = 0.0
    """A further, constant coordinate for narrow features. Unit length alone would leave one feature only its sign."""

    @classmethod
    def fit(cls, features: NDArray[Any], dimensions: int = DIMENSIONS) -> Projection:
        rng = np.random.default_rng(0)
        rows = np.sort(rng.permutation(len(features))[:_MAX_FIT_ROWS])
        sample = _without_outliers(np.asarray(features[rows], dtype=np.float32))
        takes_root = bool(sample.min() >= 0)
        if takes_root:
            sample = np.sqrt(sample)
        mean = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
        lift = float(np.sqrt(sample.var(axis=0, dtype=np.float64).sum())) if sample.shape[1] < _NARROW else 0.0
        components = _principal_components(_lifted_unit_rows(sample - mean, lift), dimensions, rng)
        return cls(takes_root, mean, components, lift)

    def __call__(self, features: NDArray[Any]) -> Features:
        projected = np.empty((len(features), self.components.shape[1]), np.float32)
        for start in range(0, len(features), _CHUNK):
            chunk = np.asarray(features[start : start + _CHUNK], dtype=np.float32)
            if self.takes_root:
                chunk = np.copysign(np.sqrt(np.abs(chunk)), chunk)
            projected[start : start + _CHUNK] = _lifted_unit_rows(chunk - self.mean, self.lift) @ self.components
        return projected


def evened_rows(tree: Hierarchy, labels: NDArray[np.int64]) -> NDArray[np.int64]:
    """The first rows of each label, as a sample to fit a projection or a centre to. Shuffle the labels first.

    A class as dominant as blank frames would drag the centre to itself. It would then lie in all directions, and all
    other classes in one. So no leaf gets more than a few times as many rows as the median leaf, and the
    others are repeated until they fill half.
    """
    counts = np.bincount(labels, minlength=len(tree)) * tree.is_leaf
    named = np.sort(counts[counts > 0])
    most = max(_DOMINANT_IMAGES, _DOMINANT_FACTOR * named[(len(named) - 1) // 2]) if len(named) else len(labels)
    rows = np.flatnonzero((earlier_repeats(labels) < most) | ~tree.is_leaf[labels])[:_MAX_FIT_ROWS]
    is_commonest = (labels[rows] == counts.argmax()) & counts.any()
    commonest, others = rows[is_commonest], rows[~is_commonest]
    return np.append(commonest, np.resize(others, len(commonest))) if 0 < len(others) < len(commonest) else rows


def _without_outliers(sample: Features) -> Features:
    """One fill value would carry the mean far from every image. At unit length, its own row harms no other."""
    sizes = np.abs(sample - np.median(sample[:: 1 + len(sample) // _MEDIAN_ROWS], axis=0)).max(axis=1)
    usual = np.median(sizes[sizes > 0]) if sizes.any() else 0
    is_outlier = sizes / _OUTLIER_FACTOR > usual
    if not is_outlier.any():
        return sample
    log.warning(
        "warning: the features of %d of %d images hold numbers as large as %g, which may be fill values. "
        "Those images' own results may mean little.",
        *(is_outlier.sum(), len(sample), sizes.max()),
    )
    return sample[~is_outlier]


def unit_rows(rows: Features) -> Features:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)


def _lifted_unit_rows(rows: Features, lift: float) -> Features:
    if lift:
        rows = np.pad(rows, ((0, 0), (0, 1)), constant_values=lift)
    lengths = np.sqrt(np.einsum("nd,nd->n", rows, rows, dtype=np.float64))  # squares may leave single precision
    return rows / np.clip(lengths, 1e-37, 1e38).astype(np.float32)[:, None]


def _principal_components(rows: Features, count: int, rng: np.random.Generator) -> Features:
    count = min(count, *rows.shape)
    if rows.shape[1] <= 2 * count:
        return np.ascontiguousarray(_eigenvectors(rows.T @ rows, count)[1])
    # Nyström's approximation of the covariance, probed with some of the rows. It takes two passes over them, and a
    # quarter of the time of scikit-learn's PCA (benchmarks/libraries.py), which every fit would pay several times.
    probed = rows @ rows[rng.permutation(len(rows))[: count + _SPARE_PROBES]].T
    factor = rows.T @ _orthonormal_columns(probed, probed.shape[1])
    return _orthonormal_columns(factor, count)


def _orthonormal_columns(matrix: Features, count: int) -> Features:
    """The leading left singular vectors of a tall matrix. Those beyond its rank are zero."""
    values, vectors = _eigenvectors((matrix.T @ matrix).astype(np.float64), count)
    lengths = np.sqrt(np.where(values > _RANK_TOLERANCE * values[0], values, np.inf))
    return matrix @ (vectors / lengths).astype(np.float32)


def _eigenvectors(symmetric: NDArray[Any], count: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The largest eigenvalues and their vectors, largest first."""
    values, vectors = np.linalg.eigh(symmetric)
    return values[: -count - 1 : -1], vectors[:, : -count - 1 : -1]
