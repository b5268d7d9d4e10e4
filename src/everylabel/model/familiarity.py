"""Tells how unlike every known class an image is. benchmarks/unfamiliarity.py compares the scores that were tried."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from everylabel.datasets.holdout import FOLDS, assign_folds
from everylabel.features.projection import Features
from everylabel.hierarchy.graph import Hierarchy, Indices

SHRINKAGE = 0.3  # added to every variance within the classes, as a share of their mean
RIVAL, TIGHTNESS = 0.5, 0.5  # the weights of the second nearest class, and of how alike a class's own images are
FALSE_ALARMS = 0.05  # the share of images of known classes that may count as unfamiliar
UNFAMILIAR = 0.5
NEIGHBOURS = 2
_SAMPLE, _LEAST_HELD_OUT = 5000, 10  # images
_PRIOR_IMAGES = 3


@dataclass(frozen=True)
class Centres:
    """The mean direction of each class, in coordinates in which images vary evenly about it."""

    whitening: Features
    directions: Features  # a row per class; zero for one without images

    @classmethod
    def fit(cls, features: Features, classes: Indices, rows: Indices, count: int) -> Centres:
        """From these rows, which are in random order. Nothing of the size of `features` is copied."""
        weights = 1 / np.sqrt(np.einsum("ij,ij->i", features, features)[rows]).clip(1e-12)
        weights /= np.bincount(classes[rows])[classes[rows]]
        means = sparse.csr_array((weights, (classes[rows], rows)), shape=(count, len(features))) @ features
        residuals = _unit(features[rows[: 2 * _SAMPLE]]) - means[classes[rows[: 2 * _SAMPLE]]]
        variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
        whitening = axes / np.sqrt(variances.clip(0) + SHRINKAGE * variances.mean() + 1e-9)
        return cls(whitening, _unit(means @ whitening))

    def cosines(self, features: Features) -> Features:
        return _unit(features @ self.whitening) @ self.directions.T


@dataclass(frozen=True)
class Familiarity:
    centres: Centres
    leaves: Indices  # the node of each class
    tightness: NDArray[Any]  # per class, the usual cosine of a new image of it
    marks: NDArray[Any]  # the likeness of a usual image, of an unfamiliar one, and of one that is unlike any relative

    @classmethod
    def fit(cls, features: Features, leaves: Indices, groups: Indices, seed: int) -> Familiarity | None:
        """`leaves` has each image's likeliest. None where too few images can be held out to set the scale."""
        nodes, classes = np.unique(leaves, return_inverse=True)
        rows = np.random.default_rng(seed).permutation(len(classes))
        groups = groups if len(np.unique(groups)) > 1 else rows
        folds = assign_folds(classes, np.ones(len(classes), bool), groups, seed)[rows]
        held, cosines = [], []
        for fold in range(min(FOLDS, folds.max() + 1)):
            trial = Centres.fit(features, classes, rows[folds != fold], len(nodes))
            held.append(rows[(folds == fold) & trial.directions.any(axis=1)[classes[rows]]][: _SAMPLE // FOLDS])
            cosines.append(trial.cosines(features[held[-1]]))
        own, known = classes[np.concatenate(held)], np.concatenate(cosines)
        if len(own) < _LEAST_HELD_OUT or len(nodes) < 2:
            return None
        to_own = known[np.arange(len(own)), own]
        sums, counts = np.bincount(own, to_own, len(nodes)), np.bincount(own, minlength=len(nodes))
        tightness = (sums + _PRIOR_IMAGES * to_own.mean()) / (counts + _PRIOR_IMAGES)

        usual, rare = np.quantile(_likeness(known, tightness)[0], [0.5, FALSE_ALARMS])
        # With its own class hidden, an image stands in for one of a species that is not on the list.
        known[np.arange(len(own)), own] = -1
        unlisted, remote = np.quantile(_likeness(known, tightness)[0], [0.5, FALSE_ALARMS])
        # Where classes lie far apart, even the oddest known images are nothing like an unknown one.
        limit = min(rare, usual - (usual - unlisted) / 3, usual - 1e-3)
        return cls(Centres.fit(features, classes, rows, len(nodes)), nodes, tightness, np.array([usual, limit, remote]))

    def judge(self, tree: Hierarchy, features: Features, nodes: Indices) -> tuple[NDArray[Any], Indices]:
        """Each image's unfamiliarity, and its node: widened, if it is unfamiliar, to hold the classes nearest to it."""
        likeness, nearest = _likeness(self.centres.cosines(features), self.tightness)
        usual, limit, remote = self.marks
        unfamiliarity = expit(3 * (limit - likeness) / (usual - limit))
        nodes, rows = nodes.copy(), np.flatnonzero(unfamiliarity > UNFAMILIAR)
        if len(rows):
            for neighbours in self.leaves[nearest[rows]].T:
                nodes[rows] = tree.lowest_common_ancestor(nodes[rows], neighbours)
            nodes[rows[likeness[rows] < remote]] = 0
        return unfamiliarity, nodes

    def arrays(self) -> dict[str, NDArray[Any]]:
        return vars(self.centres) | {name: array for name, array in vars(self).items() if name != "centres"}

    @classmethod
    def from_arrays(cls, whitening: Features, directions: Features, **others: NDArray[Any]) -> Familiarity:
        return cls(Centres(whitening, directions), **others)


def _likeness(cosines: Features, tightness: NDArray[Any]) -> tuple[NDArray[Any], Indices]:
    """High for an image that is near one class and no other, given how tight that class is. And the nearest classes."""
    rows, rest, nearest = np.arange(len(cosines)), cosines.copy(), []
    for _ in range(NEIGHBOURS):
        nearest.append(rest.argmax(axis=1))
        rest[rows, nearest[-1]] = -np.inf
    best, rival = cosines[rows, nearest[0]], cosines[rows, nearest[1]].clip(0)
    return best - RIVAL * rival - TIGHTNESS * tightness[nearest[0]], np.column_stack(nearest)


def _unit(rows: Features) -> Features:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)
