"""Which images resemble each other, by their features and as far as their labels allow."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from everylabel.features.projection import Features, unit_rows
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference.neighbours import SMOOTHING_NEIGHBOURS, Neighbours, nearest_neighbours, whitened_by_neighbours

DUPLICATE_DISTANCE = 0.08  # as a share of the distance within which a tenth of all pairs lie
WIDTH = 0.45  # the kernel reaches this share of an image's neighbours
_LEAST_GROUP = 15
_CHUNK = 512


def distinct_images(points: Features, priority: NDArray[np.float64], rng: np.random.Generator) -> Indices:
    """One of each set of near-duplicates: the one with the highest priority."""
    order = np.argsort(-priority, kind="stable")
    points = unit_rows(points[order])
    distances = 1 - points[rng.permutation(len(points))[:_CHUNK]] @ points[rng.permutation(len(points))[:_CHUNK]].T
    least = 1 - max(DUPLICATE_DISTANCE * np.quantile(distances, 0.1), 1e-5)
    is_kept = np.ones(len(points), bool)
    for start in range(0, len(points), _CHUNK):
        is_close = np.triu(points[start : start + _CHUNK] @ points[start:].T > least, 1)
        for row in np.flatnonzero(is_close.any(axis=1)):
            is_kept[start:] &= ~(is_close[row] & is_kept[start + row])
    return np.sort(order[is_kept])


def similarity_graph(tree: Hierarchy, points: Features, nodes: Indices, group_size: int) -> sparse.csr_array:
    """Column i holds, from 1 down, how well each neighbour stands for image i. `group_size` images are about a class.

    Images are neighbours only if one's node is at or above the other's.
    """
    distinct, positions = np.unique(nodes, return_inverse=True)
    above = tree.ancestors[distinct][:, distinct]
    related = (above + above.T).tocsr()

    def nearest(points: Features, count: int) -> Neighbours:
        """Each image is its own first neighbour."""
        return nearest_neighbours(
            points, count, lambda images, others: ~related[positions[images]].toarray()[:, positions[others]]
        )

    points = unit_rows(points)
    points = whitened_by_neighbours(points, nearest(points, SMOOTHING_NEIGHBOURS + 1).rows)
    points = unit_rows(points[nearest(points, SMOOTHING_NEIGHBOURS + 1).rows].sum(axis=1))

    group_size = max(group_size, _LEAST_GROUP)
    columns, distances = nearest(points, min(group_size, len(points)))
    nearer = distances[:, : int(WIDTH * group_size)]
    width = nearer.max(axis=1, keepdims=True, where=np.isfinite(nearer), initial=1e-6)
    starts = np.arange(len(points) + 1) * columns.shape[1]
    graph = sparse.csc_array((np.exp(-distances / width).ravel(), columns.ravel(), starts), shape=(len(points),) * 2)
    graph.sum_duplicates()
    return graph.tocsr()
