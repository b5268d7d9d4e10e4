"""Tells how unlike every known class an image is.

Three signs count alike: the image lies far from the nearest class's centre, no leaf stands out in its scores, and
yet the image is a clear one, so that blur or distance do not explain the other two. benchmarks/unfamiliarity.py
measures their sum against simpler scores.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from everylabel.features.projection import Features, unit_rows
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference.posterior import HeldOut

UNFAMILIAR = 0.5
FALSE_ALARMS = 0.1  # the share of images of known classes that may count as unfamiliar
NEIGHBOURS = 2  # the nearest classes, which the answer for an unfamiliar image must hold
MOST_EXCUSED = 3  # standard deviations by which one sign can outweigh the others
_SAMPLE, _LEAST_HELD_OUT, _PRIOR_IMAGES, _COMMON = 10_000, 10, 3, 20  # images

Vector = NDArray[Any]


@dataclass(frozen=True)
class Centres:
    """The mean direction of each class, in coordinates in which images vary more evenly about it."""

    whitening: Features
    directions: Features  # a row per class; zero for one without images
    axes: Features  # the columns along which the classes differ most

    @classmethod
    def fit(cls, features: Features, classes: Indices, rows: Indices, count: int) -> Centres:
        """From these rows, which are in random order. Nothing of the size of `features` is copied."""
        weights = 1 / np.sqrt(np.einsum("ij,ij->i", features, features)[rows]).clip(1e-12)
        weights /= np.bincount(classes[rows])[classes[rows]]
        means = sparse.csr_array((weights, (classes[rows], rows)), shape=(count, len(features))) @ features
        residuals = unit_rows(features[rows[:_SAMPLE]]) - means[classes[rows[:_SAMPLE]]]
        variances, within = np.linalg.eigh(residuals.T @ residuals / len(residuals))
        whitening = within / np.sqrt(variances.clip(0) + variances.mean() + 1e-9)
        directions = unit_rows(means @ whitening)
        kept = min(directions.any(axis=1).sum(), len(whitening) // 3) or 1
        return cls(whitening, directions, np.linalg.eigh(directions.T @ directions)[1][:, -kept:])

    def compare(self, features: Features) -> tuple[Features, Vector]:
        """Each image's distance from each class, and its clarity: how much of it lies along the axes."""
        images = unit_rows(features @ self.whitening)
        return (1 - images @ self.directions.T).clip(1e-4), np.linalg.norm(images @ self.axes, axis=1)


@dataclass(frozen=True)
class Familiarity:
    centres: Centres
    leaves: Indices  # the node of each class
    spreads: Vector  # per class, the usual distance of a new image of it
    scales: NDArray[Any]  # the mean and the standard deviation of each sign, over new images of known classes
    marks: NDArray[Any]  # the signs' sum and the distance: of a usual image, and where one becomes unfamiliar

    @classmethod
    def fit(cls, features: Features, likeliest: Indices, held_out: HeldOut, seed: int) -> Familiarity | None:
        """`likeliest` has each image's leaf or, if it is not on the list, its coarse label.

        None where too few images were held out to set the scales.
        """
        leaves, classes = np.unique(likeliest, return_inverse=True)
        order, parts = np.random.default_rng(seed).permutation(len(classes)), []
        order, held = _evened(order, classes), _evened(held_out.rows, classes)
        for fold in np.unique(held_out.fold_of[held_out.rows]):
            is_trained, is_own = held_out.fold_of != fold, held_out.fold_of[held_out.rows] == fold
            if not is_trained.any():
                continue
            rows, scores = held_out.rows[is_own], held_out.scores.logits[is_own]
            centres = Centres.fit(features, classes, order[is_trained[order]], len(leaves))
            is_known = np.isin(classes[rows], classes[is_trained]) & np.isin(rows, held)
            parts.append((classes[rows[is_known]], scores[is_known], *centres.compare(features[rows[is_known]])))
        if len(leaves) < 2 or sum(len(part[0]) for part in parts) < _LEAST_HELD_OUT:
            return None
        own, scores, distances, clarity = map(np.concatenate, zip(*parts, strict=True))
        images = np.arange(len(own))
        sums, counts = np.bincount(own, distances[images, own], len(leaves)), np.bincount(own, minlength=len(leaves))
        spreads = (sums + _PRIOR_IMAGES * sums.sum() / len(own)) / (counts + _PRIOR_IMAGES)
        signs = _signs(distances, spreads, scores, clarity)
        scales = np.array([signs.mean(axis=0), signs.std(axis=0).clip(1e-3)])
        usual, rare = np.quantile(_sum(signs, scales), [0.5, 1 - FALSE_ALARMS])
        near, far = np.quantile(distances.min(axis=1), [0.5, 1 - FALSE_ALARMS / 5])

        # With its own class hidden, an image stands in for one of a species that is not on the list.
        # Where even those are all farther away than known images, the oddest known ones need no alarm.
        distances[images, own] = 2
        unlisted = _signs(distances, spreads, scores, clarity)
        gap = (np.quantile(unlisted[:, 0], FALSE_ALARMS) - np.quantile(signs[:, 0], 1 - FALSE_ALARMS)) / scales[1, 0]
        limits = max(rare + max(gap, 0), usual + 1), max(far, min(2 * far, _remote(near)), near + 1e-3)
        marks = np.array([(usual, near), limits])
        return cls(Centres.fit(features, classes, order, len(leaves)), leaves, spreads, scales, marks)

    def judge(self, tree: Hierarchy, features: Features, scores: Features, nodes: Indices) -> tuple[Vector, Indices]:
        """Each image's unfamiliarity, and its node: widened, if it is unfamiliar, to hold the classes nearest to it."""
        (distances, clarity), (usual, limit) = self.centres.compare(features), self.marks
        total = _sum(_signs(distances, self.spreads, scores, clarity), self.scales)
        by_sum, by_distance = ((np.column_stack([total, distances.min(axis=1)]) - limit) / (limit - usual)).T
        # An empty frame would pass for a poor photograph, so past its limit the distance speaks alone.
        unfamiliarity = expit(3 * np.where(by_distance > 0, np.maximum(by_sum, by_distance), by_sum))
        nodes, rows = nodes.copy(), np.flatnonzero(unfamiliarity > UNFAMILIAR)
        nearest = self.leaves[distances.argmin(axis=1)]
        if len(unlisted := np.flatnonzero(~tree.is_leaf[nearest])):  # they look most like the survey's unlisted images
            nodes[unlisted] = tree.lowest_common_ancestor(nodes[unlisted], nearest[unlisted])
        if len(rows):
            for neighbours in self.leaves[distances[rows].argsort(axis=1)[:, :NEIGHBOURS]].T:
                nodes[rows] = tree.lowest_common_ancestor(nodes[rows], neighbours)
            nodes[rows[distances[rows].min(axis=1) > _remote(usual[1])]] = 0
        return unfamiliarity, nodes

    def arrays(self) -> dict[str, NDArray[Any]]:
        return vars(self.centres) | {name: array for name, array in vars(self).items() if name != "centres"}

    @classmethod
    def from_arrays(cls, whitening: Features, directions: Features, axes: Features, **others: Vector) -> Familiarity:
        return cls(Centres(whitening, directions, axes), **others)


def _evened(rows: Indices, classes: Indices) -> Indices:
    """Thins out the commonest classes. If blank frames set what is usual, every animal would be unfamiliar."""
    counts = np.bincount(classes[rows])
    most = max(_COMMON, 2 * np.quantile(counts[counts > 0], 0.5, method="lower")) if len(rows) else 0
    return rows[np.random.default_rng(0).random(len(rows)) * counts[classes[rows]] < most]


def _remote(usual_distance: float) -> float:
    """Halfway to having nothing in common. From so far off, the nearest classes are no relatives."""
    return (usual_distance + 1) / 2


def _signs(distances: Features, spreads: Vector, scores: Features, clarity: Vector) -> NDArray[Any]:
    """Images × 3. Each is higher for an unfamiliar image."""
    distance = np.log(distances.min(axis=1) / np.sqrt(spreads[distances.argmin(axis=1)]))
    return np.column_stack([distance, scores.mean(axis=1) - scores.max(axis=1), clarity])


def _sum(signs: NDArray[Any], scales: NDArray[Any]) -> Vector:
    return np.maximum((signs - scales[0]) / scales[1], -MOST_EXCUSED).sum(axis=1)
