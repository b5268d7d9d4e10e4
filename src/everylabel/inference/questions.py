"""Which images an expert should see next. An answer settles its own image, and the doubtful ones that resemble it.

So questions are chosen greedily to cover the most doubt on a graph of neighbours (facility location). While whole
classes lack a name, that picks a typical image of each. Once they have one, what is left is each image's own doubt.
But a leaf that the fit finds, and that no person has named, is asked about first.
"""

import heapq
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from everylabel.annotations.table import Annotations, Matrix
from everylabel.features.image_set import check_features
from everylabel.features.projection import Features, Projection, unit_rows
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference.neighbours import SMOOTHING_NEIGHBOURS, Neighbours, nearest_neighbours, whitened_by_neighbours
from everylabel.inference.posterior import Posterior, Vector

UNCONFIRMED = 0.3  # doubt that a coarse label keeps however sure the posterior is, which knows no unnamed class
OVERRULED, DISPUTED = 0.5, 0.2  # the least value of an answer, where a label is surely wrong or labels conflict
SECOND_FRAME = 0.1  # what a further question about a burst is worth, since the first answer speaks for its other frames
CLAIMED = 0.3  # from this probability, an image claims that its likeliest leaf occurs
SUSPECT = 0.3  # a label more likely wrong than this no longer says where the image belongs
DIMENSIONS = 128
_CANDIDATES, _PER_QUESTION = (4000, 12_000), 30
DUPLICATE_DISTANCE = 0.08  # as a share of the distance within which a tenth of all pairs lie
WIDTH = 0.45  # the kernel reaches this share of an image's neighbours
_LEAST_GROUP = 15
_CHUNK = 512


def choose_questions(
    tree: Hierarchy,
    annotations: Annotations | ArrayLike,
    features: ArrayLike,
    posterior: Posterior,
    count: int,
    *,
    answered: NDArray[np.bool_] | None = None,
    importance: Vector | None = None,
    seed: int = 0,
) -> Indices:
    """Up to `count` images, the most valuable first. `posterior` is what `infer` makes of the other arguments.

    None is `answered`, has an expert's annotation, or is a near-duplicate of such an image or of another question.
    `importance` says how much the doubt about each image matters.
    """
    features, rng = check_features(features), np.random.default_rng(seed)
    annotations = Annotations.of(tree, annotations)
    answered = np.zeros(len(features), bool) if answered is None else answered.copy()
    answered[annotations.image[annotations.is_trusted]] = True
    nodes = np.where(posterior.wrong > SUSPECT, 0, posterior.given)
    open_leaves = np.diff(tree.leaves_under.indptr)[nodes]
    unsure = (1 - posterior.probabilities.max(axis=1)).clip(1e-6)
    shared = np.where(answered, 0, unsure + UNCONFIRMED * (1 - 1 / open_leaves) * (1 - unsure))
    own = np.maximum(unsure, np.maximum(OVERRULED * posterior.wrong, DISPUTED * is_disputed(tree, annotations)))
    if importance is not None:
        shared, own = shared * importance, own * importance

    claims = unconfirmed_claims(tree, posterior)

    groups = max(count, len(tree.leaves))
    size = max(int(np.clip(_PER_QUESTION * groups, *_CANDIDATES)), 2 * count)
    rows, shared = _sample(shared, own, answered, open_leaves == 1, size, rng)
    if len(missed := np.setdiff1d(claims, [-1, *claims[rows]])):  # a rare claim must not be lost to the sampling
        claimants = np.flatnonzero(np.isin(claims, missed))
        extra = claimants[np.unique(claims[claimants], return_index=True)[1]]
        rows, shared = np.append(rows, extra), np.append(shared, np.zeros(len(extra)))
    points = Projection.fit(sample := features[rows], DIMENSIONS)(sample)
    kept = distinct_images(points, np.where(answered[rows], np.inf, (open_leaves[rows] == 1) + own[rows]), rng)
    rows, shared = rows[kept], shared[kept]

    graph = similarity_graph(tree, points[kept], nodes[rows], len(rows) // groups)
    covered = graph[np.flatnonzero(open_leaves[rows] == 1)].max(axis=0).toarray() if 1 in open_leaves[rows] else 0
    bursts = posterior.bursts[rows] if len(posterior.bursts) else rows
    asked = _cover(graph, shared, covered + np.zeros(len(rows)), own[rows], claims[rows], bursts, ~answered[rows])
    return rows[list(islice(asked, count))]


def unconfirmed_claims(tree: Hierarchy, posterior: Posterior) -> Indices:
    """Per image, its likeliest leaf if no label names that, and else -1."""
    best, (first, second) = posterior.columns[:, 0], np.pad(posterior.probabilities, ((0, 0), (0, 1)))[:, :2].T
    is_open = np.diff(tree.leaves_under.indptr)[posterior.given] > 1
    is_unnamed = posterior.label_counts(tree)[tree.leaf_nodes] == 0
    return np.where(is_open & is_unnamed[best] & (first >= CLAIMED) & (first > second), best, -1)


def is_disputed(tree: Hierarchy, annotations: Annotations) -> NDArray[np.bool_]:
    """Per image, whether its annotations contradict each other. A coarser one does not."""
    finest = np.zeros(annotations.image_count, np.int64)
    np.maximum.at(finest, annotations.image, annotations.label)  # a node comes after all that lie above it
    is_apart = ~tree.covers(annotations.label, finest[annotations.image])
    return np.bincount(annotations.image, is_apart, annotations.image_count) > 0


def _sample(
    shared: Vector, own: Vector, answered: NDArray[Any], is_precise: NDArray[Any], size: int, rng: np.random.Generator
) -> tuple[Indices, Vector]:
    """Images drawn by their doubt, with the doubt that each stands for (priority sampling), and some precise ones."""
    if len(shared) <= size:
        return np.arange(len(shared)), shared
    doubts = np.maximum(shared, own)
    priority = np.where(answered, 0, doubts / (1 - rng.random(len(doubts))))
    order = np.argsort(-priority)
    drawn, threshold = order[:size], priority[order[size]]
    weights = np.zeros(len(shared))
    weights[drawn] = shared[drawn] * np.maximum(1, threshold / doubts[drawn])
    known = [rng.permutation(np.flatnonzero(mask))[: size // 4] for mask in (answered, is_precise)]
    rows = np.unique(np.concatenate([drawn, *known]))
    return rows, weights[rows]


def _cover(
    graph: sparse.csr_array,
    weights: Vector,
    covered: Vector,
    own: Vector,
    claims: Indices,
    bursts: Indices,
    is_askable: NDArray[Any],
) -> Iterator[int]:
    """The images by their gain. Row j of `graph` says how far an answer about j settles each image.

    Gains only fall, so few are recomputed. One image for each of the `claims` comes before all others.
    """
    checked, asked_bursts, head_start = {-1}, set[int](), 1 + weights.sum()

    def gain(image: int) -> float:
        span = slice(graph.indptr[image], graph.indptr[image + 1])
        others = graph.indices[span]
        settled = own[image] + weights[others] @ np.maximum(graph.data[span] - covered[others], 0)
        settled *= SECOND_FRAME if bursts[image] in asked_bursts else 1
        return settled + head_start * (claims[image] not in checked)

    queue = sorted((-gain(image), image) for image in np.flatnonzero(is_askable).tolist())
    while queue:
        image = heapq.heappop(queue)[1]
        if queue and (loss := -gain(image)) > queue[0][0]:
            heapq.heappush(queue, (loss, image))
        else:
            yield image
            checked.add(claims[image])
            asked_bursts.add(bursts[image])
            covered = np.maximum(covered, graph[[image]].toarray()[0])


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


def doubt(probabilities: NDArray[Any], evidence: NDArray[Any]) -> NDArray[np.float64]:
    """The share that is not on the likeliest class, over the evidence behind it: a tie of many votes stays a tie."""
    return (1 - probabilities.max(axis=1)) / evidence


def share_out(probabilities: Matrix, evidence: NDArray[Any], annotations: int) -> Indices:
    """The images most worth a further vote, by `doubt`. One can come several times, each time with less to gain."""
    further = np.arange(2 + 2 * annotations // len(evidence))
    gains = doubt(probabilities, evidence + further[:, None]).T
    return np.argpartition(-gains.ravel(), annotations)[:annotations] // len(further)
