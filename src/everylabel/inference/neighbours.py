"""Each image's nearest neighbours, and the near copies among them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import connected_components

from everylabel.features.clusters import cluster_centres, nearest
from everylabel.features.projection import Features, unit_rows
from everylabel.hierarchy.graph import Indices
from everylabel.inference import priors
from everylabel.inference.tables import Matrix

SMOOTHING_NEIGHBOURS = 5
_SHRINKAGE = 0.5  # added to each variance between neighbours, as a share of the mean variance
_DIMENSIONS = 128  # the leading principal components are enough to find neighbours
_MAX_SEARCHED = 12_000  # more images are first split into regions, and neighbours are sought within each
_SHARE_OF_A_CLASS, _SHARE_OF_THE_UNLABELLED = 0.5, 0.05
_CHUNK = 512

Exclusion = Callable[[Indices, Indices], NDArray[np.bool_]]  # for two sets of images, the pairs that are no neighbours


class Neighbours(NamedTuple):
    """Images × k, the nearest first. Where too few exist, an image is its own neighbour at an infinite distance."""

    rows: Indices
    distances: Matrix  # one minus the cosine

    def graph(self) -> sparse.csr_array:
        """Images × images: 1 for each neighbour."""
        image, place = np.nonzero(np.isfinite(self.distances))
        cells = image, self.rows[image, place]
        return sparse.csr_array((np.ones(len(image), np.float32), cells), shape=(len(self.rows), len(self.rows)))


def nearest_neighbours(points: Features, count: int, is_excluded: Exclusion) -> Neighbours:
    """`points` come from a `Projection`."""
    points = unit_rows(points[:, :_DIMENSIONS])
    rows = np.arange(len(points))[:, None].repeat(count, axis=1)
    distances = np.full(rows.shape, np.inf, np.float32)
    for region in _regions(points, np.arange(len(points))):
        found, candidates = min(count, len(region)), points[region]
        for start in range(0, len(region), _CHUNK):
            chunk = region[start : start + _CHUNK]
            apart = 1 - points[chunk] @ candidates.T
            apart[is_excluded(chunk, region)] = np.inf
            closest = np.argpartition(apart, found - 1, axis=1)[:, :found]
            apart = np.take_along_axis(apart, closest, axis=1)
            order = np.argsort(apart, axis=1, kind="stable")
            rows[chunk, :found] = region[np.take_along_axis(closest, order, axis=1)]
            distances[chunk, :found] = np.take_along_axis(apart, order, axis=1).clip(0)
    return Neighbours(np.where(np.isinf(distances), np.arange(len(points))[:, None], rows), distances)


def in_one_burst(bursts: Indices) -> Exclusion:
    return lambda images, others: bursts[images, None] == bursts[others]


def without_pose(points: Features, bursts: Indices) -> Features:
    """Coordinates in which classes form tighter clusters, found without labels."""
    points = unit_rows(points[:, :_DIMENSIONS])
    neighbours = nearest_neighbours(points, SMOOTHING_NEIGHBOURS, in_one_burst(bursts))
    points = whitened_by_neighbours(points, neighbours.rows)
    return points + neighbours.graph() @ points


def whitened_by_neighbours(points: Features, neighbours: Indices) -> Features:
    """What differs between close neighbours is pose and background, so those directions are made to count less."""
    sample = slice(None, None, 1 + len(points) // _MAX_SEARCHED)
    steps = (points[sample, None] - points[neighbours[sample]]).reshape(-1, points.shape[1])
    scatter = steps.T @ steps
    ridge = _SHRINKAGE * np.trace(scatter) / len(scatter) + 1e-6
    factor = linalg.cholesky(scatter + np.float32(ridge) * np.eye(len(scatter), dtype=np.float32), lower=True)
    return unit_rows(linalg.solve_triangular(factor, points.T, lower=True).T)


def find_bursts(points: Features | None, identities: Indices, numbers: Indices, labels: Indices) -> Indices:
    """Completes the bursts' `numbers`. Where those are negative, near copies share a new one.

    Exact copies have the same entry in `identities`. `labels` are nodes, with the root for none.
    """
    unknown = np.flatnonzero(numbers < 0)
    _, first, found = np.unique(identities[unknown], return_index=True, return_inverse=True)
    if len(first) < 2:  # if all images are alike, their features say nothing
        found = np.arange(len(unknown))
    elif points is not None:
        found = _near_copies(points[unknown[first], :_DIMENSIONS], labels[unknown[first]])[found]
    numbers = numbers.astype(np.int64)
    numbers[unknown] = numbers.max() + 1 + found
    return numbers


def _near_copies(points: Features, labels: Indices) -> Indices:
    """A number per image, which near copies share: a few images far closer to each other than to any other."""
    rows, distances = nearest_neighbours(points, priors.MOST_NEAR_COPIES + 1, in_one_burst(np.arange(len(points))))
    distances = np.maximum(distances, 1e-5)  # below this, distances are rounding errors
    near, beyond = distances[:, :-1], distances[:, 1:]
    is_gap = (near < priors.NEAR_COPY_DISTANCE) & (near < priors.NEAR_COPY_GAP * beyond) & np.isfinite(beyond)
    image, place = np.nonzero(np.logical_or.accumulate(is_gap[:, ::-1], axis=1)[:, ::-1])  # all before the last gap
    links = sparse.csr_array((np.ones(len(image), bool), (image, rows[image, place])), shape=(len(points),) * 2)
    numbers = _without_whole_classes(connected_components(links.multiply(links.T), directed=False)[1], labels)
    if np.mean(np.bincount(numbers)[numbers] > 1) > priors.BURSTY_SHARE:
        return _without_whole_classes(_with_close_frames(numbers, Neighbours(rows, distances)), labels)
    return numbers


def _without_whole_classes(numbers: Indices, labels: Indices) -> Indices:
    """A group that holds most of the images with some label is a small, distinct class, and its images stay apart.
    Images without a label belong to many classes, so a smaller share of them is enough."""
    _, pair, pair_sizes = np.unique(numbers * (labels.max() + 1) + labels, return_inverse=True, return_counts=True)
    shares = pair_sizes[pair] / np.bincount(labels)[labels]
    is_class = (pair_sizes[pair] > 1) & (shares > np.where(labels > 0, _SHARE_OF_A_CLASS, _SHARE_OF_THE_UNLABELLED))
    apart = np.where(np.isin(numbers, numbers[is_class]), numbers.max() + 1 + np.arange(len(numbers)), numbers)
    return np.unique(apart, return_inverse=True)[1]


def _with_close_frames(numbers: Indices, neighbours: Neighbours) -> Indices:
    """Where a camera takes bursts, a frame in which the animal has moved is no near copy, but still vouches for the
    others. So the closest groups are joined too, as long as they stay small."""
    image, place = np.nonzero(neighbours.distances < priors.BURST_DISTANCE)
    order = np.argsort(neighbours.distances[image, place], kind="stable")
    pairs = np.column_stack([numbers[image], numbers[neighbours.rows[image, place]]])[order]
    frames = np.bincount(numbers).tolist()
    groups = DisjointSet(range(len(frames)))
    for first, second in pairs[pairs[:, 0] != pairs[:, 1]].tolist():
        total = frames[groups[first]] + frames[groups[second]]
        if total <= priors.BURST_FRAMES and groups.merge(first, second):
            frames[groups[first]] = total
    return np.array([groups[number] for number in range(len(frames))])[numbers]


def _regions(points: Features, rows: Indices) -> Iterator[Indices]:
    if len(rows) <= _MAX_SEARCHED:
        yield rows
        return
    own = points[rows]
    centres = cluster_centres(own, 1 + 6 * len(rows) // _MAX_SEARCHED, np.random.default_rng(0))
    region = nearest(own, centres)
    if region.min() == region.max():  # the points coincide
        region = np.arange(len(rows)) % 2
    for number in np.unique(region):
        yield from _regions(points, rows[region == number])
